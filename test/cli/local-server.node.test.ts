import { appendFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import {
  brain,
  call,
  gate,
  runKumi,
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
  await runKumi(["init"], { cwd });
  expect((await runKumi(["init"], { cwd })).stderr).toContain("already exists");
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
    const again = await runKumi(["run", "team.yaml", "Run the sample job."], { cwd });
    expect(again).toMatchObject({ code: 0, stdout: expect.stringContaining(figures) });
    expect((await runKumi(["send", "Write a poem.", "--wait"], { cwd })).stdout).toContain(
      "ANTHROPIC_API_KEY",
    );
  } finally {
    await server.stop();
  }
  expect(await isDown(server.url)).toBe(true);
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

  test("an endless loop in a member's code does not keep the server frozen", async () => {
    const spin = call("run_js", { code: "export default () => { for (;;); };" });
    const lead = brain(script(spin, "Carried on."));
    const job = await (await teamLedBy("spins", lead)).jobs.run("Spin.");
    expect(job).toMatchObject({ status: "completed", result: "Carried on." });
    expect(lead.turns[1].results).toMatchObject([{ is_error: true }]);
    expect(server.log()).toContain("restarting");
  });
});
