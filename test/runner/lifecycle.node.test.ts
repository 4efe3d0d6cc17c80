// The runner's process, on a machine or in a container: how it starts, stops and is lost, and what it does with its disk.
import { globSync, statfsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { runnerProgram } from "../../src/cli/containers.ts";
import { containerPoolOf } from "../../src/records/containers.ts";
import { WORKSPACE_LIMITS } from "../../src/records/workspace.ts";
import { Copies, DEFAULT_DISK_LIMITS } from "../../src/runner/copies.ts";
import { Runner } from "../../src/runner/runner.ts";
import { MB } from "../../src/util/limits.ts";
import { TeamContainer } from "../../src/workspace/runners/container.ts";
import { withLimits } from "../support/limits.ts";
import { runKumi, scratchFolder, until } from "../support/server.ts";
import { fakeContainer } from "./fake-container.ts";
import { barrier, bash, linuxTeam, startBareServer, startRunner } from "./real.ts";

let [server, latest, pools] = [null, null, 0];

beforeAll(async () => {
  server = await startBareServer();
});

afterAll(async () => {
  await latest?.runner.kill();
  await server?.stop();
});

async function start(pool, dir = undefined, args = []) {
  await latest?.runner.kill();
  latest = { pool, runner: await startRunner(server, { dir, args: ["--pool", pool, ...args] }) };
}

/** A new team, and a runner for it. Without `args`, one that an earlier test left running is used again. */
async function served(args = undefined) {
  const { exitCode, signalCode } = latest?.runner.child ?? {};
  if (args || exitCode !== null || signalCode !== null) await start(`pool-${++pools}`, undefined, args);
  return { ...latest, team: await linuxTeam(server, { runner: latest.pool }) };
}

test("a command survives a kill of Kumi, runs once, and gives its true result", async () => {
  const { runner, team } = await served();
  const wait = barrier(runner);
  const job = await team.start(bash(`echo ran >> log; ${wait.line}; wc -l < log`));
  await wait.reached();
  await server.kill();
  await wait.open();
  await server.restart();
  expect((await job.results())[0].text).toBe("Finished with exit code 0.\n1");
  expect(await team.read("log")).toBe("ran\n");
});

test("a killed runner's command is not run again, and its next start keeps only what was installed", async () => {
  const { runner, team, pool } = await served();
  const wait = barrier(runner);
  await team.write("a", "kept");
  const work = `mkdir node_modules; echo ran >> node_modules/log; echo half | tee a b; ${wait.line}`;
  const job = await team.start(bash(work), bash("ls; cat node_modules/log a"));
  await wait.reached();
  await runner.kill();
  await start(pool, runner.dir);
  const [lost, after] = await job.results();
  expect(lost.text).toMatch(/^Failed.*outcome is unknown/);
  expect(after.text).toBe("Finished with exit code 0.\na\nnode_modules\nran\nkept");
});

test("SIGTERM lets a command finish, and takes no more", async () => {
  const { runner, team, pool } = await served();
  const wait = barrier(runner);
  const job = await team.start(bash(`${wait.line}; echo finished`));
  await wait.reached();
  const ended = runner.stop();
  await until(
    async () => (await server.kumi.runners.list()).data.find((it) => it.pool === pool).status === "offline",
  );
  await wait.open();
  expect([(await job.results())[0].text, (await ended).code]).toEqual([
    expect.stringContaining("finished"),
    0,
  ]);
});

test("without a working sandbox it says what to install, and runs only with --no-sandbox", async () => {
  const bare = scratchFolder();
  symlinkSync(process.execPath, join(bare, "node"));
  const refused = await runKumi(["runner", "--url", server.url, "--key", "k", "--dir", scratchFolder()], {
    env: { PATH: bare },
  });
  expect(refused).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/apt-get install bubblewrap.*--no-sandbox/),
  });

  const { team, pool } = await served(["--no-sandbox"]);
  expect((await team.bash("sleep 600 & echo hi | tee a")).text).toContain("hi");
  expect(await team.read("a")).toBe("hi\n");
  expect((await server.kumi.runners.list()).data.find((it) => it.pool === pool).sandbox).toBe(false);
});

test("it refuses a folder in use and the wrong kind of key, and ends when its key is deleted", async () => {
  const { runner } = await served();
  const attempt = (key, dir) => runKumi(["runner", "--url", server.url, "--key", key, "--dir", dir]);
  expect((await attempt(runner.key, runner.dir)).stderr).toContain("Another runner is using");
  expect(await attempt(server.key, scratchFolder())).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("--runner"),
  });
  await server.kumi.keys.delete(runner.keyId);
  expect(await runner.ended).toMatchObject({
    code: 3,
    stderr: expect.stringContaining("key has been deleted"),
  });
});

