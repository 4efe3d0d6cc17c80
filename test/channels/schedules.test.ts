import { createScheduledController } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, it, onTestFinished } from "vitest";
import { fireSchedule, queueDueSchedules } from "../../src/channels/schedules/cron.ts";
import { findSchedule, setPaused } from "../../src/channels/schedules/store.ts";
import { scheduleTools } from "../../src/channels/schedules/tools.ts";
import worker from "../../src/index.ts";
import { SCHEDULE_LIMITS, ScheduleConfig } from "../../src/records/schedules.ts";
import { TEAM_LIMITS } from "../../src/util/limits.ts";
import { newTeam } from "../support/api.ts";
import { httpTool, newCrew, rules } from "../support/crew.ts";
import { call, gate, script, until } from "../support/model.ts";

const DAY = 86_400_000;
const DAILY = { cron: "0 7 * * *", task_template: { title: "Write the digest" } };
const daily = (more = {}) => ({ name: "digest", ...DAILY, ...more });
const doTask = ({ results }) => (results.length ? "Written." : call("task_update", { status: "completed" }));
const nextRun = async (team, name = "digest") =>
  Date.parse((await team.get(`/schedules/${name}`)).next_run_at);

/** What a tick at `time` would queue for one team. Other tests' schedules are in the same database. */
async function queuedFor(team, time) {
  const bodies = [];
  const QUEUE = { sendBatch: async (messages) => bodies.push(...messages.map(({ body }) => body)) };
  await queueDueSchedules({ DB: env.DB, QUEUE }, time);
  return bodies.filter((body) => body.team_id === team.identity.team_id);
}

async function tick(team, time) {
  for (const firing of await queuedFor(team, time)) await fireSchedule(env, firing);
}

