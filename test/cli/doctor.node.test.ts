import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { checkCron, checkQueue } from "../../src/cli/doctor/platform-checks.ts";
import { Kumi } from "../../src/client/index.ts";
import { runInProcess } from "../support/command.ts";
import { olderServer } from "../support/mcp.ts";
import {
  call,
  folderWith,
  listen,
  SUMMARY,
  startServer,
  type TestServer,
  unmarked,
} from "../support/server.ts";

const mcp = olderServer();
const outside = await listen((request) => {
  const { pathname } = new URL(request.url);
  if (pathname === "/mcp") return mcp.fetch(request);
  if (pathname !== "/slack/auth.test") return new Response("Gone", { status: 404 });
  const ok = request.headers.get("authorization") === "Bearer xoxb-good";
  return Response.json({ ok, error: ok ? undefined : "invalid_auth" });
});

let server: TestServer;
beforeAll(async () => {
  server = await startServer({ vars: { SLACK_API_URL: `${outside.url}/slack` } });
});
afterAll(async () => {
  await server.stop();
  await outside.close();
});

/** A model that does as the doctor's prompts say. `reply` is merged into each of its answers. */
function modelThatObeys(reply = {}) {
  const answer = ({ heard, results, asksForSummary, mail }) => {
    const word = /kumi-[0-9a-f]{6}/.exec(heard)?.[0];
    if (asksForSummary) return JSON.stringify({ ...SUMMARY, current_state: `The word is ${word}.` });
    if (results.length > 0 || word) return `The word is ${word}.`;
    const code = /run_js with this code: (.*)/.exec(mail)[1].replace("&gt;", ">");
    return [call("read_file", { path: "word.txt" }), call("run_js", { code })];
  };
  return (turn) => ({ say: answer(turn), usage: { cache_read_input_tokens: 2000 }, ...reply });
}

async function doctor(args, options = {}) {
  const { code, stdout, stderr } = await runInProcess(["doctor", "--json", ...args], {
    cwd: server.cwd,
    ...options,
  });
  const { checks } = JSON.parse(stdout);
  const lines = Object.fromEntries(
    checks.map(({ check, status, message }) => [check, `${status}: ${message}`]),
  );
  return { code, stderr, lines };
}
const like = (pattern) => expect.stringMatching(pattern);

test("it states its cost, and spends nothing without a yes", async () => {
  const unanswered = await doctor([]);
  expect(unanswered).toMatchObject({
    code: 4,
    stderr: like(/a few cents/),
    lines: { model: like(/^skip.*--yes/) },
  });
  expect(await doctor([], { input: "n\n" })).toMatchObject({ code: 0, lines: { queue: like(/^pass/) } });
  expect(unmarked.turns).toEqual([]);
});

test("a healthy server passes, and is left as it was", async () => {
  unmarked.think = modelThatObeys();
  const { code, lines } = await doctor([], { input: "y\n" });
  const passes = ["model", "tool call", "thinking", "cache", "compaction", "run_js", "queue", "cron"];
  expect(lines).toEqual({
    ...Object.fromEntries(passes.map((check) => [check, like(/^pass/)])),
    ...Object.fromEntries(["runners", "slack", "mcp"].map((check) => [check, like(/^skip/)])),
  });
  expect(code).toBe(0);
  expect((await server.kumi.teams.list()).data).toEqual([]);
});

test("a refused key fails with its fix, and the other checks still run", async () => {
  unmarked.think = () => ({ status: 401 });
  expect(await doctor(["--yes"])).toMatchObject({
    code: 1,
    lines: { model: like(/^fail.*ANTHROPIC_API_KEY/), cache: like(/^skip/), cron: like(/^pass/) },
  });
});

test("a gateway that spoils thinking, the cache and summaries fails those lines", async () => {
  const obey = modelThatObeys({ usage: {} });
  unmarked.think = (turn) => {
    if (JSON.stringify(turn.body.messages).includes('"signature"') && !turn.asksForSummary) {
      return { status: 400, message: "messages.1.content.0: Invalid `signature` in `thinking` block" };
    }
    return turn.asksForSummary ? "I would rather not." : obey(turn);
  };
  expect((await doctor(["--yes"])).lines).toMatchObject({
    "tool call": like(/^pass/),
    thinking: like(/^fail.*gateway/),
    cache: like(/^fail.*cache_control/),
    compaction: like(/^fail/),
  });
});

test("each team's runners, Slack token and MCP servers get a line", async () => {
  const { api_key } = await server.admin.tenants.save("acme");
  const flags = ["--key", api_key];
  const kumi = new Kumi({ url: server.url, key: api_key });
  const slack = (bot_token) => ({ bot_token, signing_secret: "not-a-secret" });
  const mcp_servers = ["mcp", "gone"].map((name) => ({ name, url: `${outside.url}/${name}` }));
  await kumi.secrets.set("BOT", "xoxb-good");
  await kumi.team("good").apply({ slack: slack("${secret:BOT}"), mcp_servers });
  await kumi.team("bad").apply({ slack: slack("xoxb-revoked"), runner: "gpu" });
  expect((await doctor(flags, { input: "n\n" })).lines).toMatchObject({
    "runner gpu": like(/^fail.*kumi runner.*--pool gpu/),
    "slack good": like(/^pass/),
    "slack bad": like(/^fail.*invalid_auth.*slack.bot_token/),
    "mcp good/mcp": "pass: Connected, with 1 tool.",
    "mcp good/gone": like(/^fail.*404/),
  });
});

test("for a file that follows a template, the model is the template's", async () => {
  const { api_key } = await server.admin.tenants.save("follower");
  await server.admin.template("small").publish({ model: "claude-haiku-4-5" });
  const cwd = join(folderWith({ "desk/team.yaml": "template: small" }), "desk");
  await new Kumi({ url: server.url, key: api_key }).team("desk").apply({ template: "small" });
  const { stderr } = await doctor(["--state", join(server.cwd, ".kumi"), "--key", api_key], { cwd });
  expect(stderr).toContain("will run on claude-haiku-4-5");
});

test("a silent Queue and a stale cron fail with their fixes", async () => {
  const get = async () => ({
    sent_at: "2026-12-25T10:00:00Z",
    cron_is_late: true,
    queue_at: "2026-12-25T09:00:00Z",
    cron_at: "2026-12-25T09:00:00Z",
  });
  const kumi = { diagnostics: { get, probeQueue: get } };
  expect(await checkQueue(kumi, 0)).toMatchObject({ status: "fail", message: like(/`queue` handler/) });
  expect(await checkCron(kumi, 0)).toMatchObject({
    status: "fail",
    message: like(/09:00:00.*`scheduled` handler/),
  });
});
