// `kumi record`, `replay` and `eval`, run as a user would. Each run starts a server, so there are few of them.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { parse } from "yaml";
import { listen } from "../../src/cli/local/listen.ts";
import { messagesApi } from "../../src/cli/model/api.ts";
import { ROOT } from "../../src/cli/package.ts";
import { runInProcess } from "../support/command.ts";
import { olderServer } from "../support/mcp.ts";
import { brainsResponder } from "../support/model-brains.ts";
import { brain, call, folderWith, script, spawnKumi, startServer, until } from "../support/server.ts";

const reached: string[] = [];
const mcp = olderServer();
const shop = await listen(async (request) => {
  if (request.url.endsWith("/mcp")) return mcp.fetch(request);
  reached.push(new URL(request.url).pathname);
  return new Response("receipt-9");
});
const model = await listen((request, signal) => messagesApi(request, brainsResponder, signal));
const live = ["--var", `ANTHROPIC_BASE_URL:${model.url}`, "--var", "ANTHROPIC_API_KEY:not-a-key"];
afterAll(() => Promise.all([shop.close(), model.close()]));

const yaml = (value) => JSON.stringify(value, null, 2);
const ALLOW = { rules: [{ behavior: "allow" }] };

test("a follow-up job is recorded, replays offline, and is evaluated with what its member knew", async () => {
  const lead = brain(({ heard, results, calls }) => {
    if (!heard.includes("Refund it.")) return "Noted.";
    const order = /order (\d+)/.exec(heard)?.[1];
    if (calls.length > 0) return `Refunded: ${results.map(({ text }) => text).join(" ")}`;
    return [
      call("load_skill", { name: "policy" }),
      call("bash", { command: "cd repo && git log" }),
      call("refund", { order }),
      call("mcp__clock__get_time", { zone: "UTC" }),
    ];
  });
  const server = await startServer();
  const cwd = server.cwd;
  try {
    await server.kumi.secrets.set("SHOP", "shop-token-1");
    await server.kumi.skills.save("policy", {
      "SKILL.md": "---\nname: policy\ndescription: Refunds.\n---\nBe fair.",
    });
    const team = server.kumi.team("desk");
    const refund = {
      name: "refund",
      url: `${shop.url}/recorded/{order}`,
      headers: { authorization: "${secret:SHOP}" },
    };
    const maker = brain(
      script(
        call("bash", {
          command: "git init repo && cd repo && echo a > a && git add a && git commit -m first",
        }),
        "Made.",
      ),
    );
    const members = [
      { name: "lead", instructions: lead.mark },
      { name: "maker", instructions: maker.mark },
    ];
    const mcp_servers = [{ name: "clock", url: `${shop.url}/mcp` }];
    await team.apply({ members, skills: ["policy"], http_tools: [refund], mcp_servers, permissions: ALLOW });
    await team.jobs.run({ content: "Make the repository.", to: "maker" });
    await team.jobs.run("This is about order 1007.");
    const job = await team.jobs.run({ content: "Refund it.", record: true });
    expect(job.result).toMatch(/Be fair.*first.*receipt-9.*get_time got/s);
    expect(await runInProcess(["record", job.id, "--out", "evals/lost"], { cwd })).toMatchObject({
      code: 0,
      stderr: "",
    });
    const again = await runInProcess(["record", job.id, "--out", "evals/lost"], { cwd });
    expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining("is not empty") });
  } finally {
    await server.stop();
  }
  const read = (path) => readFileSync(join(cwd, "evals/lost", path), "utf8");
  expect(parse(read("case.yaml"))).toMatchObject({
    job: { content: "Refund it." },
    expect: { calls: ["refund", "mcp__clock__get_time"] },
  });
  expect(Object.keys(parse(read("team.yaml")))).toEqual([
    "members",
    "permissions",
    "http_tools",
    "mcp_servers",
    "skills",
  ]);
  expect(existsSync(join(cwd, "evals/lost/files/repo/.git"))).toBe(false);

  const [turns, mcpMessages] = [lead.turns.length, mcp.heard.length];
  const replayed = await runInProcess(["replay", "evals/lost"], { cwd });
  expect(replayed).toMatchObject({ code: 0, stdout: "It went as recorded: 2 turns of 1 member.\n" });
  expect(lead.turns).toHaveLength(turns);

  const evaluated = await runInProcess(["eval", "evals/lost/team.yaml", "--json", ...live], { cwd });
  expect(JSON.parse(evaluated.stdout).runs).toMatchObject([
    { status: "passed", refused: [], result: expect.stringMatching(/receipt-9.*get_time got/s) },
  ]);
  expect(reached.filter((path) => path.startsWith("/recorded"))).toEqual(["/recorded/1007"]);
  expect(mcp.heard).toHaveLength(mcpMessages);
});

