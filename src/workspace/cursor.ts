import type { PageQuery } from "../records/page.ts";
import { Refusal } from "../util/errors.ts";

/** The SQL that ends a query for one page and one more row, in `id` order. It is safe to splice in: it holds only numbers. */
export function afterCursor({ cursor, order, limit }: PageQuery): string {
  if (cursor !== undefined && !/^\d{1,15}$/.test(cursor)) {
    throw new Refusal("invalid_request", "The cursor is not valid. Pass a `next_cursor` as it was given.");
  }
  const [beyond, direction] = order === "desc" ? ["<", "DESC"] : [">", "ASC"];
  const start = cursor === undefined ? "true" : `id ${beyond} ${cursor}`;
  return `${start} ORDER BY id ${direction} LIMIT ${Math.trunc(limit) + 1}`;
}
