import { Validator } from "@cfworker/json-schema";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Budget } from "../../src/util/json-schema/budget.ts";
import { withJsonTextParsed } from "../../src/util/json-schema/json-text.ts";
import { Pattern } from "../../src/util/json-schema/pattern.ts";
import { asDraft2020, JsonSchema, mismatches } from "../../src/util/json-schema.ts";

const object = (properties, more = {}) => ({ type: "object", properties, ...more });
const range = (length, each) => Array.from({ length }, (_, index) => each(index));
const faultIn = (schema) => JsonSchema.safeParse(schema).error?.issues[0].message;
const fits = (schema, value) => mismatches(schema, value).length === 0;
const DRAFT_4 = "http://json-schema.org/draft-04/schema#";
const TOO_COSTLY = [expect.stringMatching(/cannot be checked.*more than 5,000,000 steps/)];

/** Each definition uses the next one twice, so there are 2^40 ways through. */
const doubling = {
  $ref: "#/$defs/0",
  $defs: {
    ...range(40, (level) => ({ anyOf: range(2, () => ({ $ref: `#/$defs/${level + 1}` })) })),
    40: { type: "number" },
  },
};

describe("a valid schema is accepted, and means what its draft says", () => {
  const tree = {
    $id: "tree",
    $dynamicAnchor: "node",
    properties: { kids: { items: { $dynamicRef: "#node" } } },
  };
  test.for([
    [
      "annotations that look like schemas",
      { type: "string", "x-ui": { type: "textarea", $ref: "x" } },
      "a",
      1,
    ],
    ["an example", { type: "object", example: { type: "refund", required: true, id: 7 } }, {}, []],
    [
      "properties named as keywords",
      object({ type: { const: 1 }, $ref: { type: "null" } }),
      { type: 1 },
      { $ref: 1 },
    ],
    ["a property named constructor", object({}, { additionalProperties: false }), {}, { constructor: 1 }],
    ["a format of one's own", { type: "string", format: "constructor" }, "a", 1],
    ["an anchor", { $ref: "#a", $defs: { x: { $anchor: "a", type: "null" } } }, null, 1],
    [
      "a URN",
      { $id: "urn:shop:order", $ref: "#/$defs/a.b~1c%20d", $defs: { "a.b/c d": { minimum: 2 } } },
      2,
      1,
    ],
    ["OpenAPI's components", { $ref: "#/components/A", components: { A: { maxItems: 1 } } }, [1], [1, 2]],
    ["recursion", object({ next: { $ref: "#" } }), { next: { next: {} } }, { next: { next: 1 } }],
    [
      "a dynamic reference",
      { $dynamicAnchor: "node", $ref: "tree", unevaluatedProperties: false, $defs: { tree } },
      { kids: [{ kids: [] }] },
      { kids: [{ kdis: [] }] },
    ],
    ["the meta-schema", { $ref: "http://json-schema.org/draft-07/schema#" }, {}, 1],
    ["draft 4's bounds", { $schema: DRAFT_4, minimum: 1, exclusiveMinimum: true }, 2, 1],
    [
      "draft 4's ids",
      { $schema: DRAFT_4, $ref: "#a", definitions: { x: { id: "#a", type: "null" } } },
      null,
      1,
    ],
    ["draft 7's tuples", { items: [{ type: "string" }], additionalItems: false }, ["a"], ["a", 1]],
    ["dependencies", { dependencies: { a: ["b"], b: { maxProperties: 2 } } }, { a: 1, b: 1 }, { a: 1 }],
    ["contains", { contains: { const: 1 }, maxContains: 1, unevaluatedItems: { const: 2 } }, [2, 1], [1, 3]],
    [
      "equal objects",
      { uniqueItems: true },
      [{ a: 1 }, { a: "1" }],
      [
        { a: 1, b: 2 },
        { b: 2, a: 1 },
      ],
    ],
    ["a lookahead", { pattern: "^(?!\\.)(?=.*\\d).+$" }, "a1", ".1"],
    ["an escape that the u flag forbids", { pattern: "^[a-z]+\\_\\d$" }, "a_1", "a-1"],
    ["a group with flags", { pattern: "^(?i:é(?-i:b))c$" }, "Ébc", "ÉBc"],
    ["a URL", { format: "url" }, "https://例え.jp/a?b#c", "mailto:a@example.com"],
    ["a regular expression", { format: "regex" }, "a+", "a("],
  ])("%s", ([, schema, good, bad]) => {
    expect(faultIn(schema)).toBeUndefined();
    expect([mismatches(schema, good), fits(schema, bad)]).toEqual([[], false]);
  });
});

