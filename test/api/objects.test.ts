import { env } from "cloudflare:workers";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { EventFeed } from "../../src/api/event-feed.ts";
import { reserveTeam } from "../../src/store/teams.ts";
import { newTenant, readEvents } from "../support/api.ts";

/** How the API treats a Team that fails, or speaks in an awkward order. A real one cannot be made to on cue. */

const ok = (value) => ({ ok: true, value });
const gone = { ok: false, error: { code: "not_found", message: "Erased." } };
const failure = (flag) => Object.assign(new Error("The object was reset."), { [flag]: true });

/** Like the platform's, a stub that has thrown stays broken. */
function stubOf(methods) {
  let fault = null;
  const guard =
    (method) =>
    async (...args) => {
      if (fault) throw fault;
      try {
        return await method(...args);
      } catch (error) {
        fault = error;
        throw error;
      }
    };
  return Object.fromEntries(Object.entries(methods).map(([name, method]) => [name, guard(method)]));
}

async function teamWith(methods) {
  const tenant = await newTenant();
  await reserveTeam(env.DB, tenant.id, "crew");
  return { ...tenant.at("/teams/crew").on({ TEAM: { getByName: () => stubOf(methods) } }), tenant };
}

describe("a failing object", () => {
  const running = { id: "job_1", status: "running" };

  test("a job is opened again only under an idempotency key", async () => {
    const openJob = vi
      .fn()
      .mockRejectedValueOnce(failure("retryable"))
      .mockRejectedValueOnce(failure("retryable"))
      .mockResolvedValue(ok(running));
    const team = await teamWith({ openJob });
    const { status, json } = await team.raw("POST", "/jobs", { content: "go" });
    expect([status, json.error.code, openJob.mock.calls.length]).toEqual([503, "unavailable", 1]);
    expect(await team.post("/jobs", { content: "go" }, { "idempotency-key": "k" })).toEqual(running);
  });

  test("an overloaded one is not asked again", async () => {
    const listJobs = vi.fn().mockRejectedValue(failure("overloaded"));
    const { status } = await (await teamWith({ listJobs })).raw("GET", "/jobs");
    expect([status, listJobs.mock.calls.length]).toEqual([503, 1]);
  });

  test("a bug is a bare 500", async () => {
    const team = await teamWith({ listJobs: () => Promise.reject(new TypeError("private words")) });
    const { status, json } = await team.raw("GET", "/jobs");
    expect([status, json]).toEqual([500, { error: { code: "internal", message: "Internal error." } }]);
  });

  test("a wait goes on through more resets than a call is retried for", async () => {
    const pause = vi.spyOn(scheduler, "wait").mockResolvedValue();
    onTestFinished(() => pause.mockRestore());
    const readJob = vi.fn().mockResolvedValue(ok({ ...running, status: "completed" }));
    for (let reset = 0; reset < 4; reset++) readJob.mockRejectedValueOnce(failure("durableObjectReset"));
    const team = await teamWith({ openJob: async () => ok(running), readJob });
    const { status, json } = await team.raw("POST", "/jobs?wait=60", { content: "go" });
    expect([status, json.status]).toEqual([200, "completed"]);
  });

  test("an accepted job is reported even if the wait fails", async () => {
    const team = await teamWith({
      openJob: async () => ok(running),
      readJob: () => Promise.reject(failure("overloaded")),
    });
    const { status, json } = await team.raw("POST", "/jobs?wait=0.001", { content: "go" });
    expect([status, json]).toEqual([202, running]);
  });

  test("a passing failure of D1 is a 503", async () => {
    const prepare = () => {
      throw new Error("D1_ERROR: Network connection lost.");
    };
    expect((await (await newTenant()).on({ DB: { prepare } }).raw("GET", "/keys")).status).toBe(503);
  });

  test("a name whose team is still being erased gets a new team", async () => {
    const applyConfig = vi
      .fn()
      .mockResolvedValueOnce(gone)
      .mockResolvedValue(ok({ version: 1, created: true }));
    expect(
      (await (await teamWith({ applyConfig, readVersion: async () => gone })).raw("PUT", "", {})).status,
    ).toBe(201);
    expect(new Set(applyConfig.mock.calls.map(([identity]) => identity.team_id)).size).toBe(2);
  });

  test("a team deleted while its file is applied leaves no object behind", async () => {
    const erase = vi.fn().mockResolvedValue(ok(null));
    const applyConfig = async ({ team_id }) => {
      await env.DB.prepare("DELETE FROM teams WHERE id = ?").bind(team_id).run();
      return ok({ version: 1, created: true });
    };
    expect(
      (await (await teamWith({ applyConfig, erase, readVersion: async () => gone })).raw("PUT", "", {}))
        .status,
    ).toBe(409);
    expect(erase).toHaveBeenCalledOnce();
  });
});

