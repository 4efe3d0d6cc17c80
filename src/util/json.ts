import * as z from "zod";
import { messageOf, Refusal } from "./errors.ts";
import { INPUT_LIMITS } from "./limits.ts";
import { type Path, refusalOfFaults } from "./problems.ts";

/** How much of a too-deep path an error shows. */
const SHOWN_DEPTH = 4;
/** Parsed, a value takes far more memory than its text: 25 MB of `[],` would not fit in 128 MB. */
const MOST_VALUES = 200_000;

export const TOO_DEEP = `Nesting is limited to a depth of ${INPUT_LIMITS.jsonDepth}. Flatten it.`;

/** Parses JSON that came from outside, and applies `cleanJson`. `subject` names the text in a refusal. */
export function parseJson(text: string, subject = "The body"): unknown {
  if (countValues(text) > MOST_VALUES) {
    throw new Refusal("too_large", `A body holds at most ${MOST_VALUES} JSON values. Send fewer.`);
  }
  try {
    return cleanJson(JSON.parse(text));
  } catch (error) {
    if (!(error instanceof SyntaxError)) throw error;
    throw new Refusal("invalid_request", `${subject} is not valid JSON: ${messageOf(error)}`.toWellFormed());
  }
}

/**
 * A copy of a parsed value that is safe to walk, store and send on: within the depth limit, with finite
 * numbers, and with U+FFFD for any lone surrogate, which neither SQLite nor the Messages API can take.
 */
export function cleanJson(value: unknown, path: Path = []): unknown {
  if (typeof value === "string") return value.toWellFormed();
  if (typeof value === "number" && !Number.isFinite(value)) refuse(path, "Must be a finite number.");
  if (typeof value !== "object" || value === null) return value;
  if (path.length >= INPUT_LIMITS.jsonDepth) refuse(path.slice(0, SHOWN_DEPTH), TOO_DEEP);
  if (Array.isArray(value)) return value.map((item, index) => cleanJson(item, [...path, index]));
  const entries = Object.entries(value).map(([written, item]) => {
    const key = written.toWellFormed();
    return [key, cleanJson(item, [...path, key])];
  });
  return Object.fromEntries(entries);
}

/** JSON text that is the same for equal values, whatever the order of their keys. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_, item: unknown) => {
    if (!isJsonObject(item)) return item;
    return Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)));
  });
}

/** About how many values the text holds, without parsing it. */
function countValues(text: string): number {
  let count = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === "\\") index++;
    else if (character === '"') inString = !inString;
    else if (!inString && (character === "," || character === "[" || character === "{")) count++;
  }
  return count;
}

function refuse(path: Path, message: string): never {
  throw refusalOfFaults([{ path, message, kind: "invalid" }]);
}

/** The value of a JSON text, or null if it is not JSON. */
export function parseOrNull(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}

export const JsonObject = z.record(z.string(), z.unknown());

export type JsonObject = z.infer<typeof JsonObject>;

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** A copy of a JSON value in which each text is replaced, once, by what `rewrite` gives. Keys stay as they are. */
export function mapTexts(value: JsonObject, rewrite: Rewrite): JsonObject;
export function mapTexts(value: unknown, rewrite: Rewrite, path?: Path): unknown;
export function mapTexts(value: unknown, rewrite: Rewrite, path: Path = []): unknown {
  if (typeof value === "string") return rewrite(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapTexts(item, rewrite, [...path, index]));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapTexts(item, rewrite, [...path, key])]),
  );
}

type Rewrite = (text: string, path: Path) => unknown;

/** Every text in a JSON value, at any depth. Keys do not count. */
export function textsIn(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(textsIn) : [];
}

/** The value at a list of keys, or at a dotted path such as `pull_request.user.login`. It reads only own properties. */
export function valueAt(root: unknown, path: string | Path): unknown {
  let value = root;
  for (const key of typeof path === "string" ? path.split(".") : path.map(String)) {
    if (Array.isArray(value)) value = value[Number(key)];
    else value = isJsonObject(value) && Object.hasOwn(value, key) ? value[key] : undefined;
  }
  return value;
}
