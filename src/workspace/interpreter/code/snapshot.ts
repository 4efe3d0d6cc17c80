import type { MirroredEntry } from "../../../records/script.ts";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { messageOf } from "../../../util/errors.ts";
import { isGitPath } from "../../../util/paths.ts";
import { byteSize } from "../../../util/text.ts";
import type { Filesystem } from "../../filesystem.ts";
import { asNodeWould } from "../../fs-error.ts";
import { Guard } from "../../guard.ts";

const TOO_MUCH = `EFBIG: synchronous calls reach only the workspace's smallest files, ${byteSize(RUN_LIMITS.mirroredBytes)} in all. Read this one with node:fs/promises.`;

/** Every path outside .git, with the contents of the smallest files that may be read. */
export function snapshotOf(fs: Filesystem): MirroredEntry[] {
  // A guard of its own, since the script has not asked for these files: a refusal here is no denial of the run.
  const guard = new Guard(fs.guard.access);
  const entries = fs.entries().filter(({ path }) => !isGitPath(path));
  let room = RUN_LIMITS.mirroredBytes;
  return entries
    .sort((a, b) => a.size - b.size)
    .map(({ hash, ...entry }) => {
      if (entry.kind === "directory") return entry;
      if (entry.kind === "file") {
        const withheld = whyUnreadable(guard, entry.path) ?? (entry.size > room ? TOO_MUCH : undefined);
        if (withheld) return { ...entry, withheld };
      }
      room -= entry.size;
      return { ...entry, bytes: fs.tree.contents.read({ hash, size: entry.size }) };
    });
}

function whyUnreadable(guard: Guard, path: string): string | undefined {
  try {
    asNodeWould(() => guard.checkRead(path));
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
