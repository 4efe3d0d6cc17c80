import { mkdirSync, readFileSync, realpathSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { attend } from "../../src/cli/attend.ts";
import { runInProcess } from "../support/command.ts";
import {
  brain,
  call,
  folderWith,
  gate,
  scratchFolder,
  script,
  spawnKumi,
  startServer,
  type TestServer,
  until,
} from "../support/server.ts";

let server: TestServer;
beforeAll(async () => {
  server = await startServer();
});
afterAll(() => server.stop());

/** Runs in the server's folder, where the command finds the server and its keys by itself. */
const kumi = (args, options = {}) => runInProcess(args, { cwd: server.cwd, ...options });
const json = async (args, options?) => JSON.parse((await kumi([...args, "--json"], options)).stdout);

function teamFile(name, lead, more = {}) {
  const members = [{ name: "lead", instructions: lead.mark }];
  writeFileSync(join(server.cwd, `${name}.yaml`), JSON.stringify({ members, ...more }, null, 2));
  return `${name}.yaml`;
}

function askingTeam(name) {
  const write = call("write_file", { path: "a.txt", content: "exactly this" });
  const lead = brain(script(write, "Asked.", (turn) => `Heard: ${turn.mail}`));
  return teamFile(name, lead, { permissions: { rules: [{ tool: "write_file", behavior: "ask" }] } });
}

describe("run", () => {
  test("uploads files, shows progress on stderr, and prints only the result", async () => {
    const lead = brain(
      script(
        call("read_file", { path: "in.txt", intent: "Look inside" }),
        (turn) => /\d{4}/.exec(turn.fresh)[0],
      ),
    );
    writeFileSync(join(server.cwd, "in.txt"), "4711");
    const ran = await kumi(["run", teamFile("reads", lead), "Read it.", "--files", "in.txt"]);
    expect(ran).toMatchObject({ code: 0, stdout: "4711\n" });
    expect(ran.stderr).toMatch(/\$0\.\d*[1-9]\d* +lead +read_file: Look inside\n.*completed: 2 model calls/s);
  });

  test("exits 1 for a failed job, and says why", async () => {
    const ran = await kumi(["run", teamFile("fails", brain(script({ status: 401 }))), "Go."]);
    expect(ran).toMatchObject({ code: 1, stderr: expect.stringContaining("model_error") });
  });

  test("retries a job that has ended", async () => {
    const failed = await json(["run", teamFile("retries", brain(script({ status: 401 }, "Mended."))), "Go."]);
    const again = await json(["retry", failed.id, "--team", "retries", "--wait"]);
    expect(again).toMatchObject({
      status: "completed",
      content: "Go.",
      result: "Mended.",
      retry_of: failed.id,
    });
  });

  test("warns of a rejected call, even if the model claims success and progress is off", async () => {
    const lead = brain(script(call("write_file", { path: "a.txt", content: "" }), "Asked.", "Written."));
    const file = teamFile("claims", lead, {
      permissions: { rules: [{ tool: "write_file", behavior: "ask" }] },
    });
    const ran = await kumi(["run", file, "Write.", "--quiet"], { input: "n\n" });
    expect(ran).toMatchObject({
      stdout: "Written.\n",
      stderr: expect.stringContaining("warning (rejected)"),
    });
  });

  test("asks for approval with the exact input", async () => {
    const ran = await kumi(["run", askingTeam("asks"), "Write."], { input: "maybe\ny\n" });
    expect(ran).toMatchObject({ code: 0, stderr: expect.stringContaining('"content": "exactly this"') });
    expect(ran.stderr).toContain("write_file: path: a.txt · content: exactly this\n");
    expect(await (await server.kumi.team("asks").files.read("a.txt")).text()).toBe("exactly this");
  });

  test("exits 4 with nobody to ask, and status, reject and tail take the job on from there", async () => {
    expect((await kumi(["run", askingTeam("waits"), "Write."])).code).toBe(4);
    const env = { KUMI_TEAM: "waits" };
    const { stdout } = await kumi(["status"], { env });
    expect(stdout).toContain(
      "waiting on: A person must approve or reject lead's call of write_file. It expires",
    );
    const [, job, request] = /^(job_\w+).*waiting on.*kumi approve (\w+)/s.exec(stdout);
    expect(await json(["reject", request, "--reason", "Not today."], { env })).toMatchObject({
      status: "rejected",
    });
    const lines = (await kumi(["tail", "--job", job, "--json"], { env })).stdout.trim().split("\n");
    expect(JSON.parse(lines.at(-1)).type).toBe("job.completed");
    expect((await server.kumi.team("waits").jobs.get(job)).result).toContain("Not today.");
    const cutOff = spawnKumi(["send", "Go.", "--team", "waits", "--wait"], { cwd: server.cwd });
    cutOff.child.stderr.destroy();
    expect((await cutOff.ended).code).toBe(141);
  });

  test("exits 4 at an approval if the prompt has used up stdin", async () => {
    expect((await kumi(["run", askingTeam("piped"), "-"], { input: "Write." })).code).toBe(4);
  });

  test("leaves the job running on Ctrl-C, and says how to cancel it", async () => {
    const held = gate();
    const running = spawnKumi(["run", teamFile("stops", brain(script(held.hold("Late.")))), "Go."], {
      cwd: server.cwd,
    });
    await until(() => running.output.stderr.includes("job: Go."));
    running.child.kill("SIGINT");
    const { code, stderr } = await running.ended;
    expect(code).toBe(130);
    const [, id] = /kumi cancel (\w+)/.exec(stderr);
    expect(await json(["cancel", id, "--team", "stops"])).toMatchObject({ status: "cancelled" });
    held.open();
  });
});

test("each request is put to the decider once, even after one was left unanswered", async () => {
  const write = (path) => call("write_file", { path, content: "" });
  const lead = brain(script([write("a"), write("b")], "Asked.", write("c"), "Asked.", "Written."));
  const team = server.kumi.team("partly");
  await team.apply({
    instructions: lead.mark,
    permissions: { rules: [{ tool: "write_file", behavior: "ask" }] },
  });
  const asked = [];
  const decide = async ({ payload }) => (asked.push(payload.input.path) === 1 ? null : { approve: true });
  const job = await attend(team, (await team.jobs.create("Write.")).id, { decider: { decide }, quiet: true });
  expect([job.status, asked]).toEqual(["needs_input", ["a", "b", "c"]]);
});

test("a reply's text comes as deltas, however late its job is followed", async () => {
  const team = server.kumi.team("quick");
  await team.apply({ instructions: brain(script("At once.", "At once.")).mark });
  for (const start of [() => team.jobs.create("Go."), () => team.jobs.run("Go.")]) {
    const events = await Array.fromAsync(team.jobs.follow((await start()).id));
    expect(events.map(({ type, data }) => (type === "text.delta" ? data.text : "")).join("")).toBe(
      "At once.",
    );
  }
});

test("a job that --script leaves open is said to be thrown away, not to resume", async () => {
  const ask = { call: "ask_human", with: { question: "Which?" } };
  const cwd = folderWith({
    "team.yaml": "{}",
    "ask.yaml": JSON.stringify({ members: { lead: [{ steps: [ask] }] } }),
  });
  const ran = await runInProcess(["run", "team.yaml", "Go.", "--script", "ask.yaml"], { cwd });
  expect(ran).toMatchObject({ code: 4, stderr: expect.stringContaining("is thrown away") });
});

test("apply names the line that needs a secret, and send reads a prompt from stdin", async () => {
  const lead = brain();
  const file = teamFile("shop", lead, { http_tools: [{ name: "look", url: "${secret:SHOP_URL}" }] });
  const refused = await kumi(["apply", file]);
  expect(refused.code).toBe(2);
  expect(refused.stderr).toMatch(/^shop\.yaml:11:14: http_tools\[0\]\.url: .*kumi secret set SHOP_URL/);
  await kumi(["secret", "set", "SHOP_URL"], { input: "http://127.0.0.1:9/\n" });
  expect(await json(["apply", file])).toMatchObject({ name: "shop", version: 1 });
  expect((await kumi(["send", "-", "--team", "shop", "--wait"], { input: "From a pipe." })).stdout).toBe(
    "Done.\n",
  );
  expect(lead.turns[0].mail).toContain("From a pipe.");
});

test("apply uploads skill and plugin folders unless it is refused, and says what a plugin loses", async () => {
  const folder = folderWith({
    "kit.yaml": "skills: [./triage]\nplugins: [./desk]\n",
    "bad.yaml": "skills: [./triage]\nhttp_tools: [{ name: look, url: '${secret:UNSET}' }]\n",
    "triage/SKILL.md": "---\nname: triage\ndescription: Sort tickets.\n---\nRead each one.",
    "triage/logo.bin": Buffer.from([255, 0]),
    "desk/.claude-plugin/plugin.json": '{"name": "desk"}',
    "desk/commands/go.md": "Go.",
    "desk/hooks/hooks.json": "{}",
    "files/a.txt": "",
  });
  expect((await kumi(["apply", join(folder, "kit.yaml"), "--dry-run"])).code).toBe(0);
  expect((await kumi(["apply", join(folder, "bad.yaml")])).stderr).toContain("kumi secret set UNSET");
  expect((await server.kumi.skills.list()).data).toEqual([]);
  const applied = await kumi(["apply", join(folder, "kit.yaml")]);
  expect(applied).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/^Plugin desk: .*hooks.*\n.*kumi files push \S+ --team kit\n$/),
  });
  expect((await server.kumi.skills.get("triage")).files).toContainEqual(
    expect.objectContaining({ path: "logo.bin", size: 2 }),
  );
  expect((await server.kumi.team("kit").get()).config).toMatchObject({
    skills: ["triage"],
    plugins: ["desk"],
  });
});