test.for([
  [object({ a: { type: ["string", "text"] } }), /properties\.a\.type must be one or more of object/],
  [object({ a: "string" }), /properties must be a map of schemas/],
  [object({ a: { required: true } }), /properties\.a\.required must be a list/],
  [{ minLength: "3" }, /minLength must be a whole number, 0 or more, not "3"/],
  [{ enum: "a" }, /enum must be a list/],
  [{ anyOf: [] }, /anyOf must be a list of one or more/],
  [{ items: "string" }, /items must be a schema/],
  [{ multipleOf: 0 }, /multipleOf must be a number above 0/],
  [{ pattern: "(a" }, /Unterminated group/],
  [{ patternProperties: { "[a": {} } }, /Unterminated character class/],
  [{ $ref: "#/$defs/constructor", $defs: {} }, /points at nothing/],
  [{ $ref: "https://example.com/a.json" }, /is not fetched/],
  [{ $ref: "#/x/a", x: { a: { type: "text" } } }, /type must be/],
  [{ $ref: "#" }, /refers to itself/],
  [object({ a: { anyOf: [{ $ref: "#/properties/b" }] }, b: { not: { $ref: "#/properties/a" } } }), /itself/],
  [
    { $defs: { ...range(5000, (at) => ({ $ref: `#/$defs/${at + 1}` })), 5000: {} } },
    /more than 400 references/,
  ],
])("broken schema %# is refused with its cause", ([schema, cause]) => {
  expect(faultIn(schema)).toMatch(cause);
});

test("a stored schema that would now be refused still checks what it can", () => {
  const stored = object({ a: { type: "string", enum: "a", description: null }, b: "string" }, { anyOf: {} });
  expect([fits(stored, { a: "x", b: 1 }), fits(stored, { a: 1 })]).toEqual([true, false]);
  expect(mismatches({ $ref: "#" }, 1)).toEqual([
    expect.stringMatching(/refers to itself more than 400 times/),
  ]);
});

test("a mismatch names its place and its cause, and only the first few are given", () => {
  const schema = object({ rows: { items: object({ size: { enum: ["s", "m"] } }) } }, { required: ["id"] });
  const faults = mismatches(schema, { rows: range(100, () => ({ size: "xl" })) });
  expect(faults.slice(0, 2)).toEqual([
    'the value: The required property "id" is missing.',
    'rows/0/size: Must be one of "s", "m".',
  ]);
  expect(faults).toHaveLength(8);
});

describe("work is bounded", () => {
  const long = "a".repeat(100_000);
  test.for([
    [{ format: "url" }, "https://acmeproductionstorageaccountwesteurope01.example.com/Q3 report.pdf"],
    [{ pattern: "^(\\w+ ?)+$" }, `${long}!`],
    [{ pattern: "(a|aa)+b" }, long],
    [{ patternProperties: { "^(a+)+$": true }, additionalProperties: false }, { [`${long}!`]: 1 }],
    [{ uniqueItems: true }, [...range(30_000, (id) => ({ id })), { id: 29_999 }]],
    [{ items: { enum: range(20_000, String) } }, [...range(20_000, String), "x"]],
  ])(
    "case %#, which would take a naive validator minutes or years, gets its true answer",
    ([schema, value]) => {
      expect(mismatches(schema, value)).toEqual([expect.not.stringContaining("cannot be checked")]);
    },
  );

  test.for([
    [doubling, "text"],
    [{ pattern: "(((){1000}){1000}){1000}" }, "a"],
    [{ pattern: "^(.*)(.*)(.*)\\3\\2\\1!" }, long],
    [{ allOf: range(1000, () => ({ maxLength: 1e6 })) }, long],
  ])("case %# is given up at the limit", ([schema, value]) => {
    expect(faultIn(schema)).toBeUndefined();
    expect(mismatches(schema, value)).toEqual(TOO_COSTLY);
  });

  test("the longest output of a model is within the limit", () => {
    const row = object(
      { id: { type: "integer" }, mail: { pattern: "^\\w+@\\w+\\.com$" } },
      { required: ["id"] },
    );
    const rows = range(10_000, (id) => ({ id, mail: `user${id}@example.com` }));
    expect(mismatches({ items: row }, rows)).toEqual([]);
    expect(mismatches({ pattern: "^[a-z+/]*={0,2}$" }, long.repeat(5))).toEqual([]);
  });
});

