import { Refusal } from "../util/errors.ts";
import { cleanJson, isJsonObject, type JsonObject } from "../util/json.ts";
import { rewriteSchema } from "../util/json-schema/keywords.ts";
import { asDraft2020, JsonSchema, ToolInputSchema } from "../util/json-schema.ts";
import { parseInput } from "../util/problems.ts";
import { clip } from "../util/text.ts";
import { rootFields } from "./root-fields.ts";

/** One schema that the Messages API refuses fails every request, so a server's is rewritten or refused here. */

const UNION_NOTE_CHARACTERS = 1000;

/** Keywords that are never redacted. Their texts are names and syntax, which a short secret could match by chance. */
const STRUCTURAL = ["type", "required", "format", "pattern", "$ref", "$id", "$anchor", "x-mcp-header"];
/**
 * The keywords that Kumi checks itself, since every validator agrees on them. Patterns and formats differ by
 * language, so the server judges the rest.
 */
const PLAIN_TESTS = [
  "type",
  "enum",
  "const",
  "required",
  "minimum",
  "maximum",
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
];

/** A server's input schema as one that Claude accepts. Throws a Refusal that says why, if there is none. */
export function fitSchema(given: unknown): JsonObject {
  const written = cleanJson(given ?? {});
  if (!isJsonObject(written) || ![written.type ?? "object"].flat().includes("object"))
    throw new Refusal("invalid_request", "Its input is not an object.");
  const root = parseInput(JsonSchema, asDraft2020(rewriteSchema(written, withoutMistakes)));
  const { $ref: _, allOf, anyOf, oneOf, ...rest } = root;
  const { properties, required } = rootFields(root);
  const unions = clip(JSON.stringify({ anyOf, oneOf }), UNION_NOTE_CHARACTERS);
  const description = `${rest.description ?? ""} The input must also fit ${unions}`.trim();
  return parseInput(ToolInputSchema, {
    ...rest,
    ...((anyOf ?? oneOf) !== undefined && { description }),
    type: "object",
    properties,
    ...(required.length > 0 && { required }),
  });
}

/** Takes secrets out of a schema. A server may quote its caller's credentials, as in a description or a default. */
export function redactSchema(schema: JsonObject, redact: (text: string) => string): JsonObject {
  const inside = (value: unknown): unknown => {
    if (typeof value === "string") return redact(value);
    if (Array.isArray(value)) return value.map(inside);
    return isJsonObject(value) ? redactSchema(value, redact) : value;
  };
  const entries = Object.entries(schema).map(([key, value]) => {
    const isKept = STRUCTURAL.includes(key) && !isJsonObject(value);
    return [key, isKept ? value : inside(value)];
  });
  return Object.fromEntries(entries);
}

/** The part of a fitted schema that Kumi checks before a call. The rest is the server's to check. */
export function plainPart(schema: unknown): JsonObject {
  if (!isJsonObject(schema)) return {};
  const { properties, items, prefixItems, additionalProperties, patternProperties } = schema;
  const plain = Object.fromEntries(Object.entries(schema).filter(([key]) => PLAIN_TESTS.includes(key)));
  if (isJsonObject(properties))
    plain.properties = Object.fromEntries(
      Object.entries(properties).map(([key, each]) => [key, plainPart(each)]),
    );
  if (items && !prefixItems) plain.items = plainPart(items);
  if (additionalProperties === false && !patternProperties) plain.additionalProperties = false;
  return plain;
}

/** Drops what servers often get wrong, where that does not change what the schema means. */
function withoutMistakes(part: JsonObject): JsonObject {
  const isMistake = ([keyword, value]: [string, unknown]): boolean => {
    if (value === null) return keyword !== "const" && keyword !== "default";
    // A pattern in another language's dialect is left for the server to check.
    if (keyword === "pattern") return !isPattern(value);
    return keyword === "required" && typeof value === "boolean";
  };
  const kept = Object.fromEntries(Object.entries(part).filter((entry) => !isMistake(entry)));
  return Array.isArray(kept.required) ? { ...kept, required: [...new Set(kept.required)] } : kept;
}

function isPattern(value: unknown): boolean {
  try {
    return typeof value === "string" && Boolean(new RegExp(value, "u"));
  } catch {
    return false;
  }
}
