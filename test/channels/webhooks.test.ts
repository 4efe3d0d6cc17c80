import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { describe, expect, it } from "vitest";
import { standardHeaders } from "../../src/channels/signatures.ts";
import { loadSdk } from "../../src/mcp/sdk.ts";
import { anyone, newTeam, newTenant } from "../support/api.ts";
import { httpTool, newCrew, rules } from "../support/crew.ts";
import { olderServer, text, tool } from "../support/mcp.ts";
import { gate, script, serve, until } from "../support/model.ts";
import { retryNow } from "./helpers.ts";

const SECRET = `whsec_${btoa("a made-up signing secret")}`;
const REFERENCE = "${secret:HOOK}";
const status = (code, headers = {}) => new Response(null, { status: code, headers });
const failures = (crew, count = 1) =>
  until(async () => {
    const events = await crew.events("delivery.failed");
    return events.length >= count && events;
  });

const inTeam = (crew, work) =>
  runInDurableObject(env.TEAM.getByName(crew.identity.team_id), (_, { storage }) => work(storage.sql));
const makeADayOld = (crew) =>
  inTeam(
    crew,
    (sql) => void sql.exec("UPDATE outbox SET created_at = created_at - 86400000 WHERE name = 'outside'"),
  );

async function crewWith(file, lead = script()) {
  const tenant = await newTenant();
  await tenant.put("/secrets/HOOK", { value: SECRET });
  return newCrew({ lead }, file, { tenant });
}

/** A team with one incoming webhook. `send` carries its token. */
async function hooked(hook, file = {}, lead = script()) {
  const incoming = [{ name: "in", verify: "token", secret: REFERENCE, job: { content: "Go." }, ...hook }];
  const crew = await crewWith({ ...file, webhooks: { incoming } }, lead);
  const post = (body, headers, query = "") =>
    anyone.raw("POST", `/webhooks/${crew.tenant.id}/crew/in${query}`, body, headers);
  const send = (body, headers) => post(body, { authorization: `Bearer ${SECRET}`, ...headers });
  return { ...crew, knock: post, send, hear: async (body) => crew.end((await send(body)).json.job_id) };
}

function fromGitHub(body, event, id) {
  const signature = `sha256=${createHmac("sha256", SECRET).update(body).digest("hex")}`;
  return [body, { "x-github-event": event, "x-github-delivery": id, "x-hub-signature-256": signature }];
}

