import type { ElicitRequestParams, ElicitResult } from "@modelcontextprotocol/client";
import * as z from "zod";
import { isJsonObject, type JsonObject, parseOrNull } from "../util/json.ts";
import { mismatches } from "../util/json-schema.ts";
import { clip, isBlank, oneLine } from "../util/text.ts";

/** Turns a server's form into a question for a person, and the person's answer back into the form's fields. */

const MESSAGE_CHARACTERS = 4000;
const FIELD_CHARACTERS = 500;
const SHOWN_FIELDS = 50;
const YES = /^(y|yes|true|ok|okay|done|confirm|accept)[.!]?$/i;
const NO = /^(n|no|false|decline|cancel)[.!]?$/i;

const FormContent = z.record(z.string(), z.union([z.string(), z.number(), z.boolean(), z.array(z.string())]));

interface Field {
  name: string;
  schema: JsonObject;
  required: boolean;
}

function fieldsOf(request: ElicitRequestParams): Field[] {
  if (request.mode === "url") return [];
  const { properties, required = [] } = request.requestedSchema;
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    schema,
    required: required.includes(name),
  }));
}

/** The server's words are quoted, so that they cannot pass for Kumi's. */
export function questionFor(server: string, request: ElicitRequestParams): string {
  const fields = fieldsOf(request);
  const quoted = clip(request.message, MESSAGE_CHARACTERS).replace(/^/gm, "> ");
  const opening = `The MCP server ${server} asks:\n${quoted}\n\n`;
  if (request.mode === "url")
    return `${opening}It wants you to open ${oneLine(request.url, MESSAGE_CHARACTERS)}\nAnswer "done" when you have, or "no".`;
  if (fields.length === 0) return `${opening}Answer "yes" or "no".`;
  const how =
    fields.length === 1 ? "Answer with its value:" : 'Answer with JSON, or a "name: value" line for each:';
  const hasDefaults = fields.every(({ schema }) => schema.default !== undefined);
  const shortcut = hasDefaults ? ["Or answer {} to take the defaults."] : [];
  return opening + [how, ...fields.slice(0, SHOWN_FIELDS).map(describeField), ...shortcut].join("\n");
}

function describeField({ name, schema, required }: Field): string {
  const choices = choicesOf(isJsonObject(schema.items) ? schema.items : schema);
  const facts = [
    schema.type === "boolean" ? "yes or no" : (schema.format ?? schema.type),
    choices.length > 0 && `of ${choices.join(" | ")}`,
    required && "required",
    schema.default !== undefined && `default ${JSON.stringify(schema.default)}`,
  ];
  const about = schema.description ?? schema.title ?? "";
  return oneLine(`- ${name} (${facts.filter(Boolean).join(", ")}) ${about}`, FIELD_CHARACTERS);
}

function choicesOf(schema: JsonObject): unknown[] {
  const options = schema.enum ?? schema.oneOf ?? schema.anyOf;
  if (!Array.isArray(options)) return [];
  return options.map((option) => (isJsonObject(option) ? `${option.const} (${option.title})` : option));
}

/** What to tell the server, or else why the answer does not fit its form. */
export function readAnswer(request: ElicitRequestParams, answer: string): ElicitResult | string {
  const text = answer.trim();
  const fields = fieldsOf(request);
  if (request.mode === "url" || fields.length === 0) {
    if (NO.test(text)) return { action: "decline" };
    if (!YES.test(text)) return 'Answer "yes" or "no".';
    return request.mode === "url" ? { action: "accept" } : { action: "accept", content: {} };
  }
  const given = valuesIn(text, fields);
  if (!given) return "Name each field that you answer.";
  const unknown = Object.keys(given).find((name) => !fields.some((field) => field.name === name));
  if (unknown !== undefined) return `There is no field ${clip(unknown, 100)}.`;
  const entries = fields
    .map(({ name, schema }) => [
      name,
      Object.hasOwn(given, name) ? typed(given[name], schema) : schema.default,
    ])
    .filter(([, value]) => value !== undefined);
  const content: JsonObject = Object.fromEntries(entries);
  const faults = mismatches(request.requestedSchema, content);
  const parsed = FormContent.safeParse(content);
  if (faults.length > 0 || !parsed.success) return faults.join(" ") || "A value has the wrong type.";
  return { action: "accept", content: parsed.data };
}

/**
 * An answer that names no field is the value of the only field, or of the only required one. But where there are
 * several fields, JSON or several `name:` lines are meant as names, so a misspelt one must not pass for a value.
 */
function valuesIn(text: string, fields: Field[]): JsonObject | null {
  const named = parseMap(text);
  if (named && (text === "{}" || fields.some(({ name }) => Object.hasOwn(named, name)))) return named;
  const hasNames = (named !== null && text.startsWith("{")) || (text.match(/^[^:{\n]+:/gm) ?? []).length > 1;
  if (fields.length > 1 && hasNames) return named;
  const [only, ...others] = fields.length === 1 ? fields : fields.filter((field) => field.required);
  return only && others.length === 0 ? { [only.name]: text } : null;
}

/** JSON, or lines of `name: value`, whose values stay text until their field gives them a type. */
function parseMap(text: string): JsonObject | null {
  if (text.startsWith("{")) {
    const value = parseOrNull(text);
    return isJsonObject(value) ? value : null;
  }
  const lines = text.split("\n").filter((line) => !isBlank(line));
  const pairs = lines.flatMap((line) => {
    const [, name, value] = /^([^:{]+):(.*)$/s.exec(line) ?? [];
    return name === undefined ? [] : [[name.trim(), value?.trim()]];
  });
  return pairs.length === lines.length ? Object.fromEntries(pairs) : null;
}

/** Converts a text to its field's type. One that does not convert stays text, so that validation names it. */
function typed(value: unknown, { type }: JsonObject): unknown {
  if (typeof value !== "string") return value;
  if (type === "array") return value.split(",").map((item) => item.trim());
  if (type === "boolean") return YES.test(value) || (NO.test(value) ? false : value);
  const isNumber =
    (type === "number" || type === "integer") && value !== "" && Number.isFinite(Number(value));
  return isNumber ? Number(value) : value;
}
