import { describe, expect, test } from "vitest";
import { httpTool, newCrew, rules } from "../support/crew.ts";
import { call, gate, script, serve, until } from "../support/model.ts";

const look = call("team_status");
const ask = (to) => call("send_message", { to, content: "Count." });
const annWasSilent = { code: "no_answer", message: "ann was asked by lead, and ended without a report." };
const codes = ({ warnings }) => warnings.map(({ code }) => code);
const withRefund = (url = "http://127.0.0.1:9/refund", more = {}) => ({
  http_tools: [httpTool("refund", url, more)],
});
const allowed = rules({ tool: "refund", behavior: "allow" });

describe("an answer", () => {
  test("is asked for once when the last turn is empty", async () => {
    const crew = await newCrew({ lead: script(look, "", "At 09:40.") });
    expect(await crew.run()).toMatchObject({ result: "At 09:40.", warnings: [] });
    expect(crew.brains.lead.turns[2].mail).toContain("about to end");
  });

  test("that was written beside the last call is used, if none follows", async () => {
    const crew = await newCrew({ lead: script(["At 09:40.", look], "", "") });
    expect(await crew.run()).toMatchObject({ result: "At 09:40.", warnings: [] });
    expect(crew.brains.lead.turns).toHaveLength(3);
  });

  test("from before the last mail is marked as such, and is not asked for while others work", async () => {
    const hold = gate();
    const crew = await newCrew({
      lead: script(call("send_message", { to: "ann", content: "Count." }), "I have asked ann.", "", ""),
      ann: script(hold.hold("Seven.")),
    });
    const job = await crew.start();
    await until(async () => (await crew.events("job.replied")).length);
    hold.open();
    const ended = await crew.end(job);
    expect([ended.result, codes(ended)]).toEqual(["I have asked ann.", ["no_answer"]]);
    expect(crew.brains.lead.turns.map(({ mail }) => mail.includes("about to end"))).toEqual([
      false,
      false,
      false,
      true,
    ]);
  });

  test("that never comes is a warning, and does not cost the job its last call", async () => {
    const crew = await newCrew({ lead: () => "" });
    const job = await crew.run("Go.", { budget: { model_calls: 1 } });
    expect([job.status, job.result, codes(job)]).toEqual(["completed", null, ["no_answer"]]);
  });

  test("that rests on a teammate which never reported is marked as such, but not after a broadcast", async () => {
    const run = async (to) =>
      (
        await newCrew({
          lead: script(call("send_message", { to, content: "Count." }), "I have asked ann."),
          ann: script(look, ""),
        })
      ).run();
    expect((await run("ann")).warnings).toEqual([annWasSilent]);
    expect((await run("all")).warnings).toEqual([]);
  });

  test("that rests on a teammate which only started a subagent is marked as such", async () => {
    const crew = await newCrew({
      lead: script(ask("ann"), "I have asked ann."),
      ann: ({ index }) => (index === 0 ? call("subagent", { prompt: "Count." }) : ""),
    });
    expect((await crew.run()).warnings).toEqual([annWasSilent]);
    expect(await crew.events("subagent.ended")).toHaveLength(1);
  });

  test.each([
    ["keeps its delegate's report to itself", ["Seven."], "", [annWasSilent]],
    ["keeps its delegate's message to itself", [ask("ann"), ""], "", [annWasSilent]],
    ["passes its delegate's report on", ["Seven."], "Bob says seven.", []],
    ["hands the work to one that answers the asker", [ask("lead"), "I told the lead."], "", []],
  ])("is checked for a teammate that %s", async (_, [first, ...rest], closing, warnings) => {
    const hold = gate();
    const crew = await newCrew({
      lead: script(ask("ann"), "I have asked ann."),
      ann: script(ask("bob"), "", closing),
      bob: script(hold.hold(first), ...rest),
    });
    const job = await crew.start();
    await until(async () => crew.brains.ann.turns[1] && (await crew.get("/members/ann")).status === "idle");
    hold.open();
    expect((await crew.end(job)).warnings).toEqual(warnings);
  });

  test("beside the last call is kept when the job then fails", async () => {
    const crew = await newCrew({ lead: { think: script(["At 09:40.", look]), max_turns: 1 } });
    expect(await crew.run()).toMatchObject({ error: { code: "max_turns" }, result: "At 09:40." });
  });

  test("is not asked for after finish", async () => {
    const crew = await newCrew({ lead: script(call("finish", { result: "Seven." }), "") });
    expect(await crew.run()).toMatchObject({ result: "Seven.", warnings: [], usage: { model_calls: 2 } });
  });

  test("of a teammate, written beside its last call, reaches its asker", async () => {
    const crew = await newCrew({
      lead: script(call("send_message", { to: "ann", content: "Count." }), ""),
      ann: script(["There are seven.", look], ""),
    });
    await crew.run();
    expect(crew.brains.lead.turns.at(-1).heard).toContain("There are seven.");
  });
});

