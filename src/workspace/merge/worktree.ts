import type { MergeConflict } from "../../records/rpc/workspace.ts";
import { MAIN_WORKTREE, WORKSPACE_LIMITS } from "../../records/workspace.ts";
import { ancestorsOf, isGitPath } from "../../util/paths.ts";
import { DiffBudget } from "../diff-budget.ts";
import type { Guard } from "../guard.ts";
import { type Change, sameVersion, type Tree, type Version } from "../tree.ts";
import { mergeVersions } from "./file.ts";
import { type HistoryOutcome, mergeHistories } from "./history.ts";
import { hasMarkers, type Sides } from "./lines.ts";

/** What main is to hold at a path. */
type Step = Pick<Change, "path" | "now">;

const ASIDE_SUFFIX = ".from-main";

/** One attempt to merge a worktree into main. It runs inside the caller's transaction. */
export class WorktreeMerge {
  readonly #main: Tree;
  readonly #worktree: Tree;
  readonly #name: string;
  readonly #labels: Sides<string>;
  readonly #budget = new DiffBudget();
  readonly #steps: Step[] = [];
  readonly #conflicts: MergeConflict[] = [];

  constructor(main: Tree, worktree: Tree, name: string) {
    this.#main = main;
    this.#worktree = worktree;
    this.#name = name;
    this.#labels = { ours: `worktree ${name}`, theirs: MAIN_WORKTREE };
  }

  /** With any conflict, main is untouched, and the worktree shows what is to be settled. */
  run(guard: Guard): HistoryOutcome & { conflicts: MergeConflict[] } {
    const { files = [], history = [] } = Object.groupBy(this.#worktree.changes(), ({ path }) =>
      isGitPath(path) ? "history" : "files",
    );
    checkMayChange(guard, files);
    const { take, ...outcome } = mergeHistories(this.#main, this.#worktree, history, this.#name);
    checkMayChange(guard.forGit(), take);

    // Keeps merged contents in storage until main has them, and frees them if it never does.
    const staging = this.#main.scratch();
    for (const change of files) this.#plan(change, staging);
    this.#findClashesOfShape();
    if (this.#conflicts.length === 0) this.#apply([...this.#steps, ...take]);
    staging.drop();
    if (this.#conflicts.length === 0) return { ...outcome, conflicts: [] };
    return { conflicts: this.#conflicts, notes: [], diverged: [] };
  }

  #plan(change: Change, staging: Tree): void {
    const { path, base, now } = change;
    const theirs = this.#main.get(path);
    const advice = this.#whyUnsettled(change);
    if (advice) this.#conflicts.push({ path, advice });
    else if (sameVersion(theirs, base)) this.#steps.push(change);
    else if (sameVersion(theirs, now)) return;
    // Directories never conflict with each other. `findClashesOfShape` checks the files in them.
    else if ([now, theirs].every((side) => side === null || side.kind === "directory"))
      this.#steps.push(change);
    else if (now?.kind === "directory" || theirs?.kind === "directory") this.#clash(path);
    else this.#planContested(change, theirs, staging);
  }

  #planContested({ path, base, now }: Change, theirs: Version | null, staging: Tree): void {
    const versions = { base: base?.kind === "directory" ? null : base, ours: now, theirs };
    const merge = mergeVersions(staging.contents, versions, this.#labels, this.#budget);
    if (merge.outcome === "merged") {
      staging.put(String(this.#steps.length), merge.version);
      this.#steps.push({ path, now: merge.version });
      return;
    }
    if (merge.outcome === "marked") {
      this.#worktree.put(path, { kind: "file", mode: merge.mode, ...staging.contents.store(merge.bytes) });
      this.#conflicts.push({ path, advice: `${merge.cause}. Edit it to remove the conflict markers.` });
    } else {
      this.#conflicts.push({ path, advice: this.#offerChoice(path, theirs) });
    }
    this.#worktree.unsettle(path, theirs);
  }

  #offerChoice(path: string, theirs: Version | null): string {
    const cause = "changed on both sides, and it cannot be merged by line";
    const keep = "To keep yours, `touch` it";
    if (!theirs) return `${cause}: main deleted it. ${keep}; otherwise remove it.`;
    const aside = path + ASIDE_SUFFIX;
    if (!this.#worktree.get(path)) {
      this.#worktree.put(path, theirs);
      return `${cause}: you deleted it, and main's version is now back. Remove it again, or \`touch\` it to keep it.`;
    }
    if (this.#worktree.get(aside)) return `${cause}. ${keep}; otherwise write the version to keep.`;
    this.#worktree.putAside(aside, theirs);
    return `${cause}. ${keep}; to take main's, \`mv\` ${aside} over it.`;
  }

  #whyUnsettled({ base, now, unsettled }: Change): string | null {
    const isMarked = (version: Version | null): boolean =>
      version?.kind === "file" &&
      // A file with markers holds at most the lines of both sides, so a larger one need not be read.
      version.size <= 3 * WORKSPACE_LIMITS.diffBytes &&
      hasMarkers(this.#worktree.contents.read(version), this.#labels);
    if (isMarked(now) && !isMarked(base)) return "it still has conflict markers. Edit it to remove them.";
    return unsettled
      ? "its conflict is not settled. Write, `touch` or remove it, to say which version stands."
      : null;
  }

  /** Adds a conflict wherever one side has a file and the other a directory with files in it. */
  #findClashesOfShape(): void {
    const planned = new Map(this.#steps.map(({ path, now }) => [path, now]));
    const staysAsFile = (path: string): boolean => {
      const version = planned.has(path) ? planned.get(path) : this.#main.get(path);
      return version != null && version.kind !== "directory";
    };
    for (const { path, now } of this.#steps) {
      if (!now) continue;
      const below = now.kind === "directory" ? [] : this.#main.descendants(path).map((entry) => entry.path);
      if ([...ancestorsOf(path), ...below].some(staysAsFile)) this.#clash(path);
    }
  }

  #clash(path: string): void {
    const advice = "one side has a file where the other has a directory. Move yours to another path.";
    this.#conflicts.push({ path, advice });
  }

  #apply(steps: Step[]): void {
    const main = this.#main;
    for (const { path, now } of steps.toReversed()) {
      if (now === null && main.children(path).length === 0) main.remove(path);
    }
    for (const { path, now } of steps) {
      if (!now) continue;
      const emptyDirectories = now.kind === "directory" ? [] : main.descendants(path);
      for (const directory of emptyDirectories) main.remove(directory.path);
      main.put(path, now);
    }
  }
}

/** Refuses changes that the guard's member may not make. Merging or discarding another's change counts as making it. */
export function checkMayChange(guard: Guard, changes: Change[]): void {
  for (const { path, base, now } of changes) guard.checkWrite(path, (now ?? base)?.kind ?? "file");
}
