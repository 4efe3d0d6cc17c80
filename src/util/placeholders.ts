import { type JsonObject, mapTexts, textsIn } from "./json.ts";
import { clip } from "./text.ts";

/**
 * Fills the `{{path}}` placeholders of webhooks, deliveries and scripts. Each text is filled in one pass, so a
 * placeholder inside a value stays text.
 */

const PLACEHOLDER = /\{\{\s*([^{}\s]+)\s*\}\}/g;
const LONE_PLACEHOLDER = new RegExp(`^${PLACEHOLDER.source}$`);
const LONE_WITH_FILTER = /^\{\{\s*([^{}\s|]+)\s*\|\s*(\w+)\s*\}\}$/;

/** A lookup returns this for a path that it does not take for a placeholder, which then stays as it was written. */
export const AS_WRITTEN = Symbol("as written");

/** The value at a path, or undefined if there is none. What it throws reaches the caller. */
export type Lookup = (path: string) => unknown;

/** Converts the value of a `{{path | name}}`, by that name. */
export type Filters = Record<string, (value: unknown, path: string) => unknown>;

/** A missing value is filled in as nothing, and one that is not text as its JSON. */
export function fillText(template: string, lookup: Lookup): string {
  return template.replace(PLACEHOLDER, (written, path: string) => {
    const value = lookup(path);
    return value === AS_WRITTEN ? written : asText(value);
  });
}

/**
 * Fills the texts of a JSON object, never its keys. A text that is only a placeholder becomes its value, of whatever
 * type, and only such a text may name a filter.
 */
export function fillObject(template: JsonObject, lookup: Lookup, filters: Filters = {}): JsonObject {
  return mapTexts(template, (text) => {
    const [, filtered, name = ""] = LONE_WITH_FILTER.exec(text) ?? [];
    const filter = Object.hasOwn(filters, name) ? filters[name] : undefined;
    const path = filter ? filtered : LONE_PLACEHOLDER.exec(text)?.[1];
    if (path === undefined) return fillText(text, lookup);
    const value = lookup(path) ?? "";
    if (value === AS_WRITTEN) return text;
    return filter ? filter(value, path) : value;
  });
}

/** Every path that the texts of a JSON value name. */
export function pathsIn(template: unknown): string[] {
  return textsIn(template).flatMap((text) => [...text.matchAll(PLACEHOLDER)].map(([, path = ""]) => path));
}

/** A lookup whose values, if their text is longer than `characters`, are the start of that text. */
export function clipped(lookup: Lookup, characters: number): Lookup {
  return (path) => {
    const value = lookup(path);
    const text = asText(value);
    return text.length <= characters ? value : clip(text, characters);
  };
}

function asText(value: unknown): string {
  if (value === undefined || value === null) return "";
  return typeof value === "string" ? value : JSON.stringify(value);
}
