import type { TeamIdentity } from "../records/ids.ts";
import type { MemoryAddress, MemoryEntry, MemoryOwner, MemoryWrite } from "../records/memory.ts";
import { foldText, termsOf } from "../util/search-terms.ts";
import { isoTime, sliceText } from "../util/text.ts";
import { recordOperation } from "./operations.ts";

/**
 * How many terms of a memory are indexed, each of which costs two row writes. The rest of a long value is still found
 * by its exact words.
 */
const TERMS_PER_MEMORY = 300;
/** Bounds the copy that is searched, because folding case and accents can lengthen a text. */
const FOLDED_CHARACTERS = 12_000;

export const ENTRY_COLUMNS =
  "key, value, scope, member, user, reason, source, job_id, created_at, updated_at";

/** The key of a shelf: all the memories of one owner. Kumi's own id comes first, so no user name can forge another's. */
export function shelfOf({ tenant, team_id }: TeamIdentity, { scope, member, user }: MemoryOwner): string {
  return scope === "tenant" ? `tenant/${tenant}` : `${team_id}/${scope}/${member ?? user ?? ""}`;
}

/** SQL that a write depends on, with the values of its `?`s. A batch cannot branch, so each statement carries it. */
export interface Condition {
  sql: string;
  values: unknown[];
}

function unlessApplied({ team_id }: TeamIdentity, callId: string): Condition {
  const sql = "NOT EXISTS (SELECT 1 FROM operations WHERE team_id = ? AND id = ?)";
  return { sql, values: [team_id, callId] };
}

/** One version of one memory. Ids are never reused. */
export interface Revision {
  id: number;
  version: number;
}

export type RevisedEntry = MemoryEntry & Revision;

/** The condition that the team still exists and, if `expected` is given, that the memory is still at that revision. */
function whileAt({ team_id }: TeamIdentity, expected: Revision | undefined): Condition {
  const teamExists = "EXISTS (SELECT 1 FROM teams WHERE id = ?)";
  if (!expected) return { sql: teamExists, values: [team_id] };
  return {
    sql: `${teamExists} AND EXISTS (SELECT 1 FROM memories WHERE id = ? AND version = ?)`,
    values: [team_id, expected.id, expected.version],
  };
}

export function readMemory(
  db: D1Database,
  identity: TeamIdentity,
  address: MemoryAddress,
): Promise<RevisedEntry | null> {
  return db
    .prepare(`SELECT ${ENTRY_COLUMNS}, id, version FROM memories WHERE shelf = ? AND key = ?`)
    .bind(shelfOf(identity, address), address.key)
    .first<RevisedEntry>();
}

/** The statements that save a memory and index it. The first returns the entry with its revision. */
export function writeStatements(
  db: D1Database,
  identity: TeamIdentity,
  write: MemoryWrite,
  { sql, values }: Condition,
): D1PreparedStatement[] {
  const { scope, member, user, key, value, reason, source, job_id } = write;
  const shelf = shelfOf(identity, write);
  const text = `${key}\n${value}`;
  const now = isoTime(Date.now());
  const row = {
    tenant: identity.tenant,
    team_id: scope === "tenant" ? null : identity.team_id,
    shelf,
    scope,
    member,
    user,
    key,
    value,
    reason,
    source,
    job_id,
    folded: sliceText(foldText(text), 0, FOLDED_CHARACTERS),
    created_at: now,
    updated_at: now,
  };
  const columns = Object.keys(row);
  // The write itself can make the condition false, so the terms depend only on the memory having this value.
  const target = "SELECT id FROM memories WHERE shelf = ? AND key = ? AND value = ?";
  return [
    db
      .prepare(
        `INSERT INTO memories (${columns.join(", ")}) SELECT ${columns.map(() => "?").join(", ")} WHERE ${sql}
         ON CONFLICT (shelf, key) DO UPDATE SET version = version + 1, value = excluded.value,
           reason = excluded.reason, source = excluded.source, job_id = excluded.job_id,
           folded = excluded.folded, updated_at = excluded.updated_at
         RETURNING ${ENTRY_COLUMNS}, id, version`,
      )
      .bind(...Object.values(row), ...values),
    db.prepare(`DELETE FROM memory_terms WHERE memory_id = (${target})`).bind(shelf, key, value),
    db
      .prepare(
        `INSERT INTO memory_terms (shelf, memory_id, term)
         SELECT ?, target.id, term.value FROM (${target}) AS target, json_each(?) AS term`,
      )
      .bind(shelf, shelf, key, value, JSON.stringify(termsOf(text, TERMS_PER_MEMORY))),
  ];
}

/** Null if the team was deleted meanwhile, or if the memory is no longer at `expected`. */
export async function saveMemory(
  db: D1Database,
  identity: TeamIdentity,
  write: MemoryWrite,
  expected?: Revision,
): Promise<RevisedEntry | null> {
  const [saved] = await db.batch<RevisedEntry>(
    writeStatements(db, identity, write, whileAt(identity, expected)),
  );
  return saved?.results[0] ?? null;
}

/** Returns whether there was such a memory, at `expected` if that is given. */
export async function forgetMemory(
  db: D1Database,
  identity: TeamIdentity,
  address: MemoryAddress,
  expected?: Revision,
): Promise<boolean> {
  const { meta } = await deleteStatement(db, identity, address, whileAt(identity, expected)).run();
  return meta.changes > 0;
}

/** Saves a memory for a tool call. A repeat of the call changes nothing, so it cannot undo a later write. */
export async function saveMemoryOnce(
  db: D1Database,
  identity: TeamIdentity,
  write: MemoryWrite,
  callId: string,
): Promise<void> {
  await db.batch([
    ...writeStatements(db, identity, write, unlessApplied(identity, callId)),
    ...recordOperation(db, identity, { id: callId }, "always"),
  ]);
}

/** Returns whether this call, now or before a crash, found a memory to forget. */
export async function forgetMemoryOnce(
  db: D1Database,
  identity: TeamIdentity,
  address: MemoryAddress,
  callId: string,
): Promise<boolean> {
  const fresh = unlessApplied(identity, callId);
  const results = await db.batch([
    deleteStatement(db, identity, address, fresh),
    ...recordOperation(db, identity, { id: callId }, "if_changed"),
    db.prepare(`SELECT 1 WHERE NOT ${fresh.sql}`).bind(...fresh.values),
  ]);
  return results.at(-1)?.results.length === 1;
}

function deleteStatement(
  db: D1Database,
  identity: TeamIdentity,
  address: MemoryAddress,
  { sql, values }: Condition,
): D1PreparedStatement {
  return db
    .prepare(`DELETE FROM memories WHERE shelf = ? AND key = ? AND ${sql}`)
    .bind(shelfOf(identity, address), address.key, ...values);
}