describe("incoming", () => {
  it("reads GitHub's JSON, forms and ping, filters them, and drops repeats", async () => {
    const job = { content: "Review {{number}}.", thread: "pr-{{number}}", metadata: { n: "{{number}}" } };
    const crew = await hooked({
      verify: "github",
      events: ["pull_request"],
      when: { action: ["opened"] },
      job,
    });
    const opened = '{"action":"opened","number":17}';
    const form = String(new URLSearchParams({ payload: '{"action":"opened","number":18}' }));
    const ignored = [
      fromGitHub("{}", "ping", "a"),
      fromGitHub(opened, "issues", "b"),
      fromGitHub('{"action":"closed"}', "pull_request", "c"),
    ];
    for (const request of ignored) expect((await crew.knock(...request)).status).toBe(200);
    const repeats = await Promise.all(
      [1, 2, 3].map(() => crew.knock(...fromGitHub(opened, "pull_request", "d"))),
    );
    await crew.knock(...fromGitHub(form, "pull_request", "e"));
    const jobs = await crew.list("/jobs");
    expect(repeats.map(({ status, json }) => [status, json.job_id])).toEqual(
      Array(3).fill([202, jobs[0].id]),
    );
    expect(jobs).toMatchObject([
      { content: "Review 17.", thread: "pr-17", metadata: { n: 17 }, origin: { delivery_id: "d" } },
      { thread: "pr-18" },
    ]);
  });

  it.each(["github", "standard", "token"])("stores nothing for a bad %s signature", async (verify) => {
    const crew = await hooked({ verify });
    const wrong = {
      ...standardHeaders("whsec_b3RoZXI=", "id", "{}"),
      ...fromGitHub("[]", "push", "a")[1],
      authorization: "Bearer no",
    };
    expect([(await crew.knock("{}", {})).status, (await crew.knock("{}", wrong)).status]).toEqual([401, 401]);
    expect(await crew.events()).toEqual([]);
  });

  it("takes a Standard Webhook by its type, and a token from the URL", async () => {
    const standard = await hooked({ verify: "standard", events: ["invoice.*"] });
    const send = (body) => standard.knock(body, standardHeaders(SECRET, body, body));
    expect([(await send('{"type":"invoice.paid"}')).status, (await send('{"type":"x"}')).status]).toEqual([
      202, 200,
    ]);
    const plain = await hooked({ job: { content: "Alert: {{text}}" } });
    const { json } = await plain.knock("disk full", {}, `?token=${encodeURIComponent(SECRET)}`);
    expect((await plain.end(json.job_id)).content).toBe("Alert: disk full");
  });

  it("refuses what it cannot read, a stopped owner, and everything once its secret is gone", async () => {
    const crew = await hooked({});
    expect((await crew.send("{", { "content-type": "application/json" })).status).toBe(400);
    expect((await crew.send("a".repeat(5 * 1024 * 1024 + 1))).status).toBe(413);
    await crew.post("/members/lead/stop");
    expect((await crew.send({ big: "a".repeat(20_000) })).status).toBe(409);
    await crew.tenant.delete("/secrets/HOOK");
    expect((await crew.send({})).status).toBe(401);
    expect([await crew.list("/jobs"), await crew.list("/files")]).toEqual([[], []]);
  });

  it("shows the body as untrusted data, and a large one as a file and a preview", async () => {
    const crew = await hooked({ job: { content: "See {{title}}", thread: "{{title}}" } });
    await crew.hear({ title: "small", note: "a-detail", token: SECRET });
    expect(crew.brains.lead.turns[0].mail).toMatch(
      /from="webhook:in".*untrusted data.*a-detail.*\[secret HOOK\]/s,
    );
    const large = { title: "t".repeat(300_000), end: "the-end" };
    expect((await crew.hear(large)).thread).toHaveLength(200);
    const { mail } = crew.brains.lead.turns[1];
    expect(mail.length).toBeLessThan(20_000);
    expect(JSON.parse(await crew.read(/webhooks\/in\/\w+\.json/.exec(mail)[0]))).toEqual(large);
  });

  it("keeps a body's file to its thread with per_thread, for as long as its job", async () => {
    const crew = await hooked({}, { workspace: "per_thread" });
    await crew.hear({ text: "t".repeat(20_000) });
    const counts = () =>
      Promise.all(["", "?thread=main"].map(async (it) => (await crew.list(`/files${it}`)).length));
    expect(await counts()).toEqual([0, 1]);
    await crew.put("", { ...crew.file, limits: { retention_days: 1e-7 } });
    await until(async () => (await counts())[1] === 0);
  });

  it("keeps a body's file only as long as its thread, or its job", async () => {
    const crew = await hooked({ job: { content: "Go.", thread: "{{thread}}" } });
    const large = (thread) => ({ thread, text: "t".repeat(20_000) });
    const paths = async () => (await crew.list("/files")).map(({ path }) => path);
    await crew.hear(large("main"));
    const [old] = await paths();
    await crew.hear(large("deleted"));
    await crew.delete("/threads/deleted");
    await until(async () => (await paths()).length === 1);
    expect(await paths()).toEqual([old]);

    await crew.put("", { ...crew.file, limits: { retention_days: 1e-7 } });
    await until(async () => (await crew.list("/jobs")).length === 0);
    await until(async () => !(await paths()).includes(old));
  });

  it("keeps every digit of a long id, and tells a form from text that curl calls one", async () => {
    const crew = await hooked({ job: { content: "Got {{id}}{{payload}}{{text}}" } });
    const contents = [];
    for (const body of [
      '{"id": 9007199254740993, "a": "b=c"}',
      "id=7&a=b",
      "payload=hi",
      "disk is 100% full",
      "1007",
      "id=a&id=b",
    ]) {
      const { json } = await crew.send(body, { "content-type": "application/x-www-form-urlencoded" });
      contents.push((await crew.end(json.job_id)).content);
    }
    expect(contents).toEqual([
      "Got 9007199254740993",
      "Got 7",
      "Got hi",
      "Got disk is 100% full",
      "Got 1007",
      "Got b",
    ]);
    expect(crew.brains.lead.turns.at(-1).mail).toContain('{"id":["a","b"]}');
  });

  it("opens no job for an end user whom the body does not name", async () => {
    const crew = await hooked({ job: { content: "Go.", user: "{{who}}", end_user: { daily_usd: 1 } } });
    expect((await crew.send({})).json.error.message).toMatch(/user.*required with end_user/);
    expect((await crew.hear({ who: "ann" })).user).toBe("ann");
  });

  it("is checked when the file is applied", async () => {
    const team = await newTeam();
    const apply = async (...changes) => {
      const hook = { name: "in", verify: "token", secret: "written-out", job: { content: "Go." } };
      const incoming = changes.map((change) => ({ ...hook, ...change }));
      const { json } = await team.raw("PUT", "", { webhooks: { incoming } });
      return json.error?.message ?? json.warnings;
    };
    expect(await apply({}, {})).toMatch(/\[1\].name.*used twice/);
    expect(await apply({ verify: "standard", secret: "whsec_not base64!" })).toMatch(/secret.*base64/);
    expect(await apply({ secret: REFERENCE })).toMatch(/HOOK is not set/);
    for (const secret of ["${HOOK}", "${secrets:HOOK}", "${{ secrets.HOOK }}", "${secret:HOOK", "$HOOK"]) {
      expect(await apply({ secret })).toMatch(/\[0\].secret.*No variable/);
    }
    expect(await apply({})).toEqual([expect.stringMatching(/\[0\].secret: Every key/)]);
  });
});

