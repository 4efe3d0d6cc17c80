import type { TeamIdentity } from "../records/ids.ts";
import { MEMORY_LIMITS, type MemoryWriteCandidate } from "../records/memory.ts";
import { mapPage, type Page, type PageQuery } from "../records/page.ts";
import { Refusal } from "../util/errors.ts";
import { isoTime } from "../util/text.ts";
import { writeStatements } from "./memory.ts";
import { selectPage } from "./paging.ts";

/** Keeps a candidate for a person. Holding one that is known already changes nothing. */
export async function holdCandidate(
  db: D1Database,
  { team_id }: TeamIdentity,
  candidate: MemoryWriteCandidate,
): Promise<void> {
  const [, held] = await db.batch([
    db
      .prepare(
        `INSERT OR IGNORE INTO memory_candidates (id, team_id, record) SELECT ?1, ?2, ?3
         WHERE (SELECT count(*) FROM memory_candidates WHERE team_id = ?2 AND status = 'pending') < ?4`,
      )
      .bind(candidate.id, team_id, JSON.stringify(candidate), MEMORY_LIMITS.pendingCandidates),
    db.prepare("SELECT 1 FROM memory_candidates WHERE id = ?").bind(candidate.id),
  ]);
  if (held?.results.length === 1) return;
  const message = `${MEMORY_LIMITS.pendingCandidates} memories are waiting for a person already, so this one was not kept. Confirm it, and save it with higher confidence.`;
  throw new Refusal("conflict", message);
}

/** One page of the candidates that are pending. */
export async function listCandidates(
  db: D1Database,
  { team_id }: TeamIdentity,
  query: PageQuery,
): Promise<Page<MemoryWriteCandidate>> {
  const where = "team_id = ? AND status = 'pending'";
  const selection = { table: "memory_candidates", columns: "record", where, values: [team_id] };
  return mapPage(await selectPage<{ record: string }>(db, selection, query), (row) => JSON.parse(row.record));
}

/** Approves or rejects a candidate, or returns null if there is none. Of two decisions at once, one is refused. */
export async function decideCandidate(
  db: D1Database,
  identity: TeamIdentity,
  id: string,
  approve: boolean,
): Promise<MemoryWriteCandidate | null> {
  const found = await db
    .prepare("SELECT record FROM memory_candidates WHERE id = ? AND team_id = ?")
    .bind(id, identity.team_id)
    .first<{ record: string | null }>();
  if (!found) return null;
  if (found.record === null) throw alreadyDecided();

  const candidate: MemoryWriteCandidate = JSON.parse(found.record);
  const status = approve ? "approved" : "rejected";
  const now = Date.now();
  const isPending = {
    sql: "EXISTS (SELECT 1 FROM memory_candidates WHERE id = ? AND status = 'pending')",
    values: [id],
  };
  const results = await db.batch([
    db
      .prepare("DELETE FROM memory_candidates WHERE team_id = ? AND decided_at < ?")
      .bind(identity.team_id, isoTime(now - MEMORY_LIMITS.receiptMs)),
    ...(approve ? writeStatements(db, identity, candidate, isPending) : []),
    db
      .prepare(
        "UPDATE memory_candidates SET status = ?, record = NULL, decided_at = ? WHERE id = ? AND status = 'pending'",
      )
      .bind(status, isoTime(now), id),
  ]);
  if (results.at(-1)?.meta.changes === 0) throw alreadyDecided();
  return { ...candidate, status };
}

function alreadyDecided(): Refusal {
  return new Refusal(
    "conflict",
    "This candidate has been decided. To change the memory, use PUT or DELETE /memory.",
  );
}
