import type { TeamIdentity } from "../records/ids.ts";
import type { MemoryEntry, MemoryOwner, MemoryScope } from "../records/memory.ts";
import type { Page, PageQuery } from "../records/page.ts";
import type { Remembered } from "../records/rpc/preload.ts";
import { foldText, termsOf, wordsOf } from "../util/search-terms.ts";
import { type Condition, ENTRY_COLUMNS, type RevisedEntry, shelfOf } from "./memory.ts";
import { selectPage } from "./paging.ts";

/** This and `MEMORIES_PER_TERM` bound the work of ranking, however many memories there are. */
const TERMS_PER_QUERY = 100;
/** A term in more memories than this says little, so only its newest count. */
const MEMORIES_PER_TERM = 100;

/** Whose memories are being read. */
export interface Shelves {
  identity: TeamIdentity;
  owners: MemoryOwner[];
}

/** Selects the `limit` memories that share most with a text. A term weighs more the fewer memories have it. */
function ranked(
  db: D1Database,
  shelves: string,
  text: string,
  limit: number,
  columns: string,
): D1PreparedStatement {
  return db
    .prepare(
      `WITH hits AS (
         SELECT hit.value AS id, 1 / sqrt(count(*) OVER (PARTITION BY term.key)) AS weight
         FROM json_each(?1) AS shelf, json_each(?2) AS term, json_each((
           SELECT json_group_array(memory_id) FROM (
             SELECT memory_id FROM memory_terms AS t WHERE t.shelf = shelf.value AND t.term = term.value
             ORDER BY memory_id DESC LIMIT ${MEMORIES_PER_TERM}))) AS hit
       ), best AS (SELECT id, sum(weight) AS score FROM hits GROUP BY id ORDER BY score DESC, id DESC LIMIT ?3)
       SELECT ${columns} FROM best CROSS JOIN memories USING (id) ORDER BY score DESC, id DESC`,
    )
    .bind(shelves, JSON.stringify(termsOf(text, TERMS_PER_QUERY)), limit);
}

/** The condition that a memory contains every word. It uses `instr`, since LIKE has wildcards and a limit in D1. */
function containingAll(words: string[]): Condition {
  const longest = words.reduce((a, b) => (b.length > a.length ? b : a), "");
  // The first test is much the cheaper, and few rows pass it.
  const sql =
    "instr(folded, ?) AND NOT EXISTS (SELECT 1 FROM json_each(?) AS word WHERE NOT instr(folded, word.value))";
  return { sql, values: [longest, JSON.stringify(words)] };
}

function shelfList({ identity, owners }: Shelves): string {
  return JSON.stringify(owners.map((owner) => shelfOf(identity, owner)));
}

/** Best first: the one with this key, those that contain every word, then those that share some terms. */
export async function searchMemories(
  db: D1Database,
  shelves: Shelves,
  query: string,
  limit: number,
): Promise<MemoryEntry[]> {
  const words = wordsOf(query);
  const onShelves = shelfList(shelves);
  const columns = `id, version, ${ENTRY_COLUMNS}`;
  const select = ({ sql, values }: Condition): D1PreparedStatement =>
    db
      .prepare(
        `SELECT ${columns} FROM memories WHERE id IN (
           SELECT id FROM memories WHERE shelf IN (SELECT value FROM json_each(?)) AND ${sql}
           ORDER BY id DESC LIMIT ?)
         ORDER BY id DESC`,
      )
      .bind(onShelves, ...values, limit);
  const batches = await db.batch<RevisedEntry>([
    select({ sql: "key = ?", values: [query.trim()] }),
    ranked(db, onShelves, query, limit, columns),
    select(containingAll(words)),
  ]);
  const found = new Map(batches.flatMap(({ results }) => results).map((entry) => [entry.id, entry]));
  const hasEveryWord = ({ key, value }: MemoryEntry): boolean => {
    const text = foldText(`${key}\n${value}`);
    return words.every((word) => text.includes(word));
  };
  const { whole = [], partial = [] } = Object.groupBy(found.values(), (entry) =>
    hasEveryWord(entry) ? "whole" : "partial",
  );
  return [...whole, ...partial].slice(0, limit);
}

/** How much of a value a prompt shows. */
export const SHOWN_VALUE_CHARACTERS = 1000;