describe("the event stream", () => {
  async function watchedTeam() {
    const [log, sockets, closed] = [[], [], []];
    const state = { isDeleted: false };
    const listEvents = vi.fn(async ({ after, limit, job_id }) => {
      const found = log.filter((event) => event.seq > after && (!job_id || event.job_id === job_id));
      return ok({ data: found.slice(0, limit), next_cursor: found.length > limit ? "more" : null });
    });
    const fetch = async () => {
      if (state.isDeleted) return new Response(null, { status: 404 });
      const [webSocket, socket] = Object.values(new WebSocketPair());
      socket.accept();
      socket.addEventListener("close", () => void closed.push(socket));
      sockets.push(socket);
      socket.send(JSON.stringify({ type: "stored", seq: state.greeting ?? log.length }));
      return new Response(null, { status: 101, webSocket });
    };
    const tell = (message) => sockets.at(-1)?.send(JSON.stringify(message));
    const event = (type, job_id) => ({ id: "e", type, at: "", tenant: "", team: "", job_id, data: {} });
    const write = (type, job_id) => log.push({ ...event(type, job_id), seq: log.length + 1 });
    return {
      ...(await teamWith({ fetch, listEvents })),
      ...{ sockets, closed, state, listEvents, write },
      store: (type, job_id) => tell({ type: "stored", seq: write(type, job_id) }),
      live: (type, job_id, data = {}) => tell({ type: "live", event: { ...event(type, job_id), data } }),
      stub: { fetch, listEvents },
    };
  }
  const types = (frames) => frames.map((frame) => frame.data.type);

  test("a long backlog comes whole, from Last-Event-ID rather than ?after", async () => {
    const team = await watchedTeam();
    for (let seq = 1; seq <= 1200; seq++) team.write(seq < 1200 ? "old" : "last");
    const stream = await readEvents(team, "?after=1", { "last-event-id": "100" });
    expect((await stream.through("last")).map((frame) => Number(frame.id))).toEqual(
      Array.from({ length: 1100 }, (_, index) => 101 + index),
    );
  });

  test("live events keep their place among stored ones, have no id, and are filtered too", async () => {
    const team = await watchedTeam();
    team.write("first", "a");
    const stream = await readEvents(team, "?job_id=a");
    await stream.through("first");
    team.store("before", "a");
    team.live("delta", "a");
    team.live("other", "b");
    team.store("other", "b");
    team.store("after", "a");
    const frames = await stream.through("after");
    expect(frames.map((frame) => [frame.id, frame.event])).toEqual([
      ["2", "before"],
      [undefined, "delta"],
      ["4", "after"],
    ]);
    expect(team.listEvents).toHaveBeenCalledTimes(2);
  });

  test("a stalled client is kept a megabyte of live events, and still gets every stored one", async () => {
    const team = await watchedTeam();
    const feed = new EventFeed({ TEAM: { getByName: () => team.stub } }, "id", {}, 0);
    await feed.connect();
    for (let piece = 0; piece < 100; piece++) team.live("delta", "a", { text: "x".repeat(100_000) });
    team.store("last");
    // Messages arrive in order, so the socket has closed only once the feed has had them all.
    team.sockets[0].close(1000);
    await vi.waitFor(() => expect(team.closed).toHaveLength(1), 10_000);
    const events = [];
    while (events.at(-1)?.type !== "last") events.push(...(await feed.next(0)));
    expect(events.map(({ type }) => type)).toEqual([...Array(11).fill("delta"), "last"]);
    expect(team.listEvents.mock.calls[0][0].max_bytes).toBe(256 * 1024);
  });

  test("a closed socket is replaced with no event lost, until the team is gone", async () => {
    const team = await watchedTeam();
    team.write("first");
    const stream = await readEvents(team);
    await stream.through("first");
    team.write("unannounced");
    team.sockets[0].close(1012);
    expect(types(await stream.through("unannounced"))).toEqual(["unannounced"]);
    team.state.isDeleted = true;
    team.sockets[1].close(1000);
    expect(await stream.through("the end")).toEqual([]);
  });

  test("the socket is closed when the client leaves", async () => {
    const team = await watchedTeam();
    await (await readEvents(team)).close();
    await vi.waitFor(() => expect(team.closed).toHaveLength(1), 10_000);
  });

  test("a deleted key's stream ends", async () => {
    const team = await watchedTeam();
    const { id, key } = await team.tenant.post("/keys", { name: "viewer", scopes: [] });
    const stream = await readEvents(team.as(key));
    await team.tenant.delete(`/keys/${id}`);
    const later = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 2000);
    onTestFinished(() => later.mockRestore());
    team.store("private");
    expect(await stream.through("private")).toEqual([]);
  });

  test("a stream ends before its request runs out of subrequests", async () => {
    const team = await watchedTeam();
    team.state.greeting = 1_000_000;
    let seq = 0;
    team.listEvents.mockImplementation(async () =>
      ok({ data: [{ type: "more", seq: ++seq }], next_cursor: "more" }),
    );
    const frames = await (await readEvents(team)).through("the end");
    expect(frames).toHaveLength(seq);
    expect(seq).toBeLessThan(10_000);
  });
});
