import { closest } from "fastest-levenshtein";
import type { Problem } from "../../util/errors.ts";

/** What a check found in a team file. A problem refuses the file, and a warning goes in the reply. */
export interface Findings {
  problems: Problem[];
  warnings: string[];
}

/** How many warnings of one kind are listed. That shows that a file has mistakes, and keeps the reply small. */
export const LISTED_WARNINGS = 20;
/** How much of a misspelt name is compared with the real ones, none of which is longer. */
export const COMPARED_CHARACTERS = 128;

export function mergeFindings(all: (Findings | undefined)[]): Findings {
  return {
    problems: all.flatMap((found) => found?.problems ?? []),
    warnings: all.flatMap((found) => found?.warnings ?? []),
  };
}

/** The warning for a glob at `path` that matches none of `names`, which are those of every `kind`, such as "tool". */
export function noMatchWarning(path: string, glob: string, kind: string, names: string[]): string {
  const nearest = closest(glob.slice(0, COMPARED_CHARACTERS), names);
  return `${path}: This matches no ${kind}. The nearest is "${nearest}".`;
}
