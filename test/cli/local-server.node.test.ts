import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { loadBuild } from "../../src/cli/local/build.ts";
import { migrate } from "../../src/cli/local/migrate.ts";
import { startRuntime } from "../../src/cli/local/runtime.ts";
import { startLocalServer } from "../../src/cli/local/server.ts";
import { messagesApi } from "../../src/cli/model/api.ts";
import { Kumi } from "../../src/client/index.ts";
import { runInProcess } from "../support/command.ts";
import {
  brain,
  folderWith,
  gate,
  listen,
  scratchFolder,
  script,
  startServer,
  type TestServer,
  unmarked,
  until,
} from "../support/server.ts";

const isDown = (url) =>
  fetch(`${url}/health`).then(
    () => false,
    () => true,
  );

test("with no key in .dev.vars, the sample runs on the files as they are, whatever the shell holds", async () => {
  const cwd = scratchFolder();
  await runInProcess(["init"], { cwd });
  expect((await runInProcess(["init"], { cwd })).stderr).toContain("already exists");
  appendFileSync(join(cwd, "files", "orders.csv"), "1013,teapot,10,45.00,paid\r\n");
  writeFileSync(join(cwd, ".dev.vars"), "ANTHROPIC_API_KEY=\n");
  const env = {
    ANTHROPIC_BASE_URL: "http://127.0.0.1:9",
    ANTHROPIC_API_KEY: "not-a-key",
    CLOUDFLARE_INCLUDE_PROCESS_ENV: "true",
  };
  const server = await startServer({ cwd, env, scripted: true, args: [] });
  try {
    const figures = "11 paid orders brought in $816.50; teapot earned most, $540.00";
    await until(() => server.command().output.stdout.includes('"completed"'));
    expect(server.command().output.stdout).toContain(figures);
    const again = await runInProcess(["run", "team.yaml", "Run the sample job."], { cwd });
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining(figures) });
    expect((await runInProcess(["send", "Write a poem.", "--wait"], { cwd })).stdout).toContain(
      "ANTHROPIC_API_KEY",
    );
  } finally {
    await server.stop();
  }
  expect(await isDown(server.url)).toBe(true);
  // With no server running, the one that `retry` starts has the script of ./team.yaml.
  const retried = await runInProcess(["retry", /job_\w+/.exec(server.command().output.stdout)[0]], { cwd });
  expect(retried.stdout).toContain("11 paid orders");
  expect(readFileSync(join(cwd, ".kumi", ".gitignore"), "utf8")).toBe("*\n");
});

test("with no key, `run` reaches a team's provider, and `test` does not", async () => {
  let requests = 0;
  const provider = await listen((request) => {
    request.headers.set("authorization", "Bearer none");
    return messagesApi(request, { answer: () => `Answer ${++requests}.` });
  });
  const cwd = folderWith({
    "team.yaml": JSON.stringify({ model: "local/qwen3", providers: [{ name: "local", url: provider.url }] }),
    "script.yaml": JSON.stringify({
      members: { lead: [{ steps: [{ say: "Offline." }] }] },
      sample: { prompt: "Go.", expect: { result: ["Offline"] } },
    }),
  });
  try {
    const ran = await runInProcess(["run", "team.yaml", "Go.", "--json"], { cwd });
    expect(ran).toMatchObject({
      stdout: expect.stringContaining('"result":"Answer 1."'),
      stderr: expect.not.stringContaining("scripted"),
    });
    expect((await runInProcess(["test"], { cwd })).stdout).toBe("Passed.\n");
    expect(requests).toBe(1);

    // A broken ./team.yaml stops no retry, and the provider that answers is not called scripted.
    writeFileSync(join(cwd, "team.yaml"), "a: [");
    const retried = await runInProcess(["retry", JSON.parse(ran.stdout).id], { cwd });
    expect(retried).toMatchObject({
      stdout: "Answer 2.\n",
      stderr: expect.stringContaining("starts without team.yaml"),
    });
    expect(retried.stderr).not.toContain("scripted");
  } finally {
    await provider.close();
  }
});

