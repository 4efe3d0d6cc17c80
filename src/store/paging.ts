import { mapPage, numericCursor, type Page, type PageQuery, takePage } from "../records/page.ts";

/** The SQL parts are code. Whatever a caller wrote goes in `values`, for the `?`s of `where`. */
interface Selection {
  table: string;
  columns: string;
  where?: string;
  values?: unknown[];
}

/** One page of a table's rows, in the order that they were inserted. */
export async function selectPage<Row>(
  db: D1Database,
  selection: Selection,
  query: PageQuery,
): Promise<Page<Row>> {
  const { table, columns, where = "TRUE", values = [] } = selection;
  const { after, direction, start } = numericCursor(query);
  const { results } = await db
    .prepare(
      `SELECT rowid AS page_position, ${columns} FROM ${table}
       WHERE (${where}) AND rowid ${after} ?
       ORDER BY rowid ${direction} LIMIT ?`,
    )
    .bind(...values, start, query.limit + 1)
    .all<Row & { page_position: number }>();
  const page = takePage(results, query.limit, (row) => row.page_position);
  return mapPage(page, ({ page_position: _, ...row }) => row as Row);
}
