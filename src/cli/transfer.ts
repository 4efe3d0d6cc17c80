import { createHash } from "node:crypto";
import {
  createReadStream,
  createWriteStream,
  mkdirSync,
  openAsBlob,
  openSync,
  renameSync,
  rmSync,
  statSync,
} from "node:fs";
import { dirname } from "node:path";
import { pipeline } from "node:stream/promises";
import type { TeamClient } from "../client/index.ts";
import { etagOf, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { byteSize } from "../util/text.ts";
import { CliError } from "./errors.ts";
import { filesUnder, type LocalFile } from "./files.ts";

/** The files at or under these paths. All are checked before any is sent, so that a refusal uploads nothing. */
export function filesToUpload(
  paths: string[],
  list: (root: string) => LocalFile[] = filesUnder,
): LocalFile[] {
  const files = paths.flatMap(list);
  const sources = new Map<string, string>();
  for (const { path, source } of files) {
    if (statSync(source).size > WORKSPACE_LIMITS.fileBytes) {
      throw new CliError(
        `${source} is over ${byteSize(WORKSPACE_LIMITS.fileBytes)}. Split it, or leave it out.`,
      );
    }
    const rival = sources.get(path) ?? source;
    if (rival !== source) throw new CliError(`${rival} and ${source} would both be ${path}. Rename one.`);
    sources.set(path, source);
  }
  return files;
}

/** As many as a browser would open to one host. */
const PARALLEL_TRANSFERS = 6;

/** After a failure it starts no more, and throws once those under way have ended, so that none outlives the call. */
export async function transferEach<T>(items: T[], transfer: (item: T) => Promise<unknown>): Promise<void> {
  const queue = items.values();
  const failures: unknown[] = [];
  const drain = async (): Promise<void> => {
    for (const item of queue) {
      await transfer(item).catch((error: unknown) => failures.push(error));
      if (failures.length > 0) return;
    }
  };
  await Promise.all(Array.from({ length: PARALLEL_TRANSFERS }, drain));
  if (failures.length > 0) throw failures[0];
}

export function uploadFiles(team: TeamClient, files: LocalFile[], thread?: string): Promise<void> {
  return transferEach(files, async ({ path, source }) =>
    team.files.write(path, await openAsBlob(source), { thread }),
  );
}

/** Streams a response to a file, which changes only once all of it has arrived. */
export async function saveResponse({ body }: Response, target: string): Promise<void> {
  mkdirSync(dirname(target), { recursive: true });
  const partial = `${target}.${process.pid}.partial`;
  const mode = statSync(target, { throwIfNoEntry: false })?.mode;
  try {
    await pipeline(body ?? [], createWriteStream(partial, { fd: openSync(partial, "w", mode) }));
    renameSync(partial, target);
  } finally {
    rmSync(partial, { force: true });
  }
}

/** The ETag that a workspace would give this file. */
export async function etagOfFile(source: string): Promise<string> {
  const hash = createHash("sha1").update(`blob ${statSync(source).size}\0`);
  for await (const chunk of createReadStream(source)) hash.update(chunk);
  return etagOf({ hash: hash.digest("hex") });
}
