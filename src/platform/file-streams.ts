import { newId } from "../records/ids.ts";
import type { FileRequest, FilesApi, FileWrite, SavedFile } from "../records/rpc/workspace.ts";
import { type Content, WORKSPACE_LIMITS } from "../records/workspace.ts";
import type { Result } from "../util/errors.ts";

/**
 * Streams a file to or from a workspace, with one call for each chunk. Neither side holds more than a chunk or two,
 * and each call is safe to repeat, which a stream that is passed between objects would not be.
 */

/** Makes one call to a workspace, and throws its refusal. */
export type CallWorkspace = <T>(call: (workspace: FilesApi) => Promise<Result<T>>) => Promise<T>;

const { chunkBytes } = WORKSPACE_LIMITS;

/** The file changes only once all of `body` has arrived. A file of less than one chunk takes one call. */
export async function uploadFile(
  call: CallWorkspace,
  request: FileWrite,
  body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): Promise<SavedFile> {
  const upload = newId("upload");
  let size = 0;
  try {
    for await (const bytes of inChunks(body)) {
      if (size === 0 && bytes.length < chunkBytes)
        return await call((it) => it.writeFile({ ...request, bytes }));
      const seq = size / chunkBytes;
      size += bytes.length;
      if (bytes.length > 0) await call((it) => it.writeChunk(upload, seq, bytes));
    }
    return await call((it) => it.writeFile({ ...request, upload, size }));
  } catch (error) {
    // If this fails too, the chunks expire.
    if (size > 0) await call((it) => it.discardUpload(upload)).catch(() => {});
    throw error;
  }
}

export async function downloadFile(
  call: CallWorkspace,
  request: FileRequest,
): Promise<Content & { body: Uint8Array | ReadableStream<Uint8Array> }> {
  const { first, ...download } = await call((it) => it.startDownload(request));
  const { content } = download;
  if (first.length === content.size) return { ...content, body: first };
  let seq = 1;
  const body = new ReadableStream<Uint8Array>({
    start: (controller) => controller.enqueue(first),
    async pull(controller): Promise<void> {
      controller.enqueue(await call((it) => it.readChunk(download, seq)));
      if (++seq * chunkBytes >= content.size) controller.close();
    },
    async cancel(): Promise<void> {
      await call((it) => it.abandonDownload(download.id));
    },
  });
  return { ...content, body };
}

/**
 * Regroups pieces of any size into full chunks, and a last one that is shorter. A chunk's memory is used again for
 * the next.
 */
async function* inChunks(body: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const chunk = new Uint8Array(chunkBytes);
  let filled = 0;
  for await (let piece of body) {
    while (piece.length > 0) {
      const taken = piece.subarray(0, chunkBytes - filled);
      chunk.set(taken, filled);
      filled += taken.length;
      piece = piece.subarray(taken.length);
      if (filled < chunkBytes) continue;
      yield chunk;
      filled = 0;
    }
  }
  // A call between objects sends a view's whole buffer, so the last chunk is a copy.
  yield chunk.slice(0, filled);
}
