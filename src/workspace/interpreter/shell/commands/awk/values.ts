import { toExtended } from "../regex.ts";
import { MARKS } from "./library.ts";
import type { Scope } from "./scope.ts";
import type { Expression } from "./syntax.ts";
import { quoted } from "./tokens.ts";

/**
 * Code for just-bash, and what it gives. A `stored` value is of any kind, and is marked as library.ts describes.
 * A `tally` is a stored value that can only be a number, or unset.
 */
export interface Code {
  code: string;
  kind: "number" | "text" | "input" | "stored" | "tally";
}

export const COUNTERS = ["NR", "NF", "FNR", "RSTART", "RLENGTH", "ARGC"];

export const number = (code: string): Code => ({ code, kind: "number" });
export const text = (code: string): Code => ({ code, kind: "text" });

/** Evaluates each in turn, and gives the last one's value. just-bash does this with a list in brackets. */
export function sequence(...steps: string[]): string {
  return `(${steps.join(", ")})`;
}

export function asText({ code, kind }: Code): string {
  return kind === "text" || kind === "input" || isWhole(code) ? code : `kumi_text(${code})`;
}

export function asStored({ code, kind }: Code): string {
  return kind === "text" || kind === "input" ? `(${MARKS[kind]} ${code})` : code;
}

export function asCondition(value: Code): string {
  if (isNumeric(value)) return value.code;
  return value.kind === "text" ? `length(${value.code})` : `kumi_true(${asStored(value)})`;
}

export function isNumeric({ kind }: Code): boolean {
  return kind === "number" || kind === "tally";
}

export function isWhole(code: string): boolean {
  return /^\d+$/.test(code) || COUNTERS.includes(code);
}

/** Each part is in brackets, since just-bash takes a name before a bracket for a call, even after a blank. */
export function joined(parts: string[]): string {
  return `(${parts.map((part) => `(${part})`).join(" ")})`;
}

/** A pattern as a string, whether it was written between slashes, or as a string, or is built as the program runs. */
export function patternOf(node: Expression, scope: Scope): string {
  if (node.type !== "pattern" && node.type !== "string")
    return `kumi_pattern(${asText(scope.rewrite(node))})`;
  return quoted(`(?s:${toExtended(node.value, "awk")})`);
}
