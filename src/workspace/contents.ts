import { createHash, type Hash } from "node:crypto";
import { type Content, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { byteSize } from "../util/text.ts";
import { FsError } from "./fs-error.ts";

const { chunkBytes, fileBytes, wholeFileBytes, storedBytes } = WORKSPACE_LIMITS;

/** Starts a hash of `size` bytes. Hashes are git's blob ids, so that `git status` can compare them and read no file. */
export function startHash(size: number): Hash {
  return createHash("sha1").update(`blob ${size}\0`);
}

const EMPTY_HASH = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391";

/** The bytes of files, stored once however many paths hold them. The schema's triggers free them. */
export class Contents {
  readonly #sql: SqlStorage;

  constructor(sql: SqlStorage) {
    this.#sql = sql;
  }

  has(hash: string): boolean {
    return this.sizeOf(hash) !== null;
  }

  /** Null if nothing is stored under this hash. */
  sizeOf(hash: string): number | null {
    if (hash === EMPTY_HASH) return 0;
    const query = "SELECT sum(length(bytes)) AS size FROM chunks WHERE hash = ?";
    return this.#sql.exec<{ size: number | null }>(query, hash).one().size;
  }

  /** Stores bytes under their hash. Call it in the transaction that gives them an entry, or nothing will free them. */
  store(bytes: Uint8Array): Content {
    checkFileSize(bytes.length);
    const content = { hash: startHash(bytes.length).update(bytes).digest("hex"), size: bytes.length };
    if (this.has(content.hash)) return content;
    this.checkRoom(bytes.length);
    for (let seq = 0; seq * chunkBytes < bytes.length; seq++) {
      const chunk = bytes.subarray(seq * chunkBytes, (seq + 1) * chunkBytes);
      this.#sql.exec("INSERT INTO chunks VALUES (?, ?, ?)", content.hash, seq, chunk);
    }
    return content;
  }

  checkRoom(bytes: number): void {
    if (this.#sql.databaseSize + bytes <= storedBytes) return;
    throw new FsError("ENOSPC", `A workspace holds at most ${byteSize(storedBytes)}. Delete some files.`);
  }

  /** Loads contents whole, and refuses those that are too large to hold in memory. */
  read(content: Content): Uint8Array {
    if (content.size > wholeFileBytes) {
      const cause = `A file over ${byteSize(wholeFileBytes)} cannot be loaded whole.`;
      throw new FsError("EFBIG", `${cause} Read parts of it with read_file, or process it on a runner.`);
    }
    const bytes = new Uint8Array(content.size);
    let offset = 0;
    for (const chunk of this.chunks(content)) {
      bytes.set(chunk, offset);
      offset += chunk.length;
    }
    return bytes;
  }

  *chunks({ hash, size }: Content): Generator<Uint8Array> {
    for (let seq = 0; seq * chunkBytes < size; seq++) {
      const chunk = this.chunk(hash, seq);
      if (!chunk) throw new Error("A file's contents are missing from storage.");
      yield chunk;
    }
  }

  chunk(hash: string, seq: number): Uint8Array | null {
    const query = "SELECT bytes FROM chunks WHERE hash = ? AND seq = ?";
    const [row] = this.#sql.exec<{ bytes: ArrayBuffer }>(query, hash, seq).toArray();
    return row ? new Uint8Array(row.bytes) : null;
  }
}

export function checkFileSize(size: number): void {
  if (size <= fileBytes) return;
  throw new FsError("EFBIG", `A file holds at most ${byteSize(fileBytes)}. Split it into smaller ones.`);
}