describe("with a model", () => {
  let server: TestServer;
  beforeAll(async () => {
    server = await startServer({ args: [] });
  });
  afterAll(() => server.stop());

  async function teamLedBy(name, lead) {
    const team = server.kumi.team(name);
    await team.apply({ members: [{ name: "lead", instructions: lead.mark }] });
    return team;
  }

  test("it applies the example, spends nothing, and serves no storage explorer", async () => {
    expect((await server.kumi.team("shop-report").jobs.list()).data).toEqual([]);
    expect(unmarked.turns).toEqual([]);
    for (const path of ["/cdn-cgi/local/explorer/api/d1/database", "/cdn-cgi/explorer/api/d1/database"]) {
      expect((await fetch(server.url + path)).ok).toBe(false);
    }
    expect((await fetch(`${server.url}/cdn-cgi/local/scheduled`)).status).toBe(200);
  });

  test("a job, a key and a followed stream all survive SIGKILL, even of the command alone", async () => {
    const held = gate();
    const team = await teamLedBy("crashes", brain(script(held.hold("Lost."), "Back.")));
    const { id } = await team.jobs.create("Go.");
    const following = Array.fromAsync(team.jobs.follow(id));
    await held.reached();
    server.command().child.kill("SIGKILL");
    await until(() => isDown(server.url));
    await server.restart();
    held.open();
    const numbers = (await following).flatMap(({ seq }) => seq ?? []);
    expect(numbers).toEqual((await team.events.list({ job_id: id })).data.map(({ seq }) => seq));
    expect(await team.jobs.get(id)).toMatchObject({ status: "completed", result: "Back." });
  });
});

test("an endless loop in a member's code does not keep the server frozen", async () => {
  const spin = { call: "run_js", with: { code: "export default () => { for (;;); };" }, expect: "error" };
  const scenes = { members: { lead: [{ steps: [spin, { say: "Carried on." }] }] } };
  const folder = folderWith({ "script.yaml": JSON.stringify(scenes) });
  const stderr = vi.spyOn(process.stderr, "write");
  const server = await startLocalServer({
    state: join(folder, "state"),
    script: join(folder, "script.yaml"),
    port: 0,
    vars: {},
    watchdog: { probeMs: 200, frozenAfterCpuSeconds: 2 },
  });
  try {
    const team = new Kumi(server).team("spins");
    await team.apply({});
    expect(await team.jobs.run("Spin.")).toMatchObject({
      status: "completed",
      result: "[scripted] Carried on.",
    });
    expect(stderr).toHaveBeenCalledWith(expect.stringContaining("restarting"));
  } finally {
    await server.stop();
  }
});

test("a state folder is refused when a migration fails, and by an older Kumi", async () => {
  const build = await loadBuild(() => {});
  const storage = join(scratchFolder(), "storage");
  await migrate(build, storage);
  const [{ migrations, ...database }] = build.databases;
  const withMigrations = (migrations) => ({ ...build, databases: [{ ...database, migrations }] });
  const newer = { name: "9999_newer.sql", statements: ["CREATE TABLE tenants (id TEXT)"] };
  await expect(migrate(withMigrations([...migrations, newer]), storage)).rejects.toThrow(
    /9999_newer.sql failed.*already exists/,
  );
  const older = withMigrations(migrations.slice(0, -1));
  await expect(migrate(older, storage)).rejects.toThrow("which this release of Kumi lacks");
});

test("a Worker that throws as it starts is reported with its own message", async () => {
  const bundleFolder = folderWith({ "index.js": 'throw new Error("Kumi has a tool named bash already.");' });
  const build = { ...(await loadBuild(() => {})), bundleFolder };
  const options = {
    build,
    storage: join(scratchFolder(), "storage"),
    port: 0,
    vars: {},
    log() {},
    warn() {},
  };
  await expect(startRuntime(options)).rejects.toMatchObject({
    message: expect.stringMatching(/does not start.*a tool named bash already/),
    exitCode: 3,
  });
});
