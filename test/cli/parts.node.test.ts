import { spawnSync } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { isLocked, tryLock, withLock } from "../../bin/lock.js";
import { teamFileSchema } from "../../src/cli/commands/team.ts";
import { describeRequest, readDecision, TerminalDecider } from "../../src/cli/decisions.ts";
import { FROZEN_AFTER_CPU_SECONDS, watch } from "../../src/cli/local/watchdog.ts";
import { cpuSeconds } from "../../src/cli/local/workerd.ts";
import { printable } from "../../src/cli/output.ts";
import { loadProject, teamNameFor } from "../../src/cli/project.ts";
import { filesToUpload, transferEach } from "../../src/cli/transfer.ts";
import { cleanEnvironment, folderWith, scratchFolder, sleep, spawnKumi } from "../support/server.ts";

describe("a team file", () => {
  test("may follow a template, and is then checked as such", () => {
    const folder = folderWith({ "a.yaml": "template: desk", "b.yaml": "template: desk\nmodel: x" });
    expect(loadProject(join(folder, "a.yaml")).template).toBe("desk");
    expect(() => loadProject(join(folder, "b.yaml"))).toThrow("model: Unknown key");
  });

  test("takes a folder as a plugin without a manifest, but not by a bare name beside it", () => {
    const folder = folderWith({
      "team.yaml": "plugins: [./kit, desk, stored]",
      "kit/commands/go.md": "",
      "plugins/desk/agents/a.md": "",
      "stored/skills/notes.txt": "",
    });
    expect(loadProject(folder).bundles.map(({ name }) => name)).toEqual(["kit", "desk"]);
  });

  test("names its skill and plugin folders, and keeps its lines for the server's errors", () => {
    const folder = folderWith({
      "team.yaml": "\uFEFFskills: [./lib/Triage, stored, tone]\r\nplugins:\r\n  - lib\\kit # ours\r\n",
      "lib/Triage/SKILL.md": "",
      "skills/tone/SKILL.md": "",
      "lib/kit/.claude-plugin/plugin.json": "{}",
    });
    const { config, bundles, text } = loadProject(folder);
    expect(config).toMatchObject({ skills: ["triage", "stored", "tone"], plugins: ["kit"] });
    expect(bundles.map(({ name }) => name)).toEqual(["triage", "tone", "kit"]);
    expect(text.indexOf("stored")).toBe("skills: [./lib/Triage, ".length);
  });

  test.each([
    [
      "members:\n  - name: a\n    rol: x\n",
      'team.yaml:3:5: members[0].rol: Unknown key. Did you mean "role"?',
    ],
    ["skills:\n  - ./gone\n", "team.yaml:2:5: skills[0]: There is no "],
    ["a: [\n", "team.yaml:2:1: Not valid YAML"],
    [Buffer.from("instructions: caf\xe9", "latin1"), "Save it as UTF-8"],
  ])("with a fault gives its place and the fix: %s", (content, message) => {
    expect(() => loadProject(folderWith({ "team.yaml": content }))).toThrow(message);
  });

  test("may be UTF-16", () => {
    const folder = folderWith({ "team.yaml": Buffer.from("\uFEFFinstructions: 組", "utf16le") });
    expect(loadProject(folder).config.instructions).toBe("組");
  });

  test("gives its name, or its folder's, to the team", () => {
    const files = ["/a/Support EU.yaml", "/a/_My.Shop/team.yaml", "/組/team.json"];
    expect(files.map(teamNameFor)).toEqual(["support-eu", "my-shop", "team"]);
  });

  test("has a published schema that is current (if not: npm run schema)", () => {
    expect(JSON.parse(readFileSync("team.schema.json", "utf8"))).toEqual(teamFileSchema());
  });
});

test("an upload skips keys and bulk, and refuses two files for one path", () => {
  const folder = folderWith({
    "a/x.txt": "",
    "a/.env": "",
    "a/.dev.vars.staging": "",
    "a/.git/HEAD": "",
    "a/sub/y": "",
    "b/x.txt": "",
  });
  expect(filesToUpload([join(folder, "a")]).map(({ path }) => path)).toEqual(["sub/y", "x.txt"]);
  expect(() => filesToUpload([join(folder, "a"), join(folder, "b")])).toThrow("would both be x.txt");
});

test("after a transfer fails, no other starts, and those under way end before the error is thrown", async () => {
  const ended = [];
  const transfer = async (item) =>
    item === 0 ? Promise.reject(new Error("Cut.")) : ended.push(await sleep(1).then(() => item));
  await expect(transferEach([...Array(20).keys()], transfer)).rejects.toThrow("Cut.");
  expect(ended).toEqual([1, 2, 3, 4, 5]);
});

