import { currentKey, decrypt, encrypt, prefixOf } from "../platform/encryption.ts";
import type { Rotation } from "../records/operations.ts";
import type { SecretsEnv } from "./secrets.ts";

interface EncryptedColumn {
  /** Must have a rowid. */
  table: string;
  column: string;
  /** Text columns. A value's Binding is the table's name, then these columns' values. */
  boundTo: string[];
}

/** Every column that holds what `encrypt` returns. One that is missing here is lost in a rotation. */
const ENCRYPTED_COLUMNS: EncryptedColumn[] = [
  { table: "secrets", column: "value", boundTo: ["tenant", "name"] },
  { table: "mcp_grants", column: "sealed", boundTo: ["team_id", "server"] },
  { table: "mcp_sign_ins", column: "sealed", boundTo: ["team_id", "server"] },
];

/** Keeps a batch of the largest secrets to a few megabytes. */
const ROWS_PER_BATCH = 100;
/** A batch takes two of an invocation's 1,000 D1 queries. */
const BATCHES_PER_CALL = 100;

interface Row {
  position: number;
  stored: string;
  identity: string;
}

/** Encrypts again, under SECRETS_KEY, what the previous key encrypted. Safe to interrupt, repeat and race. */
export async function rotateSecrets(env: SecretsEnv, batches: number = BATCHES_PER_CALL): Promise<Rotation> {
  const current = await prefixOf(currentKey(env));
  const previous = env.SECRETS_KEY_PREVIOUS ? await prefixOf(env.SECRETS_KEY_PREVIOUS) : current;
  const total: Rotation = { rotated: 0, remaining: 0, unreadable: 0 };
  let batchesLeft = previous === current ? 0 : batches;
  for (const place of ENCRYPTED_COLUMNS) {
    let after = 0;
    for (; batchesLeft > 0; batchesLeft--) {
      const rows = await readBatch(env.DB, place, previous, after);
      const last = rows.at(-1);
      if (!last) break;
      total.rotated += await rewrite(env, place, rows);
      after = last.position;
    }
    // A row at or before `after` that is still under the previous key could not be decrypted.
    const counts = await env.DB.prepare(
      `SELECT count(*) AS stale, total(instr(${place.column}, ?) = 1 AND rowid > ?) AS remaining
       FROM ${place.table} WHERE instr(${place.column}, ?) != 1`,
    )
      .bind(previous, after, current)
      .first<{ stale: number; remaining: number }>();
    total.remaining += counts?.remaining ?? 0;
    total.unreadable += counts ? counts.stale - counts.remaining : 0;
  }
  return total;
}

async function readBatch(
  db: D1Database,
  place: EncryptedColumn,
  prefix: string,
  after: number,
): Promise<Row[]> {
  const { results } = await db
    .prepare(
      `SELECT rowid AS position, ${place.column} AS stored, json_array(${place.boundTo.join(", ")}) AS identity
       FROM ${place.table} WHERE rowid > ? AND instr(${place.column}, ?) = 1 ORDER BY rowid LIMIT ?`,
    )
    .bind(after, prefix, ROWS_PER_BATCH)
    .all<Row>();
  return results;
}

/**
 * Encrypts rows under the current key, and returns how many changed. One that was set meanwhile keeps its new value.
 */
async function rewrite(env: SecretsEnv, { table, column }: EncryptedColumn, rows: Row[]): Promise<number> {
  const update = env.DB.prepare(`UPDATE ${table} SET ${column} = ? WHERE rowid = ? AND ${column} = ?`);
  const updates: D1PreparedStatement[] = [];
  for (const { position, stored, identity } of rows) {
    const binding: string[] = [table, ...JSON.parse(identity)];
    const text = await decrypt(env, stored, binding);
    if (text !== null) updates.push(update.bind(await encrypt(env, text, binding), position, stored));
  }
  const results = updates.length > 0 ? await env.DB.batch(updates) : [];
  return results.filter(({ meta }) => meta.changes > 0).length;
}
