import { Buffer } from "node:buffer";
import { WORKSPACE_LIMITS } from "../../records/workspace.ts";
import { asBuffer, countNewlines, isBinary } from "../bytes.ts";
import type { DiffBudget } from "../diff-budget.ts";

export interface Sides<T> {
  ours: T;
  theirs: T;
}

export type ThreeWay<T> = Sides<T> & { base: T };

/** The base's lines from `start` up to `end` became `lines`. */
interface Hunk {
  side: keyof Sides<unknown>;
  start: number;
  end: number;
  lines: string[];
  /** Whether it stands for a whole side that was too much work to compare. */
  isRewrite?: boolean;
}

export function isMergeable(bytes: Uint8Array): boolean {
  const { diffBytes, diffLines } = WORKSPACE_LIMITS;
  return bytes.length <= diffBytes && !isBinary(bytes) && countNewlines(bytes) <= diffLines;
}

/**
 * Merges two descendants of one text by line, with conflict markers where both changed the same lines.
 * Bytes are read as Latin-1, which keeps any encoding and any line ending exactly. A side that is too much work to
 * compare counts as rewritten.
 */
export function mergeLines(
  versions: ThreeWay<Uint8Array>,
  labels: Sides<string>,
  budget: DiffBudget,
): { bytes: Uint8Array; isClean: boolean; wasCompared: boolean } {
  const base = linesOf(versions.base);
  const hunks = (["ours", "theirs"] as const).flatMap((side) =>
    hunksOf(base, linesOf(versions[side]), side, budget),
  );
  const newline = [versions.ours, versions.theirs].some((bytes) => asBuffer(bytes).includes("\r\n"))
    ? "\r\n"
    : "\n";
  let [merged, position, isClean] = ["", 0, true];
  for (const { start, end, members } of overlapping(hunks)) {
    const textOf = (side: Hunk["side"]): string =>
      applied(
        base,
        { start, end },
        members.filter((hunk) => hunk.side === side),
      );
    const texts = { ours: textOf("ours"), theirs: textOf("theirs") };
    const changers = new Set(members.map(({ side }) => side));
    const isConflict = changers.size === 2 && texts.ours !== texts.theirs;
    merged += base.slice(position, start).join("");
    merged += isConflict ? marked(texts, labels, newline) : texts[changers.has("ours") ? "ours" : "theirs"];
    isClean &&= !isConflict;
    position = end;
  }
  const bytes = Buffer.from(merged + base.slice(position).join(""), "latin1");
  return { bytes, isClean, wasCompared: !hunks.some(({ isRewrite }) => isRewrite) };
}

/** Whether a line that `mergeLines` wrote around a conflict with these labels is still there. */
export function hasMarkers(bytes: Uint8Array, labels: Sides<string>): boolean {
  const text = asBuffer(bytes).toString("latin1");
  const markers = [`<<<<<<< ${labels.ours}`, `>>>>>>> ${labels.theirs}`];
  return (text.match(/^[<>]{7} .*/gm) ?? []).some((line) => markers.includes(line));
}

function linesOf(bytes: Uint8Array): string[] {
  return (
    asBuffer(bytes)
      .toString("latin1")
      .match(/[^\n]*\n|[^\n]+/g) ?? []
  );
}

function hunksOf(base: string[], changed: string[], side: Hunk["side"], budget: DiffBudget): Hunk[] {
  const parts = budget.diff(base, changed);
  if (!parts) return [{ side, start: 0, end: base.length, lines: changed, isRewrite: true }];
  const hunks: Hunk[] = [];
  let position = 0;
  for (const { added, removed, value } of parts) {
    const start = position;
    if (!added) position += value.length;
    if (!added && !removed) continue;
    const last = hunks.at(-1);
    const lines = added ? value : [];
    if (last?.end === start) Object.assign(last, { end: position, lines: last.lines.concat(lines) });
    else hunks.push({ side, start, end: position, lines });
  }
  return hunks;
}

/**
 * Groups the hunks that overlap. Changes to neighbouring lines stay apart, but an insertion at the edge of a change
 * joins it, because their order would be a guess.
 */
function overlapping(hunks: Hunk[]): { start: number; end: number; members: Hunk[] }[] {
  const isInsertionAt = (hunk: Hunk, line: number): boolean => hunk.start === line && hunk.end === line;
  const groups: ReturnType<typeof overlapping> = [];
  for (const hunk of hunks.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const group = groups.at(-1);
    const touches = (end: number, members: Hunk[]): boolean =>
      hunk.start === end && [hunk, ...members].some((member) => isInsertionAt(member, end));
    if (group && (hunk.start < group.end || touches(group.end, group.members))) {
      group.end = Math.max(group.end, hunk.end);
      group.members.push(hunk);
    } else {
      groups.push({ start: hunk.start, end: hunk.end, members: [hunk] });
    }
  }
  return groups;
}

function applied(base: string[], range: { start: number; end: number }, hunks: Hunk[]): string {
  let [text, position] = ["", range.start];
  for (const { start, end, lines } of hunks) {
    text += base.slice(position, start).join("") + lines.join("");
    position = end;
  }
  return text + base.slice(position, range.end).join("");
}

function marked(texts: Sides<string>, labels: Sides<string>, newline: string): string {
  const ended = (text: string): string => (text === "" || text.endsWith("\n") ? text : text + newline);
  const marker = (text: string): string => Buffer.from(text + newline).toString("latin1");
  const [opening, closing] = [marker(`<<<<<<< ${labels.ours}`), marker(`>>>>>>> ${labels.theirs}`)];
  return opening + ended(texts.ours) + marker("=======") + ended(texts.theirs) + closing;
}

/** Marks the whole of two texts as one conflict, for a file that one side deleted. */
export function markWhole(versions: Sides<Uint8Array>, labels: Sides<string>): Uint8Array {
  const texts = { ours: linesOf(versions.ours).join(""), theirs: linesOf(versions.theirs).join("") };
  return Buffer.from(marked(texts, labels, "\n"), "latin1");
}
