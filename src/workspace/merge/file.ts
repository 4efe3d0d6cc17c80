import { WORKSPACE_LIMITS } from "../../records/workspace.ts";
import type { Contents } from "../contents.ts";
import type { DiffBudget } from "../diff-budget.ts";
import type { Version } from "../tree.ts";
import { isMergeable, markWhole, mergeLines, type Sides, type ThreeWay } from "./lines.ts";

/** One side's file. Null stands for a file that is not there. */
export type Side = (Pick<Version, "kind" | "hash" | "mode"> & { bytes: Uint8Array }) | null;

type FileMerge =
  | { outcome: "merged"; bytes: Uint8Array; mode: number }
  /** `bytes` hold conflict markers. */
  | { outcome: "marked"; bytes: Uint8Array; mode: number; cause: string }
  /** Binary, very large or a link: one side's version has to be chosen whole. */
  | { outcome: "unmergeable" };

const NOTHING = new Uint8Array();

/** Merges a file that both sides changed, each in its own way. Worktrees, runners and git all use it. */
export function mergeFile(
  { base, ours, theirs }: ThreeWay<Side>,
  labels: Sides<string>,
  budget: DiffBudget,
): FileMerge {
  const sides = [base, ours, theirs].filter((side) => side !== null);
  if (sides.some(({ kind }) => kind !== "file")) return { outcome: "unmergeable" };
  const mode = mergedMode({ base, ours, theirs });
  const changed = onlyChangedSide({ base, ours, theirs });
  if (changed) return { outcome: "merged", bytes: changed.bytes, mode };
  if (!sides.every(({ bytes }) => isMergeable(bytes))) return { outcome: "unmergeable" };

  const texts = {
    base: base?.bytes ?? NOTHING,
    ours: ours?.bytes ?? NOTHING,
    theirs: theirs?.bytes ?? NOTHING,
  };
  if (!ours || !theirs) {
    const cause = `deleted in ${ours ? labels.theirs : labels.ours}, but changed in the other`;
    return { outcome: "marked", bytes: markWhole(texts, labels), mode, cause };
  }
  const { bytes, isClean, wasCompared } = mergeLines(texts, labels, budget);
  if (isClean) return { outcome: "merged", bytes, mode };
  const clash = wasCompared
    ? "both changed the same lines"
    : "both changed it, and this merge is too large to compare it by line";
  return { outcome: "marked", bytes, mode, cause: base ? clash : "both added it" };
}

export type VersionMerge =
  { outcome: "merged"; version: Version } | Exclude<FileMerge, { outcome: "merged" }>;

/**
 * `mergeFile` for stored versions, which loads no file that is too large to merge by line. It stores a clean
 * result, so call it in the transaction that gives that result an entry.
 */
export function mergeVersions(
  contents: Contents,
  versions: ThreeWay<Version | null>,
  labels: Sides<string>,
  budget: DiffBudget,
): VersionMerge {
  const present = Object.values(versions).filter((version) => version !== null);
  if (present.some(({ kind }) => kind !== "file")) return { outcome: "unmergeable" };
  const changed = onlyChangedSide(versions);
  if (changed) return { outcome: "merged", version: { ...changed, mode: mergedMode(versions) } };
  const isLoadable = ({ hash, size }: Version): boolean =>
    size <= WORKSPACE_LIMITS.diffBytes && contents.has(hash);
  if (!present.every(isLoadable)) return { outcome: "unmergeable" };

  const load = (version: Version | null): Side => version && { ...version, bytes: contents.read(version) };
  const { base, ours, theirs } = versions;
  const merge = mergeFile({ base: load(base), ours: load(ours), theirs: load(theirs) }, labels, budget);
  if (merge.outcome !== "merged") return merge;
  return { outcome: "merged", version: { kind: "file", mode: merge.mode, ...contents.store(merge.bytes) } };
}

function mergedMode({ base, ours, theirs }: ThreeWay<{ mode: number } | null>): number {
  return (ours && ours.mode !== base?.mode ? ours : (theirs ?? ours))?.mode ?? 0;
}

/** The side whose contents stand, if the other changed only the mode or made the same change. */
function onlyChangedSide<T extends { hash: string }>({ base, ours, theirs }: ThreeWay<T | null>): T | null {
  if (!ours || !theirs) return null;
  if (ours.hash === base?.hash) return theirs;
  return theirs.hash === base?.hash || theirs.hash === ours.hash ? ours : null;
}
