// A real Kumi server against real sockets: the reference MCP server, and a sign-in that outlives a restart.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { behindOAuth, olderServer } from "../support/mcp.ts";
import { brain, call, listen, script, startServer, type TestServer, until } from "../support/server.ts";

let kumi: TestServer;
let everything: ChildProcess;
let everythingUrl: string;

beforeAll(async () => {
  everything = fork(new URL("everything.js", import.meta.url), {
    env: {},
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const [[{ address, port }], started] = await Promise.all([once(everything, "message"), startServer()]);
  kumi = started;
  expect(address).toBe("127.0.0.1");
  everythingUrl = `http://${address}:${port}/mcp`;
});

afterAll(async () => {
  everything.kill();
  await kumi?.stop();
});

async function teamWith(name, server) {
  const lead = brain();
  const team = kumi.kumi.team(name);
  await team.apply({ members: [{ name: "lead", instructions: lead.mark }], mcp_servers: [server] });
  return {
    lead,
    team,
    state: async () => (await team.mcp.list()).data[0],
    async use(...calls) {
      lead.think = script(calls);
      await team.jobs.run("Go.");
      return lead.turns.at(-1).results;
    },
  };
}

const read_only = [
  "echo",
  "get-sum",
  "get-tiny-image",
  "get-structured-content",
  "trigger-long-*",
  "trigger-elicitation-request",
];
const withEverything = (name) => teamWith(name, { name: "all", url: everythingUrl, read_only });

test("the reference server's tools, resources and prompts", async () => {
  const { lead, use, state } = await withEverything("reads");
  const results = await use(
    call("mcp__all__echo", { message: "こんにちは" }),
    call("mcp__all__get-sum", { a: 2, b: 3 }),
    call("mcp__all__get-structured-content", { location: "Chicago" }),
    call("mcp__all__get-tiny-image"),
    call("mcp__all__list_resources"),
    call("mcp__all__read_resource", { uri: "demo://resource/dynamic/text/1" }),
    call("mcp__all__list_prompts"),
    call("mcp__all__get_prompt", { name: "args-prompt", arguments: { city: "Kyoto" } }),
  );
  const expected = [
    /こんにちは/,
    /is 5/,
    /^Done.\n\{"temperature"[^\n]*$/,
    /image\/png.*attached/,
    /demo:\/\/resource\/static.*Template: demo:/s,
    /Resource 1: This is a plaintext resource/,
    /args-prompt.*- city \(required\)/s,
    /weather in Kyoto/,
  ];
  expect(results.map(({ text }) => text)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  expect(JSON.stringify(lead.turns.at(-1).body.messages)).toContain('"media_type":"image/png"');
  expect(await state()).toMatchObject({
    status: "connected",
    protocol_version: "2025-11-25",
    left_out: [{ tool: "simulate-research-query" }],
  });
});

test("the reference server's progress reaches the event stream", async () => {
  const { lead, team } = await withEverything("progress");
  lead.think = script(call("mcp__all__trigger-long-running-operation", { duration: 0.2, steps: 4 }));
  const job = await team.jobs.create("Go.");
  const progress = [];
  for await (const { type, data } of team.jobs.follow(job.id))
    if (type === "tool.progress") progress.push(data.text);
  expect(progress).toContain("3 of 4");
});

test("a server's question, and a sign-in with its rotated tokens, outlive a restart", async () => {
  const oauth = behindOAuth(olderServer(), () => service.url);
  const service = await listen((request) => oauth.fetch(request));
  onTestFinished(() => service.close());
  const sky = { name: "sky", url: `${service.url}/mcp`, auth: "oauth", read_only: ["*"] };
  const { use, state } = await teamWith("signs-in", sky);
  const authUrl = await until(async () => (await state()).auth_url);
  expect((await fetch(oauth.consent(authUrl))).status).toBe(200);
  async function expectRefresh(count) {
    oauth.access = "expired";
    expect(await use(call("mcp__sky__get_time"))).toMatchObject([{ text: "Done.\nget_time got {}" }]);
    expect(oauth.refreshes()).toHaveLength(count);
    expect(kumi.log()).not.toContain(oauth.refresh);
  }
  await expectRefresh(1);

  const { lead, team } = await withEverything("asks");
  lead.think = script(call("mcp__all__trigger-elicitation-request"));
  const job = await team.jobs.run("Go.");
  expect(job.status).toBe("needs_input");

  await kumi.restart();

  await expectRefresh(2);
  const [request] = (await team.requests.list({ status: "pending" })).data;
  expect(request.payload.question).toContain("- name (string, required)");
  await team.requests.decide(request.id, { answer: "name: A tester\ncheck: yes" });
  await until(async () => (await team.jobs.get(job.id)).status === "completed");
  expect(lead.turns.at(-1).fresh).toMatch(/Name: A tester.*Agreed to terms: true/s);
});