describe("a job's warnings", () => {
  test("hold a rejection, which the parent also hears as the reason for a lost task", async () => {
    const crew = await newCrew(
      {
        lead: script(call("task_create", { title: "Pay", owner: "ann" }), ""),
        ann: script(call("refund"), "", "", ""),
      },
      withRefund(),
    );
    const started = await crew.start();
    await crew.stuck(started);
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: false, reason: "Fraud." });
    const job = await crew.end(started);
    expect(codes(job)).toEqual(["rejected", "task_lost"]);
    expect(job.warnings[0].message).toMatch(/^ann's call of refund .* was rejected by .*: Fraud\.$/);
    expect(crew.brains.lead.turns.at(-1).heard).toMatch(/Lost .*rejected.*Fraud/);
  });

  test("hold an expiry", async () => {
    const crew = await newCrew(
      { lead: script(call("refund")) },
      { ...withRefund(), limits: { request_ttl_seconds: 0.1 } },
    );
    expect(codes(await crew.run())).toEqual(["expired"]);
  });

  test("hold a declined task and a teammate's failure", async () => {
    const crew = await newCrew({
      lead: script([
        call("task_create", { title: "Paint", owner: "ann" }),
        call("send_message", { to: "bob", content: "Go." }),
      ]),
      ann: script(call("decline", { ground: "unsafe", reason: "Lead paint." })),
      bob: () => ({ status: 401, message: "No such key." }),
    });
    expect(codes(await crew.run()).sort()).toEqual(["member_failed", "task_declined"]);
  });

  test.each([{}, { idempotent: true }])(
    "hold a call %j that a cancel cut short, and who cancelled",
    async (more) => {
      const hold = gate();
      const shop = serve(() => hold.wait());
      const crew = await newCrew(
        { lead: script(call("refund")) },
        { ...withRefund(shop.url, more), ...allowed },
      );
      const { id } = await crew.start();
      await hold.reached();
      await crew.post(`/jobs/${id}/cancel`);
      const job = await until(async () => {
        const now = await crew.get(`/jobs/${id}`);
        return now.warnings.length > 0 && now;
      });
      hold.open();
      expect(job.warnings).toEqual([
        { code: "outcome_unknown", message: expect.stringContaining("lead's call of refund") },
      ]);
      expect(job.cancelled_by).toEqual(expect.any(String));
    },
  );

  test("hold a call that timed out, but not one that was answered", async () => {
    const hold = gate();
    const shop = serve(() => (shop.requests.length > 1 ? hold.wait() : {}));
    const crew = await newCrew(
      { lead: script(call("refund"), call("refund")) },
      { ...withRefund(shop.url, { timeout_seconds: 1 }), ...allowed },
    );
    expect(codes(await crew.run())).toEqual(["outcome_unknown"]);
    hold.open();
  });
});

