import { type ArrayChange, diffArrays, type StructuredPatchHunk, structuredPatch } from "diff";
import { WORKSPACE_LIMITS } from "../records/workspace.ts";

interface DiffOptions {
  comparator(left: string, right: string): boolean;
  maxEditLength: number;
}

/**
 * Bounds the work of the diffs in one merge, or of those that one shell line prints. A diff holds the object's only
 * thread, and a Worker's clock stands still meanwhile, so comparisons of lines are counted rather than timed.
 */
export class DiffBudget {
  #comparisons: number;

  constructor(comparisons: number = WORKSPACE_LIMITS.diffComparisons) {
    this.#comparisons = comparisons;
  }

  /** The differences between two lists of lines, or null if that is too much work. */
  diff(before: string[], after: string[]): ArrayChange<string>[] | null {
    return this.#spend((options) => diffArrays(before, after, options));
  }

  /** How two texts differ, with `context` lines around each change, or null if that is too much work. */
  hunks(before: string, after: string, context: number): StructuredPatchHunk[] | null {
    // The library honours `comparator` in every diff, though it declares it only for arrays.
    return this.#spend(
      (options) => structuredPatch("", "", before, after, "", "", { ...options, context })?.hunks,
    );
  }

  /** Why the last diff gave null. */
  get refusal(): string {
    return this.#comparisons < 0
      ? "One call can compare no more lines than this one has. Compare fewer files, or shorter ones"
      : `More than ${WORKSPACE_LIMITS.diffEdits} lines differ, which is too many to show`;
  }

  #spend<T>(compare: (options: DiffOptions) => T | undefined): T | null {
    const comparator = (left: string, right: string): boolean => {
      if (--this.#comparisons < 0) throw new RangeError("The budget for diffs is spent.");
      return left === right;
    };
    try {
      return compare({ comparator, maxEditLength: WORKSPACE_LIMITS.diffEdits }) ?? null;
    } catch (error) {
      if (this.#comparisons < 0) return null;
      throw error;
    }
  }
}
