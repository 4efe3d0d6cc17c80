// Kumi's end of the runner protocol, against runners that a test plays by hand.
import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import * as fc from "fast-check";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import worker from "../../src/index.ts";
import { KUMI_FROM_CONTAINER } from "../../src/records/containers.ts";
import {
  BATCH_LIMITS,
  CLOSED_FOR_GOOD,
  PROTOCOL_HEADER,
  PROTOCOL_VERSION,
} from "../../src/records/runner-protocol.ts";
import { admin, newTeam, newTenant, readEvents } from "../support/api.ts";
import { newCrew, rules } from "../support/crew.ts";
import { call, script, serve, until } from "../support/model.ts";
import { damaged } from "./damage.ts";
import { fakeRunner, HELLO, openSocket, runnerClient, versionOf } from "./fake.ts";

const bash = (command = "work", more = {}) => call("bash", { command, ...more });
const linux = (calls, config = {}, options = {}) =>
  newCrew({ lead: script(...calls) }, { runner: "default", ...config }, options);
const resultOf = (crew, turn = 1) => crew.brains.lead.turns[turn].results[0];
const waitsOf = async (crew, job) => (await crew.get(`/jobs/${job.id}`)).waiting_on;
const waitsFor = (crew, job, kind) =>
  until(async () => (await waitsOf(crew, job)).find((wait) => wait.kind === kind));
const rowsIn = (name, query) =>
  runInDurableObject(env.WORKSPACE.getByName(name), (_, { storage }) => storage.sql.exec(query).toArray());

/** A job whose one command has begun on a runner. */
async function running(config = {}, files = {}) {
  const crew = await linux([bash()], config);
  for (const [path, text] of Object.entries(files)) await crew.write(path, text);
  const runner = await fakeRunner(crew.tenant);
  const job = await crew.start();
  return { crew, runner, job, run: await runner.begin() };
}