test("files go up and come down byte for byte, and never over a local change unasked", async () => {
  await server.kumi.team("store").apply({});
  const env = { KUMI_TEAM: "store" };
  const [up, down] = [scratchFolder(), scratchFolder()];
  const bytes = Buffer.from([0, 255, 13, 10]);
  mkdirSync(join(up, "my dir"));
  writeFileSync(join(up, "my dir", "50% #1.bin"), bytes);
  await kumi(["files", "push", up, "--to", "data"], { env });
  const here = { env: { ...env, KUMI_URL: server.url, KUMI_API_KEY: server.key }, cwd: down };
  expect((await kumi(["files", "pull", "data"], here)).stdout).toBe(
    `Downloaded 1 file to ${realpathSync(down)}.\n`,
  );
  const pulled = join(down, "data", "my dir", "50% #1.bin");
  expect(readFileSync(pulled)).toEqual(bytes);

  writeFileSync(pulled, "mine");
  expect(await kumi(["files", "pull", "--to", down], { env })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("--force"),
  });
  expect(readFileSync(pulled, "utf8")).toBe("mine");
});

test("test starts a sample by a signed webhook, and lists what it expected in vain", async () => {
  const hook = {
    name: "in",
    verify: "standard",
    secret: "${secret:HOOK}",
    job: { content: "Ticket {{n}}." },
  };
  const cwd = folderWith({
    "team.yaml": JSON.stringify({ webhooks: { incoming: [hook] } }),
    "script.yaml": JSON.stringify({
      members: { lead: [{ when: { match: "Ticket (?<n>\\d+)" }, steps: [{ say: "Saw {{n}}." }] }] },
      sample: {
        webhook: { name: "in", body: { n: 7 } },
        secrets: { HOOK: `whsec_${btoa("a made-up signing secret")}` },
        expect: { result: ["Saw 7", "Saw 8"], files: { "a.txt": [] }, events: ["job.*", "task.*"] },
      },
    }),
  });
  const { code, stdout } = await runInProcess(["test", "--json"], { cwd });
  expect(JSON.parse(stdout).unmet).toEqual([
    "The result does not match Saw 8",
    "There is no file a.txt",
    "The job has no task.* event",
  ]);
  expect(code).toBe(1);
});

