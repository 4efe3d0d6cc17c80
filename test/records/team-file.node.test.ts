import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { stringify } from "yaml";
import { Refusal } from "../../src/util/errors.ts";
import { parseTeamFile } from "../support/team-file.ts";

function refusalOf(text) {
  try {
    parseTeamFile(text);
  } catch (error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
  throw new Error("The file was accepted.");
}

const CLEAN = "instructions: |\n  One.\n  Two.\nmembers:\n  - name: alice\n    role: tester\n";

describe("files that mean the same", () => {
  test.each([
    ["a BOM", `\uFEFF${CLEAN}`],
    ["CRLF", CLEAN.replaceAll("\n", "\r\n")],
    ["comments", `# Our team\n${CLEAN.replace("tester", "tester # for now")}`],
    ["a capitalised name", CLEAN.replace("alice", "Alice")],
    ["a document marker", `---\n${CLEAN}...\n`],
    ["keys left empty", `${CLEAN}    tools:\nhooks:\nslack:\nlimits:\n  job_usd:\n`],
    ["a merge key", CLEAN.replace("role: tester", "<<: { role: tester }")],
    [
      "JSON with tabs",
      JSON.stringify(
        { instructions: "One.\nTwo.\n", members: [{ name: "alice", role: "tester" }] },
        null,
        "\t",
      ),
    ],
  ])("%s", (_, text) => {
    expect(parseTeamFile(text)).toEqual(parseTeamFile(CLEAN));
  });

  test.each(["", " \n", "# Nothing yet\n", "---\n", "\uFEFF"])("%j is a team with only defaults", (text) => {
    expect(parseTeamFile(text)).toEqual(parseTeamFile("{}"));
  });

  test("a config that was read back applies unchanged", () => {
    const config = parseTeamFile(`${CLEAN}http_tools: [{ name: look, url: "https://example.com/{id}" }]`);
    expect(parseTeamFile(JSON.stringify(config))).toEqual(config);
    expect(parseTeamFile(stringify(config))).toEqual(config);
  });

  test("any text in JSON reads as JSON.parse reads it", async () => {
    const sameText = (instructions) => {
      expect(parseTeamFile(JSON.stringify({ instructions })).instructions).toBe(instructions);
    };
    await fc.assert(fc.property(fc.string({ unit: "binary" }), sameText), { seed: 1, numRuns: 300 });
    sameText("\u0085\u2028\u007f\uFEFF\0 # a: b");
  });
});

test("a null that means something is kept", () => {
  const { permissions } = parseTeamFile(
    "hooks:\npermissions: { rules: [{ behavior: deny, when: { id: null } }] }",
  );
  expect(permissions.rules[0].when).toEqual({ id: null });
});

test("a JSON file may name its schema", () => {
  expect(parseTeamFile('{"$schema": "./team.schema.json", "model": "m"}').model).toBe("m");
});

test.each([
  ["2030-01-31T09:00Z", "2030-01-31T09:00:00Z"],
  ["2030-01-31 09:00", "2030-01-31T09:00:00"],
  ["2030-01-31T09:00:30.5+0530", "2030-01-31T09:00:30.5+05:30"],
])("a one-off may be at %s", (written, read) => {
  const { schedules } = parseTeamFile(
    `schedules: [{ name: a, at: ${written}, task_template: { title: T } }]`,
  );
  expect(schedules[0].at).toBe(read);
});

test("words and dates stay text, whatever YAML version the file claims", () => {
  const config = parseTeamFile("%YAML 1.1\n---\ninstructions: 2026-12-25\nmembers: [{ name: no }]");
  expect([config.instructions, config.members[0].name]).toEqual(["2026-12-25", "no"]);
});

test("an anchor may be used many times", () => {
  const members = Array.from({ length: 200 }, (_, index) => `  - { name: m${index}, tools: *shared }`);
  const config = parseTeamFile(
    `tools: &shared [bash]\nlimits: { members: 300 }\nmembers:\n${members.join("\n")}`,
  );
  expect(config.members[199].tools).toEqual(["bash"]);
});

describe("a fault is given with its path, line, column and fix", () => {
  test.each([
    ["members:\n  - name: a\n    instrucions: x", "members[0].instrucions", 3, 5, /mean "instructions"/],
    ["Members: []", "Members", 1, 1, /mean "members"/],
    ["colour:", "colour", 1, 1, /nearest valid one/],
    ["__proto__: { model: x }", "__proto__", 1, 1, /Unknown key/],
    ["limits:\n  job_usd: five", "limits.job_usd", 2, 12, /expected number/],
    ["members:\n  - name: 007", "members[0].name", 2, 11, /in quotes/],
    ["sandbox:\n  env: { PYTHON: 3.10 }", "sandbox.env.PYTHON", 2, 18, /in quotes/],
    [
      "schedules:\n  - { name: a, cron: '0 7 * * *', task_template: { title: T },\n      job: { end_user: {} } }",
      "schedules[0].job.user",
      3,
      12,
      /with end_user/,
    ],
    ["tools: bash", "tools", 1, 8, /Must be a list/],
    ["max_turns: 1.5", "max_turns", 1, 12, /whole number/],
    ["limits:\n  job_usd: .inf", "limits.job_usd", 2, 12, /finite/],
    ["members:\n  - role: x", "members[0].name", 2, 5, /required/],
    ["members:\n  - name:\n    role: x", "members[0].name", 2, 10, /required/],
    ["members:\n  - name: Human", "members[0].name", 2, 11, /reserved/],
    ["members:\n  - name: a\n  - name: A", "members[1].name", 3, 11, /used twice/],
    ["model: a\nmodel: b", "model", 2, 1, /written twice/],
    ['{"model": "a",\n "model": "b"}', "model", 2, 2, /written twice/],
    [
      "permissions:\n  rules:\n    - { behavior: deny, when: { n: { lee: 1 } } }",
      "permissions.rules[0].when.n.lee",
      3,
      38,
      /mean "lte"/,
    ],
    [
      "hooks:\n  - { event: stop, url: 'https://a.test', headers: { a b: c } }",
      "hooks[0].headers.a b",
      2,
      59,
      /header name/,
    ],
    ["instructions: {{name}}", "instructions", 1, 16, /Quote/],
    ["tools: [*]", "", 1, 9, /quote/],
    ["instructions: !important thing", "", 1, 15, /quote/],
    ["members:\n\t- name: a", "", 2, 1, /indentation/],
    ["model: a\n---\nmodel: b", "", 2, 1, /several YAML documents/],
    ["tools: &loop [*loop]", "tools[0]", 1, 15, /no anchor/],
    [
      "permissions:\n  rules:\n    - behavior: allow\n      tool:",
      "permissions.rules[0].tool",
      4,
      12,
      /Give a value/,
    ],
    [
      "permissions: { rules: [{ behavior: allow, when: { n: { lte: } } }] }",
      "permissions.rules[0].when.n.lte",
      1,
      61,
      /Give a value/,
    ],
    [
      "permissions: { rules: [{ behavior: allow, when: { n: {} } }] }",
      "permissions.rules[0].when.n",
      1,
      54,
      /tests nothing/,
    ],
    ["```yaml\nmodel: a\n```", "", 1, 1, /code fence/],
    ['// Ours\n{"model": "a"}', "", 1, 1, /starts with #/],
    ["model:\u00A0a\neffort: low", "", 1, 1, /non-breaking/],
    ["- a list", "", 1, 1, /expected object/],
    ["null", "", 1, 1, /expected object/],
  ])("%j", (text, path, line, column, fix) => {
    const { code, message, details } = refusalOf(text);
    expect(code).toBe("invalid_request");
    expect(details[0]).toEqual({ path, line, column, message: expect.stringMatching(fix) });
    expect(message).toMatch(fix);
  });

  test("for every fault at once, up to a bound", () => {
    expect(refusalOf("modle: a\nefort: low\nmax_turns: -1").details).toHaveLength(3);
    expect(refusalOf(`tools: [${"1,".repeat(5000)}]`).details).toHaveLength(20);
  });
});

describe("a file that would exhaust the Worker is refused", () => {
  const bomb = Array.from({ length: 30 }, (_, n) => `k${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`);
  test.each([
    ["nested aliases", `k0: &a0 [x]\n${bomb.join("\n")}`, /aliases written out/],
    [
      "a long text, repeated",
      `model: &a ${"x".repeat(200_000)}\ntools: [${"*a,".repeat(50)}]`,
      /aliases written out/,
    ],
    ["many aliases", `model: &a x\ntools: [${"*a,".repeat(5000)}]`, /1000 aliases/],
    ["deep lists", `tools: ${"[".repeat(65)}${"]".repeat(65)}`, /depth of 64/],
    ["very deep lists", `tools: ${"[".repeat(20_000)}${"]".repeat(20_000)}`, /depth of 64/],
    ["very deep blocks", `${"- ".repeat(20_000)}x\nmodel: a`, /depth of 64/],
    [
      "depth by alias",
      `a: &a ${"[".repeat(40)}${"]".repeat(40)}\nb: ${"[".repeat(40)}*a${"]".repeat(40)}`,
      /depth of 64/,
    ],
    ["too many tokens", `tools: [${"a,".repeat(400_000)}]`, /tokens/],
    ["instructions past a message's size", `instructions: ${"x".repeat(300_000)}`, /256 KB/],
  ])("%s", (_, text, cause) => {
    expect(refusalOf(text).message).toMatch(cause);
  });
});

test("any text is a team or a refusal", async () => {
  const pieces = [
    ...":-[]{},&*!|>'\"#?%\n\t \0",
    "members",
    "name",
    "<<",
    "a",
    "1",
    "~",
    "\n  ",
    ": ",
    "- ",
    "---\n",
    "!!set ",
    "\ud800",
  ];
  const parses = (parts) => {
    try {
      expect(parseTeamFile(parts.join("")).limits.members).toBeGreaterThan(0);
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
  };
  await fc.assert(fc.property(fc.array(fc.constantFrom(...pieces), { maxLength: 30 }), parses), {
    seed: 2,
    numRuns: 3000,
  });
});
