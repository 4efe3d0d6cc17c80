import { closeSync, writeFileSync } from "node:fs";
import {
  BATCH_LIMITS,
  type FileVersion,
  lengthOf,
  type Piece,
  splitPieces,
} from "../records/runner-protocol.ts";
import { WORKSPACE_LIMITS } from "../records/workspace.ts";
import type { Folder } from "./folder.ts";
import type { RunApi } from "./kumi-api.ts";

/** Moves contents between a folder and Kumi, a batch of pieces at a time. */

export type PlacedFile = FileVersion & { path: string };
type PlacedPiece = Piece & { file: PlacedFile };

/** Writes files and links into their directories, which must exist. */
export async function download(api: RunApi, folder: Folder, files: PlacedFile[]): Promise<void> {
  for (const { path, mode, size } of files) if (size === 0) closeSync(folder.create(path, mode));
  const batches = batchesOf(files);
  const fetchBatch = (index: number): Promise<Buffer> | undefined => {
    const request = batches[index] && api.download(bare(batches[index]));
    // If the batch before this one fails, nothing awaits this request, and its rejection would end the process.
    request?.catch(() => {});
    return request;
  };
  let fd: number | null = null;
  try {
    let next = fetchBatch(0);
    for (const [index, batch] of batches.entries()) {
      const current = next;
      next = fetchBatch(index + 1);
      for (const [{ file, seq }, bytes] of splitPieces(batch, (await current) ?? Buffer.alloc(0))) {
        if (file.kind === "link") {
          folder.makeLink(file.path, Buffer.from(bytes));
          continue;
        }
        fd ??= folder.create(file.path, file.mode);
        writeFileSync(fd, bytes);
        if (seq * WORKSPACE_LIMITS.chunkBytes + bytes.length < file.size) continue;
        closeSync(fd);
        fd = null;
      }
    }
  } finally {
    if (fd !== null) closeSync(fd);
  }
}

/** Uploads all but the last batch, and returns that one to go with the report, which saves a request. */
export async function upload(
  api: RunApi,
  folder: Folder,
  files: PlacedFile[],
): Promise<{ pieces: Piece[]; contents: Buffer[] }> {
  const read = (piece: PlacedPiece): Buffer =>
    folder.read(piece.file.path, piece.file.kind, piece.seq * WORKSPACE_LIMITS.chunkBytes, lengthOf(piece));
  const batches = batchesOf(files);
  const last = batches.pop() ?? [];
  for (const batch of batches) await api.upload(bare(batch), batch.map(read));
  return { pieces: bare(last), contents: last.map(read) };
}

function batchesOf(files: PlacedFile[]): PlacedPiece[][] {
  const batches: PlacedPiece[][] = [];
  let bytes = 0;
  for (const file of files) {
    for (let seq = 0; seq * WORKSPACE_LIMITS.chunkBytes < file.size; seq++) {
      const piece = { hash: file.hash, size: file.size, seq, file };
      const batch = batches.at(-1);
      bytes += lengthOf(piece);
      if (batch && batch.length < BATCH_LIMITS.pieces && bytes <= BATCH_LIMITS.bytes) {
        batch.push(piece);
      } else {
        batches.push([piece]);
        bytes = lengthOf(piece);
      }
    }
  }
  return batches;
}

function bare(pieces: Piece[]): Piece[] {
  return pieces.map(({ hash, size, seq }) => ({ hash, size, seq }));
}
