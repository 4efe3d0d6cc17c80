import { Buffer } from "node:buffer";
import { type BundleFile, type BundleFiles, type BundleKind, bytesOf } from "../records/bundles/files.ts";
import { bundlesOf, type NamedBundle } from "../records/bundles/folders.ts";
import type { TeamBundles } from "../records/workspace.ts";
import { INPUT_LIMITS, KB } from "../util/limits.ts";

/**
 * The size of a stored chunk. As base64 it fits the 100 KB statement that restores it from an export. Stored uploads
 * depend on this number, so never change it.
 */
const CHUNK_BYTES = 64 * KB;
/** Keeps a batch under 3 MB, so that an upload never holds the database for long. */
const CHUNKS_PER_BATCH = 32;

/** A file, and where it begins among its upload's bytes. */
export type PlacedFile = BundleFile & { start: number };

export interface Chunk {
  /** Where the file begins in this chunk: negative after the first. */
  offset: number;
  size: number;
  base64: string;
}

/** Stores the files end to end, decoding one at a time so that the upload is never in memory twice. */
export async function writeChunks(db: D1Database, upload: string, files: BundleFiles): Promise<PlacedFile[]> {
  const insert = db.prepare("INSERT INTO upload_chunks (upload_id, start, base64) VALUES (?, ?, ?)");
  const pending = new Uint8Array(CHUNK_BYTES * CHUNKS_PER_BATCH);
  let stored = 0;
  let filled = 0;
  const flush = async (): Promise<void> => {
    const statements: D1PreparedStatement[] = [];
    for (let at = 0; at < filled; at += CHUNK_BYTES) {
      const chunk = Buffer.from(pending.buffer, at, Math.min(CHUNK_BYTES, filled - at));
      statements.push(insert.bind(upload, stored + at, chunk.toString("base64")));
    }
    if (statements.length > 0) await db.batch(statements);
    stored += filled;
    filled = 0;
  };

  const placed: PlacedFile[] = [];
  for (const [path, content] of files) {
    let rest = bytesOf(content);
    placed.push({ path, start: stored + filled, size: rest.length });
    while (rest.length > 0) {
      const piece = rest.subarray(0, pending.length - filled);
      pending.set(piece, filled);
      filled += piece.length;
      rest = rest.subarray(piece.length);
      if (filled === pending.length) await flush();
    }
  }
  await flush();
  return placed;
}

/** Selects the chunks of the file ?4 in the bundle of tenant ?1, kind ?2 and name ?3, unless it has more than ?5 bytes. */
export const SELECT_CHUNKS = `
  SELECT file.start - chunk.start AS offset, file.size, chunk.base64
  FROM bundles
  JOIN upload_files AS file ON file.upload_id = bundles.upload_id AND file.path = ?4
  JOIN upload_chunks AS chunk ON chunk.upload_id = bundles.upload_id
    AND chunk.start > file.start - ${CHUNK_BYTES} AND chunk.start < file.start + file.size
  WHERE tenant = ?1 AND kind = ?2 AND name = ?3 AND file.size <= ?5
  ORDER BY chunk.start`;

export function joinChunks(chunks: Chunk[]): Uint8Array {
  const { offset = 0, size = 0 } = chunks[0] ?? {};
  const joined = Buffer.concat(chunks.map((chunk) => Buffer.from(chunk.base64, "base64")));
  return new Uint8Array(joined.subarray(offset, offset + size));
}

/** Joins `bundles` to those that parameter ?1 lists, as `bundlesOf` gives them. `wanted.value` is an entry of that list. */
export const WANTED_BUNDLES = `json_each(?1) AS wanted CROSS JOIN bundles
  ON bundles.tenant = wanted.value ->> 'tenant' AND kind = wanted.value ->> 'kind' AND bundles.name = wanted.value ->> 'name'`;

/** The current upload of each of a team's skills and plugins that still exists. */
export async function findUploads(
  db: D1Database,
  team: TeamBundles,
): Promise<(NamedBundle & { id: string })[]> {
  const { results } = await db
    .prepare(`SELECT kind, wanted.value ->> 'bundle' AS bundle, upload_id AS id FROM ${WANTED_BUNDLES}`)
    .bind(JSON.stringify(bundlesOf(team)))
    .all<NamedBundle & { id: string }>();
  return results;
}

/** One file of a bundle, or null if it has none at that path. */
export async function readBundleFile(
  db: D1Database,
  { tenant, kind, name }: { tenant: string; kind: BundleKind; name: string },
  path: string,
): Promise<Uint8Array | null> {
  const [found, chunks] = await db.batch<Chunk>([
    db
      .prepare(
        "SELECT 1 FROM bundles JOIN upload_files USING (upload_id) WHERE tenant = ? AND kind = ? AND name = ? AND path = ?",
      )
      .bind(tenant, kind, name, path),
    db.prepare(SELECT_CHUNKS).bind(tenant, kind, name, path, INPUT_LIMITS.uploadBytes),
  ]);
  return found?.results.length ? joinChunks(chunks?.results ?? []) : null;
}

/** Every file of an upload, with one in memory at a time. Throws if the upload is replaced meanwhile. */
export async function* readUpload(
  db: D1Database,
  upload: string,
): AsyncGenerator<{ path: string; bytes: Uint8Array }> {
  const { results: files } = await db
    .prepare("SELECT path, start, size FROM upload_files WHERE upload_id = ? ORDER BY start, size")
    .bind(upload)
    .all<PlacedFile>();
  const select = db.prepare(
    "SELECT base64 FROM upload_chunks WHERE upload_id = ? AND start >= ? ORDER BY start LIMIT ?",
  );
  let fetched = 0;
  let unread: Uint8Array = new Uint8Array();
  for (const { path, size } of files) {
    const bytes = new Uint8Array(size);
    for (let filled = 0; filled < size; ) {
      if (unread.length === 0) {
        const { results } = await select.bind(upload, fetched, CHUNKS_PER_BATCH).all<{ base64: string }>();
        if (results.length === 0) throw new Error("The upload was replaced while it was being read.");
        unread = Buffer.concat(results.map(({ base64 }) => Buffer.from(base64, "base64")));
        fetched += unread.length;
      }
      const piece = unread.subarray(0, size - filled);
      bytes.set(piece, filled);
      filled += piece.length;
      unread = unread.subarray(piece.length);
    }
    yield { path, bytes };
  }
}