describe("the support desk's recording", () => {
  const EXAMPLE = join(ROOT, "examples/support-desk");
  const CASE = join(EXAMPLE, "evals/lost-parcel");

  test("replays on today's team file", async () => {
    const { code, stdout } = await runInProcess(["replay", CASE, "--team-file", join(EXAMPLE, "team.yaml")]);
    expect(code, stdout).toBe(0);
  });

  test.each([
    [["replay", CASE, "--team-file", "follower.yaml"]],
    [["eval", "follower.yaml", "--cases", CASE]],
    [["eval", join(EXAMPLE, "team.yaml"), "--against", "follower.yaml"]],
  ])("is not tried on a file that follows a template: %#", async (args) => {
    const cwd = folderWith({ "follower.yaml": "template: support" });
    expect(await runInProcess(args, { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("kumi template fill"),
    });
  });

  test("shows a loosened rule as the first difference", async () => {
    const cwd = folderWith({
      "team.yaml": readFileSync(join(EXAMPLE, "team.yaml"), "utf8").replace("10000", "90000"),
    });
    const { code, stdout } = await runInProcess(["replay", CASE, "--team-file", "team.yaml"], { cwd });
    expect(code).toBe(1);
    expect(stdout).toMatch(
      /cashier, at turn 1: the result of refund\.\n +expected: Held.*\n +got: .*let through/,
    );
  });
});

describe("eval", () => {
  /** Refunds, and tells the customer, unless its instructions forbid that. */
  function desk(testCase, more = {}) {
    const lead = brain(({ system, results }) => {
      if (system.includes("Never refund")) return "No.";
      return results.length > 0 ? `Refunded: ${results[0].text}` : [call("refund"), call("notify")];
    });
    const http_tools = ["refund", "notify"].map((name) => ({ name, url: `${shop.url}/${name}` }));
    const file = (words, model = undefined) =>
      yaml({
        members: [{ name: "lead", model, instructions: `${lead.mark} ${words}` }],
        http_tools,
        permissions: ALLOW,
      });
    const services = [{ url: `${shop.url}/refund`, body: "stub-receipt" }];
    const files = {
      "team.yaml": file("Be kind."),
      "strict.yaml": file("Never refund.", "claude-haiku-4-5"),
      ...more,
    };
    return {
      lead,
      cwd: folderWith({
        ...files,
        "evals/lost/case.yaml": yaml({ job: { content: "Lost." }, services, ...testCase }),
      }),
    };
  }

  test("compares two teams, grades only what passes its checks, sends nothing out, and keeps a failed run", async () => {
    const grader = brain(() => JSON.stringify({ satisfied: true }));
    const { cwd } = desk({ expect: { result: ["stub-receipt"], calls: ["refund"] }, rubric: grader.mark });
    const { code, stdout } = await runInProcess(
      ["eval", "strict.yaml", "--against", "team.yaml", "--junit", "out/junit.xml", ...live],
      { cwd },
    );
    expect(code).toBe(1);
    expect(stdout).toMatch(/lost +strict.yaml +0\/1 .*\nlost +team.yaml +1\/1/);
    expect(stdout).toContain("Nobody called refund");
    expect(stdout).toContain(`lost: POST ${shop.url}/notify`);
    expect(stdout).toContain("no clear difference");
    expect(grader.turns.map(({ body }) => body.model)).toEqual(["claude-haiku-4-5"]);
    expect(reached.filter((path) => !path.startsWith("/recorded"))).toEqual([]);
    expect(readFileSync(join(cwd, "out/junit.xml"), "utf8")).toContain('tests="1" failures="1"');

    const opened = spawnKumi(["eval", "--open", JSON.parse(/--open (".*")/.exec(stdout)[1])], { cwd });
    const link = new URL(
      await until(() => /^http\S+\n/.exec(opened.output.stdout)?.[0], "the link", 120_000),
    );
    const { key, team, id } = Object.fromEntries(new URLSearchParams(link.hash.slice(1)));
    const job = await fetch(`${link.origin}/v1/teams/${team}/jobs/${id}`, {
      headers: { authorization: `Bearer ${key}` },
    });
    expect(await job.json()).toMatchObject({ result: "No." });
    await opened.kill();
  });

  test("counts a grader's nonsense as an error, and stops at the budget with a partial table", async () => {
    const grader = brain(({ index }) => ({
      say: "Hm.",
      usage: { output_tokens: index === 1 ? 1_000_000 : 1 },
    }));
    const { cwd } = desk({ rubric: grader.mark });
    const { code, stdout } = await runInProcess(
      ["eval", "--repeat", "3", "--parallel", "1", "--budget", "1", ...live],
      { cwd },
    );
    expect(code).toBe(1);
    expect(stdout).toMatch(/lost +0\/0, 1 error, 2 skipped/);
    expect(stdout).toContain("The grader gave no verdict");
    expect(stdout).toContain("PARTIAL");
  });

  test.each([
    [{ expects: {} }, [], /case\.yaml:\d+:\d+: expects: .*expect/],
    [{}, ["--cases", "nowhere"], /There is no folder nowhere/],
    [{}, ["--repeat", "0"], /whole number/],
    [{}, ["--against", "missing.yaml"], /There is no missing.yaml/],
  ])("spends nothing on bad input: %j %j", async (testCase, args, advice) => {
    const { cwd, lead } = desk(testCase);
    expect(await runInProcess(["eval", ...args, ...live], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(advice),
    });
    expect(lead.turns).toEqual([]);
  });

  test("names the key that the server refuses, and no line that the file does not have", async () => {
    const { cwd } = desk({}, { "team.yaml": "skills: [gone]\n" });
    expect(await runInProcess(["eval", ...live], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(/^team\.yaml: skills\[0\]: /),
    });
  });

  test("needs a model, and refuses a recording from a newer release", async () => {
    const { cwd } = desk({});
    expect(await runInProcess(["eval"], { cwd })).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("live model"),
    });
    writeFileSync(join(cwd, "evals/lost/recording.json"), '{"format": 99}');
    const refused = await runInProcess(["replay", "evals/lost"], { cwd });
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining("newer release") });
  });
});
