import type { TeamIdentity } from "../records/ids.ts";
import { numericCursor, type Page, type PageQuery } from "../records/page.ts";
import type { Filter } from "../records/rpc/team.ts";
import { TaskRecord, type TaskStatus } from "../records/tasks.ts";
import { INPUT_LIMITS } from "../util/limits.ts";

/** A change that a Team makes to its task rows. It is safe to write the same changes again, in order. */
export type TaskWrite =
  { type: "save"; seq: number; version: number; record: TaskRecord } | { type: "delete_job"; job_id: string };

/** Saves a task unless D1 has a newer version. Because of the SELECT, it does nothing once the team is deleted. */
const SAVE = `
  INSERT INTO tasks (team_id, tenant, seq, id, thread, job_id, status, version, record)
  SELECT id, tenant, ?3, ?4, ?5, ?6, ?7, ?8, ?9 FROM teams WHERE id = ?1 AND tenant = ?2
  ON CONFLICT (team_id, seq) DO UPDATE
  SET job_id = ?6, status = ?7, version = ?8, record = ?9 WHERE version < ?8`;

const DELETE_JOB = "DELETE FROM tasks WHERE team_id = ? AND tenant = ? AND job_id = ?";

/** What a list can be narrowed by, the narrowest first. Each has an index. */
const FILTERS = ["job_id", "thread", "status"] as const;

export async function writeTasks(db: D1Database, team: TeamIdentity, writes: TaskWrite[]): Promise<void> {
  const statements = writes.map((write) => {
    if (write.type === "delete_job") {
      return db.prepare(DELETE_JOB).bind(team.team_id, team.tenant, write.job_id);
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
  const filters = FILTERS.filter((column) => query[column] !== undefined);
  // SQLite cannot know which index is narrowest. A + keeps it from using that column's.
  const tests = filters.map((column, index) => `AND ${index === 0 ? "" : "+"}${column} = ?`).join(" ");
  const values = filters.map((column) => query[column]);
  // Rows past the page's size come back without their record: they only show that there is more.
  const { results } = await db
    .prepare(
      `SELECT seq, iif(sum(length(record)) OVER (ORDER BY seq ${direction}) <= ?, record, NULL) AS record
       FROM (SELECT seq, record FROM tasks WHERE team_id = ? AND tenant = ? AND seq ${after} ? ${tests}
             ORDER BY seq ${direction} LIMIT ?)
       ORDER BY seq ${direction}`,
    )
    .bind(INPUT_LIMITS.pageBytes, team.team_id, team.tenant, start, ...values, query.limit + 1)
    .all<{ seq: number; record: string | null }>();
  const rows = results.slice(0, query.limit).filter((row) => row.record !== null);
  return {
    data: rows.map((row) => TaskRecord.parse(JSON.parse(String(row.record)))),
    next_cursor: rows.length < results.length ? String(rows.at(-1)?.seq) : null,
  };
}
