// What a team spends, and how it behaves in a burst. These run in the simulation, where minutes pass at once.
import { describe, expect, test } from "vitest";
import { load } from "./world/load.ts";

const { World } = load("world/world.ts");
const { Trial } = load("trials/trial.ts");
const { Outside, speakerOf } = load("support/outside.ts");
const { LineAudit } = load("support/audit-line.ts");
const { rateLimitedBurst } = load("trials/bursts.ts");
const { roundTrips } = load("trials/round-trips.ts");
const { call } = load("../../src/cli/model/answer.ts");
const { sleep } = load("../support/model-brains.ts");

/** Runs a story against a team, checks every guarantee, and gives what the API shows and what the model was asked. */
async function play(file, think, story) {
  const turns = [];
  const world = new World(1);
  world.env.LOADER = {};
  const trial = new Trial(world, new Outside((turn) => turns.push(turn) && think(turn)));
  const line = new LineAudit(world, file.limits?.concurrent_calls);
  const faults = await trial.run(async () => {
    await trial.team.must("PUT", "", file);
    const post = (thread, spec = {}) =>
      trial.team.must("POST", "/jobs", { content: `Job ${thread}.`, thread, ...spec });
    await story({ post, team: trial.team, tenant: trial.tenant, world, turns });
  });
  expect([...faults, ...line.faults]).toEqual([]);
  return { ...trial.evidence, turns };
}

const slowly =
  (answer, ms = 60_000) =>
  () =>
    sleep(ms).then(() => answer);
const threadOf = (turn) => /Job (\w+)\./.exec(turn.heard)[1];
const waitsOf = async (team, { id }) => (await team.must("GET", `/jobs/${id}`)).waiting_on;

describe("the line for model calls", () => {
  test("serves calls in the order that they came, says what holds them, and polls nothing", async () => {
    const { turns } = await play(
      { limits: { concurrent_calls: 1 } },
      slowly("Done."),
      async ({ post, team, world }) => {
        const jobs = [];
        for (const thread of "abcd") jobs.push(await post(thread).finally(() => sleep(100)));
        expect(await waitsOf(team, jobs[2])).toContainEqual(
          expect.objectContaining({ kind: "limit", id: "concurrent_calls" }),
        );
        await sleep(30_000);
        const members = [...world.objects.values()].filter(({ binding }) => binding === "TEAMMATE");
        expect(members.map(({ disk }) => disk.alarm !== null)).toEqual([true, false, false, false]);
      },
    );
    expect(turns.map(threadOf)).toEqual(["a", "b", "c", "d"]);
  });

  test("moves at once when a job is cancelled or the limit is raised", async () => {
    await play({}, slowly("Done."), async ({ post, team, turns }) => {
      await team.must("PUT", "", { limits: { concurrent_calls: 1 } });
      const jobs = [];
      for (const thread of "abcd") jobs.push(await post(thread).finally(() => sleep(100)));
      for (const job of [jobs[1], jobs[0]]) await team.must("POST", `/jobs/${job.id}/cancel`);
      await sleep(1000);
      expect(turns.map(threadOf)).toEqual(["a", "c"]);
      await team.must("PUT", "", { limits: { concurrent_calls: 2 } });
      await sleep(1000);
      expect(turns.map(threadOf)).toEqual(["a", "c", "d"]);
    });
  });

  const DEAR = { say: "Done.", usage: { input_tokens: 50_000, output_tokens: 4000 } };

  test.each([
    ["daily_usd", { limits: { daily_usd: 1 } }, null],
    ["monthly_usd", {}, { monthly_usd: 1 }],
  ])("keeps a burst close to %s", async (name, file, tenantChange) => {
    const { jobs } = await play(file, slowly(DEAR), async ({ post, team, tenant, world }) => {
      if (tenantChange) await tenant.at("", world.env.ADMIN_TOKEN).must("PUT", "/tenants/shop", tenantChange);
      const opened = [];
      for (let index = 0; index < 30; index++) opened.push(await post(`t${index}`));
      await sleep(1000);
      expect((await waitsOf(team, opened.at(-1))).map(({ id }) => id)).toContain(name);
    });
    const usd = jobs.reduce((sum, job) => sum + job.usage.usd, 0);
    expect(usd).toBeGreaterThanOrEqual(1);
    expect(usd).toBeLessThan(2);
    expect(jobs.at(-1).error.code).toBe("budget_exceeded");
  });

  test("lets other jobs pass a job whose own budget holds its calls", async () => {
    const think = async (turn) => {
      if (speakerOf(turn) !== "lead") return slowly("Done.")();
      return turn.mail.includes("Job a.") ? call("send_message", { to: "all", content: "Go." }) : "Done.";
    };
    await play({ members: [{ name: "ann" }, { name: "bob" }] }, think, async ({ post, team }) => {
      const tight = await post("a", { budget: { usd: 0.15 } });
      await sleep(1000);
      const other = await post("b");
      await sleep(1000);
      expect((await waitsOf(team, tight)).map(({ id }) => id)).toContain("job_usd");
      expect((await team.must("GET", `/jobs/${other.id}`)).status).toBe("completed");
    });
  });

  // Of the benchmark's cases, the one that draws most refusals, and the one that is slowest.
  test.each([
    ["token bucket", 0],
    ["fixed window", 5000],
  ])("meets a %s with at most one refusal a job, and uses what it allows", async (limiter, answerMs) => {
    const { faults, completed, refusals, slowdown } = await rateLimitedBurst({ limiter, answerMs });
    expect([faults, completed]).toEqual([[], 123]);
    expect(refusals).toBeLessThanOrEqual(123);
    expect(slowdown).toBeLessThanOrEqual(1.25);
  });
});

