import ignore from "ignore";
import * as z from "zod";
import { isJsonObject } from "./ids.ts";

/** Whether `text` fits `pattern`, in which `*` stands for any run of characters and `?` for one. */
export function matchesGlob(pattern: string, text: string): boolean {
  let [p, t] = [0, 0];
  let retry: { p: number; t: number } | null = null;
  while (t < text.length) {
    if (pattern[p] === "*") {
      retry = { p: ++p, t };
    } else if (pattern[p] === "?" || pattern[p] === text[t]) {
      [p, t] = [p + 1, t + 1];
    } else if (retry) {
      [p, t] = [retry.p, ++retry.t];
    } else {
      return false;
    }
  }
  return /^\**$/.test(pattern.slice(p));
}

export function matchesAnyGlob(patterns: readonly string[], text: string): boolean {
  return patterns.some((pattern) => matchesGlob(pattern, text));
}

/** A test for clean workspace paths against a pattern that is read as a .gitignore line. */
export function pathMatcher(pattern: string): (path: string) => boolean {
  const line = pattern.replace(/^\.\//, "/").replace(/^[#!]/, "\\$&");
  const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(line);
  return (path) => path !== "" && matcher.ignores(path);
}

const Scalar = z.union([z.string(), z.number(), z.boolean(), z.null()]);
const Choice = z.union([Scalar, z.array(Scalar)]);
const Comparison = z
  .strictObject({
    not: Choice.optional(),
    gt: z.number().optional(),
    gte: z.number().optional(),
    lt: z.number().optional(),
    lte: z.number().optional(),
  })
  .refine((test) => Object.keys(test).length > 0, "This tests nothing. Give not, gt, gte, lt or lte.");

/** Tests on the fields of a JSON value, by dotted path. All must hold. */
export const Conditions = z.record(z.string(), z.union([Scalar, z.array(Scalar), Comparison]));
export type Conditions = z.infer<typeof Conditions>;

/** The value at a dotted path such as `pull_request.user.login`, reading own properties only. */
export function valueAt(root: unknown, path: string): unknown {
  let value = root;
  for (const key of path.split(".")) {
    if (Array.isArray(value)) value = value[Number(key)];
    else value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}

/**
 * Whether `subject` meets the conditions. `doubt` is the answer for a field whose type leaves a test
 * undecidable, such as "500" against `gt: 100`: a deny rule passes true, so that it cannot be dodged.
 */
export function meetsConditions(conditions: Conditions, subject: unknown, doubt = false): boolean {
  return Object.entries(conditions).every(([path, test]) => passes(test, valueAt(subject, path), doubt));
}

function passes(test: Conditions[string], value: unknown, doubt: boolean): boolean {
  if (test === null || typeof test !== "object" || Array.isArray(test)) return isAmong(test, value, doubt);
  const { not, ...bounds } = test;
  if (not !== undefined && isAmong(not, value, !doubt)) return false;
  if (Object.keys(bounds).length === 0) return true;
  if (value === undefined) return false;
  if (typeof value !== "number") return doubt;
  const { gt = -Infinity, gte = -Infinity, lt = Infinity, lte = Infinity } = bounds;
  return value > gt && value >= gte && value < lt && value <= lte;
}

function isAmong(choice: z.infer<typeof Choice>, value: unknown, doubt: boolean): boolean {
  const looksAlike = (option: unknown): boolean => value !== undefined && String(option) === String(value);
  return [choice].flat().some((option) => option === value || (doubt && looksAlike(option)));
}