test("a result that cannot be written is a failure, unless its reader has only stopped reading", async () => {
  const cutOff = spawnKumi(["schema"]);
  cutOff.child.stdout.destroy();
  const readOnly = openSync(join(folderWith({ out: "" }), "out"), "r");
  const failed = spawnSync(process.execPath, ["bin/kumi.js", "schema"], {
    env: cleanEnvironment(),
    stdio: ["ignore", readOnly, "pipe"],
    encoding: "utf8",
  });
  closeSync(readOnly);
  expect(failed).toMatchObject({ status: 1, stderr: expect.stringContaining("Cannot write the output") });
  expect(await cutOff.ended).toMatchObject({ code: 0, stderr: "" });
});

describe("the terminal", () => {
  test("takes no answer that was typed before the first request was shown", async () => {
    const stdin = Object.assign(new PassThrough(), { isTTY: true });
    onTestFinished(() => vi.restoreAllMocks());
    vi.spyOn(process, "stdin", "get").mockReturnValue(stdin);
    vi.spyOn(process.stderr, "write").mockImplementation(
      (text) => text.startsWith("Approve?") && stdin.write("n\n"),
    );
    stdin.write("y\n");
    const request = { kind: "tool_approval", from: "a", payload: { tool: "pay", input: {} } };
    expect(await new TerminalDecider().decide(request, new AbortController().signal)).toEqual({
      approve: false,
    });
  });

  test.each([
    [" YES ", { approve: true }],
    ["n too much", { approve: false, reason: "too much" }],
    ["no", { approve: false }],
    ["yes, but only half", null],
    ["", null],
  ])("reads %j", (line, decision) => {
    expect(readDecision(line, false)).toEqual(decision);
  });

  test("obeys nothing in a model's text", () => {
    expect(printable("a\x1b[2Jb\rc\u202e\n")).toBe("a\\u001b[2Jb\\u000dc\\u202e\n");
    const payload = { tool: "pay", input: { to: "x\u009b2K" }, intent: "fine\nApprove?" };
    expect(describeRequest({ kind: "tool_approval", from: "a", payload })).toBe(
      'a wants to call pay ("fine\\nApprove?") with:\n{\n  "to": "x\\u009b2K"\n}',
    );
  });

  test("shows where a held call goes, and a plan's invisible characters", () => {
    const payload = { tool: "pay", input: {}, destination: "POST /pay", worktree: "w", plan: "a\u200bb" };
    const shown = (kind) => describeRequest({ kind, from: "a", payload });
    expect(shown("tool_approval")).toMatch(/\nGoes to: POST \/pay\nIn the worktree: w$/);
    expect(shown("plan_approval")).toBe("a submits a plan:\na\\u200bb");
  });

  test("shows what a held call is pinned to", () => {
    const shown = (pinned) =>
      describeRequest({ kind: "tool_approval", from: "a", payload: { tool: "bash", input: {}, pinned } });
    expect(shown({ summary: "main to 1a2b3c\x1b", pushes: [] })).toMatch(
      /exactly this:\nmain to 1a2b3c\\u001b$/,
    );
    expect(shown({ price: 5 })).toContain('"price": 5');
  });
});

describe("the watchdog", () => {
  /** Counts restarts over 200 looks at a runtime that uses `cpuPerLook` seconds between them. */
  async function restarts({ answers, cpuPerLook }) {
    const stop = new AbortController();
    let [looks, count] = [0, 0];
    const look = () => ++looks >= 200 && stop.abort();
    const patient = {
      probe: async () => (answers ? look() : new Promise(() => {})),
      cpuSeconds: () => look() || looks * cpuPerLook,
      restart: () => count++,
    };
    await watch(patient, stop.signal, { probeMs: 1 });
    return count;
  }

  test("restarts a runtime that spins", async () => {
    expect(await restarts({ answers: false, cpuPerLook: 1 })).toBeGreaterThan(0);
  });

  test("leaves one that is starved of the processor, or busy but answering", async () => {
    expect(await restarts({ answers: false, cpuPerLook: FROZEN_AFTER_CPU_SECONDS / 400 })).toBe(0);
    expect(await restarts({ answers: true, cpuPerLook: 100 })).toBe(0);
  });

  test("reads processor time as the system counts it", () => {
    const { user, system } = process.cpuUsage();
    expect(Math.abs(cpuSeconds(process.pid) - (user + system) / 1e6)).toBeLessThan(1);
  });
});

test("a lock has one holder at a time", async () => {
  const name = scratchFolder();
  const log = [];
  const hold = () => withLock(name, () => sleep(log.push("in")).then(() => log.push("out")));
  await Promise.all([hold(), hold(), hold()]);
  expect(log.join()).toBe("in,out,in,out,in,out");
  const release = await tryLock(name);
  expect([await isLocked(name), await tryLock(name)]).toEqual([true, null]);
  release();
});