describe("dispatch", () => {
  test.each([false, true])(
    "a command waits for a runner of its pool, and says so (background: %s)",
    async (background) => {
      const crew = await linux([bash("work", { background })], { runner: "gpu" });
      const other = await fakeRunner(crew.tenant);
      const strangers = await fakeRunner(await newTenant(), { pool: "gpu" });
      const job = await crew.start();
      expect((await waitsFor(crew, job, "runner")).summary).toMatch(/no runner of the pool gpu.*--pool gpu/);
      const run = await (await fakeRunner(crew.tenant, { pool: "gpu" })).begin();
      await run.report({ stdout: "the-answer" });
      await crew.end(job);
      expect(crew.brains.lead.turns.at(-1).heard).toContain("the-answer");
      expect([other.socket.heard, strangers.socket.heard]).toEqual([[], []]);
    },
  );

  test("a worktree keeps to its runner while that is online, even if another is freer", async () => {
    const crew = await linux([bash("one", { background: true }), bash("two"), bash("three")]);
    const first = await fakeRunner(crew.tenant, { jobs: 1 });
    const job = await crew.start();
    const one = await first.begin();
    const second = await fakeRunner(crew.tenant, { jobs: 9 });
    await waitsFor(crew, job, "runner");
    expect((await crew.tenant.list("/runners")).map(({ running }) => running)).toEqual([1, 0]);
    await one.report();
    const two = await first.begin();
    first.say({ type: "draining" });
    await until(async () => (await crew.tenant.list("/runners"))[0].status === "offline");
    await two.report();
    await (await second.begin()).report();
    expect((await crew.end(job)).status).toBe("completed");
  });

  test("an offer that was never claimed goes to another runner, and the first can no longer claim it", async () => {
    const crew = await linux([bash()]);
    const first = await fakeRunner(crew.tenant);
    const job = await crew.start();
    const stale = await first.take();
    first.socket.close();
    const run = await (await fakeRunner(crew.tenant)).begin();
    expect([(await stale.sync()).status, (await stale.report({ stdout: "stale" })).status]).toEqual([
      404, 404,
    ]);
    await run.report({ stdout: "fresh" });
    await crew.end(job);
    expect(resultOf(crew).text).toContain("fresh");
  });

  test("a runner that comes back with its run reports it, and a repeat of the report changes nothing", async () => {
    const { crew, runner, job, run } = await running();
    runner.socket.close();
    const again = await fakeRunner(crew.tenant, {
      id: runner.id,
      runs: [run.offer.run, "unknown"],
      copies: [run.offer.copy, "old"],
    });
    expect([await again.next("stop"), await again.next("drop")]).toMatchObject([
      { run: "unknown" },
      { copies: ["old"] },
    ]);
    const body = run.reportBody({ files: { a: "1" }, stdout: "true-result" });
    expect((await run.post("report", body)).json).toEqual({ is_exact: true });
    await crew.write("a", "2");
    await run.post("report", body);
    await crew.end(job);
    expect([resultOf(crew).text, await crew.read("a")]).toEqual([
      expect.stringContaining("true-result"),
      "2",
    ]);
  });

  test("a runner that comes back without its run has lost it, and a late report is refused", async () => {
    const { crew, runner, job, run } = await running();
    const again = await fakeRunner(crew.tenant, { id: runner.id });
    expect((await crew.end(job)).warnings).toMatchObject([{ code: "outcome_unknown" }]);
    expect(resultOf(crew).text).toMatch(/restarted.*unknown.*not run again/);
    expect([(await run.report({ files: { a: "1" } })).status, await crew.read("a")]).toEqual([404, null]);
    expect(again.socket.heard.filter(({ type }) => type === "offer")).toEqual([]);
    await until(async () => (await rowsIn(crew.identity.team_id, "SELECT id FROM leases")).length === 0);
  });

  test("a cancelled job's command is stopped, its changes so far stay, and the dispatcher keeps nothing of it", async () => {
    const { crew, runner, job, run } = await running();
    await crew.post(`/jobs/${job.id}/cancel`);
    expect(await runner.next("stop")).toMatchObject({ run: run.offer.run });
    await run.report({ files: { a: "half" } });
    expect([await crew.read("a"), await rowsIn(`runners:${crew.tenant.id}`, "SELECT id FROM runs")]).toEqual([
      "half",
      [],
    ]);
  });

  test("deleting a thread stops its command, and deleting a tenant ends its runners", async () => {
    const { crew, runner } = await running();
    await crew.delete("/threads/main");
    await runner.next("stop");
    await admin.delete(`/tenants/${crew.tenant.id}`);
    await runner.next("drop");
    expect(await until(() => runner.socket.closed)).toMatchObject({ code: CLOSED_FOR_GOOD });
  });

  test("a runner's close is answered, so that its process can exit", async () => {
    const { socket } = await fakeRunner(await newTenant());
    socket.close();
    await until(() => socket.closed, "the socket to close", 5000);
  });

  test("a deleted key ends the connection, and its run", async () => {
    const { crew, runner, job, run } = await running();
    await crew.tenant.delete(`/keys/${runner.api.keyId}`);
    expect(await until(() => runner.socket.closed)).toEqual({
      code: CLOSED_FOR_GOOD,
      reason: expect.stringMatching(/key/),
    });
    expect((await run.report()).status).toBe(401);
    await crew.end(job);
    expect(resultOf(crew).text).toMatch(/key was deleted.*unknown/);
  });

  test("progress reaches watchers without secrets, and only from the run's own runner", async () => {
    const { crew, runner, run } = await running();
    await crew.tenant.put("/secrets/TOKEN", { value: "very-secret-value" });
    const events = await readEvents(crew);
    (await fakeRunner(crew.tenant)).say({ type: "progress", run: run.offer.run, text: "forged\n" });
    runner.say({ type: "progress", run: run.offer.run, text: "saw very-secret-value\n" });
    expect((await events.through("tool.progress")).at(-1).data.data.text).toBe("saw [secret TOKEN]\n");
    await events.close();
  });
});

describe("sync", () => {
  test("lists everything once, then only what changed, and never what may not be read", async () => {
    const config = rules({ tool: "read_file", path: "secret*", behavior: "deny" });
    const { crew, run } = await running(config, { a: "1", b: "2", secret: "3" });
    expect(run.manifest).toMatchObject({ is_full: true, entries: [{ path: "a" }, { path: "b" }] });
    await crew.write("c", "4");
    await crew.write("secret-2", "5");
    await crew.delete("/files/a");
    expect((await run.post("download", { pieces: [{ ...versionOf("1"), seq: 0 }] })).text).toBe("1");
    expect((await run.sync(run.manifest.cursor)).json).toMatchObject({
      is_full: false,
      entries: [
        { path: "c", now: versionOf("4") },
        { path: "a", now: null },
      ],
    });
    expect((await run.sync("no-such-cursor")).json.is_full).toBe(true);
  });

  test("contents that only a run needed are freed when it ends", async () => {
    const { crew, run } = await running({}, { a: "old" });
    await crew.write("a", "new");
    await run.report({ files: { unused: "never placed" }, changes: [] });
    expect(await rowsIn(crew.identity.team_id, "SELECT hash FROM chunks")).toEqual([
      { hash: versionOf("new").hash },
    ]);
  });
});