describe("the reports of a chain of tasks", () => {
  const NAMES = ["ann", "bob", "cy"];
  const DONE = call("task_update", { status: "completed", result: "Built." });

  /** Gives the mail that the lead read each time that it was woken. `work` is each worker's first answer. */
  async function wakings(owners, work = () => DONE) {
    const tasks = owners.map((owner, index) =>
      call("task_create", {
        title: "Step",
        key: `k${index}`,
        owner,
        dependencies: index ? [`k${index - 1}`] : [],
      }),
    );
    const think = async (turn) => {
      const name = speakerOf(turn);
      await sleep(1000);
      if (name === "lead") return turn.mail.includes("Job a.") ? tasks : "Noted.";
      return turn.results.length > 0 ? `From ${name}.` : work(name);
    };
    const file = { members: NAMES.map((name) => ({ name })), limits: { request_ttl_seconds: 60 } };
    const { turns } = await play(file, think, ({ post }) => post("a"));
    const woken = turns.filter((turn) => speakerOf(turn) === "lead").slice(2);
    return woken.map(({ mail }) => [...mail.matchAll(/From (\w+)\./g)].map(([, name]) => name).join(" "));
  }

  test("come together when it ends", async () => {
    expect(await wakings(NAMES)).toEqual(["ann bob cy"]);
  });

  test("come together when one member does every step", async () => {
    expect(await wakings(["ann", "ann", "ann"])).toEqual(["ann ann ann"]);
  });

  test("come with a decline", async () => {
    const decline = call("decline", { ground: "unsafe", reason: "No." });
    expect(await wakings(NAMES, (name) => (name === "bob" ? decline : DONE))).toEqual(["ann bob"]);
  });

  test("stay held while a holder waits for a person", async () => {
    let hasAsked = false;
    const work = (name) => {
      if (name !== "bob" || hasAsked) return DONE;
      hasAsked = true;
      return call("ask_human", { question: "Which one?" });
    };
    expect((await wakings(NAMES, work))[0]).toBe("ann bob");
  });

  test("come with other mail, and the rest when it ends", async () => {
    const work = async (name) => {
      await sleep(5000);
      return name === "bob" ? [call("send_message", { to: "lead", content: "News." }), DONE] : DONE;
    };
    expect(await wakings(NAMES, work)).toEqual(["ann", "bob cy"]);
  });
});

