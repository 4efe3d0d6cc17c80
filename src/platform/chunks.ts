import { newId } from "../records/ids.ts";
import { OBJECT_LIMITS } from "../util/limits.ts";
import { sliceText } from "../util/text.ts";
import type { Sql } from "./database.ts";

/** Marks a column that points to chunks. JSON never starts with this character. */
const REFERENCE = "@";

/** Turns a value into JSON for one column. What a row cannot hold goes to `chunks`, and the column points there. */
export function pack(db: Sql, value: unknown): string {
  return packJson(db, JSON.stringify(value));
}

export function packJson(db: Sql, json: string): string {
  const size = OBJECT_LIMITS.chunkCharacters;
  if (json.length <= size) return json;
  const reference = REFERENCE + newId("chunks");
  for (let part = 0; part * size < json.length; part++) {
    const text = sliceText(json, part * size, (part + 1) * size);
    db.run("INSERT INTO chunks (reference, part, text) VALUES (?, ?, ?)", reference, part, text);
  }
  return reference;
}

/** The value that `pack` was given. Only Kumi writes these columns, so their type is trusted. */
export function unpack<T>(db: Sql, packed: string): T {
  return JSON.parse(unpackJson(db, packed));
}

export function unpackJson(db: Sql, packed: string): string {
  if (!packed.startsWith(REFERENCE)) return packed;
  const parts = db.all<{ text: string }>("SELECT text FROM chunks WHERE reference = ? ORDER BY part", packed);
  return parts.map((part) => part.text).join("");
}

/** Frees what a column points to, before it is overwritten. */
export function release(db: Sql, packed: string): void {
  if (packed.startsWith(REFERENCE)) db.run("DELETE FROM chunks WHERE reference = ?", packed);
}

/** Deletes rows whose `data` column is packed, with their chunks. Returns how many. */
export function deletePacked(
  db: Sql,
  table: string,
  where: string,
  ...parameters: SqlStorageValue[]
): number {
  const deleted = db.all<{ reference: string | null }>(
    `DELETE FROM ${table} WHERE ${where} RETURNING iif(substr(data, 1, 1) = '${REFERENCE}', data, NULL) AS reference`,
    ...parameters,
  );
  for (const { reference } of deleted) if (reference !== null) release(db, reference);
  return deleted.length;
}