describe("firing", () => {
  it("goes from the cron handler through the Queue to a task and its job, once", async () => {
    const job = { thread: "nightly", content: "Keep it short." };
    const crew = await newCrew({ lead: doTask }, { schedules: [daily({ job, overlap: "queue" })] });
    const scheduledTime = await nextRun(crew);
    expect(await queuedFor(crew, scheduledTime - 1)).toEqual([]);
    await Promise.all(
      [1, 2, 3].map(() => worker.scheduled(createScheduledController({ scheduledTime }), env)),
    );
    await until(async () => (await nextRun(crew)) === scheduledTime + DAY);
    const [run, ...others] = (await crew.get("/schedules/digest")).last_runs;
    expect(others).toEqual([]);
    expect(await crew.end(run.job_id)).toMatchObject({
      status: "completed",
      thread: "nightly",
      origin: { name: "digest" },
    });
    expect(await crew.list("/tasks")).toMatchObject([
      { title: "Write the digest", created_by: "schedule:digest" },
    ]);
    expect(crew.brains.lead.turns[0].mail).toMatch(/from="schedule:digest".*Keep it short/s);
  });

  it("does not fire again after a crash before its row advanced", async () => {
    const crew = await newCrew({ lead: doTask }, { schedules: [daily({ overlap: "queue" })] });
    const due = await nextRun(crew);
    const [firing] = await queuedFor(crew, due);
    const prepare = (sql) => (sql.startsWith("UPDATE") ? env.DB.prepare("NOT SQL") : env.DB.prepare(sql));
    await expect(fireSchedule({ TEAM: env.TEAM, DB: { prepare } }, firing)).rejects.toThrow();
    await tick(crew, due + 60_000);
    expect(await crew.list("/jobs")).toHaveLength(1);
    expect(await nextRun(crew)).toBe(due + DAY);
  });

  it("collapses missed runs, and fires a one-off once", async () => {
    const at = new Date(Date.now() + DAY).toISOString();
    const once = { name: "once", at, task_template: { title: "Once" } };
    const crew = await newCrew({ lead: doTask }, { schedules: [daily({ overlap: "queue" }), once] });
    const due = await nextRun(crew);
    await tick(crew, due + 9.5 * DAY);
    await tick(crew, due + 9.6 * DAY);
    await crew.put("", crew.file);
    expect(await crew.list("/jobs")).toHaveLength(2);
    expect(await nextRun(crew)).toBe(due + 10 * DAY);
    expect((await crew.get("/schedules/once")).next_run_at).toBeNull();
  });

  it.each([
    ["skip", ["completed", "skipped"]],
    ["queue", ["completed", "completed"]],
  ])("with overlap: %s", async (overlap, statuses) => {
    const held = gate();
    const crew = await newCrew(
      { lead: (turn) => held.wait().then(() => doTask(turn)) },
      { schedules: [daily({ overlap })] },
    );
    await tick(crew, await nextRun(crew));
    await tick(crew, await nextRun(crew));
    held.open();
    for (const job of await crew.list("/jobs")) await crew.end(job);
    expect((await crew.get("/schedules/digest")).last_runs.map((run) => run.status)).toEqual(statuses);
  });

  it("skips, with an event, one whose owner is stopped, and fires the others", async () => {
    const broken = daily({ name: "broken", task_template: { title: "x", owner: "ann" } });
    const crew = await newCrew(
      { lead: doTask, ann: doTask },
      { schedules: [broken, daily({ name: "zone" }), daily()] },
    );
    await crew.post("/members/ann/stop");
    const spoil =
      "UPDATE schedules SET definition = json_set(definition, '$.timezone', 'Gone/Zone') WHERE team_id = ? AND name = 'zone'";
    await env.DB.prepare(spoil).bind(crew.identity.team_id).run();
    const due = await nextRun(crew);
    await tick(crew, due);
    expect((await crew.list("/jobs")).map((job) => job.origin.name).sort()).toEqual(["digest", "zone"]);
    expect(await crew.events("schedule.skipped")).toMatchObject([
      { data: { name: "broken", reason: expect.stringContaining("stopped by a person") } },
    ]);
    expect(await queuedFor(crew, due)).toEqual([]);
  });

  it("skips, with an event, one that meets the limit of open jobs, and fires the next time", async () => {
    const { openJobs } = TEAM_LIMITS;
    onTestFinished(() => void Object.assign(TEAM_LIMITS, { openJobs }));
    Object.assign(TEAM_LIMITS, { openJobs: 1 });
    const held = gate();
    const crew = await newCrew({ lead: doTask, ann: held.hold("Done.") }, { schedules: [daily()] });
    const open = await crew.start("Wait.", { to: "ann" });
    const due = await nextRun(crew);
    await tick(crew, due);
    expect(await crew.events("schedule.skipped")).toMatchObject([
      { data: { reason: expect.stringContaining("open jobs") } },
    ]);
    expect([await crew.list("/tasks"), await nextRun(crew)]).toEqual([[], due + DAY]);
    held.open();
    await crew.end(open);
    await tick(crew, due + DAY);
    expect(await crew.list("/jobs")).toHaveLength(2);
  });

  it("drops a queued firing whose schedule has been paused or deleted", async () => {
    const team = await newTeam({ schedules: [daily(), daily({ name: "other" })] });
    const firings = await queuedFor(team, await nextRun(team));
    await team.post("/schedules/digest/pause");
    await team.delete("/schedules/other");
    expect(firings).toHaveLength(2);
    for (const firing of firings) await fireSchedule(env, firing);
    expect(await team.list("/jobs")).toEqual([]);
  });

  it("runs now without moving the next run, and keeps the last ten runs", async () => {
    const held = gate();
    const crew = await newCrew({ lead: held.hold("Done.") }, { schedules: [daily()] });
    const due = await nextRun(crew);
    const statuses = [];
    for (let run = 0; run < 13; run++)
      statuses.push((await crew.raw("POST", "/schedules/digest/run")).status);
    expect(statuses).toEqual([202, ...Array(12).fill(200)]);
    expect((await crew.get("/schedules/digest")).last_runs).toHaveLength(10);
    expect(await nextRun(crew)).toBe(due);
  });
});

