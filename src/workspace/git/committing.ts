import * as git from "isomorphic-git";
import { type GitContext, short } from "./command.ts";
import type { Repository } from "./repository.ts";

/** A merge that stopped at conflicts. Its paths are listed in a file of Kumi's, rather than as index stages. */
export interface PendingMerge {
  commit: string;
  message: string;
  conflicts: string[];
}

export function pendingMerge(repo: Repository): PendingMerge | null {
  const commit = repo.readState("MERGE_HEAD")?.trim();
  if (!commit) return null;
  const conflicts = repo.readState("MERGE_CONFLICTS")?.split("\0") ?? [];
  return { commit, message: repo.readState("MERGE_MSG") ?? "Merge", conflicts };
}

export function setPendingMerge(repo: Repository, merge: PendingMerge | null): void {
  repo.setState("MERGE_HEAD", merge?.commit ?? null);
  repo.setState("MERGE_MSG", merge?.message ?? null);
  repo.setState("MERGE_CONFLICTS", merge?.conflicts.join("\0") ?? null);
}

/** Commits the index, moves the current branch there, and says so as git does. */
export async function commitIndex(
  context: Pick<GitContext, "repo" | "settings" | "author">,
  message: string,
  parent: string[],
): Promise<string> {
  const { repo, settings } = context;
  const setting = async (name: string): Promise<string | undefined> =>
    (settings.get(name) ?? (await repo.config(name)))?.replace(/[<>\n]/g, "");
  const author = {
    name: (await setting("user.name")) ?? context.author,
    email: (await setting("user.email")) ?? `${context.author}@kumi.invalid`,
    timestamp: Math.floor(Date.now() / 1000),
    timezoneOffset: 0,
  };
  const tree = await repo.writeTree(repo.index());
  const commit = { tree, parent, author, committer: author, message: `${message.trim()}\n` };
  const oid = await git.writeCommit({ ...repo.store, commit });
  await repo.advance(oid);
  setPendingMerge(repo, null);
  return `[${(await repo.branch()) ?? "detached HEAD"} ${short(oid)}] ${message.trim().split("\n")[0]}\n`;
}
