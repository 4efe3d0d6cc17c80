import { validate } from "@cfworker/json-schema";
import { canonicalJson, isJsonObject, type JsonObject } from "../json.ts";
import { clip } from "../text.ts";
import { type Budget, ENTRY_STEPS } from "./budget.ts";
import { Pattern } from "./pattern.ts";

/** The library checks these, since each takes one pass over the value at most. */
const LINEAR_KEYWORDS = [
  "type",
  "minimum",
  "maximum",
  "exclusiveMinimum",
  "exclusiveMaximum",
  "multipleOf",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
];
const LINEAR_FORMATS: unknown[] = [
  "date",
  "time",
  "date-time",
  "duration",
  "email",
  "hostname",
  "ipv4",
  "ipv6",
  "uri",
  "uri-reference",
  "uri-template",
  "uuid",
  "json-pointer",
  "json-pointer-uri-fragment",
  "relative-json-pointer",
];
/** The host is kept short, because parsing it takes quadratic time. */
const WEB_ADDRESS = /^(?:https?|ftp):\/\/[^\s/\\?#]{1,1000}(?:[/?#]\S*)?$/i;
const SHOWN_CHARACTERS = 1000;

/** The keywords that test a value by itself, with no subschema. Each method gives its faults as sentences. */
export class Assertions {
  readonly #budget: Budget;
  readonly #patterns = new Map<string, Pattern>();
  readonly #choices = new Map<unknown, { keys: Set<string>; shown: string }>();

  constructor(budget: Budget) {
    this.#budget = budget;
  }

  faults(schema: JsonObject, value: unknown): string[] {
    return [
      ...this.#linear(schema, value),
      ...("const" in schema ? this.#among(schema, [schema.const], value) : []),
      ...(Array.isArray(schema.enum) ? this.#among(schema.enum, schema.enum, value) : []),
      ...(typeof value === "string" ? this.#ofText(schema, value) : []),
      ...(isJsonObject(value) ? this.#ofObject(schema, value) : []),
      ...(Array.isArray(value) && schema.uniqueItems === true ? this.#duplicates(value) : []),
    ];
  }

  matches(source: string, text: string): boolean {
    const pattern = this.#patterns.get(source) ?? new Pattern(source, this.#budget);
    this.#patterns.set(source, pattern);
    return pattern.test(text);
  }

  #linear(schema: JsonObject, value: unknown): string[] {
    const part: JsonObject = LINEAR_FORMATS.includes(schema.format) ? { format: schema.format } : {};
    for (const keyword of LINEAR_KEYWORDS) if (keyword in schema) part[keyword] = schema[keyword];
    if (Object.keys(part).length === 0) return [];
    const readsText =
      typeof value === "string" && (part.format ?? part.minLength ?? part.maxLength) !== undefined;
    const types = Array.isArray(part.type) ? part.type.length : 0;
    this.#budget.spend(types + (readsText ? value.length : 0) + (part.multipleOf ? 5 * ENTRY_STEPS : 0));
    // An object is replaced by an empty one, since only its type matters here and the library would list its keys.
    const { errors } = validate(isJsonObject(value) ? {} : value, part, "2020-12", {}, false);
    return errors.map(({ error }) => error);
  }

  /** Tests `const` or `enum`. The set of choices is built once, and cached under `owner`. */
  #among(owner: unknown, choices: unknown[], value: unknown): string[] {
    const known = this.#choices.get(owner) ?? {
      keys: new Set(choices.map((choice) => this.#keyOf(choice))),
      shown: clip(choices.map((choice) => JSON.stringify(choice)).join(", "), SHOWN_CHARACTERS),
    };
    this.#choices.set(owner, known);
    if (known.keys.has(this.#keyOf(value))) return [];
    return [`Must be ${choices.length === 1 ? "" : "one of "}${known.shown}.`];
  }

  #ofText({ pattern, format }: JsonObject, text: string): string[] {
    const faults = this.#hasFormat(format, text) ? [] : [`String does not match format "${format}".`];
    if (typeof pattern !== "string" || this.matches(pattern, text)) return faults;
    return [...faults, `String does not match the pattern ${clip(pattern, SHOWN_CHARACTERS)}.`];
  }

  /** Tests the formats `url` and `regex`. The library's own tests of them can take exponential time. */
  #hasFormat(format: unknown, text: string): boolean {
    if (format !== "url" && format !== "regex") return true;
    this.#budget.spend((text.length + 1) * ENTRY_STEPS);
    if (format === "url") return WEB_ADDRESS.test(text) && URL.canParse(text);
    try {
      return new Pattern(text, this.#budget).isUnicode;
    } catch (error) {
      if (error instanceof SyntaxError) return false;
      throw error;
    }
  }

  #ofObject(schema: JsonObject, value: JsonObject): string[] {
    const missing = (names: unknown): string[] => {
      if (!Array.isArray(names)) return [];
      this.#budget.spend(names.length);
      return names.filter((name) => !Object.hasOwn(value, name));
    };
    const faults = missing(schema.required).map((name) => `The required property "${name}" is missing.`);
    for (const needs of [schema.dependentRequired, schema.dependencies].filter(isJsonObject)) {
      for (const [key, names] of Object.entries(needs)) {
        this.#budget.spend(ENTRY_STEPS);
        if (!Object.hasOwn(value, key)) continue;
        for (const name of missing(names)) faults.push(`With "${key}", "${name}" is required.`);
      }
    }
    const { minProperties: least, maxProperties: most } = schema;
    if (least === undefined && most === undefined) return faults;
    const count = Object.keys(value).length;
    this.#budget.spend(count * ENTRY_STEPS);
    if (typeof least === "number" && count < least)
      faults.push(`Has too few properties (${count} < ${least}).`);
    if (typeof most === "number" && count > most)
      faults.push(`Has too many properties (${count} > ${most}).`);
    return faults;
  }

  #duplicates(items: unknown[]): string[] {
    const firstAt = new Map<string, number>();
    for (const [index, item] of items.entries()) {
      const key = this.#keyOf(item);
      if (firstAt.has(key)) return [`Duplicate items at indexes ${firstAt.get(key)} and ${index}.`];
      firstAt.set(key, index);
    }
    return [];
  }

  /** A text that is the same for equal values, so that a set can compare them. */
  #keyOf(value: unknown): string {
    const key = canonicalJson(value);
    this.#budget.spend(ENTRY_STEPS + 2 * key.length);
    return key;
  }
}
