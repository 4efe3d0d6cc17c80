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

/** Merges a file that both sides changed, each in its own way. Worktrees and git both merge by it. */
export function mergeFile({ base, ours, theirs }: ThreeWay<Side>, labels: Sides<string>): FileMerge {
  const sides = [base, ours, theirs].filter((side) => side !== null);
  if (sides.some(({ kind }) => kind !== "file")) return { outcome: "unmergeable" };
  const mode = (ours && ours.mode !== base?.mode ? ours : (theirs ?? ours))?.mode ?? 0;
  if (ours && theirs) {
    const [unchanged, other] = ours.hash === base?.hash ? [ours, theirs] : [theirs, ours];
    const onlyModesClash = unchanged.hash === base?.hash || ours.hash === theirs.hash;
    if (onlyModesClash) return { outcome: "merged", bytes: other.bytes, mode };
  }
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
  const { bytes, isClean } = mergeLines(texts, labels);
  if (isClean) return { outcome: "merged", bytes, mode };
  return { outcome: "marked", bytes, mode, cause: base ? "both changed the same lines" : "both added it" };
}
