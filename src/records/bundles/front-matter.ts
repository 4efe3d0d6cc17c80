import { isScalar, parseDocument } from "yaml";
import { isJsonObject, type JsonObject } from "../../util/json.ts";
import { isBlank } from "../../util/text.ts";
import { faultIn } from "./files.ts";

/** Markdown that begins with YAML between two lines of `---`: the form of skills, commands and agents. */

/** Parsing YAML is slow, and real front matter is a few lines. */
const FRONT_MATTER_CHARACTERS = 32_000;

const FRONT_MATTER = /^\s*---[ \t]*\n(.*?)(?<=\n)(?:---|\.\.\.)[ \t]*(?:\n|$)/s;

export function splitMarkdown(text: string): { frontMatter: string | null; body: string } {
  const unix = text.replace(/\r\n?/g, "\n");
  const match = FRONT_MATTER.exec(unix);
  return { frontMatter: match?.[1] ?? null, body: unix.slice(match?.[0].length ?? 0) };
}

/** `fields` is null if the text has no front matter. */
export function readMarkdown(path: string, text: string): { fields: JsonObject | null; body: string } {
  const { frontMatter, body } = splitMarkdown(text);
  if (frontMatter === null) return { fields: null, body };
  if (frontMatter.length > FRONT_MATTER_CHARACTERS) {
    const message = `Front matter holds at most ${FRONT_MATTER_CHARACTERS} characters. Shorten its description and other fields.`;
    throw faultIn(path, message);
  }
  const fields =
    parseMapping(frontMatter) ?? Object.fromEntries(frontMatter.split(/^(?=[\w-]+:)/m).flatMap(readField));
  return { fields, body };
}

function parseMapping(yaml: string): JsonObject | null {
  try {
    const document = parseDocument(yaml, { logLevel: "error" });
    // An unquoted description keeps the rest of its line, since YAML would take " #support" for a comment.
    const description = document.get("description", true);
    if (isScalar(description) && description.type === "PLAIN" && description.range) {
      const [rest] = /^[ \t]*#.*/.exec(yaml.slice(description.range[1])) ?? [];
      if (rest) description.value = `${description.source}${rest}`;
    }
    const value: unknown = document.errors.length === 0 ? document.toJS() : null;
    return isJsonObject(value) ? value : null;
  } catch {
    // An alias that leads nowhere, or nesting that overflows the stack.
    return null;
  }
}

/**
 * Much published front matter is not quite YAML, such as `description: Use when: asked`. Each field is then
 * read alone, and a plain value as it is written. One with an open quote or bracket stays unreadable.
 */
function readField(source: string): [string, unknown][] {
  const parsed = parseMapping(source);
  if (parsed) return Object.entries(parsed);
  const [, key, value] = /^([\w-]+):\s*(.*)$/s.exec(source) ?? [];
  if (key === undefined || value === undefined) return [];
  return [[key, /^["'[{|>]/.test(value) ? {} : value]];
}

/** A field's text. Without a `fallback`, a field that is missing or blank is refused. */
export function textField(path: string, fields: JsonObject, key: string, fallback?: string): string {
  const value = fields[key] ?? "";
  if (typeof value !== "string" && typeof value !== "number") {
    throw faultIn(path, `The ${key} in its front matter is not YAML text. Put it in double quotes.`);
  }
  if (!isBlank(String(value))) return String(value).toWellFormed();
  if (fallback !== undefined) return fallback;
  throw faultIn(path, `Its front matter has no ${key}. Add a line "${key}: …".`);
}