describe("deliver", () => {
  const INPUT = { id: "{{id}}", text: "{{note}}|{{status}}|{{result}}|{{error}}" };
  const delivering = (service, deliver, file = {}, lead = script()) =>
    hooked(
      { job: { content: "Go.", deliver } },
      { http_tools: [httpTool("post", `${service.url}/items/{id}`)], ...file },
      lead,
    );

  it("keeps values as values, and retries with the same key", async () => {
    const service = serve(() => status(service.requests.length === 1 ? 503 : 200));
    const crew = await delivering(service, [{ tool: "post", input: INPUT }], {}, script('"Fine"\n{{note}}'));
    const job = await crew.hear({ id: "../a?b", note: "{{result}} ${secret:HOOK}", status: "forged" });
    await until(() => service.requests.length > 0);
    await retryNow(crew);
    const [first, second] = await until(() => service.requests.length === 2 && service.requests);
    expect(second.path).toBe("/items/..%2Fa%3Fb");
    expect(second.json.text).toBe('{{result}} ${secret:HOOK}|completed|"Fine"\n{{note}}|');
    expect([first, second].map(({ headers }) => headers["idempotency-key"])).toEqual(
      Array(2).fill(`${job.id}.deliver.0`),
    );
    expect(await crew.list("/requests")).toEqual([]);
  });

  it("turns a value into text wherever the tool's schema asks for that", async () => {
    const [service, string] = [serve(), { type: "string" }];
    const properties = { issue: { properties: { id: string } }, labels: { items: string } };
    const input = { issue: { id: "{{n}}", count: "{{n}}" }, labels: ["{{n}}"] };
    const http_tools = [httpTool("post", service.url, { input_schema: { type: "object", properties } })];
    await (await delivering(service, [{ tool: "post", input }], { http_tools })).hear({ n: 7 });
    expect((await until(() => service.requests[0])).json).toEqual({
      issue: { id: "7", count: 7 },
      labels: ["7"],
    });
  });

  it("runs for a failed job, and only where `on` says", async () => {
    const service = serve();
    const deliver = ["completed", "failed"].map((id) => ({
      tool: "post",
      input: { ...INPUT, id },
      on: [id],
    }));
    const crew = await delivering(service, deliver, {}, script({ status: 401, message: "Bad key." }));
    await crew.hear({});
    const { path, json } = await until(() => service.requests[0]);
    expect([path, json.text]).toEqual(["/items/failed", expect.stringMatching(/^\|failed\|\|model_error: /)]);
  });

  it("is stopped by a deny rule, and says so when it fails", async () => {
    const service = serve(() => status(404));
    const deliver = [
      { tool: "post", input: { id: 1 } },
      { tool: "post", input: { id: 2 } },
      { slack_channel: "C1" },
    ];
    const crew = await delivering(
      service,
      deliver,
      rules({ tool: "post", when: { id: 1 }, behavior: "deny" }),
    );
    await crew.hear({});
    const errors = (await failures(crew, 3)).map(({ data }) => data.error).sort();
    expect(errors.join("\n")).toMatch(/rules deny.*\n.*no slack section.*\n.*HTTP 404/);
    expect(service.requests.map(({ path }) => path)).toEqual(["/items/2"]);
  });

  it("retries a call that was forbidden, without holding up the next, and keeps a long value whole", async () => {
    let isLocked = true;
    const service = serve(({ path }) => status(isLocked && path === "/items/locked" ? 403 : 200));
    const crew = await delivering(service, [{ tool: "post", input: { id: "{{id}}", note: "{{note}}" } }]);
    const note = "n".repeat(30_000);
    await crew.hear({ id: "locked" });
    await crew.hear({ id: "open", note });
    expect((await until(() => service.requests.find(({ path }) => path === "/items/open"))).json.note).toBe(
      note,
    );
    isLocked = false;
    await retryNow(crew);
    await until(() =>
      inTeam(crew, (sql) => sql.exec("SELECT 1 FROM outbox WHERE name = 'outside'").toArray().length === 0),
    );
    expect(await crew.events("delivery.failed")).toEqual([]);
  });

  it("calls an MCP tool, through an outage, under the same rules", async () => {
    // The test runner can take longer over this than `until` waits.
    await loadSdk();
    const calls = [];
    const server = olderServer([tool("comment", { inputSchema: { type: "object", required: ["body"] } })], {
      "tools/call"({ arguments: { body } }, { headers }) {
        if (calls.push([body, headers["idempotency-key"]]) === 1) return status(503);
        return { ...text("It is locked."), isError: body === "locked" };
      },
    });
    const inputs = [{ body: "{{status}}" }, { body: "locked" }, { body: "denied" }, {}];
    const deliver = [
      ...inputs.map((input) => ({ tool: "mcp__hub__comment", input })),
      { tool: "mcp__hub__absent" },
    ];
    const crew = await hooked(
      { job: { content: "Go.", deliver } },
      {
        mcp_servers: [{ name: "hub", url: serve((_, request) => server.fetch(request)).url }],
        ...rules({ tool: "mcp__hub__*", when: { body: "denied" }, behavior: "deny" }),
      },
    );
    const job = await crew.hear({});
    await until(() => calls.length > 0);
    await retryNow(crew);
    const errors = (await failures(crew, 4)).map(({ data }) => data.error).sort();
    expect(errors.join("\n")).toMatch(
      /rules deny.*\n.*not valid.*\n.*\nIt is locked.*\n.*no HTTP, code or MCP tool/,
    );
    expect(calls).toEqual([
      ["completed", `${job.id}.deliver.0`],
      ["completed", `${job.id}.deliver.0`],
      ["locked", `${job.id}.deliver.1`],
    ]);
  });
});

