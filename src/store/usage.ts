import type { TeamIdentity } from "../records/ids.ts";
import { numericCursor, type Page, type PageQuery } from "../records/page.ts";
import { type DailyUsage, Usage, type UsageGroup, type UsageTotal } from "../records/usage.ts";

/** The columns that `usage` and `user_usage` total. */
export const USAGE_AMOUNTS = Usage.keyof().options;

/**
 * Ends an upsert of usage. Totals only grow, so a smaller one is a late write from before its Team restarted, and is
 * ignored.
 */
export const KEEP_LARGER_USAGE = `ON CONFLICT DO UPDATE SET ${USAGE_AMOUNTS.map((amount) => `${amount} = max(${amount}, excluded.${amount})`).join(", ")}`;

/** Stores a team's totals so far, so it is safe to repeat. Does nothing if the tenant is gone. */
export async function saveUsage(db: D1Database, identity: TeamIdentity, rows: DailyUsage[]): Promise<void> {
  if (rows.length === 0) return;
  const upsert = db.prepare(
    `INSERT INTO usage (tenant, team_id, team, day, model, ${USAGE_AMOUNTS.join(", ")})
     SELECT id, ?, ?, ?, ?, ${USAGE_AMOUNTS.map(() => "?").join(", ")} FROM tenants WHERE id = ?
     ${KEEP_LARGER_USAGE}`,
  );
  const { tenant, team, team_id } = identity;
  await db.batch(
    rows.map((row) =>
      upsert.bind(team_id, team, row.day, row.model, ...USAGE_AMOUNTS.map((amount) => row[amount]), tenant),
    ),
  );
}

export interface UsageQuery extends PageQuery {
  /** UTC days, both included. */
  from?: string;
  to?: string;
  group_by: UsageGroup[];
}

/** Totals for one tenant, or for all if `tenant` is null. */
export async function listUsage(
  db: D1Database,
  tenant: string | null,
  query: UsageQuery,
): Promise<Page<UsageTotal>> {
  const groups = [...new Set(query.group_by)];
  const direction = query.order === "asc" ? "ASC" : "DESC";
  const offset = query.cursor === undefined ? 0 : numericCursor(query).start;
  const rows = (table: string, user: string, sign: "" | "-"): string =>
    `SELECT tenant, day, team, model, ${user} AS user, ${USAGE_AMOUNTS.map((it) => `${sign}${it} AS ${it}`).join(", ")}
     FROM ${table} WHERE ${tenant === null ? "?1 IS NULL" : "tenant = ?1"} AND day BETWEEN ?2 AND ?3`;
  // What was spent for no user is the whole, less what was spent for users.
  const byUser = groups.includes("user")
    ? [rows("user_usage", "NULL", "-"), rows("user_usage", "user", "")]
    : [];
  // HAVING drops a difference that comes to nothing, and keeps a cost that has no model call, such as a container's.
  const { results } = await db
    .prepare(
      `SELECT ${groups.join(", ")}, ${USAGE_AMOUNTS.map((it) => `round(sum(${it}), 9) AS ${it}`).join(", ")}
       FROM (${[rows("usage", "NULL", ""), ...byUser].join(" UNION ALL ")})
       GROUP BY ${groups.join(", ")} HAVING sum(model_calls) > 0 OR round(sum(usd), 9) > 0
       ORDER BY ${groups.map((group) => `${group} ${direction}`).join(", ")} LIMIT ?4 OFFSET ?5`,
    )
    .bind(tenant, query.from ?? "0000-01-01", query.to ?? "9999-12-31", query.limit + 1, offset)
    .all<UsageTotal>();
  const hasMore = results.length > query.limit;
  return { data: results.slice(0, query.limit), next_cursor: hasMore ? String(offset + query.limit) : null };
}
