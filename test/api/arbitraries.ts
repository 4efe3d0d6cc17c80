import * as fc from "fast-check";

export const JUNK_TEXT = [
  " ",
  "\0",
  "\ud800",
  "a\udc00\n",
  "組😀",
  "__proto__",
  "constructor",
  "'; DROP TABLE teams; --",
  '%_\\"*(',
  "${secret:}",
  "{{a}}",
  "../..",
  "x".repeat(5000),
];

const junk = fc.oneof(
  fc.constantFrom(...JUNK_TEXT),
  fc.constantFrom(null, true, "", 0, -1, 0.5, 1e21, 2 ** 53, [], {}, [[]], [null]),
  fc.constant(JSON.parse('{"__proto__": {"polluted": true}, "toString": 1}')),
);

/** Values that mostly fit a JSON Schema, so that they get past its first check, with junk here and there. */
export function valuesLike(schema, components) {
  return fc.oneof({ weight: 5, arbitrary: fitting(schema, components) }, junk);
}

function fitting(schema, components) {
  const like = (part) => valuesLike(part ?? {}, components);
  const branches = schema.anyOf ?? schema.oneOf;
  if (schema.$ref) return fitting(components[schema.$ref.split("/").at(-1)], components);
  if (branches) return fc.oneof(...branches.map((branch) => fitting(branch, components)));
  if (schema.enum) return fc.constantFrom(...schema.enum);
  if (schema.type === "array") return fc.array(like(schema.items), { maxLength: 2 });
  if (schema.type === "boolean") return fc.boolean();
  if (schema.type === "number" || schema.type === "integer") return fc.integer({ min: 1, max: 5 });
  if (schema.type === "string")
    return fc.oneof(fc.constantFrom("lead", "a", "1"), fc.constantFrom(...JUNK_TEXT));
  if (schema.type !== "object") return junk;
  if (!schema.properties)
    return fc.dictionary(fc.constantFrom("type", "$ref", ...JUNK_TEXT), junk, { maxKeys: 2 });
  const fields = Object.entries(schema.properties).map(([key, part]) => {
    const isRequired = schema.required?.includes(key);
    return [
      key,
      isRequired ? like(part) : fc.oneof({ weight: 4, arbitrary: fc.constant(undefined) }, like(part)),
    ];
  });
  return fc.record(Object.fromEntries(fields));
}

/** Request bodies: mostly JSON like the schema, and some that are not JSON or not text at all. */
export function bodiesLike(schema, components) {
  const json = valuesLike(schema, components).map((value) => JSON.stringify(value));
  return fc.oneof(
    { weight: 8, arbitrary: json },
    json.map((text) => text.slice(0, -1)),
    fc.uint8Array({ maxLength: 20 }),
    fc.constantFrom("", "[".repeat(5000), `${'{"a":'.repeat(500)}1${"}".repeat(500)}`, '{"a":1e999}'),
  );
}