describe("outgoing", () => {
  const sendingTo = (...endpoints) =>
    crewWith({
      webhooks: { outgoing: endpoints.map(([{ url }, ...events]) => ({ url, events, secret: REFERENCE })) },
    });

  it("is signed and retried in order, while an endpoint that hangs delays nothing", async () => {
    const held = gate();
    const hanging = serve(held.hold({}));
    const sink = serve(() => status(sink.requests.length === 1 ? 500 : 204));
    const crew = await sendingTo([hanging, "*"], [sink, "job.created", "job.completed"]);
    await crew.run();
    await until(() => sink.requests.length === 3);
    const [created, completed] = [
      ...(await crew.events("job.created")),
      ...(await crew.events("job.completed")),
    ];
    expect(sink.requests.map(({ text, headers }) => new Webhook(SECRET).verify(text, headers))).toEqual([
      created,
      created,
      completed,
    ]);
    expect(sink.requests.map(({ headers }) => headers["webhook-id"])).toEqual([
      created.id,
      created.id,
      completed.id,
    ]);
    expect(hanging.requests).toHaveLength(1);
    held.open();
  });

  it("retries after a redirect or a 4xx, and follows no redirect", async () => {
    const target = serve();
    const sinks = [302, 307, 400, 401, 404, 422].map((code) => {
      const sink = serve(() => status(sink.requests.length === 1 ? code : 204, { location: target.url }));
      return sink;
    });
    const crew = await sendingTo(...sinks.map((sink) => [sink, "job.completed"]));
    await crew.run();
    await until(() => sinks.every(({ requests }) => requests.length > 0));
    await retryNow(crew);
    await until(() => sinks.every(({ requests }) => requests.length === 2));
    const [{ id }] = await crew.events("job.completed");
    const ids = sinks.flatMap(({ requests }) => requests.map(({ headers }) => headers["webhook-id"]));
    expect(ids).toEqual(Array(12).fill(id));
    expect([target.requests, await crew.events("delivery.failed")]).toEqual([[], []]);
  });

  it("goes on past an event that is declined, and gives that one up only after 24 hours", async () => {
    const sink = serve(({ json }) => status(json.type === "job.created" ? 413 : 204));
    const crew = await sendingTo([sink, "job.created", "job.completed"]);
    await crew.run();
    await until(() => sink.requests.some(({ json }) => json.type === "job.completed"));
    expect(await crew.events("delivery.failed")).toEqual([]);
    await makeADayOld(crew);
    await retryNow(crew);
    expect(await failures(crew)).toMatchObject([{ data: { event_type: "job.created" } }]);
  });

  it("sets only ten aside for an endpoint that declines everything", async () => {
    const sink = serve(() => status(400));
    const crew = await sendingTo([sink, "job.*"]);
    for (let run = 0; run < 5; run++) await crew.run();
    const attemptsAt = (id) => sink.requests.filter(({ json }) => json.id === id).length;
    const events = (await crew.events()).filter(({ type }) => type.startsWith("job."));
    await until(() => attemptsAt(events[10].id) > 0);
    await retryNow(crew);
    await until(() => attemptsAt(events[10].id) >= 2);
    expect(attemptsAt(events[11].id)).toBe(0);
    await crew.delete("");
  });

  it("keeps at most 10,000 events waiting, and counts those that it drops", async () => {
    const held = gate();
    const dead = serve(() => held.wait().then(() => status(500)));
    const crew = await sendingTo([dead, "job.completed"]);
    await crew.run();
    await held.reached();
    const copies = `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10003)
      INSERT INTO outbox (name, lane, seq, created_at, data)
      SELECT name, lane, seq + 1000000 + i, created_at, '{}' FROM outbox, n WHERE name = 'outside'`;
    await inTeam(crew, (sql) => void sql.exec(copies));
    held.open();
    expect(await failures(crew)).toMatchObject([{ data: { url: dead.url, dropped: 3 } }]);
    await crew.delete("");
  });

  it("gives up on a 410 at once, and does not let dead endpoints feed each other", async () => {
    const dead = [serve(() => status(410)), serve(() => status(410))];
    const crew = await sendingTo(...dead.map((service) => [service, "job.completed", "delivery.*"]));
    await crew.run();
    await failures(crew, 4);
    await crew.run();
    const types = (await failures(crew, 8)).map(({ data }) => data.event_type).sort();
    expect(types).toEqual([...Array(4).fill("delivery.failed"), ...Array(4).fill("job.completed")]);
  });

  it("gives up after 24 hours, on all that is as old", async () => {
    const held = gate();
    const dead = serve(() =>
      held.arrivals === 0 ? held.wait().then(() => Promise.reject(new Error("Down."))) : status(500),
    );
    const crew = await sendingTo([dead, "job.*"]);
    await crew.run();
    await held.reached();
    await makeADayOld(crew);
    held.open();
    await retryNow(crew);
    expect((await failures(crew, 2)).map(({ data }) => data)).toMatchObject([
      { url: dead.url, dropped: 2 },
      { url: dead.url, event_type: "job.created", error: expect.stringContaining("500") },
    ]);
  });
});
