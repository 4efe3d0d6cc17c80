// The channels that speak a standard: traces as OTLP, and a team as an MCP server.
import { runDurableObjectAlarm, runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, test } from "vitest";
import worker from "../../src/index.ts";
import { newTeam, ORIGIN } from "../support/api.ts";
import { httpTool, newCrew } from "../support/crew.ts";
import { call, gate, script, serve, until } from "../support/model.ts";
import { retryNow } from "./helpers.ts";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";

describe("a trace", () => {
  const attribute = ({ attributes }, key) =>
    Object.values(attributes.find((it) => it.key === key)?.value ?? {})[0];
  const inTeam = ({ identity }, work) => runInDurableObject(env.TEAM.getByName(identity.team_id), work);
  async function spansAt({ requests }) {
    const all = () => requests.flatMap(({ json }) => json.resourceSpans[0].scopeSpans[0].spans);
    await until(() => all().some(({ name }) => name === "invoke_workflow crew"));
    return { all: all(), named: (name) => all().find((span) => span.name.startsWith(name)) };
  }

  test("holds a whole job under its caller's span, through an approval, with no content", async () => {
    const [collector, shop] = [serve(), serve()];
    const crew = await newCrew(
      {
        lead: script(call("send_message", { to: "ann", content: "private-words" })),
        ann: script(call("refund", { why: "private-words" })),
      },
      { telemetry: { otlp: { url: collector.url } }, http_tools: [httpTool("refund", shop.url)] },
    );
    const started = await crew.post(
      "/jobs",
      { content: "private-words" },
      { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` },
    );
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
    const job = await crew.end(started);
    const { all, named } = await spansAt(collector);
    const ids = all.map(({ spanId }) => spanId);
    expect([new Set(ids).size, new Set(all.map(({ traceId }) => traceId))]).toEqual([
      all.length,
      new Set([TRACE]),
    ]);
    expect(all.filter(({ parentSpanId }) => !ids.includes(parentSpanId))).toMatchObject([
      { name: "invoke_workflow crew", parentSpanId: "00f067aa0ba902b7" },
    ]);
    expect(named("wait tool_approval").parentSpanId).toBe(named("invoke_agent ann").spanId);
    const ran = all.findLast(({ name }) => name === "execute_tool refund");
    expect(shop.requests[0].headers.traceparent).toBe(`00-${TRACE}-${ran.spanId}-01`);
    const chats = all.filter(({ name }) => name.startsWith("chat claude"));
    expect(chats).toHaveLength(job.usage.model_calls);
    expect(chats.reduce((sum, span) => sum + attribute(span, "kumi.call.usd"), 0)).toBeCloseTo(job.usage.usd);
    expect(JSON.stringify(all)).not.toContain("private-words");
  });

  test("waits for a collector that is down, and has content if that is asked for", async () => {
    const collector = serve(() => new Response(null, { status: collector.requests.length > 1 ? 200 : 503 }));
    const crew = await newCrew(
      { lead: script(call("read_file", { path: "absent.md" }), "Not there.") },
      { telemetry: { otlp: { url: collector.url, content: true } } },
    );
    const job = await crew.end(await crew.post("/jobs", { content: "Read it." }, { traceparent: "not-one" }));
    expect(job.status).toBe("completed");
    await until(() => collector.requests.length > 0);
    await retryNow(crew);
    await until(() => collector.requests.length > 1);
    expect(collector.requests[1].json).toEqual(collector.requests[0].json);
    const { named } = await spansAt(collector);
    expect(named("invoke_workflow").parentSpanId).toBeUndefined();
    expect(attribute(named("invoke_workflow"), "gen_ai.output.messages")).toContain("Not there.");
    expect([
      named("execute_tool").status.code,
      attribute(named("execute_tool"), "gen_ai.tool.call.arguments"),
    ]).toEqual([2, '{"path":"absent.md"}']);
  });

  test("shows a failed model call, and is whole though its member crashed in a call", async () => {
    const hold = gate();
    const [collector, shop] = [serve(), serve(() => hold.wait())];
    const overloaded = { status: 529, headers: { "retry-after": "0" } };
    const crew = await newCrew(
      { lead: script(overloaded, call("look")) },
      {
        telemetry: { otlp: { url: collector.url } },
        http_tools: [httpTool("look", shop.url, { read_only: true })],
      },
    );
    const job = await crew.start();
    await hold.reached();
    const { value } = await env.TEAM.getByName(crew.identity.team_id).locateMember("main", "lead");
    const member = () => env.TEAMMATE.getByName(value.identity.member_id);
    await runInDurableObject(member(), (_, state) => state.abort("Crashed on purpose.")).catch(() => {});
    hold.open();
    await runDurableObjectAlarm(member());
    await crew.end(job);
    const { all, named } = await spansAt(collector);
    expect(all.map(({ name }) => name.split(" claude")[0]).sort()).toEqual([
      "chat",
      "chat",
      "execute_tool look",
      "invoke_agent lead",
      "invoke_workflow crew",
      "wait retry",
    ]);
    expect(named("wait retry").status).toEqual({ code: 2 });
    const sent = `00-${named("invoke_workflow").traceId}-${named("execute_tool").spanId}-01`;
    expect(shop.requests.map(({ headers }) => headers.traceparent)).toEqual([sent, sent]);
  });

  test("goes to the deployment's collector too, with no content, and its failures are not shown to the tenant", async () => {
    const [own, shared] = [serve(), serve(() => new Response(null, { status: 400 }))];
    const crew = await newCrew(
      { lead: script("private-words") },
      { telemetry: { otlp: { url: own.url, content: true } } },
    );
    await inTeam(
      crew,
      (team) =>
        void Object.assign(team.env, { OTLP_URL: shared.url, OTLP_HEADERS: "x-key=a%20b=, x-rate=50%" }),
    );
    await crew.run("private-words");
    const [{ data }] = await until(
      async () => (await crew.events("delivery.failed")).length > 0 && crew.events("delivery.failed"),
    );
    expect(data).toEqual({ kind: "traces", error: "The deployment's collector did not take the trace." });
    expect(shared.requests).toMatchObject([{ headers: { "x-key": "a b=", "x-rate": "50%" } }]);
    expect(shared.requests[0].text).not.toContain("private-words");
    expect(attribute((await spansAt(own)).named("invoke_agent"), "gen_ai.input.messages")).toContain(
      "private-words",
    );
  });

  test("delays no job while its collector hangs, and only the newest wait for it", async () => {
    const hold = gate();
    const collector = serve(() => hold.wait());
    const crew = await newCrew({ lead: script() }, { telemetry: { otlp: { url: collector.url } } });
    const sql = (query) => inTeam(crew, (_, { storage }) => storage.sql.exec(query).toArray());
    await crew.run();
    await hold.reached();
    await sql(`WITH RECURSIVE copies (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copies WHERE n < 1100)
      INSERT INTO outbox (name, lane, seq, created_at, data)
      SELECT name, lane, seq + n / 2000.0, created_at, data FROM outbox, copies WHERE lane = 'traces:team'`);
    expect((await crew.run()).status).toBe("completed");
    // One is being sent.
    expect(await sql("SELECT count(*) AS n FROM outbox WHERE lane = 'traces:team'")).toEqual([{ n: 1001 }]);
    await crew.delete();
    hold.open();
  });

  test("is not announced to tools by a team that sends none", async () => {
    const shop = serve();
    const crew = await newCrew(
      { lead: script(call("look")) },
      { http_tools: [httpTool("look", shop.url, { read_only: true })] },
    );
    await crew.run();
    expect(shop.requests[0].headers).not.toHaveProperty("traceparent");
  });
});

describe.each(["auto", "legacy"])("a team as an MCP server, negotiated as %s", (mode) => {
  async function connect(crew, bindings = {}) {
    const key = await crew.tenant.newKey(["write"]);
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
    const transport = new StreamableHTTPClientTransport(new URL(`${ORIGIN}${crew.base}/mcp-server`), {
      requestInit: { headers: { authorization: `Bearer ${key}` } },
      fetch: (url, init) => worker.fetch(new Request(url, init), { ...env, ...bindings }),
    });
    await client.connect(transport);
    return (name, input, options, _meta) => client.callTool({ name, arguments: input, _meta }, options);
  }

  test("takes a job, puts its question, and gives its result", async () => {
    const crew = await newCrew({
      lead: script(call("ask_human", { question: "Which port?" }), "", "Osaka it is."),
    });
    const use = await connect(crew);
    const { structuredContent: asked } = await use("start_job", { content: "Book it.", thread: "trip" });
    expect(asked).toMatchObject({
      status: "needs_input",
      thread: "trip",
      questions: [{ question: "Which port?" }],
    });
    const { structuredContent: ended } = await use("answer_question", {
      id: asked.questions[0].id,
      answer: "Osaka.",
    });
    expect(ended).toMatchObject({ id: asked.id, status: "completed", result: "Osaka it is." });
  });

  test("approves nothing, but can steer and cancel", async () => {
    const crew = await newCrew(
      { lead: script(call("refund")) },
      { http_tools: [httpTool("refund", serve().url)] },
    );
    const use = await connect(crew);
    const { id } = (await use("start_job", { content: "Refund." })).structuredContent;
    expect(await use("answer_question", { id: (await crew.pending()).id, answer: "Yes." })).toMatchObject({
      isError: true,
      content: [{ text: expect.stringContaining("only a person") }],
    });
    await use("message_job", { id, content: "Wait." });
    expect((await crew.events("mail.sent")).at(-1).data.content).toBe("Wait.");
    expect((await use("cancel_job", { id })).structuredContent.status).toBe("cancelled");
    expect((await use("get_job", { id: "job_absent" })).isError).toBe(true);
  });

  test("does not answer for an operator", async () => {
    const crew = await newCrew({ lead: script(call("ask_human", { question: "May I?", ask: "operator" })) });
    const use = await connect(crew);
    expect((await use("start_job", { content: "Go." })).structuredContent.questions).toEqual([]);
    expect((await use("answer_question", { id: (await crew.pending()).id, answer: "Yes." })).isError).toBe(
      true,
    );
  });

  test("makes a job a part of its caller's trace", async () => {
    const collector = serve();
    const use = await connect(
      await newCrew({ lead: script() }, { telemetry: { otlp: { url: collector.url } } }),
    );
    await use("start_job", { content: "Go." }, {}, { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` });
    expect((await until(() => collector.requests[0])).text).toContain(`"traceId":"${TRACE}"`);
  });

  test("reports progress while it waits", async () => {
    const hold = gate();
    // The first wait for the job times out as soon as the model is called, instead of after five seconds.
    let waits = 0;
    const getByName = (name) => ({
      openJob: (opening) => env.TEAM.getByName(name).openJob(opening),
      readJob: (id, seconds) =>
        hold.reached().then(() => env.TEAM.getByName(name).readJob(id, waits++ === 0 ? 0 : seconds)),
    });
    const use = await connect(await newCrew({ lead: script(hold.hold("Done.")) }), { TEAM: { getByName } });
    const heard = [];
    const onprogress = ({ message }) => {
      heard.push(message);
      hold.open();
    };
    expect((await use("start_job", { content: "Go." }, { onprogress })).structuredContent.result).toBe(
      "Done.",
    );
    expect(heard[0]).toContain("lead is waiting for");
  });
});

test("the MCP server refuses a page that the team does not allow", async () => {
  const team = await newTeam({ allowed_origins: ["https://app.example.com"] });
  const ping = async (origin) => {
    const headers = {
      origin,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    };
    return (await team.raw("POST", "/mcp-server", { jsonrpc: "2.0", id: 1, method: "ping" }, headers)).status;
  };
  expect([await ping("https://app.example.com"), await ping("https://other.example.com")]).toEqual([
    200, 403,
  ]);
});
