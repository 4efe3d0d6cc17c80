import { closest, distance } from "fastest-levenshtein";
import * as z from "zod";
import { type Problem, Refusal } from "./errors.ts";
import { clip } from "./text.ts";

/** Enough to fix a file in one pass, while the reply stays small whatever was sent. */
const LISTED_PROBLEMS = 20;
const PROBLEMS_IN_MESSAGE = 3;
/** Enough for a model to correct its input in one go. */
const EXPLAINED_ISSUES = 10;
const QUOTED_KEY_CHARACTERS = 80;

export type Path = readonly PropertyKey[];

/** A fault whose path can still be followed into the input. */
export interface Fault {
  path: Path;
  message: string;
  kind: "invalid" | "unknown_key" | "too_large";
}

export type Checked<T> = { ok: true; value: T } | { ok: false; faults: Fault[] };

/** A path as people write it, such as `members[0].name`. */
export function formatPath(path: Path): string {
  const parts = path.map((key) =>
    typeof key === "number" ? `[${key}]` : `.${clip(String(key), QUOTED_KEY_CHARACTERS)}`,
  );
  return parts.join("").replace(/^\./, "");
}

/** Each fault as one sentence that names its field. */
export function explainIssues(error: z.ZodError): string[] {
  return error.issues
    .slice(0, EXPLAINED_ISSUES)
    .map((issue) => describeProblem({ path: formatPath(issue.path), message: asSentence(issue.message) }));
}

/** Parses what a caller sent, or refuses it with each field's fault and fix. */
export function parseInput<T>(schema: z.ZodType<T>, input: unknown): T {
  const checked = check(schema, input);
  if (checked.ok) return checked.value;
  throw refusalOfFaults(checked.faults);
}

/** Like `parseInput`, but returns the faults instead of throwing them. */
export function check<T>(schema: z.ZodType<T>, input: unknown): Checked<T> {
  try {
    const result = schema.safeParse(input, { error: wordIssue });
    if (result.success) return { ok: true, value: result.data };
    return { ok: false, faults: result.error.issues.flatMap((issue) => faultsOf(issue, [])) };
  } catch (error) {
    // Zod spreads its issues into calls, and some 100,000 of them overflow the stack.
    if (!(error instanceof RangeError)) throw error;
    const message = "There are too many faults to list. Check the input's shape.";
    return { ok: false, faults: [{ path: [], message, kind: "invalid" }] };
  }
}

/** `locate` gives a fault's place in the text that it was read from. */
export function refusalOfFaults(
  faults: Fault[],
  locate?: (fault: Fault) => Pick<Problem, "line" | "column">,
): Refusal {
  const problems = faults
    .slice(0, LISTED_PROBLEMS)
    .map((fault) => ({ path: formatPath(fault.path), message: fault.message, ...locate?.(fault) }));
  const isTooLarge = faults.some((fault) => fault.kind === "too_large");
  return refusalOf(problems, isTooLarge ? "too_large" : "invalid_request");
}

export function refusalOf(problems: Problem[], code: Refusal["code"] = "invalid_request"): Refusal {
  const sentences = problems.slice(0, PROBLEMS_IN_MESSAGE).map(describeProblem);
  if (problems.length > PROBLEMS_IN_MESSAGE) sentences.push("The details list more.");
  return new Refusal(code, sentences.join(" "), problems.slice(0, LISTED_PROBLEMS));
}

function describeProblem({ path, message, line }: Problem): string {
  if (line === undefined) return path === "" ? message : `${path}: ${message}`;
  return path === "" ? `Line ${line}: ${message}` : `${path} (line ${line}): ${message}`;
}

/** Zod shows the failing schema only while it words an issue, so the valid keys are noted then. */
const validKeys = new WeakMap<string[], string[]>();

function wordIssue(issue: z.core.$ZodRawIssue): string | undefined {
  if (issue.code === "unrecognized_keys" && issue.inst instanceof z.ZodObject) {
    validKeys.set(issue.keys, Object.keys(issue.inst.shape));
  }
  return issue.code === "invalid_type" ? wrongType(issue.expected, issue.input) : undefined;
}

/** A message that names the fix, for the common mistakes of type. Undefined leaves Zod's own. */
function wrongType(expected: string, input: unknown): string | undefined {
  if (input === undefined) return "This is required. Add it.";
  if (input === null) return `Give a value (expected ${expected}), or leave the key out.`;
  const isUnquoted = typeof input === "number" || typeof input === "boolean";
  if (expected === "string" && isUnquoted) return "Must be text. Put it in quotes.";
  if (expected === "array" && typeof input === "string") return "Must be a list. Put it in [brackets].";
  if (expected === "int") return "Must be a whole number.";
  if (expected === "number" && Number.isNaN(input)) return "Must be a number.";
  return undefined;
}

function faultsOf(issue: z.core.$ZodIssue, parent: Path): Fault[] {
  const path = [...parent, ...issue.path];
  if (issue.code === "unrecognized_keys") {
    const valid = validKeys.get(issue.keys) ?? [];
    return issue.keys
      .slice(0, LISTED_PROBLEMS)
      .map((key) => ({ path: [...path, key], message: unknownKey(key, valid), kind: "unknown_key" }));
  }
  const causes = causesOf(issue);
  if (causes.length > 0) return causes.flatMap((cause) => faultsOf(cause, path));
  const isTooLarge = issue.code === "custom" && issue.params?.code === "too_large";
  return [{ path, message: asSentence(issue.message), kind: isTooLarge ? "too_large" : "invalid" }];
}

/** What lies behind an issue that only says "invalid". Of a union, that is the branch that was meant. */
function causesOf(issue: z.core.$ZodIssue): z.core.$ZodIssue[] {
  if (issue.code === "invalid_key") return issue.issues;
  if (issue.code !== "invalid_union") return [];
  const isInside = (cause: z.core.$ZodIssue): boolean =>
    cause.path.length > 0 || cause.code === "unrecognized_keys";
  return issue.errors.find((branch) => branch.some(isInside)) ?? issue.errors[0] ?? [];
}

function unknownKey(key: string, valid: string[]): string {
  if (valid.length === 0) return "Unknown key. Remove it.";
  const written = clip(key, QUOTED_KEY_CHARACTERS).toLowerCase();
  const nearest = closest(written, valid);
  if (distance(written, nearest) <= nearest.length / 2) return `Unknown key. Did you mean "${nearest}"?`;
  return `Unknown key. The nearest valid one is "${nearest}", of: ${valid.join(", ")}.`;
}

function asSentence(message: string): string {
  return /[.?]$/.test(message) ? message : `${message}.`;
}
