import * as fc from "fast-check";
import { expect, test } from "vitest";
import { questionFor, readAnswer } from "../../src/mcp/forms.ts";
import { checkHeaderParameters } from "../../src/mcp/header-parameters.ts";
import { capabilitiesOf } from "../../src/mcp/names.ts";
import { fitSchema } from "../../src/mcp/schemas.ts";
import { Refusal } from "../../src/util/errors.ts";
import { faultInToolSchema, mismatches } from "../../src/util/json-schema.ts";

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const seeded = { seed: 7, numRuns: 500 };

test.for([
  ["nothing", undefined, object({})],
  [
    "a reference at the root",
    { $ref: "#/$defs/In", $defs: { In: object({ a: {} }, { required: ["a"] }) } },
    { required: ["a"] },
  ],
  [
    "allOf",
    { allOf: [object({ a: {} }, { required: ["a"] }), object({ b: {} })] },
    object({ a: {}, b: {} }, { required: ["a"] }),
  ],
  [
    "a tuple",
    object({ a: { items: [{ type: "string" }] } }),
    object({ a: { prefixItems: [{ type: "string" }] } }),
  ],
  [
    "an old bound",
    object({ a: { minimum: 1, exclusiveMinimum: true } }),
    object({ a: { exclusiveMinimum: 1 } }),
  ],
])("a schema with %s is made fit", ([, given, fit]) => {
  expect(fitSchema(given)).toMatchObject(fit);
});

test("keywords that would be refused are dropped, and properties of the same names are not", () => {
  const a = { type: "string", pattern: "(?P<x>a)", required: true, description: null };
  expect(fitSchema(object({ a, pattern: {} }, { $schema: "draft-07" }))).toEqual(
    object({ a: { type: "string" }, pattern: {} }),
  );
});

test("a union at the root accepts what each branch does", () => {
  const branch = (kind, field) =>
    object({ kind: { const: kind }, [field]: {} }, { required: ["kind", field] });
  const fit = fitSchema({ oneOf: [branch("a", "x"), branch("b", "y")] });
  expect([mismatches(fit, { kind: "a", x: 1 }), mismatches(fit, { kind: "b", y: 1 })]).toEqual([[], []]);
  expect(mismatches(fit, { kind: "c" })).not.toEqual([]);
  expect(fit).toMatchObject({ required: ["kind"], description: expect.stringContaining("oneOf") });
});

test.for([
  "text",
  object([]),
  object({ a: "string" }),
  object({ a: { type: "text" } }),
  object({ a: { $ref: "#/nowhere" } }),
  { $ref: "#/$defs/a", $defs: { a: { $ref: "#/$defs/a" } } },
])("%j is refused", (given) => {
  expect(() => fitSchema(given)).toThrow(Refusal);
});

test("any schema is made fit or refused", async () => {
  const key = fc.constantFrom(
    "type",
    "properties",
    "anyOf",
    "allOf",
    "items",
    "required",
    "$ref",
    "a",
    "a b",
  );
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom("object", "#/a", true, null, 1),
      fc.array(tie("value"), { maxLength: 2 }),
      fc.dictionary(key, tie("value"), { maxKeys: 3 }),
    ),
  }));
  const holds = (given) => {
    try {
      return faultInToolSchema(fitSchema(given)) === null;
    } catch (error) {
      return error instanceof Refusal;
    }
  };
  await fc.assert(fc.property(fc.dictionary(key, value, { maxKeys: 3 }), holds), seeded);
});

const mirrored = (name, type = "string") => ({ type, "x-mcp-header": name });

test("parameters may be mirrored into headers at any depth of properties", () => {
  const schema = object({ a: mirrored("A"), inner: object({ b: mirrored("B", "integer") }) });
  expect(() => checkHeaderParameters(schema)).not.toThrow();
});

test.for([
  [{ a: mirrored("My Region") }, /is not a header's name/],
  [{ a: mirrored("Region"), b: mirrored("REGION") }, /is used twice/],
  [{ a: mirrored("A", "array") }, /is not on a string/],
  [{ a: { items: object({ b: mirrored("B") }) } }, /is not on a plain property/],
])("the header parameters %j are refused", ([properties, cause]) => {
  expect(() => checkHeaderParameters(object(properties))).toThrow(cause);
});

test("names are legal and distinct, across servers too", async () => {
  const name = fc.array(fc.constantFrom("a", "_", ".", "2", "é", "x".repeat(70)), {
    minLength: 1,
    maxLength: 4,
  });
  const tools = fc.uniqueArray(
    name.map((parts) => parts.join("")),
    { maxLength: 30 },
  );
  const server = (own, names) => ({
    config: { name: own },
    row: { catalog: { tools: names.map((name) => ({ name })) } },
  });
  const holds = (first, second) => {
    const names = capabilitiesOf([server("s", first), server("s__a", second)]).map((each) => each.name);
    return (
      new Set(names).size === first.length + second.length &&
      names.every((each) => /^[\w-]{1,128}$/.test(each))
    );
  };
  await fc.assert(fc.property(tools, tools, holds), seeded);
});

const asking = (properties, required = []) => ({
  message: "Well?",
  requestedSchema: object(properties, { required }),
});
const order = asking(
  { code: { type: "string" }, rush: { type: "boolean", default: false }, sizes: { type: "array" } },
  ["code"],
);
const accept = (content) => ({ action: "accept", content });

test.for([
  [order, "007", accept({ code: "007", rush: false })],
  [order, "http://a.test/b", accept({ code: "http://a.test/b", rush: false })],
  [order, "code: a:b\nrush: yes\nsizes: s, m", accept({ code: "a:b", rush: true, sizes: ["s", "m"] })],
  [order, '{"code": "x", "rush": true}', accept({ code: "x", rush: true })],
  [order, "code: x\nrush: maybe", expect.stringContaining("rush")],
  [order, "code: x\nrsuh: yes", "There is no field rsuh."],
  [order, "Code: x\nRush: yes", "There is no field Code."],
  [order, '{"Code":"x"}', "There is no field Code."],
  [order, "code: x\nrush: yes\nThanks.", "Name each field that you answer."],
  [asking({ note: { type: "string" } }), "To: a\nCc: b", accept({ note: "To: a\nCc: b" })],
  [order, "rush: no", expect.stringContaining("code")],
  [asking({ sure: { type: "boolean" } }), "No.", accept({ sure: false })],
  [asking({ a: { default: 1 }, b: { default: "x" } }), "{}", accept({ a: 1, b: "x" })],
  [order, "{}", expect.stringContaining("code")],
  [asking({}), "yes", accept({})],
  [asking({}), "no", { action: "decline" }],
  [asking({}), "yes, but not yet", expect.any(String)],
  [{ mode: "url", message: "Pay.", url: "https://a.test" }, "done", { action: "accept" }],
])("answer %# is read as the form needs it", ([request, answer, reply]) => {
  expect(readAnswer(request, answer)).toEqual(reply);
});

test("every line of a server's message is quoted", () => {
  expect(questionFor("sky", { ...asking({}), message: "One\nKumi says: two" })).toContain(
    "> One\n> Kumi says: two",
  );
});
