import { newId } from "../records/ids.ts";
import { mapPage, type Page, type PageQuery, takePage } from "../records/page.ts";
import type { Download, FileBody, Preconditions, SavedFile } from "../records/rpc/workspace.ts";
import { etagOf, type FileRecord, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { Refusal } from "../util/errors.ts";
import { isoTime } from "../util/text.ts";
import { Contents } from "./contents.ts";
import type { Filesystem } from "./filesystem.ts";
import { isDirectory } from "./fs-error.ts";
import { Holds } from "./holds.ts";
import type { Entry, Tree } from "./tree.ts";
import { Uploads } from "./uploads.ts";

/** Reading, writing, deleting and listing whole files, by clean paths. */

export function readFile(fs: Filesystem, path: string): Uint8Array {
  const entry = openFile(fs, path);
  fs.reads.noteSeen(entry);
  return fs.tree.contents.read(entry);
}

/** A file of several chunks is held, so that the download stays whole if the file changes meanwhile. */
export function startDownload(fs: Filesystem, path: string): Download {
  const { hash, size } = openFile(fs, path);
  const download = { id: newId("download"), content: { hash, size } };
  if (size > WORKSPACE_LIMITS.chunkBytes) new Holds(fs.tree.storage).hold(download.id, download.content);
  return { ...download, first: fs.tree.contents.chunk(hash, 0) ?? new Uint8Array() };
}

export function readChunk(
  storage: DurableObjectStorage,
  { id, content }: Omit<Download, "first">,
  seq: number,
): Uint8Array {
  const chunk = new Contents(storage.sql).chunk(content.hash, seq);
  if (!chunk) throw new Refusal("conflict", "The file changed during a long download. Download it again.");
  if ((seq + 1) * WORKSPACE_LIMITS.chunkBytes >= content.size) new Holds(storage).release(id);
  return chunk;
}

export function saveFile(fs: Filesystem, path: string, request: FileBody & Preconditions): SavedFile {
  checkPreconditions(fs, path, request);
  const created = !fs.exists(path);
  const { storage } = fs.tree;
  fs.tree.atomically(() => {
    if ("bytes" in request) return fs.write(path, request.bytes);
    fs.write(path, new Uploads(storage).finish(request.upload, request.size));
    new Holds(storage).release(request.upload);
  });
  return { file: recordOf({ ...fs.stat(path), path }), created, notes: fs.reads.finish("") };
}

export function deleteFile(fs: Filesystem, path: string, preconditions: Preconditions): null {
  checkPreconditions(fs, path, preconditions);
  if (fs.lstat(path).kind === "directory") throw isDirectory(path);
  fs.remove(path, false);
  return null;
}

export function listFiles(tree: Tree, query: PageQuery, prefix: string): Page<FileRecord> {
  const page = takePage(tree.files(query, prefix), query.limit, ({ id }) => id);
  return mapPage(page, recordOf);
}

/** A directory, or a path that leads through a file, is reported as a file that is missing. */
function openFile(fs: Filesystem, path: string): Entry {
  if (fs.isFile(path)) return fs.open(path);
  throw new Refusal("not_found", `There is no file ${path}. GET /files lists those that there are.`);
}

function checkPreconditions(fs: Filesystem, path: string, { if_match, if_none_match }: Preconditions): void {
  if (if_match === undefined && if_none_match === undefined) return;
  const hash = fs.isFile(path) ? fs.stat(path).hash : null;
  // A proxy that compresses a reply marks its ETag as weak, and shells often drop the quotes.
  const matches = (header: string): boolean =>
    hash !== null && header.split(",").some((tag) => ["*", hash].includes(tag.replace(/^\s*W\/|["\s]/g, "")));
  if (if_match !== undefined && !matches(if_match)) {
    const cause = hash === null ? "does not exist" : "has changed since you read it";
    throw new Refusal("precondition_failed", `${path} ${cause}, so If-Match failed. Read it again.`);
  }
  if (if_none_match !== undefined && matches(if_none_match)) {
    throw new Refusal("precondition_failed", `${path} already exists, so If-None-Match failed.`);
  }
}

function recordOf(entry: Entry): FileRecord {
  return {
    path: entry.path,
    size: entry.size,
    created_at: entry.created ? isoTime(entry.created) : null,
    modified_at: isoTime(entry.mtime),
    etag: etagOf(entry),
  };
}
