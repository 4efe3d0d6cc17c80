import { newId, type TeamIdentity } from "../../records/ids.ts";
import { mapPage, type Page, type PageQuery } from "../../records/page.ts";
import {
  type QueuedFiring,
  SCHEDULE_LIMITS,
  type ScheduleConfig,
  type ScheduleRecord,
} from "../../records/schedules.ts";
import { type AppliedCall, recordOperation } from "../../store/operations.ts";
import { selectPage } from "../../store/paging.ts";
import { nextDue } from "../../util/cron.ts";
import { Refusal } from "../../util/errors.ts";
import { canonicalJson } from "../../util/json.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";

const COLUMNS = "id, source, definition, paused, next_run_at, created_at";
const OF_TEAM = "tenant = ? AND team_id = ?";

export const TOO_MANY_SCHEDULES = `A team holds at most ${SCHEDULE_LIMITS.perTeam} schedules. Delete one first.`;

type Row = Omit<ScheduleRecord, "definition" | "paused"> & { definition: string; paused: number };
type Owner = Pick<TeamIdentity, "tenant" | "team_id">;
type ScheduleWrite = Pick<ScheduleRecord, "source" | "definition" | "paused">;
export type DueSchedule = Omit<QueuedFiring, "type" | "tick_at">;

export async function findSchedule(
  db: D1Database,
  { tenant, team_id }: Owner,
  column: "id" | "name",
  value: string,
): Promise<ScheduleRecord | null> {
  const row = await db
    .prepare(`SELECT ${COLUMNS} FROM schedules WHERE ${OF_TEAM} AND ${column} = ?`)
    .bind(tenant, team_id, value)
    .first<Row>();
  return row && toRecord(row);
}

/** One page of a team's schedules. Their sizes are read first, since each may be 1 MB and D1 returns a page whole. */
export async function listSchedules(
  db: D1Database,
  { tenant, team_id }: Owner,
  query: PageQuery,
): Promise<Page<ScheduleRecord>> {
  const selection = { table: "schedules", where: OF_TEAM, values: [tenant, team_id] };
  const sizes = await selectPage<{ size: number }>(
    db,
    { ...selection, columns: "length(definition) AS size" },
    query,
  );
  let total = 0;
  const overflowing = sizes.data.findIndex(({ size }) => {
    total += size;
    return total > INPUT_LIMITS.pageBytes;
  });
  const limit = overflowing === -1 ? query.limit : overflowing + 1;
  return mapPage(
    await selectPage<Row>(db, { ...selection, columns: COLUMNS }, { ...query, limit }),
    toRecord,
  );
}

/** Creates or replaces. A schedule that is replaced keeps its id, and its source unless a file takes it over. */
export async function saveSchedule(
  db: D1Database,
  owner: Owner,
  write: ScheduleWrite,
): Promise<ScheduleRecord> {
  const row = await upsertStatement(db, owner, write).first<Row>();
  if (row) return toRecord(row);
  throw new Refusal("conflict", TOO_MANY_SCHEDULES);
}

/** Pauses or resumes a schedule. It is refused if the schedule has changed or gone since `record` was read. */
export async function setPaused(
  db: D1Database,
  { tenant, team_id }: Owner,
  { id, definition }: ScheduleRecord,
  paused: boolean,
): Promise<ScheduleRecord> {
  const { timing, next } = timingOf(definition, paused);
  const row = await db
    .prepare(
      `UPDATE schedules SET paused = ?1, timing = ?2, next_run_at = iif(timing = ?2, next_run_at, ?3)
       WHERE tenant = ?4 AND team_id = ?5 AND id = ?6 AND definition = ?7 RETURNING ${COLUMNS}`,
    )
    .bind(Number(paused), timing, next, tenant, team_id, id, JSON.stringify(definition))
    .first<Row>();
  if (row) return toRecord(row);
  throw new Refusal("conflict", "The schedule was changed or deleted meanwhile. Try again.");
}

/** Returns whether there was such a schedule. */
export async function deleteSchedule(db: D1Database, owner: Owner, name: string): Promise<boolean> {
  return (await deleteStatement(db, owner, name).first()) !== null;
}

/** Makes the schedules that came from the team file match it. A person's pause lasts until the file's own `paused` changes. */
export async function syncFileSchedules(
  db: D1Database,
  owner: Owner,
  wanted: ScheduleConfig[],
): Promise<void> {
  const { results } = await db
    .prepare(`SELECT ${COLUMNS} FROM schedules WHERE ${OF_TEAM} AND source = 'file'`)
    .bind(owner.tenant, owner.team_id)
    .all<Row>();
  const stored = new Map(results.map(toRecord).map((record) => [record.definition.name, record]));
  const names = new Set(wanted.map(({ name }) => name));
  const statements = [...stored.keys()]
    .filter((name) => !names.has(name))
    .map((name) => deleteStatement(db, owner, name));
  for (const definition of wanted) {
    const before = stored.get(definition.name);
    if (before && canonicalJson(before.definition) === canonicalJson(definition)) continue;
    const paused = before?.definition.paused === definition.paused ? before.paused : definition.paused;
    statements.push(upsertStatement(db, owner, { source: "file", definition, paused }));
  }
  if (statements.length > 0) await db.batch(statements);
}