describe("a member is shown", () => {
  const LOOKUP = { name: "lookup", url: "https://shop.example.com/orders", read_only: true };
  const LONE = { tools: ["lookup"], http_tools: [LOOKUP] };
  const firstTurn = async (file) =>
    (
      await play(
        file,
        () => "Done.",
        ({ post }) => post("a"),
      )
    ).turns[0];

  test("under 7,000 bytes on its own with one tool, and under 20,000 as a default lead", async () => {
    const [lone, lead] = [await firstTurn(LONE), await firstTurn({ members: [{ name: "ann" }] })];
    expect(lone.tools).toEqual([
      "finish",
      "task_update",
      "decline",
      "respond",
      "ask_human",
      "read_output",
      "lookup",
    ]);
    expect(lone.system).not.toMatch(/delegat/i);
    expect(Buffer.byteLength(JSON.stringify(lone.body))).toBeLessThan(7000);
    expect(Buffer.byteLength(JSON.stringify(lead.body))).toBeLessThan(20_000);
  });

  test.each([
    ["http_request", { network: { allow: ["example.com"] } }, {}],
    ["submit_plan", { members: [{ name: "lead", plan_approval: "human" }] }, {}],
    ["send_message", { ...LONE, members: [{ name: "ann" }] }, LONE],
    [
      "worktree_enter",
      { tools: ["worktree_enter"], members: [{ name: "ann" }] },
      { tools: ["worktree_enter"] },
    ],
    ["write_file", {}, { permissions: { mode: "plan" } }],
    [
      "bash",
      { permissions: { rules: [{ tool: "bash", content: "rm *", behavior: "deny" }] } },
      { permissions: { rules: [{ tool: "bash", behavior: "deny" }] } },
    ],
  ])("%s only where it can use it", async (tool, usable, pointless) => {
    expect((await firstTurn(usable)).tools).toContain(tool);
    expect((await firstTurn(pointless)).tools).not.toContain(tool);
  });

  test("the same tools for a whole query, though a teammate joins and it restarts; and an unlisted tool works", async () => {
    const think = async (turn) => {
      await sleep(1000);
      const isStart = speakerOf(turn) === "lead" && turn.mail.includes("Job a.");
      return isStart ? call("send_message", { to: "ann", content: "Hello." }) : "Done.";
    };
    const { turns } = await play(LONE, think, async ({ post, team, world }) => {
      await post("a");
      await sleep(500);
      await team.must("POST", "/members?thread=a", { name: "ann" });
      for (const object of world.objects.values()) if (object.binding === "TEAMMATE") object.crash();
    });
    const lead = turns.filter((turn) => speakerOf(turn) === "lead");
    const answered = lead.findIndex(({ results }) => results.length > 0);
    expect(lead[answered].heard).toContain("Sent to ann");
    expect(lead[answered].tools).toEqual(lead[0].tools);
  });
});

describe("a warm team", () => {
  test("asks D1 only for the key before a job's first request, only stores its usage after, and sends no journal twice", async () => {
    expect(await roundTrips()).toMatchObject({
      "D1 queries before a job's first request": 1,
      "D1 queries for a job of one call": 2,
      // It tells Team of the response while secrets are read. The permit's request then carries the rest, once.
      "calls to Team that a step makes besides its permit": 1,
    });
  });

  test("starts the very next job with a secret, a memory or a cap as it has just been left", async () => {
    const { turns, jobs } = await play(
      {},
      () => "Done.",
      async ({ team, tenant, world }) => {
        const run = (thread) => team.must("POST", "/jobs?wait=10", { content: `Job ${thread}.`, thread });
        const keys = [];
        const answer = world.outside;
        world.outside = (request) =>
          keys.push(request.headers.get("authorization")?.replace("Bearer ", "")) && answer(request);
        await tenant.must("PUT", "/teams/other", {});
        await run("a");
        await tenant.must("PUT", "/secrets/ANTHROPIC_API_KEY", { value: "its-own-dummy" });
        await run("b");
        await tenant.must("DELETE", "/secrets/ANTHROPIC_API_KEY");
        await run("c");
        await tenant.must("PUT", "/teams/other/memory/tenant/tone", { value: "Be brief." });
        await run("d");
        await tenant.at("", world.env.ADMIN_TOKEN).must("PUT", "/tenants/shop", { monthly_usd: 0.000001 });
        await run("e");
        expect(keys).toEqual(["not-a-key", "its-own-dummy", "not-a-key", "not-a-key"]);
      },
    );
    expect(turns.map(({ system }) => system.includes("Be brief."))).toEqual([false, false, false, true]);
    expect(jobs.at(-1).error.code).toBe("budget_exceeded");
  });

  test("lists a thread's events in either order, across blocks of the log", async () => {
    await play(
      {},
      () => "Done.",
      async ({ team, world }) => {
        for (let index = 0; index < 30; index++)
          await team.must("POST", "/jobs?wait=10", {
            content: "Go.",
            thread: index % 13 === 0 ? "rare" : "busy",
          });
        const expected = (await team.list("/events")).filter(({ thread }) => thread === "rare");
        for (const order of ["asc", "desc"]) {
          const listed = [];
          for (let cursor = ""; cursor !== null; ) {
            const page = await team.must(
              "GET",
              `/events?thread=rare&limit=5&order=${order}&cursor=${cursor}`,
            );
            listed.push(...page.data);
            cursor = page.next_cursor;
          }
          expect(listed).toEqual(order === "asc" ? expected : expected.toReversed());
        }
        const { disk } = [...world.objects.values()].find(({ binding }) => binding === "TEAM");
        expect(disk.sqlite.value("SELECT count(*) FROM event_blocks WHERE thread = 'rare'")).toBeGreaterThan(
          1,
        );
      },
    );
  });
});
