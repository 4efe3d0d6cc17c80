import { messageOf } from "./errors.ts";
import { isJsonObject, JsonObject } from "./json.ts";
import { faultInSchema } from "./json-schema/faults.ts";
import { rewriteSchema, withCurrentKeywords } from "./json-schema/keywords.ts";
import { Validation } from "./json-schema/validation.ts";
import { clip } from "./text.ts";

/** A property's name can be of any length, and a message quotes it. */
const PATH_CHARACTERS = 200;
const DRAFT_2020 = "https://json-schema.org/draft/2020-12/schema";

/** A JSON Schema that a user wrote, checked for the faults that would only show when it is used. */
export const JsonSchema = JsonObject.superRefine((schema, context) => {
  const fault = faultInSchema(schema);
  if (fault) context.addIssue({ code: "custom", message: `Not a usable JSON Schema: ${fault}` });
});

/** A JSON Schema that the Messages API accepts as a tool's input. One bad schema would fail every request. */
export const ToolInputSchema = JsonSchema.superRefine((schema, context) => {
  const fault = faultInToolSchema(schema);
  if (fault) context.addIssue({ code: "custom", message: fault });
});

export function faultInToolSchema(schema: JsonObject): string | null {
  if (schema.type !== "object") return 'A tool\'s input_schema needs `type: "object"`.';
  const union = ["oneOf", "anyOf", "allOf"].find((keyword) => keyword in schema);
  if (union)
    return `Claude does not accept ${union} at the root of a tool's schema. Move it into a property.`;
  const keys = Object.keys(isJsonObject(schema.properties) ? schema.properties : {});
  const badKey = keys.find((key) => !/^[a-zA-Z0-9_.-]{1,64}$/.test(key));
  return badKey === undefined
    ? null
    : `Rename the property "${badKey}" to 1 to 64 letters, digits, _, . or -.`;
}

/** The ways in which `value` fails `schema`, as sentences. Empty when it fits. A value that cannot be checked fails. */
export function mismatches(schema: JsonObject, value: unknown): string[] {
  try {
    return new Validation(schema)
      .faultsOf(value)
      .map(({ path, message }) => `${clip(path.slice(1), PATH_CHARACTERS) || "the value"}: ${message}`);
  } catch (error) {
    return [`The value cannot be checked against its schema. ${messageOf(error)}`];
  }
}

/** A schema of any draft in the keywords of 2020-12, which is the only one that the Messages API takes. */
export function asDraft2020(schema: JsonObject): JsonObject {
  return rewriteSchema(schema, (part) => {
    const { $schema, $id, $ref } = part;
    const current = withCurrentKeywords(part);
    if ($schema !== DRAFT_2020) delete current.$schema;
    if (typeof $ref === "string") current.$ref = $ref.replace(/\/items\/(?=\d+(\/|$))/g, "/prefixItems/");
    if (typeof $id !== "string" || !/^#./.test($id)) return current;
    delete current.$id;
    return { ...current, $anchor: $id.slice(1) };
  });
}
