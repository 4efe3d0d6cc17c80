// A real Kumi server and runner, with the reference MCP server over HTTP, and stdio servers in a real sandbox.
import { execFileSync, fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { bash, linuxTeam, startBareServer, startRunner } from "../runner/real.ts";
import { behindOAuth, olderServer } from "../support/mcp.ts";
import { call, listen, script, until } from "../support/server.ts";

const SOURCE = readFileSync(new URL("stdio-server.cjs", import.meta.url), "utf8");
let [server, runner, everything, everythingUrl] = [];

beforeAll(async () => {
  everything = fork(new URL("everything.js", import.meta.url), {
    env: {},
    execArgv: [],
    stdio: ["ignore", "ignore", "ignore", "ipc"],
  });
  const listening = once(everything, "message");
  server = await startBareServer();
  runner = await startRunner(server);
  await server.kumi.secrets.set("DOCS", "docs-token");
  const [{ address, port }] = await listening;
  expect(address).toBe("127.0.0.1");
  everythingUrl = `http://${address}:${port}/mcp`;
});

afterAll(async () => {
  everything.kill();
  await runner?.stop();
  await server?.stop();
});

const it = (tool, input = {}) => call(`mcp__it__${tool}`, input);
const textsOf = (results) => results.map(({ text }) => text);
const stateOf = async (team) => (await team.api.mcp.list()).data[0];

function stdioTeam(settings = {}, config = {}, files = {}) {
  const entry = { name: "it", command: "node", args: ["server.cjs"], env: { TOKEN: "${secret:DOCS}" } };
  const mcp_servers = [{ ...entry, read_only: ["*"], ...settings }];
  return linuxTeam(server, { mcp_servers, ...config }, { "server.cjs": SOURCE, ...files });
}

const httpTeam = (entry) => linuxTeam(server, { runner: "none", mcp_servers: [entry] });

const read_only = [
  "echo",
  "get-sum",
  "get-tiny-image",
  "get-structured-content",
  "trigger-long-*",
  "trigger-elicitation-request",
];
const everythingTeam = () => httpTeam({ name: "all", url: everythingUrl, read_only });

test("the reference server's tools, resources and prompts", async () => {
  const team = await everythingTeam();
  const results = await team.use([
    call("mcp__all__echo", { message: "こんにちは" }),
    call("mcp__all__get-sum", { a: 2, b: 3 }),
    call("mcp__all__get-structured-content", { location: "Chicago" }),
    call("mcp__all__get-tiny-image"),
    call("mcp__all__list_resources"),
    call("mcp__all__read_resource", { uri: "demo://resource/dynamic/text/1" }),
    call("mcp__all__list_prompts"),
    call("mcp__all__get_prompt", { name: "args-prompt", arguments: { city: "Kyoto" } }),
  ]);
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
  expect(textsOf(results)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  expect(JSON.stringify(team.lead.turns.at(-1).body.messages)).toContain('"media_type":"image/png"');
  expect(await stateOf(team)).toMatchObject({
    status: "connected",
    protocol_version: "2025-11-25",
    left_out: [{ tool: "simulate-research-query" }],
  });
});

test("the reference server's progress reaches the event stream", async () => {
  const team = await everythingTeam();
  const job = await team.start(call("mcp__all__trigger-long-running-operation", { duration: 0.2, steps: 4 }));
  const progress = [];
  for await (const { type, data } of team.api.jobs.follow(job.id))
    if (type === "tool.progress") progress.push(data.text);
  expect(progress).toContain("3 of 4");
});

describe("a stdio server", () => {
  // It waits out its timeout beside the next two.
  test.concurrent("a crash or a timeout fails its call, and the next call has a new process", async () => {
    const team = await stdioTeam({ timeout_seconds: 5 });
    const restarted = expect.stringMatching(/^Done.\nCall 1.\n\nThe server's earlier session/);
    expect(textsOf(await team.use(it("count"), it("crash"), it("count"), it("hang"), it("count")))).toEqual([
      "Done.\nCall 1.",
      expect.stringMatching(/^Failed.*exited with code 3. It printed: Out of paper, with \[secret DOCS\]/),
      restarted,
      expect.stringMatching(/^Failed.*did not answer in time/),
      restarted,
    ]);
  });

  test.concurrent("one process serves a job's calls, stops with the job, and keeps its secret to itself", async () => {
    const mark = crypto.randomUUID();
    const team = await stdioTeam({ args: ["server.cjs", mark] });
    const results = await team.use(
      [it("count"), it("count"), it("count")],
      it("token"),
      bash("cat /proc/*/environ 2>/dev/null | grep -ac TOKEN=docs-"),
      it("long"),
      it("copy", { from: "server.cjs", to: "copy.cjs" }),
    );
    expect(textsOf(results.slice(0, 3)).sort()).toEqual([1, 2, 3].map((n) => `Done.\nCall ${n}.`));
    expect(results[3].text).toBe("Done.\n[secret DOCS] has 10 characters.");
    expect(results[4].text).toMatch(/^0$/m);
    expect(results[5].text).toMatch(/^Done.\né+\n\n\[\d+ of 1000006 characters/);
    expect(await team.read("copy.cjs")).toBe(SOURCE);
    await until(
      () => !execFileSync("ps", ["-Aww", "-o", "args"], { encoding: "utf8" }).includes(mark),
      "it to stop",
    );
    expect(textsOf(await team.use(it("count")))).toEqual(["Done.\nCall 1."]);
    expect(await stateOf(team)).toMatchObject({
      status: "connected",
      config: { env: { TOKEN: "[hidden]" } },
    });
  });

  test.concurrent("it sees its thread's files as of each call, its changes are stored there, and rules on paths bind it", async () => {
    const config = {
      workspace: "per_thread",
      permissions: { rules: [{ behavior: "deny", path: "private.txt" }] },
    };
    const team = await stdioTeam({}, config, { "private.txt": "Not for members." });
    const results = await team.use(
      it("count"),
      call("write_file", { path: "a.txt", content: "Written later." }),
      it("copy", { from: "a.txt", to: "b.txt" }),
      it("copy", { from: "private.txt", to: "c.txt" }),
    );
    expect(results.map(({ is_error }) => is_error)).toEqual([false, false, false, true]);
    expect(await team.read("b.txt", { thread: "main" })).toBe("Written later.");
    expect(await team.paths({ thread: "main" })).not.toContain("c.txt");
    expect(await team.paths()).toEqual(["private.txt", "server.cjs"]);
  });

  test.for([
    [{ command: "no-such-program" }, /no-such-program/],
    [{ args: ["missing.cjs"] }, /exited with code 1.*missing.cjs/],
  ])("the server %j cannot start, and says why", async ([settings, cause]) => {
    const { last_error } = await (await stdioTeam(settings)).api.mcp.refresh("it");
    expect(last_error).toMatch(cause);
  });

  test("a plugin's server runs from the plugin's folder", async () => {
    const mcpServers = {
      it: { command: "node", args: ["${CLAUDE_PLUGIN_ROOT}/server.cjs"], env: { TOKEN: "${DOCS}" } },
    };
    const files = {
      ".claude-plugin/plugin.json": JSON.stringify({ name: "kit", mcpServers }),
      "server.cjs": SOURCE,
    };
    const { warnings } = await server.kumi.plugins.save("kit", files);
    expect(warnings).toEqual([expect.stringMatching(/DOCS.* to the program node/)]);
    const team = await linuxTeam(server, {
      plugins: ["kit"],
      permissions: { rules: [{ behavior: "allow" }] },
    });
    expect(textsOf(await team.use(it("token")))).toEqual(["Done.\n[secret DOCS] has 10 characters."]);
  });

  test("a server of the current revision, which refuses the handshake, is spoken to in that revision", async () => {
    const contents = `
    import { McpServer } from "@modelcontextprotocol/server";
    import { serveStdio } from "@modelcontextprotocol/server/stdio";
    let count = 0;
    serveStdio(() => {
      const server = new McpServer({ name: "it", version: "1" });
      server.registerTool("count", {}, () => ({ content: [{ type: "text", text: "Call " + ++count + "." }] }));
      return server;
    }, { legacy: "reject" });`;
    const resolveDir = fileURLToPath(new URL(".", import.meta.url));
    const built = buildSync({
      stdin: { contents, resolveDir },
      bundle: true,
      platform: "node",
      write: false,
    });
    const team = await stdioTeam({}, {}, { "server.cjs": built.outputFiles[0].text });
    expect(textsOf(await team.use(it("count"), it("count")))).toEqual(["Done.\nCall 1.", "Done.\nCall 2."]);
    expect(await stateOf(team)).toMatchObject({ protocol_version: "2026-07-28" });
  });
});

test("a server's question, a sign-in with its rotated tokens, and a process with its state outlive a restart", async () => {
  const oauth = behindOAuth(olderServer(), () => service.url);
  const service = await listen((request) => oauth.fetch(request));
  onTestFinished(() => service.close());
  const signedIn = await httpTeam({
    name: "sky",
    url: `${service.url}/mcp`,
    auth: "oauth",
    read_only: ["*"],
  });
  const authUrl = await until(async () => (await stateOf(signedIn)).auth_url);
  expect((await fetch(oauth.consent(authUrl))).status).toBe(200);
  async function expectRefresh(count) {
    oauth.access = "expired";
    expect(textsOf(await signedIn.use(call("mcp__sky__get_time")))).toEqual(["Done.\nget_time got {}"]);
    expect(oauth.refreshes()).toHaveLength(count);
    expect(server.log()).not.toContain(oauth.refresh);
  }
  await expectRefresh(1);

  /** Runs a job until it waits for a person. Gives their question, and a way to answer it and see the job end. */
  async function paused({ api, lead }, ...steps) {
    lead.think = script(...steps);
    const job = await api.jobs.run("Go.");
    expect(job.status).toBe("needs_input");
    const [request] = (await api.requests.list({ status: "pending" })).data;
    async function resume(answer) {
      await api.requests.decide(request.id, { answer });
      await until(async () => (await api.jobs.get(job.id)).status === "completed");
      return lead.turns.at(-1).fresh;
    }
    return { question: request.payload.question, resume };
  }
  const asking = await paused(await everythingTeam(), call("mcp__all__trigger-elicitation-request"));
  expect(asking.question).toContain("- name (string, required)");
  const pause = [call("ask_human", { question: "Go on?" }), "Waiting."];
  const counting = await paused(await stdioTeam(), it("count"), ...pause, it("count"));

  await server.restart();

  await expectRefresh(2);
  expect(await asking.resume("name: A tester\ncheck: yes")).toMatch(/Name: A tester.*Agreed to terms: true/s);
  await until(async () => (await server.kumi.runners.list()).data[0].status === "online");
  expect(await counting.resume("Yes.")).toMatch(/Done.\nCall 2.$/m);
});