/**
 * The columns for a prompt. A value is cut by bytes, since SQLite ends a text at a NUL. More is read than is shown, so
 * that the prompt can tell that a value goes on.
 */
const REMEMBERED_COLUMNS = `id, version, scope, key, source, updated_at,
  CAST(substr(CAST(value AS BLOB), 1, ${4 * SHOWN_VALUE_CHARACTERS}) AS TEXT) AS value`;

export type ShelvedMemory = Remembered & { shelf: string };

/** Selects up to `limit` of the memories of a team and its tenant, in no order. */
export function selectShelved(
  db: D1Database,
  { tenant, team_id }: TeamIdentity,
  limit: number,
): D1PreparedStatement {
  const select = `SELECT shelf, ${REMEMBERED_COLUMNS} FROM memories WHERE tenant = ?1`;
  return db
    .prepare(`${select} AND team_id = ?2 UNION ALL ${select} AND team_id IS NULL LIMIT ?3`)
    .bind(tenant, team_id, limit);
}

export interface RecallQuery {
  /** The words of the job. */
  about: string;
  knownIds: number[];
  /** For each shelf, and for those that match the job. */
  limit: number;
}

export interface Recalled {
  /** Newest first. */
  recent: Remembered[];
  /** Best first. */
  relevant: Remembered[];
  /** The versions of the known memories that are still on these shelves, by id. */
  versions: Map<number, number>;
}

/** All that a member's prompt needs, in one round trip that reads only through indexes. */
export async function recallMemories(
  db: D1Database,
  shelves: Shelves,
  query: RecallQuery,
): Promise<Recalled> {
  const onShelves = shelfList(shelves);
  const statements = [
    newest(db, onShelves, query.limit),
    ranked(db, onShelves, query.about, query.limit, REMEMBERED_COLUMNS),
  ];
  if (query.knownIds.length > 0) statements.push(versionsOf(db, onShelves, query.knownIds));
  const [recent, relevant, known] = await db.batch<Remembered>(statements);
  return {
    recent: recent?.results ?? [],
    relevant: relevant?.results ?? [],
    versions: new Map(known?.results.map(({ id, version }) => [id, version])),
  };
}

/** Selects each shelf's `limit` newest memories. */
function newest(db: D1Database, shelves: string, limit: number): D1PreparedStatement {
  return db
    .prepare(
      `SELECT ${REMEMBERED_COLUMNS} FROM memories WHERE id IN (
         SELECT newest.value FROM json_each(?1) AS shelf, json_each((
           SELECT json_group_array(id) FROM (
             SELECT m.id FROM memories AS m WHERE m.shelf = shelf.value
             ORDER BY m.updated_at DESC, m.id DESC LIMIT ?2))) AS newest)
       ORDER BY updated_at DESC, id DESC`,
    )
    .bind(shelves, limit);
}

function versionsOf(db: D1Database, shelves: string, ids: number[]): D1PreparedStatement {
  return db
    .prepare(
      `SELECT id, version FROM memories
       WHERE id IN (SELECT value FROM json_each(?)) AND +shelf IN (SELECT value FROM json_each(?))`,
    )
    .bind(JSON.stringify(ids), shelves);
}

export interface MemoryFilter {
  q?: string;
  scope?: MemoryScope;
  member?: string;
  user?: string;
  withTenant: boolean;
}

/** One page of a team's memories. With `member` or `user`, it has only theirs. */
export function listMemories(
  db: D1Database,
  { tenant, team_id }: TeamIdentity,
  { q = "", scope, member, user, withTenant }: MemoryFilter,
  query: PageQuery,
): Promise<Page<MemoryEntry>> {
  const words = wordsOf(q);
  const conditions: Condition[] = [
    {
      sql: "(team_id = ? OR (team_id IS NULL AND tenant = ?))",
      values: [team_id, withTenant ? tenant : null],
    },
  ];
  if (scope !== undefined) conditions.push({ sql: "scope = ?", values: [scope] });
  if (member !== undefined || user !== undefined) {
    conditions.push({ sql: "(member = ? OR user = ?)", values: [member ?? null, user ?? null] });
  }
  if (words.length > 0) conditions.push(containingAll(words));
  const where = conditions.map(({ sql }) => sql).join(" AND ");
  const values = conditions.flatMap((condition) => condition.values);
  return selectPage(db, { table: "memories", columns: ENTRY_COLUMNS, where, values }, query);
}
