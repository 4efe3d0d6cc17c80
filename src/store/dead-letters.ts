import * as z from "zod";
import type { Env } from "../platform/env.ts";
import { log } from "../platform/log.ts";
import { mapPage, type Page, type PageQuery } from "../records/page.ts";
import type { DeadLetter } from "../records/tenants.ts";
import { selectPage } from "./paging.ts";

const COLUMNS = "id, type, tenant, team_id, body, created_at";
/** A letter holds up to 128,000 bytes, and D1 returns a page whole. */
const LETTERS_PER_PAGE = 100;

type Row = DeadLetter & { body: string };

const Field = z.string().nullable().catch(null);
const Address = z
  .object({ type: Field, tenant: Field, team_id: Field })
  .catch({ type: null, tenant: null, team_id: null });

/**
 * Keeps each message for the admin, once, unless its team is gone. If D1 fails this throws, and the queue
 * brings the batch again.
 */
export async function recordDeadLetters(env: Pick<Env, "DB">, batch: MessageBatch): Promise<void> {
  const insert = env.DB.prepare(
    `INSERT INTO dead_letters (id, type, tenant, team_id, body)
     SELECT ?1, ?2, ?3, ?4, ?5 WHERE ?4 IS NULL OR EXISTS (SELECT 1 FROM teams WHERE id = ?4)
     ON CONFLICT DO NOTHING`,
  );
  const inserts = batch.messages.map(({ id, body }) => {
    const { type, tenant, team_id } = Address.parse(body);
    log("queue.dead_letter", { id, type, tenant, team_id });
    return insert.bind(id, type, tenant, team_id, JSON.stringify(body ?? null));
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

function toLetter(row: Row): DeadLetter {
  return { ...row, body: JSON.parse(row.body) };
}
