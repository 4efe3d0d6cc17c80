import type { TeamIdentity } from "../records/ids.ts";
import type { RequestRecord } from "../records/requests.ts";
import type { DailyUsage } from "../records/usage.ts";
import { KEEP_LARGER_USAGE, USAGE_AMOUNTS } from "./usage.ts";

/** What Teams copy to D1 for the lists across teams. It is safe to write the same copies again, in order. */

export interface UserUsage extends DailyUsage {
  type: "user_usage";
  user: string;
}

/** A team's jobs that opened under one version of a template, and ended with one status. */
export interface JobTotals {
  type: "job_totals";
  template: string;
  version: number;
  status: string;
  jobs: number;
  usd: number;
  seconds: number;
}

export type Copy =
  | { type: "request_opened"; record: RequestRecord }
  | { type: "request_closed"; id: string }
  | UserUsage
  | JobTotals;

const COPY_TYPES: string[] = [
  "request_opened",
  "request_closed",
  "user_usage",
  "job_totals",
] satisfies Copy["type"][];

/** D1 refuses a row of over 2 MB, and a refused copy would hold up all of its team's writes. */
const PAYLOAD_CHARACTERS = 100_000;

export function isCopy(write: { type: string }): write is Copy {
  return COPY_TYPES.includes(write.type);
}

/** Writes copies in one batch. One that arrives after its team or tenant was deleted does nothing. */
export async function writeCopies(db: D1Database, identity: TeamIdentity, copies: Copy[]): Promise<void> {
  if (copies.length > 0) await db.batch(copies.map((copy) => statementFor(db, identity, copy)));
}

function statementFor(
  db: D1Database,
  { tenant, team, team_id }: TeamIdentity,
  copy: Copy,
): D1PreparedStatement {
  switch (copy.type) {
    case "request_opened":
      return db
        .prepare(
          `INSERT INTO pending_requests (id, team_id, tenant, team, record)
           SELECT ?, id, tenant, name, ? FROM teams WHERE id = ? ON CONFLICT DO NOTHING`,
        )
        .bind(copy.record.id, JSON.stringify(withinLimit(copy.record)), team_id);
    case "request_closed":
      return db.prepare("DELETE FROM pending_requests WHERE id = ? AND team_id = ?").bind(copy.id, team_id);
    case "user_usage":
      return db
        .prepare(
          `INSERT INTO user_usage (tenant, team_id, team, day, model, user, ${USAGE_AMOUNTS.join(", ")})
           SELECT id, ?, ?, ?, ?, ?, ${USAGE_AMOUNTS.map(() => "?").join(", ")} FROM tenants WHERE id = ?
           ${KEEP_LARGER_USAGE}`,
        )
        .bind(
          team_id,
          team,
          copy.day,
          copy.model,
          copy.user,
          ...USAGE_AMOUNTS.map((key) => copy[key]),
          tenant,
        );
    case "job_totals":
      return db
        .prepare(
          `INSERT INTO job_totals (template, team_id, version, status, jobs, usd, seconds)
           SELECT templates.name, teams.id, ?, ?, ?, ?, ? FROM templates, teams
           WHERE templates.name = ? AND teams.id = ?
           ON CONFLICT DO UPDATE SET jobs = excluded.jobs, usd = excluded.usd, seconds = excluded.seconds
           WHERE excluded.jobs > jobs`,
        )
        .bind(copy.version, copy.status, copy.jobs, copy.usd, copy.seconds, copy.template, team_id);
  }
}

/** A long payload is left out of the copy. The team's own route still gives it. */
function withinLimit(record: RequestRecord): RequestRecord {
  if (JSON.stringify(record.payload).length <= PAYLOAD_CHARACTERS) return record;
  return { ...record, payload: { tool: record.payload.tool, truncated: true } };
}