describe("saving", () => {
  it.each([
    ["cron", { cron: "0 0 31 2 *" }],
    ["cron", { cron: "every day" }],
    ["cron", { cron: undefined }],
    ["timezone", { timezone: "Tokyo" }],
    ["at", { at: "2099-01-01T00:00:00Z" }],
    ["at", { cron: undefined, at: "2001-01-01T00:00:00Z" }],
    ["at", { cron: undefined, at: "tomorrow" }],
    ["job.deliver[0].tool", { job: { deliver: [{ tool: "absent" }] } }],
  ])("refuses a bad %s: %j", async (path, change) => {
    const team = await newTeam();
    const byApi = await team.raw("PUT", "/schedules/digest", daily(change));
    const byFile = await team.raw("PUT", "", { schedules: [daily(change)] });
    expect([byApi.status, byApi.json.error.details[0].path]).toEqual([400, path]);
    expect([byFile.status, byFile.json.error.details[0].path]).toEqual([400, `schedules[0].${path}`]);
    expect(await team.list("/schedules")).toEqual([]);
  });

  it("applies a file without touching the API's schedules, a pause, or a run that is due", async () => {
    const team = await newTeam({ schedules: [daily(), daily({ name: "old" }), daily({ name: "held" })] });
    expect((await team.raw("PUT", "/schedules/mine", DAILY)).status).toBe(201);
    await team.post("/schedules/held/pause");
    await env.DB.prepare("UPDATE schedules SET next_run_at = 1000 WHERE team_id = ? AND name = 'digest'")
      .bind(team.identity.team_id)
      .run();
    const edit = { task_template: { title: "Edited" } };
    await team.put("", { schedules: [daily(edit), daily({ name: "held", ...edit })] });
    expect(await team.list("/schedules")).toMatchObject([
      { name: "digest", ...edit, next_run_at: "1970-01-01T00:00:01.000Z" },
      { name: "held", ...edit, paused: true, next_run_at: null },
      { name: "mine", source: "api" },
    ]);
    expect(Date.parse((await team.post("/schedules/held/resume")).next_run_at)).toBeGreaterThan(Date.now());
  });

  it("does not undo an edit or a deletion that overtakes a pause", async () => {
    const team = await newTeam({ schedules: [daily()] });
    const stale = await findSchedule(env.DB, team.identity, "name", "digest");
    for (const schedules of [[daily({ cron: "0 8 * * *" })], []]) {
      await team.put("", { schedules });
      await expect(setPaused(env.DB, team.identity, stale, true)).rejects.toThrow("meanwhile");
      expect(await team.list("/schedules")).toMatchObject(schedules);
    }
  });

  it("keeps a pause through a PUT that does not mention it", async () => {
    const team = await newTeam();
    await team.put("/schedules/digest", daily());
    await team.post("/schedules/digest/pause");
    expect(await team.put("/schedules/digest", daily())).toMatchObject({ paused: true, next_run_at: null });
    expect(await team.put("/schedules/digest", daily({ paused: false }))).toMatchObject({ paused: false });
  });

  it("lets a file keep a one-off whose time has passed", async () => {
    const at = new Date(Date.now() + DAY).toISOString();
    const team = await newTeam({ schedules: [daily({ cron: undefined, at })] });
    const past = "2001-01-01T00:00:00Z";
    await env.DB.prepare(
      "UPDATE schedules SET definition = json_set(definition, '$.at', ?) WHERE team_id = ?",
    )
      .bind(past, team.identity.team_id)
      .run();
    const file = { schedules: [daily({ cron: undefined, at: past })] };
    expect((await team.raw("PUT", "", file)).status).toBe(200);
    expect((await team.tenant.raw("PUT", "/teams/other", file)).status).toBe(400);
  });

  it("lists a full team in one page, and then takes changes but no new schedule", async () => {
    const crew = await newCrew(
      { lead: script(call("schedule_create", daily({ name: "more" }))) },
      rules({ tool: "schedule_*", behavior: "allow" }),
    );
    await crew.put("/schedules/digest", { ...DAILY, paused: true });
    const copies = `WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?2)
      INSERT INTO schedules (id, team_id, tenant, name, source, paused, timing, definition)
      SELECT id || i, team_id, tenant, name || i, source, paused, timing, definition FROM schedules, n WHERE team_id = ?1`;
    await env.DB.prepare(copies).bind(crew.identity.team_id, SCHEDULE_LIMITS.perTeam).run();
    const page = await crew.get("/schedules?limit=1000");
    expect([page.data.length, page.next_cursor]).toEqual([1000, null]);
    expect((await crew.raw("PUT", "/schedules/more", DAILY)).status).toBe(409);
    expect((await crew.raw("PUT", "/schedules/digest", DAILY)).status).toBe(200);
    await crew.run();
    expect(crew.brains.lead.turns[1].results[0].text).toContain("at most 1000 schedules");
  });

  it("ends a page of large schedules early", async () => {
    const team = await newTeam({
      schedules: Array.from({ length: 12 }, (_, index) => daily({ name: `s${index}` })),
    });
    const swell =
      "UPDATE schedules SET definition = json_set(definition, '$.job.content', hex(zeroblob(450000))) WHERE team_id = ?";
    await env.DB.prepare(swell).bind(team.identity.team_id).run();
    const first = await team.get("/schedules");
    const second = await team.get(`/schedules?cursor=${first.next_cursor}`);
    expect([first.data.length, second.data.length, second.next_cursor]).toEqual([10, 2, null]);
    await team.delete("");
  });

  it("goes with its team", async () => {
    const team = await newTeam({ schedules: [daily()] });
    await team.delete("");
    expect(await queuedFor(team, Date.now() + 2 * DAY)).toEqual([]);
  });
});

