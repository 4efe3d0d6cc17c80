import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@cfworker/json-schema";
import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ROOT } from "../src/cli/package.ts";
import { loadScript } from "../src/cli/script/load.ts";
import { runInProcess } from "./support/command.ts";
import { scratchFolder } from "./support/server.ts";

const EXAMPLES = join(ROOT, "examples");
// A folder without a team file holds a template, which has a test of its own.
const names = readdirSync(EXAMPLES).filter((name) => existsSync(join(EXAMPLES, name, "team.yaml")));

describe.each(names)("examples/%s", (name) => {
  const teamFile = join(EXAMPLES, name, "team.yaml");

  test("fits the schema that editors use", () => {
    const schema = new Validator(JSON.parse(readFileSync(join(ROOT, "team.schema.json"), "utf8")), "7");
    // `sms` belongs to a channel of one example's own Worker, which the published schema cannot know.
    const { sms: _, ...file } = parse(readFileSync(teamFile, "utf8"));
    expect(schema.validate(file).errors).toEqual([]);
  });

  test("runs on the scripted model, with the outcome that its sample expects", async () => {
    expect(loadScript(join(EXAMPLES, name, "script.yaml")).sample.expect.result).not.toEqual([]);
    const { code, stdout, stderr } = await runInProcess(["test", teamFile, "--json"]);
    expect(code, stdout + stderr).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      passed: true,
      job: { result: expect.stringContaining("[scripted]") },
    });
  });
});

test("the support desk's script goes on after a rejection, and tells the asker its reason", async () => {
  const folder = scratchFolder();
  cpSync(join(EXAMPLES, "support-desk"), folder, { recursive: true });
  const script = parse(readFileSync(join(folder, "script.yaml"), "utf8"));
  script.sample.decisions = [{ approve: false, reason: "The parcel was found." }];
  script.sample.expect = {
    result: ["Order 1007 was not refunded.*The parcel was found"],
    not_requests: ["POST .*/refund"],
  };
  writeFileSync(join(folder, "script.yaml"), stringify(script));
  const { code, stdout, stderr } = await runInProcess(["test", join(folder, "team.yaml")]);
  expect(code, stdout + stderr).toBe(0);
});