/** The one-off schedules that a team's file has stored so far. */
export async function listFileOneOffs(
  db: D1Database,
  { tenant, team }: Omit<TeamIdentity, "team_id">,
): Promise<{ name: string; at: string }[]> {
  const { results } = await db
    .prepare(
      `SELECT schedules.name, definition ->> 'at' AS at FROM teams JOIN schedules ON team_id = teams.id
       WHERE teams.tenant = ? AND teams.name = ? AND source = 'file' AND at IS NOT NULL`,
    )
    .bind(tenant, team)
    .all<{ name: string; at: string }>();
  return results;
}

/** Creates a schedule for a member. Returns false if the name is taken, or the team has no room. */
export function createScheduleOnce(
  db: D1Database,
  owner: Owner,
  definition: ScheduleConfig,
  operation: Required<AppliedCall>,
): Promise<boolean> {
  const write = { source: "member", definition, paused: false } as const;
  return applyOnce(db, owner, upsertStatement(db, owner, write), operation);
}

/** Returns whether there was such a schedule. */
export function deleteScheduleOnce(
  db: D1Database,
  owner: Owner,
  name: string,
  operation: Required<AppliedCall>,
): Promise<boolean> {
  return applyOnce(db, owner, deleteStatement(db, owner, name), operation);
}

/** The due schedules of all tenants, longest overdue first, starting past `after`. */
export async function listDue(
  db: D1Database,
  now: number,
  after: DueSchedule | undefined,
  limit: number,
): Promise<DueSchedule[]> {
  const { results } = await db
    .prepare(
      `SELECT tenant, team_id, id AS schedule_id, next_run_at AS due_at FROM schedules
       WHERE next_run_at <= ? AND (next_run_at, id) > (?, ?) ORDER BY next_run_at, id LIMIT ?`,
    )
    .bind(now, after?.due_at ?? 0, after?.schedule_id ?? "", limit)
    .all<DueSchedule>();
  return results;
}

/** Moves a schedule on from the due time that it was read with, unless something else has moved it since. */
export async function advanceSchedule(
  db: D1Database,
  { tenant, team_id }: Owner,
  record: ScheduleRecord,
  next: number | null,
): Promise<void> {
  await db
    .prepare(`UPDATE schedules SET next_run_at = ? WHERE ${OF_TEAM} AND id = ? AND next_run_at = ?`)
    .bind(next, tenant, team_id, record.id, record.next_run_at)
    .run();
}

async function applyOnce(
  db: D1Database,
  owner: Owner,
  change: D1PreparedStatement,
  operation: AppliedCall,
): Promise<boolean> {
  const [changed] = await db.batch([change, ...recordOperation(db, owner, operation, "if_changed")]);
  return changed?.results.length === 1;
}

/**
 * The statement that saves a schedule. It returns no row if the team is full, or if a member's write would replace
 * one. A file's schedules are always saved, since the file's own limit bounds them.
 */
function upsertStatement(
  db: D1Database,
  { tenant, team_id }: Owner,
  write: ScheduleWrite,
): D1PreparedStatement {
  const { source, definition, paused } = write;
  const { timing, next } = timingOf(definition, paused);
  return db
    .prepare(
      `INSERT INTO schedules (id, team_id, tenant, name, source, paused, timing, next_run_at, definition)
       SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9
       WHERE ?5 = 'file' OR EXISTS (SELECT 1 FROM schedules WHERE team_id = ?2 AND name = ?4)
         OR (SELECT count(*) FROM schedules WHERE team_id = ?2) < ${SCHEDULE_LIMITS.perTeam}
       ON CONFLICT (team_id, name) DO UPDATE SET
         source = iif(?5 = 'file', ?5, source), paused = ?6, timing = ?7, definition = ?9,
         next_run_at = iif(timing = ?7, next_run_at, ?8)
       WHERE ?5 != 'member'
       RETURNING ${COLUMNS}`,
    )
    .bind(
      newId("sched"),
      team_id,
      tenant,
      definition.name,
      source,
      Number(paused),
      timing,
      next,
      JSON.stringify(definition),
    );
}

/** `timing` is all that decides when a schedule runs. While it stays the same, so does the stored next run. */
function timingOf(definition: ScheduleConfig, paused: boolean): { timing: string; next: number | null } {
  const timing = JSON.stringify([definition.cron, definition.at, definition.timezone, paused]);
  return { timing, next: paused ? null : nextDue(definition, Date.now()) };
}

function deleteStatement(db: D1Database, { tenant, team_id }: Owner, name: string): D1PreparedStatement {
  return db
    .prepare(`DELETE FROM schedules WHERE ${OF_TEAM} AND name = ? RETURNING id`)
    .bind(tenant, team_id, name);
}

function toRecord(row: Row): ScheduleRecord {
  return { ...row, definition: JSON.parse(row.definition), paused: row.paused === 1 };
}