describe("the tools", () => {
  const ALLOWED = rules({ tool: "schedule_*", behavior: "allow" });

  it("ask first, and bind the schedule to the job that made it", async () => {
    const crew = await newCrew({
      lead: script(),
      ann: script(call("schedule_create", daily({ job: { content: "Be brief." } }))),
    });
    const job = await crew.start("Every day.", { to: "ann", thread: "t", user: "u1" });
    const request = await crew.pending();
    expect(await crew.list("/schedules")).toEqual([]);
    await crew.post(`/requests/${request.id}/decision`, { approve: true });
    await crew.end(job);
    expect(await crew.list("/schedules")).toMatchObject([
      { source: "member", job: { content: "Be brief.", to: "ann", thread: "t", user: "u1" } },
    ]);
  });

  it("give a member no more reach than it has", async () => {
    const attempts = [
      call("schedule_create", daily({ name: "a", job: { deliver: [{ tool: "pay" }] } })),
      call("schedule_create", daily({ name: "b", task_template: { title: "x", check: "true" } })),
      call("schedule_create", daily({ name: "c", job: { user: "another" } })),
      call("schedule_create", daily({ cron: "* * * * *" })),
      call("schedule_delete", { name: "digest" }),
    ];
    const file = {
      ...ALLOWED,
      schedules: [daily()],
      http_tools: [httpTool("pay", "http://127.0.0.1:9/pay")],
    };
    const crew = await newCrew({ lead: script(...attempts, call("schedule_list", {})) }, file);
    await crew.run();
    const results = crew.brains.lead.turns.flatMap((turn) => turn.results);
    expect(results.map((result) => result.is_error)).toEqual([true, true, true, true, true, false]);
    expect(results.at(-1).text).toMatch(
      /Found 1 schedule:\n- digest: "Write the digest", 0 7 \* \* \* \(UTC\), next at/,
    );
  });

  it("apply a call once, whatever has happened since", async () => {
    const team = await newTeam();
    const { config } = await team.get("");
    const context = {
      env,
      config,
      identity: team.identity,
      profile: { name: "lead", thread: "main" },
      job: { metadata: {}, unattended: false },
      emit() {},
    };
    const run = (name, input, callId) =>
      scheduleTools
        .find((tool) => tool.name === name)
        .prepare(input, config)
        .value.run({ ...context, callId });
    const created = await run("schedule_create", daily(), "first");
    const deleted = await run("schedule_delete", { name: "digest" }, "second");
    expect(await run("schedule_create", daily(), "first")).toEqual(created);
    expect(await team.list("/schedules")).toEqual([]);
    await team.put("/schedules/digest", ScheduleConfig.parse(daily()));
    expect(await run("schedule_delete", { name: "digest" }, "second")).toEqual(deleted);
    expect(await team.list("/schedules")).toHaveLength(1);
  });
});