test("a container reaches only its team's hosts, and of Kumi only the runner's routes", async () => {
  const site = serve(() => new Response(null, { status: 302, headers: { location: "http://other.test/" } }));
  const crew = await linux([], { network: { allow: ["127.0.0.1"] } });
  const execution = { waitUntil() {}, props: { container: crew.identity } };
  const statusOf = async (url, bindings = {}) =>
    (await worker.fetch(new Request(url), { ...env, ...bindings }, execution)).status;
  expect(await statusOf(site.url)).toBe(302);
  expect(await statusOf(site.url, { ALLOW_PRIVATE_URLS: "false" })).toBe(403);
  expect(await statusOf("http://other.test/")).toBe(403);
  expect(await statusOf(`${KUMI_FROM_CONTAINER}/v1/teams`)).toBe(403);
  expect(await statusOf(`${KUMI_FROM_CONTAINER}/v1/runner/connect`)).toBe(401);
  expect(site.requests).toHaveLength(1);
});

describe("bad input", () => {
  test.each([
    [PROTOCOL_VERSION + 1, "Upgrade the deployment"],
    [PROTOCOL_VERSION - 1, "Upgrade the runner"],
  ])("a runner of version %i is told: %s", async (version, advice) => {
    const { status, text } = await (await runnerClient(await newTenant(), version)).raw("GET", "/connect");
    expect([status, text]).toEqual([400, expect.stringContaining(advice)]);
  });

  test("a bad report is refused whole, and the run can still be reported", async () => {
    const { crew, job, run } = await running();
    const good = { "good.txt": "fine" };
    const tooLong = new Blob([new Uint8Array(2 * BATCH_LIMITS.bytes)]).stream();
    const stranger = await runnerClient(await newTenant());
    const headers = { "kumi-run-token": run.offer.token };
    const replies = [
      ...(await Promise.all(
        ["../out", "/etc/x", "a//b", "a/./b", "", "a\0"].map((path) =>
          run.report({ files: { ...good, [path]: "x" } }),
        ),
      )),
      await run.post("report", run.reportBody({ files: { ...good, b: "right" } }).replace(/right$/, "wrong")),
      await run.post("report", `${run.reportBody({ files: good })}more`),
      await run.post("upload", tooLong),
      await run.post("report", run.reportBody({ files: good }), "token_of_another_run"),
      await stranger.raw("POST", `/runs/${run.offer.run}/report`, run.reportBody({ files: good }), headers),
    ];
    expect(replies.map(({ status }) => status)).toEqual([...Array(8).fill(400), 413, 404, 404]);
    expect(await rowsIn(crew.identity.team_id, "SELECT hash FROM chunks")).toEqual([]);

    await run.report({ changes: [{ path: "ghost", base: null, now: versionOf("never sent") }] });
    await crew.end(job);
    expect([resultOf(crew).is_error, resultOf(crew).text]).toEqual([
      true,
      expect.stringContaining("ghost did not arrive"),
    ]);
    expect(await crew.list("/files")).toEqual([]);
  });

  test("no damaged message is a server error, or harms the workspace or another runner's run", async () => {
    const { crew, runner, job, run } = await running({}, { kept: "kept" });
    const hello = {
      type: "hello",
      id: "fuzz",
      ...HELLO,
      pool: "fuzz",
      runs: [],
      copies: [],
      is_draining: false,
    };
    const progress = { type: "progress", run: run.offer.run, text: "x\n" };
    const pieces = [{ ...versionOf("kept"), seq: 0 }];
    const [head] = run.reportBody({ files: { "new/a": "text" }, end: null }).split("\n");
    const requests = fc.oneof(
      fc.tuple(fc.constant("sync"), damaged({ cursor: run.manifest.cursor })),
      fc.tuple(fc.constant("download"), damaged({ pieces })),
      fc.tuple(
        fc.constant("upload"),
        damaged({ pieces }).map((text) => `${text}\nkept`),
      ),
      fc.tuple(
        fc.constant("report"),
        damaged(JSON.parse(head)).map((text) => `${text}\ntext`),
      ),
    );
    await fc.assert(
      fc.asyncProperty(requests, async ([route, body]) => {
        expect([200, 204, 400, 409]).toContain((await run.post(route, body)).status);
      }),
      { seed: 12, numRuns: 120 },
    );
    await fc.assert(
      fc.asyncProperty(fc.boolean(), fc.oneof(damaged(hello), damaged(progress)), async (greets, text) => {
        const socket = await openSocket(runner.api);
        // The last is never valid, so the socket closes whether or not the damaged one was.
        for (const message of [...(greets ? [JSON.stringify(hello)] : []), text, "{}"]) socket.send(message);
        expect((await until(() => socket.closed)).code).toBe(CLOSED_FOR_GOOD);
      }),
      { seed: 12, numRuns: 40 },
    );
    await run.report({ stdout: "true-result" });
    await crew.end(job);
    expect([resultOf(crew).text, await crew.read("kept")]).toEqual([
      expect.stringContaining("true-result"),
      "kept",
    ]);
  });

  test("a team file takes no secret in sandbox.env, and is warned of what content rules miss", async () => {
    const crew = await linux([]);
    const refused = await crew.raw("PUT", "", {
      ...crew.file,
      sandbox: { env: { TOKEN: "$" + "{secret:TOKEN}" } },
    });
    expect([refused.status, refused.text]).toEqual([400, expect.stringContaining("take no secrets")]);
    const { warnings } = await crew.put("", {
      ...crew.file,
      ...rules({ tool: "bash", content: "rm *", behavior: "deny" }),
    });
    expect(warnings.join()).toContain("only the line as it is written");
  });
});