/** A new team with these files, and a runner for it in this process, whose limits a test can change. */
async function servedInProcess(files) {
  const [directory, pool, disk] = [scratchFolder(), `pool-${++pools}`, { ...DEFAULT_DISK_LIMITS }];
  const { key } = await server.kumi.keys.create({ name: "runner", kind: "runner" });
  const options = { url: server.url, key, pool, directory, jobs: 1, sandbox: false, readable: [], disk };
  const runner = await Runner.open({ ...options, onOnline() {}, log() {} });
  const serving = runner.serve();
  onTestFinished(() => {
    runner.drain();
    return serving;
  });
  return { directory, disk, team: await linuxTeam(server, { runner: pool }, files) };
}

test("files past the worktree's limit are refused as a whole, and cleared away", async () => {
  const { team } = await servedInProcess({ "a.txt": "kept" });
  withLimits(WORKSPACE_LIMITS, { entries: 1000 });
  const [flood, after] = await team.use(
    bash("echo lost > a.txt; mkdir many; cd many; seq 1001 | xargs touch"),
    bash("ls; cat a.txt"),
  );
  expect(flood.text).toMatch(/^Failed.*None of its changes.*1,000 files.* in many/s);
  expect(after.text).toBe("Finished with exit code 0.\na.txt\nkept");
});

test("a command that fills the disk is stopped, the workspace stays whole, and the next one runs", async () => {
  const { directory, disk, team } = await servedInProcess({ a: "kept" });
  const job = await team.start(bash("echo half > a; touch ~/began; sleep 600"), () => {
    disk.reserveBytes = 0;
    return bash("cat a");
  });
  await until(() => globSync("**/began", { cwd: directory }).length > 0);
  // To the runner, a reserve of the whole disk is the same as a disk with nothing left.
  const { blocks, bsize } = statfsSync(directory);
  disk.reserveBytes = blocks * bsize;
  const [full, after] = await job.results();
  expect(full.text).toMatch(/^Failed\. The runner's disk is full\.\nNone of its changes/);
  expect(after.text).toContain("kept");
});

test("idle copies go, least recently used first, when all are over the limit", async () => {
  const copies = new Copies(scratchFolder(), { maxBytes: 2.5 * MB, reserveBytes: 0 });
  for (const id of ["busy", "old", "new"]) {
    const { copy, release } = copies.checkOut(id, "view");
    writeFileSync(join(copy.root, "f"), Buffer.alloc(MB, 1));
    if (id !== "busy") release();
  }
  await copies.trim();
  expect(copies.ids().sort()).toEqual(["busy", "new"]);
});

test("a container installs once, serves commands with no open internet, and comes back after a death, a sleep or an expiry", async () => {
  const program = await runnerProgram();
  const identity = { tenant: "linux", team: "crew", team_id: "team_1" };
  const [container, stored, keys] = [fakeContainer(server.url), new Map(), []];
  const storage = {
    get: async (key) => stored.get(key),
    put: async (...entry) => stored.set(...entry),
    delete: async (key) => stored.delete(key),
  };
  const revoke = () => Promise.all(keys.splice(0).map(({ id }) => server.kumi.keys.delete(id)));
  const renew = async () => {
    await revoke();
    keys.push(await server.kumi.keys.create({ name: "container", kind: "runner" }));
    return keys[0].key;
  };
  const held = new TeamContainer(
    { container, storage, program, egress: {}, keys: { renew, revoke } },
    identity,
  );
  const team = await linuxTeam(server, { runner: containerPoolOf(identity) });
  const starts = () =>
    container.starts.splice(0).map(({ enableInternet }) => (enableInternet ? "install" : "serve"));

  await held.start();
  const [{ key }] = keys;
  await held.start();
  expect([starts(), keys[0].key, new Set(container.intercepted)]).toEqual([
    ["install", "serve"],
    key,
    new Set(["http", "https"]),
  ]);
  const { text } = await team.bash("node -p 6*7 > answer; env; cat /proc/*/environ");
  expect([await team.read("answer"), text.includes(key)]).toEqual(["42\n", false]);

  container.killRunner();
  await held.start();
  expect([starts(), (await team.bash("cat answer")).text]).toEqual([[], expect.stringContaining("42")]);

  await held.stop();
  await until(async () =>
    (await server.kumi.runners.list()).data.every(
      ({ pool, status }) => pool !== containerPoolOf(identity) || status === "offline",
    ),
  );
  await held.start();
  expect([starts(), (await team.bash("cat answer")).text]).toEqual([
    ["serve"],
    expect.stringContaining("42"),
  ]);

  await held.stop();
  container.hasSnapshot = false;
  await expect(held.start()).rejects.toThrow("not running");
  await held.start();
  expect(starts()).toEqual(["serve", "install", "serve"]);
});