test("a member withdraws its own request, and cannot approve it", async () => {
  const answer = (approve) => async () => call("respond", { request_id: (await crew.pending()).id, approve });
  const crew = await newCrew({ lead: script(call("refund"), answer(true), answer(false)) }, withRefund());
  expect(await crew.run()).toMatchObject({ status: "completed", warnings: [] });
  expect(crew.brains.lead.turns.slice(2).map(({ results }) => results[0].is_error)).toEqual([true, false]);
  expect(await crew.list("/requests")).toMatchObject([{ status: "cancelled", decided_by: "lead" }]);
});

test("a person's check is bound by the rules that name its holder", async () => {
  const crew = await newCrew(
    {
      lead: script(
        call("task_update", { status: "completed" }),
        call("decline", { ground: "unsafe", reason: "No." }),
      ),
    },
    rules({ tool: "bash", member: "lead", content: "touch *", behavior: "ask" }),
  );
  await crew.end((await crew.post("/tasks", { title: "Do", owner: "lead", check: "touch ran" })).job_id);
  expect([crew.brains.lead.turns[1].results[0].is_error, await crew.read("ran")]).toEqual([true, null]);
});

describe("a retry", () => {
  test("opens a job with the same spec, once for each key, and only after the end", async () => {
    const hold = gate();
    const crew = await newCrew({ lead: script(hold.hold("First."), "Second.") });
    const spec = { thread: "t", user: "u1", metadata: { order: 7 } };
    const first = await crew.start("Count.", spec);
    expect((await crew.raw("POST", `/jobs/${first.id}/retry`)).status).toBe(409);
    hold.open();
    await crew.end(first);
    const retry = () => crew.post(`/jobs/${first.id}/retry`, undefined, { "idempotency-key": "k" });
    const second = await retry();
    expect((await retry()).id).toBe(second.id);
    expect(await crew.end(second)).toMatchObject({
      ...spec,
      content: "Count.",
      retry_of: first.id,
      result: "Second.",
    });
    expect((await crew.list("/jobs?user=u1")).length).toBe(2);
    expect(await crew.list("/jobs?user=u2")).toEqual([]);
  });

  test("of a task's job makes the task again, for the owner that it first had", async () => {
    const crew = await newCrew({
      ann: script(
        call("decline", { ground: "missing_information", reason: "Which?" }),
        "No.",
        call("task_update", { status: "completed", result: "Painted." }),
      ),
    });
    const first = await crew.end((await crew.post("/tasks", { title: "Paint", owner: "ann" })).job_id);
    const second = await crew.end(await crew.post(`/jobs/${first.id}/retry`));
    expect([first.status, second.status, second.owner]).toEqual(["incomplete", "completed", "ann"]);
  });
});

test("a steering message with an Idempotency-Key is sent once", async () => {
  const hold = gate();
  const crew = await newCrew({ lead: script(hold.hold("Done.")) });
  const job = await crew.start();
  const steer = async (content) =>
    (await crew.raw("POST", `/jobs/${job.id}/messages`, { content }, { "idempotency-key": "k" })).status;
  expect([await steer("Hurry."), await steer("Hurry."), await steer("Wait.")]).toEqual([202, 202, 409]);
  hold.open();
  await crew.end(job);
  expect(await steer("Hurry.")).toBe(202);
  expect((await crew.events("mail.sent")).filter(({ data }) => data.content === "Hurry.")).toHaveLength(1);
});

test.each([".", "..", "a/../b", " ", "100%", "a\0b", "x/", "?#"])(
  "the thread %j can be deleted",
  async (thread) => {
    const crew = await newCrew({ lead: script() });
    await crew.run("Go.", { thread });
    await crew.delete(`/threads?thread=${encodeURIComponent(thread)}`);
    expect([await crew.list("/threads"), await crew.list("/jobs")]).toEqual([[], []]);
  },
);
