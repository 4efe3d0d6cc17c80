import { type Problem, Refusal } from "../../util/errors.ts";
import { type JsonObject, mapTexts } from "../../util/json.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { formatPath, type Path } from "../../util/problems.ts";
import { byteSize } from "../../util/text.ts";
import type { Variables } from "../templates.ts";
import type { SecretField } from "./secret-fields.ts";

/**
 * Fills `${var:NAME}` into a parsed template. Only texts change, each in one pass, so a value can add no key or
 * list item, and is never read as a template itself.
 */

const VARIABLE = /\$\{var:([^}]*)\}/g;

/** The start of a URL, up to where its host is decided. The URL parser reads a backslash as a slash. */
const AUTHORITY = /^(?:https?:[/\\]*)?[^/\\?#]*/i;

/** One `${var:NAME}` in a template. */
export interface VariableUse {
  name: string;
  path: Path;
}

export function variablesIn(text: string): string[] {
  return [...text.matchAll(VARIABLE)].map(([, name = ""]) => name);
}

export function variableUses(config: JsonObject): VariableUse[] {
  const uses: VariableUse[] = [];
  mapTexts(config, (text, path) => {
    for (const name of variablesIn(text)) uses.push({ name, path });
    return text;
  });
  return uses;
}

/** Each declared variable's value, or else its default. One that has neither is left out. */
export function valuesOf(declared: Variables, given: Record<string, string>): Map<string, string> {
  const values = new Map(Object.entries(given));
  const entries = Object.entries(declared).flatMap(([name, variable]) => {
    const value = values.get(name) ?? variable?.default;
    return value === undefined ? [] : [[name, value] as const];
  });
  return new Map(entries);
}

/** A problem for each variable that is used but not declared. */
export function undeclaredVariables(declared: Variables, config: JsonObject): Problem[] {
  return variableUses(config)
    .filter(({ name }) => !Object.hasOwn(declared, name))
    .map(({ name, path }) => ({
      path: formatPath(path),
      message: `The variable ${name} is not declared. Add it under variables.`,
    }));
}

export function authorityOf(url: string): string {
  return AUTHORITY.exec(url)?.[0] ?? "";
}

/** `fields` are those of `config` that may hold a secret. `values` has every variable that is used. */
export function fillVariables(
  config: JsonObject,
  fields: SecretField[],
  values: ReadonlyMap<string, string>,
): { filled: JsonObject; problems: Problem[] } {
  const kinds = new Map(fields.map(({ path, kind }) => [JSON.stringify(path), kind]));
  const problems: Problem[] = [];
  let added = 0;
  const filled = mapTexts(config, (text, path) =>
    text.replace(VARIABLE, (_, name: string, offset: number) => {
      const value = values.get(name) ?? "";
      added += value.length;
      if (added > INPUT_LIMITS.bodyBytes) throw tooLarge();
      const kind = kinds.get(JSON.stringify(path));
      if (kind === undefined) return value;
      const written = kind === "url" ? inUrl(value, text.slice(0, offset)) : withoutBraces(value);
      if (typeof written === "string") return written;
      problems.push({ path: `variables.${name}`, message: `In ${formatPath(path)}, ${written.fault}` });
      return "";
    }),
  );
  return { filled, problems };
}

type Written = string | { fault: string };

/** Braces could form a `${secret:NAME}`, or a `{field}` that the model fills in. */
function withoutBraces(value: string): Written {
  return /[{}]/.test(value) ? { fault: "a value cannot have { or } in it. Remove them." } : value;
}

/** Checks or encodes a value, so that it cannot reach beyond its part of the URL. `before` is the URL up to there. */
function inUrl(value: string, before: string): Written {
  if (before === "") return withoutBraces(value);
  if (authorityOf(before) === before) {
    return /^[\w.:-]+$/.test(value)
      ? value
      : { fault: "it is part of a host. Use letters, digits and . : _ -." };
  }
  // URL parsing resolves these as path steps, even when they are percent-encoded.
  const isStep = ["", ".", ".."].includes(value) && !before.includes("?");
  return isStep
    ? { fault: `"${value}" cannot stand in a URL's path.` }
    : encodeURIComponent(value.toWellFormed());
}

function tooLarge(): Refusal {
  const message = `Filled in, the variables would add over ${byteSize(INPUT_LIMITS.bodyBytes)} to the file. Shorten them.`;
  return new Refusal("too_large", message);
}
