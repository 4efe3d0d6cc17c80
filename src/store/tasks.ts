import type { TeamIdentity } from "../records/ids.ts";
import { INPUT_LIMITS } from "../records/limits.ts";
import { numericCursor, type Page, type PageQuery } from "../records/page.ts";
import { TaskRecord, type TaskStatus } from "../records/tasks.ts";
import type { Filter } from "../records/team-api.ts";

/** A change that a Team makes to its task rows. Repeating one, or a run of them in order, is harmless. */
export type TaskWrite =
  { type: "save"; seq: number; version: number; record: TaskRecord } | { type: "delete_job"; job_id: string };

/** The SELECT makes a write that arrives after its team was deleted do nothing. */
const SAVE = `
  INSERT INTO tasks (team_id, tenant, seq, id, thread, job_id, status, version, record)
  SELECT id, tenant, ?3, ?4, ?5, ?6, ?7, ?8, ?9 FROM teams WHERE id = ?1 AND tenant = ?2
  ON CONFLICT (team_id, seq) DO UPDATE
  SET job_id = ?6, status = ?7, version = ?8, record = ?9 WHERE version < ?8`;

export async function writeTasks(db: D1Database, team: TeamIdentity, writes: TaskWrite[]): Promise<void> {
  const statements = writes.map((write) => {
    if (write.type === "delete_job") {
      return db.prepare("DELETE FROM tasks WHERE job_id = ? AND tenant = ?").bind(write.job_id, team.tenant);
    }
    const { seq, version, record } = write;
    const columns = [seq, record.id, record.thread, record.job_id, record.status, version];
    return db.prepare(SAVE).bind(team.team_id, team.tenant, ...columns, JSON.stringify(record));
  });
  await db.batch(statements);
}

export async function readTask(db: D1Database, team: TeamIdentity, id: string): Promise<TaskRecord | null> {
  const record = await db
    .prepare("SELECT record FROM tasks WHERE id = ? AND team_id = ? AND tenant = ?")
    .bind(id, team.team_id, team.tenant)
    .first<string>("record");
  return record === null ? null : TaskRecord.parse(JSON.parse(record));
}

export async function listTasks(
  db: D1Database,
  team: TeamIdentity,
  query: PageQuery & Filter & { status?: TaskStatus },
): Promise<Page<TaskRecord>> {
  const { after, direction, start } = numericCursor(query);
  const inJob = query.job_id === undefined ? "?4 IS NULL" : "job_id = ?4";
  // Rows past the page's size come back without their record: they only show that there is more.
  const { results } = await db
    .prepare(
      `SELECT seq, iif(sum(length(record)) OVER (ORDER BY seq ${direction}) <= ?8, record, NULL) AS record
       FROM (SELECT seq, record FROM tasks
             WHERE team_id = ?1 AND tenant = ?2 AND seq ${after} ?3 AND ${inJob}
               AND (?5 IS NULL OR thread = ?5) AND (?6 IS NULL OR status = ?6)
             ORDER BY seq ${direction} LIMIT ?7)
       ORDER BY seq ${direction}`,
    )
    .bind(
      team.team_id,
      team.tenant,
      start,
      query.job_id ?? null,
      query.thread ?? null,
      query.status ?? null,
      query.limit + 1,
      INPUT_LIMITS.pageBytes,
    )
    .all<{ seq: number; record: string | null }>();
  const rows = results.slice(0, query.limit).filter((row) => row.record !== null);
  return {
    data: rows.map((row) => TaskRecord.parse(JSON.parse(String(row.record)))),
    next_cursor: rows.length < results.length ? String(rows.at(-1)?.seq) : null,
  };
}