test("the client's memory and schedule methods meet their routes", async () => {
  const { memory, schedules } = server.kumi.team((await server.kumi.team("typed").apply({})).name);
  await memory.save("user", "likes/tea", { user: "u 1", value: "sencha" });
  expect((await memory.list({ user: "u 1" })).data).toMatchObject([{ key: "likes/tea", value: "sencha" }]);
  await schedules.save("yearly", { cron: "0 0 1 1 *", task_template: { title: "Review" } });
  expect((await schedules.pause("yearly")).next_run_at).toBeNull();
  expect((await schedules.resume("yearly")).next_run_at).toMatch(/-01-01T00:00/);
});

test("the client's member, run and MCP methods meet their routes", async () => {
  const team = server.kumi.team("crew");
  await team.apply({ mcp_servers: [{ name: "docs", url: "http://127.0.0.1:9/", disabled: true }] });
  const { members, mcp, runtimeTasks } = team;
  const mark = brain().mark;
  expect(await members.add({ name: "aide", instructions: mark })).toMatchObject({ status: "idle" });
  await team.jobs.run({ content: "Help.", to: "aide" });
  expect(JSON.stringify(await members.prompt("aide"))).toContain(mark);
  expect((await members.messages("aide")).data).toMatchObject([{ role: "user" }, { role: "assistant" }]);
  expect((await members.inbox("aide")).data).toEqual([]);
  await members.stop("aide");
  expect(await members.get("aide")).toMatchObject({ status: "shutdown" });
  expect(await mcp.refresh("docs")).toMatchObject({ name: "docs" });
  await mcp.signOut("docs");
  await expect(runtimeTasks.get("run_none")).rejects.toThrow("run_none");
});

