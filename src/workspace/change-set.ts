import type { FileChange } from "../records/runner-protocol.ts";
import { MAIN_WORKTREE } from "../records/workspace.ts";
import { ancestorsOf, resolvePath } from "../util/paths.ts";
import { checkFileSize } from "./contents.ts";
import { DiffBudget } from "./diff-budget.ts";
import { checkedPath, type Filesystem, readOnlySkill } from "./filesystem.ts";
import { FsError } from "./fs-error.ts";
import { mergeVersions } from "./merge/file.ts";
import { type Entry, sameVersion, type Version } from "./tree.ts";

/** Lists a tree for a runner's copy of it, and applies the changes that were made in that copy. */

export interface ChangeSetOutcome {
  applied: string[];
  /** Changed on both sides, and merged by line. */
  merged: string[];
  /** Changed on both sides. The tree's version stays at `path`, and the copy's is at `copy`. */
  keptTwice: { path: string; copy: string }[];
  refused: { path: string; reason: string }[];
}

const COPY_SUFFIX = ".from-runner";
const LABELS = { ours: "runner", theirs: MAIN_WORKTREE };

/** What a copy may hold, parents first: everything that the call may read, with the files of skills. */
export function manifestOf(fs: Filesystem): Entry[] {
  return fs.entries().filter(({ path }) => fs.guard.mayRead(path));
}

/**
 * Applies a copy's changes in one transaction. Their new contents must be stored. A change that is not allowed
 * is left out and reported. If the tree runs out of room, this throws and nothing is stored.
 */
export function applyChanges(fs: Filesystem, changes: FileChange[]): ChangeSetOutcome {
  const ordered = changes.toSorted((a, b) => (a.path < b.path ? -1 : 1));
  // Children are removed before their directories, and directories are made before their children.
  const steps = [...ordered.filter(({ now }) => now === null).reverse(), ...ordered.filter(({ now }) => now)];
  const outcome: ChangeSetOutcome = { applied: [], merged: [], keptTwice: [], refused: [] };
  const budget = new DiffBudget();
  const usedGit = changes.some(({ path }) => /(^|\/)\.git\/index$/.test(path));
  const staging = fs.tree.scratch();
  try {
    fs.tree.atomically(() => {
      // Without this, removing the old name of a renamed file would free the contents that its new name needs.
      const needed = new Set(steps.map(({ now }) => now?.hash));
      for (const { base } of steps) if (base?.hash && needed.has(base.hash)) staging.put(base.hash, base);
      for (const change of steps) {
        try {
          applyChange(fs, change, { outcome, budget, usedGit });
        } catch (error) {
          if (!(error instanceof FsError) || error.errno === "ENOSPC") throw error;
          outcome.refused.push({ path: change.path, reason: error.message });
        }
      }
    });
  } finally {
    staging.drop();
  }
  return outcome;
}

function applyChange(
  fs: Filesystem,
  change: FileChange,
  { outcome, budget, usedGit }: { outcome: ChangeSetOutcome; budget: DiffBudget; usedGit: boolean },
): void {
  const { path, base, now } = change;
  const { tree } = fs;
  checkAllowed(fs, change);
  const current = tree.get(path);
  const isDirectory = (version: Version | null): boolean => version?.kind === "directory";
  if (sameVersion(current, now) || (isDirectory(current) && isDirectory(now))) return;
  const isOccupied = isDirectory(current) && tree.children(path).length > 0;
  if (isOccupied && now === null) return;

  const isUnchanged = sameVersion(current, base) || (isDirectory(current) && isDirectory(base));
  if (!isOccupied && (isUnchanged || current === null)) {
    // A file that git wrote is not an outdated write by the member, and refusing it would leave half a checkout.
    const isByGit = usedGit && !fs.reads.wasNamed(path);
    const reason = isByGit ? null : fs.reads.whyStale(path, current, now);
    if (reason !== null) throw fs.guard.deny("write", reason);
    if (now) tree.put(path, now);
    else tree.remove(path);
    outcome.applied.push(path);
    return;
  }
  if (now === null)
    throw new FsError("EEXIST", `${path} was changed by someone else meanwhile, so it was not removed.`);
  const merge =
    fs.guard.mayRead(path) &&
    mergeVersions(tree.contents, { base, ours: now, theirs: current }, LABELS, budget);
  if (merge && merge.outcome === "merged") {
    tree.put(path, merge.version);
    outcome.merged.push(path);
    return;
  }
  if (isDirectory(now)) throw new FsError("EEXIST", `Someone else made ${path} a file meanwhile.`);
  const copy = freePath(fs, path);
  fs.guard.checkWrite(copy, now.kind);
  tree.put(copy, now);
  outcome.keptTwice.push({ path, copy });
}

function checkAllowed(fs: Filesystem, { path, base, now }: FileChange): void {
  if (path === "" || checkedPath(resolvePath("", path)) !== path) {
    throw new FsError("EINVAL", `${path} is not a path inside the workspace.`);
  }
  fs.guard.checkWrite(path, (now ?? base)?.kind ?? "file");
  if (fs.isMounted(path)) throw fs.guard.deny("write", readOnlySkill(path));
  if (!now) return;
  const obstacle = ancestorsOf(path).find(
    (above) => (fs.tree.get(above)?.kind ?? "directory") !== "directory",
  );
  if (obstacle !== undefined)
    throw new FsError("ENOTDIR", `${obstacle} is not a directory in the workspace.`);
  checkFileSize(now.size);
  if (now.kind !== "directory" && fs.tree.contents.sizeOf(now.hash) !== now.size) {
    throw new FsError("EINVAL", `The contents of ${path} did not arrive.`);
  }
}

function freePath(fs: Filesystem, path: string): string {
  for (let count = 1; ; count++) {
    const candidate = checkedPath(`${path}${COPY_SUFFIX}${count === 1 ? "" : `-${count}`}`);
    if (!fs.tree.get(candidate)) return candidate;
  }
}
