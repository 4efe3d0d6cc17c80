import { newId, type TeamIdentity } from "../records/ids.ts";
import { mapPage, type Page, type PageQuery } from "../records/page.ts";
import {
  type NewRollout,
  type Rollout,
  type RolloutSummary,
  TEMPLATE_LIMITS,
  type TeamFailure,
} from "../records/templates.ts";
import { isoTime } from "../util/text.ts";
import { selectPage } from "./paging.ts";

/** A rollout walks its teams in the order of their rows. Its `position` is the last row that is done, or -1 at the end. */
export interface RolloutPosition {
  id: string;
  position: number;
}

/** One batch of a rollout's teams, with the number of attempts at it so far. */
export interface RolloutStep extends RolloutPosition {
  seq: number;
  template: string;
  version: number;
  attempts: number;
}

export interface StepResult {
  /** The position after the step, or null if no team is left. */
  next: number | null;
  updated: number;
  unchanged: number;
  failures: { team_id: string; message: string }[];
}

const COLUMNS = `id, template, version, percent, tenants, status, total, updated, unchanged, created_at, updated_at,
  (SELECT count(*) FROM rollout_failures WHERE rollout = seq) AS failed_count`;

/** SQL for whether a rollout picks a team. It needs `rollouts` and `teams` in scope. */
const IS_PICKED = `teams.template = rollouts.template
  AND (percentile < percent OR teams.tenant IN (SELECT value FROM json_each(rollouts.tenants)))`;

type Row = Omit<RolloutSummary, "tenants"> & { tenants: string };

/** Supersedes the template's running rollout. One that goes to all makes its version current at once. */
export async function createRollout(db: D1Database, template: string, wanted: NewRollout): Promise<string> {
  const { version, tenants = [], percent = tenants.length > 0 ? 0 : 100 } = wanted;
  const id = newId("rollout");
  const now = isoTime(Date.now());
  await db.batch([
    db
      .prepare(
        "UPDATE rollouts SET status = 'superseded', updated_at = ? WHERE template = ? AND status = 'running'",
      )
      .bind(now, template),
    db
      .prepare(
        `INSERT INTO rollouts (id, template, version, percent, tenants, total, created_at, updated_at)
         SELECT ?1, name, ?3, ?4, ?5, 0, ?6, ?6 FROM templates WHERE name = ?2`,
      )
      .bind(id, template, version, percent, JSON.stringify(tenants), now),
    db
      .prepare(`UPDATE rollouts SET total = (SELECT count(*) FROM teams WHERE ${IS_PICKED}) WHERE id = ?`)
      .bind(id),
    db
      .prepare(
        `UPDATE templates SET current_version = version, current_since = seq
         FROM rollouts WHERE id = ? AND name = template AND percent = 100`,
      )
      .bind(id),
  ]);
  return id;
}

/** Counts an attempt at a step. Null if that step is done already, or if the rollout is no longer running. */
export function beginStep(db: D1Database, { id, position }: RolloutPosition): Promise<RolloutStep | null> {
  return db
    .prepare(
      `UPDATE rollouts SET attempts = attempts + 1, updated_at = ? WHERE id = ? AND position = ? AND status = 'running'
       RETURNING id, position, seq, template, version, attempts`,
    )
    .bind(isoTime(Date.now()), id, position)
    .first<RolloutStep>();
}

export async function teamsOfStep(
  db: D1Database,
  { seq, position }: RolloutStep,
  limit: number,
): Promise<(TeamIdentity & { position: number })[]> {
  const { results } = await db
    .prepare(
      `SELECT teams.rowid AS position, tenant, name AS team, teams.id AS team_id
       FROM rollouts JOIN teams ON ${IS_PICKED} WHERE seq = ? AND teams.rowid > ? ORDER BY teams.rowid LIMIT ?`,
    )
    .bind(seq, position, limit)
    .all<TeamIdentity & { position: number }>();
  return results;
}

/** Records a step's result once, however often it ran. Returns whether this call was the one that did. */
export async function finishStep(
  db: D1Database,
  { seq, position }: RolloutStep,
  result: StepResult,
): Promise<boolean> {
  const isUnfinished = "seq = ?1 AND position = ?2";
  const [, advanced] = await db.batch([
    db
      .prepare(
        `INSERT OR REPLACE INTO rollout_failures (rollout, team_id, message)
         SELECT seq, teams.id, value ->> 'message'
         FROM rollouts, json_each(?3) CROSS JOIN teams ON teams.id = value ->> 'team_id' WHERE ${isUnfinished}`,
      )
      .bind(seq, position, JSON.stringify(result.failures)),
    db
      .prepare(
        `UPDATE rollouts SET position = coalesce(?3, -1), attempts = 0, updated = updated + ?4,
           unchanged = unchanged + ?5, updated_at = ?6,
           status = iif(?3 IS NULL AND status = 'running', 'completed', status)
         WHERE ${isUnfinished}`,
      )
      .bind(seq, position, result.next, result.updated, result.unchanged, isoTime(Date.now())),
  ]);
  return advanced?.meta.changes === 1;
}

/** The running rollouts that have not moved since `since`. */
export async function listStalled(db: D1Database, since: number, limit: number): Promise<RolloutPosition[]> {
  const { results } = await db
    .prepare("SELECT id, position FROM rollouts WHERE status = 'running' AND updated_at <= ? LIMIT ?")
    .bind(isoTime(since), limit)
    .all<RolloutPosition>();
  return results;
}

export async function readRollout(db: D1Database, template: string, id: string): Promise<Rollout | null> {
  const row = await db
    .prepare(`SELECT ${COLUMNS} FROM rollouts WHERE template = ? AND id = ?`)
    .bind(template, id)
    .first<Row>();
  if (!row) return null;
  const { results } = await db
    .prepare(
      `SELECT tenant, name AS team, message FROM rollout_failures JOIN teams ON teams.id = team_id
       WHERE rollout = (SELECT seq FROM rollouts WHERE id = ?) ORDER BY tenant, name LIMIT ?`,
    )
    .bind(id, TEMPLATE_LIMITS.listedFailures)
    .all<TeamFailure>();
  return { ...toSummary(row), failed: results };
}

export async function listRollouts(
  db: D1Database,
  template: string,
  query: PageQuery,
): Promise<Page<RolloutSummary>> {
  const selection = { table: "rollouts", columns: COLUMNS, where: "template = ?", values: [template] };
  return mapPage(await selectPage<Row>(db, selection, query), toSummary);
}

function toSummary(row: Row): RolloutSummary {
  return { ...row, tenants: JSON.parse(row.tenants) };
}
