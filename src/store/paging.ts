import { Refusal } from "../records/errors.ts";
import { mapPage, type Page, type PageQuery, takePage } from "../records/page.ts";

/** The SQL parts are code. Whatever a caller wrote goes in `values`, for the `?`s of `where`. */
export interface Selection {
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
  const ascending = query.order === "asc";
  const start = numericCursor(query.cursor) ?? (ascending ? 0 : Number.MAX_SAFE_INTEGER);
  const { results } = await db
    .prepare(
      `SELECT rowid AS page_position, ${columns} FROM ${table}
       WHERE (${where}) AND rowid ${ascending ? ">" : "<"} ?
       ORDER BY rowid ${ascending ? "ASC" : "DESC"} LIMIT ?`,
    )
    .bind(...values, start, query.limit + 1)
    .all<Row & { page_position: number }>();
  const page = takePage(results, query.limit, (row) => row.page_position);
  return mapPage(page, ({ page_position: _, ...row }) => row as Row);
}

export function numericCursor(cursor: string | undefined): number | null {
  if (!cursor) return null;
  if (/^\d{1,15}$/.test(cursor)) return Number(cursor);
  throw new Refusal("invalid_request", "cursor: Pass the next_cursor of the page before, unchanged.");
}
