import { Refusal } from "../../../util/errors.ts";
import type { Filesystem } from "../../filesystem.ts";
import { type Divergence, leftUncommitted } from "../../merge/history.ts";
import { commitIndex, pendingMerge } from "./committing.ts";
import { mergeSnapshots } from "./merging.ts";
import { Repository } from "./repository.ts";

/**
 * Follows a worktree's merge with a merge commit, where it and main both committed to one branch: otherwise
 * a push would leave the worktree's commits behind. The files are merged already. Safe to repeat.
 * Returns what the member is to be told.
 */
export async function joinHistories(
  fs: Filesystem,
  { root, branch }: Divergence,
  author: string,
): Promise<string> {
  const repo = new Repository(fs, root);
  try {
    if (!(await commitMerge(repo, branch, author))) return leftUncommitted(branch);
    return `The worktree's commits are now on branch ${await repo.branch()}, by a merge commit.`;
  } catch (error) {
    if (error instanceof Refusal) return leftUncommitted(branch);
    throw error;
  }
}

/** Merges `branch` into HEAD. Returns false if the commit would include someone's staged work, or the two conflict. */
async function commitMerge(repo: Repository, branch: string, author: string): Promise<boolean> {
  const [head, other] = [await repo.resolve("HEAD"), await repo.resolve(`refs/heads/${branch}`)];
  const ancestor = await repo.mergeBase(head, other);
  if (ancestor === other) return true;
  const ours = await repo.snapshot(head);
  if (pendingMerge(repo) || (await repo.hasStagedChanges())) return false;
  const sides = { base: await repo.snapshot(ancestor), ours, theirs: await repo.snapshot(other) };
  const { merged, conflicts } = await mergeSnapshots(repo, sides, branch);
  if (conflicts.size > 0) return false;
  repo.setIndex(merged);
  await commitIndex({ repo, author, settings: new Map(), made: new Set() }, `Merge ${branch}`, [head, other]);
  return true;
}
