import { abortAllDurableObjects, runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { beforeEach, describe, expect, test, vi } from "vitest";
import * as z from "zod";
import { createKumi, tool } from "../../src/kumi.ts";
import { anyone, newTeam, newTenant } from "../support/api.ts";
import { newCrew, rules } from "../support/crew.ts";
import { call, gate, script, serve, until } from "../support/model.ts";
import { behaviour, kumi } from "./worker.ts";

const usual = { ...behaviour };
beforeEach(() => void Object.assign(behaviour, usual));

const code_tools = ["pay", "pay_again", "look", "slow_check"];
const crewCalling = (calls, file = {}) => newCrew({ lead: script(calls) }, { code_tools, ...file });
async function resultOf(calls, file) {
  const crew = await crewCalling(calls, file);
  await crew.run();
  return crew.brains.lead.turns[1].results[0];
}

describe("a code tool", () => {
  test("waits for approval, and gets its parsed input and a narrow context", async () => {
    behaviour.run = vi.fn(() => ({ receipt: 7 }));
    const crew = await crewCalling(call("pay"));
    const job = await crew.start("Pay.", { user: "u1", metadata: { plan: "pro" } });
    await crew.stuck(job);
    expect(behaviour.run).not.toHaveBeenCalled();
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
    await crew.end(job);
    const [[input, context]] = behaviour.run.mock.calls;
    expect(input).toEqual({ cents: 1 });
    expect(context).toMatchObject({
      tenant: crew.tenant.id,
      team: "crew",
      job: job.id,
      member: "lead",
      user: "u1",
      metadata: { plan: "pro" },
      approver: expect.any(String),
      idempotencyKey: expect.any(String),
    });
    expect(context.env.SLACK_API_URL).toBeDefined();
    expect(
      Reflect.ownKeys(context.env).filter(
        (key) => typeof key === "symbol" || /^(DB|TEAM|ADMIN_TOKEN|SECRETS_KEY|ANTHROPIC_API_KEY)$/.test(key),
      ),
    ).toEqual([]);
    expect(crew.brains.lead.turns.at(-1).heard).toContain('{"receipt":7}');
  });

  test.each([
    ["throws", () => Promise.reject(new Error("No stock.")), /No stock/],
    ["hangs", () => new Promise(() => {}), /within 1 second/],
    ["returns a Map", () => ({ found: new Map() }), /not JSON.*a Map/],
    ["returns NaN", () => Number.NaN, /not JSON.*NaN/],
    ["returns a function", () => () => {}, /not JSON.*a Function/],
    ["writes though it only reads", (_, { files }) => files.write("a", "b"), /cannot write/],
  ])("that %s is a failed result", async (_, run, text) => {
    behaviour.run = run;
    expect(await resultOf(call("look"))).toMatchObject({ is_error: true, text: expect.stringMatching(text) });
  });

  test.each([
    ["pay", "many", /cents: .*number/],
    ["slow_check", 10, /cents: Too much/],
  ])("%s refuses bad input before a person is asked", async (name, cents, text) => {
    expect(await resultOf(call(name, { cents }))).toMatchObject({
      is_error: true,
      text: expect.stringMatching(text),
    });
  });

  test("works in its job's thread under per_thread, when a member calls it and as a delivery", async () => {
    behaviour.run = async ({ cents }, { files }) => {
      await files.write(`paid-${cents}`, await files.readText("owed"));
      return "Paid.";
    };
    const job = { thread: "ann", deliver: [{ tool: "pay", input: { cents: 2 } }] };
    const crew = await crewCalling(
      [call("pay", { cents: 1 }), call("task_update", { status: "completed" })],
      {
        workspace: "per_thread",
        schedules: [{ name: "bills", cron: "0 7 * * *", task_template: { title: "Pay" }, job }],
        ...rules({ tool: "pay", behavior: "allow" }),
      },
    );
    await crew.write("owed", "the team's");
    await crew.write("owed?thread=ann", "ann's");
    await crew.post("/schedules/bills/run");
    const delivered = await until(() => crew.read("paid-2?thread=ann"));
    expect([await crew.read("paid-1?thread=ann"), delivered]).toEqual(["ann's", "ann's"]);
    expect((await crew.list("/files")).map(({ path }) => path)).toEqual(["owed"]);
  });

  test("reaches files under its member's path rules", async () => {
    behaviour.run = async (_, { files }) => {
      await files.write("out/copy.txt", await files.readText("in.txt"));
      return files.readText("private.txt");
    };
    const crew = await crewCalling(
      call("pay"),
      rules({ tool: "pay", behavior: "allow" }, { path: "private.txt", behavior: "deny" }),
    );
    await crew.write("in.txt", "héllo");
    await crew.write("private.txt", "hidden");
    await crew.run();
    expect(await crew.read("out/copy.txt")).toBe("héllo");
    expect(crew.brains.lead.turns[1].results[0]).toMatchObject({
      is_error: true,
      text: expect.not.stringContaining("hidden"),
    });
  });

  test.each([
    ["pay", 1, ["outcome_unknown"]],
    ["pay_again", 2, []],
  ])("%s runs %d time(s) through a crash", async (name, times, warnings) => {
    const [hold, keys] = [gate(), []];
    behaviour.run = (_, { idempotencyKey }) => (keys.push(idempotencyKey) === 1 ? hold.wait() : "Paid.");
    const crew = await crewCalling(call(name), rules({ tool: "pay*", behavior: "allow" }));
    const job = await crew.start();
    await hold.reached();
    await abortAllDurableObjects();
    // The member's alarm is run now, instead of when the platform would retry it.
    const { value } = await env.TEAM.getByName(crew.identity.team_id).locateMember("main", "lead");
    await runDurableObjectAlarm(env.TEAMMATE.getByName(value.identity.member_id));
    const ended = await crew.end(job);
    hold.open();
    expect([keys.length, new Set(keys).size, ended.warnings.map(({ code }) => code)]).toEqual([
      times,
      1,
      warnings,
    ]);
  });

  test("that a deploy has removed does not run when its call is approved", async () => {
    behaviour.run = vi.fn();
    const crew = await crewCalling(call("pay"));
    const job = await crew.start();
    await crew.stuck(job);
    await crew.put("", { ...crew.file, code_tools: [] });
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
    await crew.end(job);
    expect(behaviour.run).not.toHaveBeenCalled();
    expect(crew.brains.lead.turns.at(-1).heard).toContain("has removed the tool pay");
  });

  test.each(["absent", "vip"])("named %s cannot be listed by a tenant that lacks it", async (name) => {
    const { status, json } = await (await newTenant()).raw("PUT", "/teams/crew", { code_tools: [name] });
    expect([status, json.error.message]).toEqual([
      400,
      expect.stringMatching(/no code tool named .* It has: pay, pay_again, look, slow_check\./),
    ]);
  });
});

describe("a hook in code", () => {
  test("can rewrite a call's input", async () => {
    behaviour.hook = (_, { member }) => ({ input: { cents: member.length } });
    behaviour.run = ({ cents }) => `Saw ${cents}.`;
    expect((await resultOf(call("look"))).text).toContain("Saw 4.");
  });

  test.each([
    () => ({ decision: "block", reason: "No." }),
    () => Promise.reject(new Error("Down.")),
    () => ({ decision: "maybe" }),
  ])("blocks when it objects, throws or answers nonsense (%#)", async (hook) => {
    behaviour.hook = hook;
    expect(await resultOf(call("look"))).toMatchObject({
      is_error: true,
      text: expect.stringContaining("Blocked by a hook"),
    });
  });
});

describe("a delivery", () => {
  async function failureOf(tool) {
    const schedules = [
      { name: "s", cron: "0 0 1 1 *", task_template: { title: "Go" }, job: { deliver: [{ tool }] } },
    ];
    const crew = await newCrew(
      { lead: script(call("task_update", { status: "completed" })) },
      { code_tools, schedules },
    );
    await crew.post("/schedules/s/run");
    return (await until(async () => (await crew.events("delivery.failed"))[0])).data.error;
  }

  test("does not try a failed tool again, if it must run once", async () => {
    behaviour.run = vi.fn(() => Promise.reject(new Error("Charged, then broke.")));
    expect(await failureOf("pay")).toContain("Charged, then broke.");
    expect(behaviour.run).toHaveBeenCalledOnce();
  });

  test("cannot get round the deployment's hook", async () => {
    behaviour.hook = ({ tool_name }) =>
      tool_name === "pay" ? { decision: "ask", reason: "Not so fast." } : undefined;
    expect(await failureOf("pay")).toContain("Not so fast.");
  });
});

describe("a channel", () => {
  test("has its own key, route and replies", async () => {
    const gateway = serve();
    const tenant = await newTenant();
    const file = { sms: { token: "${secret:SMS}", send_url: gateway.url } };
    expect((await tenant.raw("PUT", "/teams/crew", file)).json.error.message).toContain(
      "The secret SMS is not set",
    );
    await tenant.put("/secrets/SMS", { value: "sms-token" });
    await newCrew({ lead: script("It is on its way.") }, file, { tenant });
    const text = (token) =>
      anyone.raw(
        "POST",
        `/sms/${tenant.id}/crew`,
        { id: "1", from: "+15550100", text: "Where is it?" },
        { authorization: `Bearer ${token}` },
      );
    expect((await text("wrong")).status).toBe(401);
    expect((await text("sms-token")).json).toEqual((await text("sms-token")).json);
    await until(() => gateway.requests.length);
    expect(gateway.requests).toMatchObject([
      {
        json: { to: "+15550100", text: "It is on its way." },
        headers: { authorization: "Bearer sms-token" },
      },
    ]);
    expect((await anyone.get("/openapi.json")).paths).toHaveProperty(["/sms/{tenant}/{team}"]);
  });

  test("has a token that was written out in its key hidden in a recording", async () => {
    const file = { sms: { token: "written-out-token", send_url: serve().url } };
    const crew = await newCrew({ lead: script("Done.") }, file);
    const recording = await crew.get(`/jobs/${(await crew.run()).id}/recording`);
    expect(recording.team.config.sms.token).toBe("${secret:HIDDEN_1}");
    expect(JSON.stringify(recording)).not.toContain("written-out-token");
  });

  test("keeps its own table through a restart", async () => {
    const team = await newTeam();
    await team.post("/notes");
    await abortAllDurableObjects();
    expect(await team.post("/notes")).toEqual([
      { id: 1, seen: 0 },
      { id: 2, seen: 0 },
    ]);
  });

  test("gives up an item whose sending keeps killing the team's object", async () => {
    const hold = gate();
    const team = await newTeam();
    behaviour.send = async ({ team_id }) => team_id === team.identity.team_id && hold.wait();
    await team.post("/notes");
    for (let attempt = 1; attempt <= 5; attempt++) {
      await hold.reached(attempt);
      await abortAllDurableObjects();
      await runInDurableObject(env.TEAM.getByName(team.identity.team_id), (_, { storage }) =>
        storage.setAlarm(Date.now()),
      );
    }
    const [failure] = await until(
      async () => (await team.list("/events")).length > 0 && team.list("/events"),
    );
    hold.open();
    expect([hold.arrivals, failure.type, failure.data]).toEqual([
      5,
      "delivery.failed",
      { kind: "notes", error: expect.stringContaining("5 times in a row") },
    ]);
  });
});

test("the Worker's own client needs no key", async () => {
  const crew = await newCrew({ lead: script("Seven.") });
  const { ADMIN_TOKEN: _, ...bindings } = env;
  expect((await kumi.client(bindings, crew.tenant.id).team("crew").jobs.run("How many?")).result).toBe(
    "Seven.",
  );
});

test("LOCATION_HINT goes with each call for an object", async () => {
  const team = await newTeam();
  const getByName = vi.fn((name) => env.TEAM.getByName(name));
  await team.on({ LOCATION_HINT: "enam", TEAM: { getByName } }).get();
  expect(getByName).toHaveBeenCalledWith(team.identity.team_id, { locationHint: "enam" });
});

const fine = { description: "A tool.", input: z.object({}), run: () => "" };

test.each([
  [{ tools: { bash: tool(fine) } }, /tool named bash already/],
  [{ tools: { schedule_list: tool(fine) } }, /tool named schedule_list already/],
  [{ tools: { "two words": tool(fine) } }, /cannot be named "two words"/],
  [{ tools: { a: tool({ ...fine, input: z.string() }) } }, /describes an object/],
  [{ tools: { a: tool({ ...fine, input: z.object({ at: z.date() }) }) } }, /gives JSON Schema/],
  [{ hooks: { before_tool: () => ({}) } }, /No hook is named before_tool/],
  [{ channels: [{ name: "a", consumers: { firing() {} } }] }, /consumer named firing already/],
  [{ channels: [{ name: "slack" }] }, /channel named slack already/],
  [{ channels: [{ name: "a", settings: { members: z.string() } }] }, /key named members already/],
])("a part that cannot work fails at start-up (%#)", (parts, message) => {
  expect(() => createKumi(parts)).toThrow(message);
});