describe("the object that holds a team's container", () => {
  const program = { code: "", dependency: "sandbox" };

  /** A container in which every line succeeds, but for the one that looks for a runner that has not been started. */
  function fakeContainer() {
    const fake = { running: false, starts: 0, keys: [], hasRunner: false, egress: null };
    return Object.assign(fake, {
      start: () => Object.assign(fake, { running: true, starts: fake.starts + 1 }),
      destroy: async () => Object.assign(fake, { running: false, hasRunner: false }),
      snapshotContainer: async () => ({ id: "snapshot" }),
      setInactivityTimeout: async () => {},
      interceptOutboundHttps: async () => {},
      interceptAllOutboundHttp: async (egress) => Object.assign(fake, { egress }),
      async exec(command, { env: { KUMI_API_KEY } = {} } = {}) {
        if (KUMI_API_KEY) Object.assign(fake, { hasRunner: true, keys: [...fake.keys, KUMI_API_KEY] });
        const exitCode = command.at(-1).includes("/cmdline") && !fake.hasRunner ? 1 : 0;
        return { output: async () => ({ exitCode }) };
      },
    });
  }

  test("gives its runner one key at a time, and its team's way out, and keeps nothing of a deleted team", async () => {
    const [site, { identity }] = [serve(() => new Response("the-page")), await newTeam()];
    vi.stubGlobal("KUMI_RUNNER_PROGRAM", program);
    onTestFinished(() => void vi.unstubAllGlobals());
    await runInDurableObject(
      env.WORKSPACE.getByName(`container:${identity.team_id}`),
      async (object, state) => {
        await expect(object.startContainer(identity)).rejects.toThrow("kumi deploy --containers");
        const container = fakeContainer();
        Object.defineProperty(state, "container", { value: container });
        const statuses = async () => {
          const headers = (key) => ({ authorization: `Bearer ${key}`, [PROTOCOL_HEADER]: PROTOCOL_VERSION });
          const connect = (key) =>
            container.egress.fetch(`${KUMI_FROM_CONTAINER}/v1/runner/connect`, { headers: headers(key) });
          return (await Promise.all(container.keys.map(connect))).map(({ status }) => status);
        };

        await Promise.all([object.startContainer(identity), object.startContainer(identity)]);
        expect([container.starts, await statuses()]).toEqual([2, [200]]);
        const refused = await container.egress.fetch(site.url);
        expect([refused.status, await refused.text()]).toEqual([
          403,
          expect.stringContaining("network.allow"),
        ]);

        container.hasRunner = false;
        await object.startContainer(identity);
        expect(await statuses()).toEqual([401, 200]);
        await object.stopContainer(identity, false);
        expect([container.running, await statuses()]).toEqual([false, [401, 401]]);
        await object.startContainer(identity);
        expect([container.starts, await statuses()]).toEqual([3, [401, 401, 200]]);
        await object.stopContainer(identity, true);
        expect([(await state.storage.list()).size, await statuses()]).toEqual([0, [401, 401, 401]]);
      },
    );
  });
});