test("patterns match as RegExp does", async () => {
  const { pattern } = fc.letrec((tie) => ({
    pattern: fc.array(tie("term"), { maxLength: 3 }).map((terms) => terms.join("")),
    term: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom("a", "b+", ".", "😀?", "[^a]*", "\\s", "\\p{L}{2}", "^", "$", "\\b", "\\B", "|"),
      fc
        .tuple(tie("pattern"), fc.constantFrom("", "*", "+?", "{2}", "{1,2}"))
        .map(([inside, times]) => `(${inside})${times}`),
      fc
        .tuple(fc.constantFrom("=", "!", "<=", "<!"), tie("pattern"))
        .map(([kind, inside]) => `(?${kind}${inside})`),
    ),
  }));
  const source = fc.oneof(
    pattern,
    fc.tuple(fc.constantFrom("a|b", ".+", "b?"), pattern).map(([group, rest]) => `(${group})(?:${rest})\\1`),
  );
  const text = fc.array(fc.constantFrom("a", "b", " ", "\n", "😀"), { maxLength: 6 });
  const agrees = (source, characters) => {
    const sticky = new RegExp(source, "uy");
    // V8 also tries between the halves of a surrogate pair, so the starts are given to it one by one.
    const expected = range(characters.length + 1, (count) => characters.slice(0, count).join("").length).some(
      (lastIndex) => Object.assign(sticky, { lastIndex }).test(characters.join("")),
    );
    return new Pattern(source, new Budget()).test(characters.join("")) === expected;
  };
  await fc.assert(fc.property(source, text, agrees), { seed: 7, numRuns: 3000 });
});

test("schemas judge values as another validator does", async () => {
  const name = fc.constantFrom("a", "b", "c");
  const { value, schema } = fc.letrec((tie) => {
    const sub = fc.oneof({ maxDepth: 3 }, fc.boolean(), tie("schema"));
    const list = fc.array(sub, { minLength: 1, maxLength: 2 });
    const keywords = {
      type: fc.constantFrom("object", "array", "integer", "string"),
      enum: fc.array(tie("value"), { maxLength: 3 }),
      required: fc.uniqueArray(name, { maxLength: 2 }),
      uniqueItems: fc.boolean(),
      properties: fc.dictionary(name, sub, { maxKeys: 2 }),
      patternProperties: fc.dictionary(fc.constant("[ab]"), sub, { maxKeys: 1 }),
      ...Object.fromEntries(["allOf", "anyOf", "oneOf", "prefixItems"].map((key) => [key, list])),
      ...Object.fromEntries(
        ["items", "contains", "additionalProperties", "not", "if", "then", "else"].map((key) => [key, sub]),
      ),
    };
    const entry = fc.oneof(
      ...Object.entries(keywords).map(([key, each]) => fc.tuple(fc.constant(key), each)),
    );
    return {
      schema: fc.array(entry, { maxLength: 3 }).map(Object.fromEntries),
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(1, "x", null),
        fc.array(tie("value"), { minLength: 1, maxLength: 3 }),
        fc.dictionary(name, tie("value"), { maxKeys: 3 }),
      ),
    };
  });
  const agrees = (schema, value) =>
    fits(schema, value) === new Validator(structuredClone(schema), "2020-12").validate(value).valid;
  await fc.assert(fc.property(schema, value, agrees), { seed: 7, numRuns: 2000 });
});

test("an older draft is rewritten as 2020-12, and its references still lead somewhere", () => {
  const pair = {
    items: [{ $id: "#n", minimum: 0, exclusiveMinimum: true }, { $ref: "#/properties/pair/items/0" }],
  };
  expect(asDraft2020(object({ pair }, { $schema: DRAFT_4 }))).toEqual(
    object({
      pair: {
        prefixItems: [
          { $anchor: "n", minimum: 0, exclusiveMinimum: 0 },
          { $ref: "#/properties/pair/prefixItems/0" },
        ],
      },
    }),
  );
});

test.for([
  [{ type: "array" }, '["a"]', ["a"]],
  [{ anyOf: [{ type: "array" }, { type: "null" }] }, " [1]", [1]],
  [{ allOf: [{ $ref: "#/$defs/Filter" }] }, '{"a": 1}', { a: 1 }],
  [{ type: ["array", "string"] }, "[1]", "[1]"],
  [{}, "[1]", "[1]"],
  [{ type: "array" }, '{"a": 1}', '{"a": 1}'],
  [{ type: "array" }, "[1,", "[1,"],
])("for a parameter of %j, the text %j is read as %j", ([parameter, given, read]) => {
  const schema = object({ parameter }, { $defs: { Filter: { type: "object" } } });
  expect(withJsonTextParsed(schema, { parameter: given, other: "[]" })).toEqual({
    parameter: read,
    other: "[]",
  });
});