test("an operator's commands reach the admin routes", async () => {
  expect(await json(["secret", "rotate"])).toEqual({ rotated: 0, remaining: 0, unreadable: 0 });
  expect(await json(["dead-letters", "list"])).toEqual([]);
  await expect(server.admin.deadLetters.replay("x")).rejects.toThrow('no dead letter "x"');
  await expect(server.admin.deadLetters.delete("x")).rejects.toThrow('no dead letter "x"');
});

test("tenants and keys, on a server named by the environment", async () => {
  const key = (await kumi(["tenant", "create", "acme", "--monthly-usd", "20"])).stdout.trim();
  const remote = { env: { KUMI_URL: server.url, KUMI_API_KEY: key }, cwd: scratchFolder() };
  expect(await json(["key", "create", "ci", "--scopes", "write,decide"], remote)).toMatchObject({
    scopes: ["write", "decide"],
  });
  expect((await kumi(["tenant", "delete", "acme", "--yes"])).code).toBe(0);
  expect(await kumi(["key", "list"], remote)).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("KUMI_API_KEY"),
  });
});

test.each([
  ["kumi init", 2, () => ["run", "nowhere.yaml", "Go."]],
  ["kumi dev", 3, () => ["status"]],
  ["Cannot reach http://127.0.0.1:9", 3, () => ["status", "--url", "http://127.0.0.1:9", "--key", "k"]],
  ["not a URL", 2, () => ["status", "--url", "localhost:8787"]],
  ["--port", 3, () => ["dev", "--port", new URL(server.url).port]],
  ["--state", 3, () => ["dev", "--port", "0", "--state", join(server.cwd, ".kumi")]],
  ["not a directory. Check the path.", 2, () => ["init", join(server.cwd, ".kumi", "local.json")]],
  ["KEY:VALUE", 2, () => ["dev", "--var", "KEY"]],
])("bad input gets one line that says what to do: %s", async (advice, code, args) => {
  const ran = await runInProcess(args());
  expect(ran).toMatchObject({ code, stdout: "" });
  expect(ran.stderr.trim().split("\n")).toEqual([expect.stringContaining(advice)]);
});

test("a schedule is fired and paused, and its job is listed and recorded", async () => {
  const schedules = [{ name: "digest", cron: "0 7 1 1 *", task_template: { title: "Sum up" } }];
  const lead = brain(script(call("task_update", { status: "completed" }), "All is well."));
  await server.kumi.team("daily").apply({ members: [{ name: "lead", instructions: lead.mark }], schedules });
  const daily = (...args) => kumi([...args, "--team", "daily"]);
  expect(await daily("schedule", "run", "digest")).toMatchObject({ code: 0, stdout: "All is well.\n" });
  await daily("schedule", "pause", "digest");
  expect((await daily("schedule", "list")).stdout).toMatch(
    /^digest +0 7 1 1 \* \(UTC\) +paused +completed$/m,
  );
  const [, id] = /^(job_\w+) +\S+ +completed +\S+ +Sum up$/m.exec((await daily("jobs")).stdout);
  expect((await daily("record")).stdout).toContain(`in evals/${id}.`);
});
