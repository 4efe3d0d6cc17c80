import type { Env } from "../platform/env.ts";
import { log } from "../platform/log.ts";
import type { DeadLetter } from "../records/operations.ts";
import { mapPage, type Page, type PageQuery } from "../records/page.ts";
import { valueAt } from "../util/json.ts";
import { selectPage } from "./paging.ts";

const COLUMNS = "id, type, tenant, team_id, body, created_at";
/** A letter holds up to 128,000 bytes, and D1 returns a page whole. */
const LETTERS_PER_PAGE = 100;

type Row = DeadLetter & { body: string };

/**
 * Keeps each message for the admin, once, unless its team is gone. If D1 fails this throws, and the queue
 * brings the batch again.
 */
export async function recordDeadLetters(env: Pick<Env, "DB">, batch: MessageBatch): Promise<void> {
  const insert = env.DB.prepare(
    `INSERT INTO dead_letters (id, type, tenant, team_id, job_id, body)
     SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE ?4 IS NULL OR EXISTS (SELECT 1 FROM teams WHERE id = ?4)
     ON CONFLICT DO NOTHING`,
  );
  const inserts = batch.messages.map(({ id, body }) => {
    const [type, tenant, team_id] = [textAt(body, "type"), textAt(body, "tenant"), textAt(body, "team_id")];
    log("queue.dead_letter", { id, type, tenant, team_id });
    return insert.bind(
      id,
      type,
      tenant,
      team_id,
      textAt(body, "envelope.job_id"),
      JSON.stringify(body ?? null),
    );
  });
  if (inserts.length > 0) await env.DB.batch(inserts);
}

export async function listDeadLetters(db: D1Database, query: PageQuery): Promise<Page<DeadLetter>> {
  const limit = Math.min(query.limit, LETTERS_PER_PAGE);
  const page = await selectPage<Row>(db, { table: "dead_letters", columns: COLUMNS }, { ...query, limit });
  return mapPage(page, toLetter);
}

export async function readDeadLetter(db: D1Database, id: string): Promise<DeadLetter | null> {
  const row = await db.prepare(`SELECT ${COLUMNS} FROM dead_letters WHERE id = ?`).bind(id).first<Row>();
  return row && toLetter(row);
}

/** Returns whether there was such a letter. */
export async function deleteDeadLetter(db: D1Database, id: string): Promise<boolean> {
  const { meta } = await db.prepare("DELETE FROM dead_letters WHERE id = ?").bind(id).run();
  return meta.changes > 0;
}

/** Deletes those of a team's letters that hold the words of a job which it no longer has. */
export async function deleteOrphanedLetters(
  db: D1Database,
  teamId: string,
  hasJob: (id: string) => boolean,
): Promise<void> {
  const { results } = await db
    .prepare("SELECT DISTINCT job_id FROM dead_letters WHERE team_id = ? AND job_id IS NOT NULL")
    .bind(teamId)
    .all<{ job_id: string }>();
  const erased = results.map((row) => row.job_id).filter((id) => !hasJob(id));
  if (erased.length === 0) return;
  await db
    .prepare("DELETE FROM dead_letters WHERE team_id = ? AND job_id IN (SELECT value FROM json_each(?))")
    .bind(teamId, JSON.stringify(erased))
    .run();
}

/** The text at `path`, or null. The message may have failed because it is malformed, so no shape is assumed. */
function textAt(body: unknown, path: string): string | null {
  const value = valueAt(body, path);
  return typeof value === "string" ? value : null;
}

function toLetter(row: Row): DeadLetter {
  return { ...row, body: JSON.parse(row.body) };
}
