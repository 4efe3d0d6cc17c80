import { abortAllDurableObjects, runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { createHmac } from "node:crypto";
import { describe, expect, it } from "vitest";
import { host } from "../mcp/helpers.ts";
import { anyone, newTenant } from "../support/api.ts";
import { httpTool, newCrew } from "../support/crew.ts";
import { events, olderServer, tool } from "../support/mcp.ts";
import { call, gate, script, serve, serveAt, until } from "../support/model.ts";
import { retryNow } from "./helpers.ts";

const ROOT = "1700000000.000100";
const OK = { ok: true, ts: "1700000099.000001" };

/** A team in a channel of its own. `methods` replaces Slack's answers, by method or path. */
async function slackCrew(lead, { slack = {}, methods = {}, ...file } = {}) {
  const api = serveAt("/slack", (request) => methods[request.path.slice(1)]?.(request) ?? OK);
  const tenant = await newTenant();
  await tenant.put("/secrets/BOT", { value: "xoxb-made-up" });
  const app = { bot_token: "${secret:BOT}", signing_secret: "made-up", approvers: ["UBOSS"], ...slack };
  const crew = await newCrew({ lead }, { ...file, slack: app }, { tenant });
  const channel = `C${crypto.randomUUID().slice(0, 8)}`;
  const send = (body, secret = "made-up") => {
    const now = String(Math.floor(Date.now() / 1000));
    const signature = `v0=${createHmac("sha256", secret).update(`v0:${now}:${body}`).digest("hex")}`;
    return anyone.raw("POST", `/slack/${tenant.id}/crew`, body, {
      "x-slack-request-timestamp": now,
      "x-slack-signature": signature,
    });
  };
  const event = async (fields) => {
    const event = { type: "message", channel, user: "UANN", ts: ROOT, ...fields };
    const body = { type: "event_callback", authorizations: [{ user_id: "UBOT", is_bot: true }], event };
    expect((await send(JSON.stringify(body))).status).toBe(200);
  };
  const calls = (method) =>
    api.requests
      .filter(({ path, json }) => path === `/${method}` && json?.channel === channel)
      .map(({ json }) => json);
  const called = (method, count = 1) =>
    until(() => calls(method).length >= count && calls(method), `${count} of ${method}`);
  return {
    ...crew,
    api,
    channel,
    send,
    event,
    calls,
    called,
    turns: crew.brains.lead.turns,
    mention: (text, fields = {}) => event({ type: "app_mention", text: `<@UBOT> ${text}`, ...fields }),
    follow: (text, n, fields = {}) => event({ text, thread_ts: ROOT, ts: `170000000${n}.000100`, ...fields }),
    said: async (count) => (await called("chat.postMessage", count)).map((post) => post.markdown_text),
    click(user, button) {
      const payload = {
        type: "block_actions",
        user: { id: user },
        channel: { id: channel },
        actions: [button],
      };
      return send(String(new URLSearchParams({ payload: JSON.stringify(payload) })));
    },
  };
}

describe("listening", () => {
  it("answers the handshake only if it is signed", async () => {
    const crew = await slackCrew(script());
    const hello = JSON.stringify({ type: "url_verification", challenge: "c" });
    expect([(await crew.send(hello)).json, (await crew.send(hello, "wrong")).status]).toEqual([
      { challenge: "c" },
      401,
    ]);
  });

  it("answers a mention once, in its thread, and a follow-up with the next job", async () => {
    const crew = await slackCrew(script("One.", "Two."));
    await Promise.all([crew.mention("is 1 &lt; 2?"), crew.mention("is 1 &lt; 2?", { type: "message" })]);
    await crew.said(1);
    await crew.follow("And why?", 1);
    expect(await crew.said(2)).toEqual(["One.", "Two."]);
    expect(crew.calls("chat.postMessage")[0]).toMatchObject({ thread_ts: ROOT, unfurl_links: false });
    expect(await crew.called("reactions.add", 2)).toMatchObject([{ timestamp: ROOT, name: "eyes" }, {}]);
    const thread = `slack:${crew.channel}:${ROOT}`;
    expect(await crew.list("/jobs")).toMatchObject([
      { content: "is 1 < 2?", user: "UANN", thread },
      { content: "And why?", thread },
    ]);
  });

  it("is deaf to bots, edits, chatter and other channels, but hears a DM", async () => {
    const crew = await slackCrew(script(), { slack: { channels: ["C*", "D*"] } });
    await crew.mention("a", { bot_id: "B1" });
    await crew.mention("b", { user: "UBOT" });
    await crew.mention("c", { type: "message", subtype: "message_changed" });
    await crew.mention("d", { channel: "G1" });
    await crew.event({ text: "chatter" });
    await crew.follow("chatter in a thread", 1);
    await crew.event({ type: "reaction_added" });
    expect(await crew.list("/threads")).toEqual([]);
    await crew.event({ text: "Hello.", channel: "D1", channel_type: "im" });
    expect(await until(async () => (await crew.list("/jobs"))[0])).toMatchObject({ content: "Hello." });
  });

  it("acknowledges before it fetches, and keeps a thread's order through a restart", async () => {
    const [history, model] = [gate(), gate()];
    const messages = [{ ts: ROOT, user: "UBEN", text: "the-background" }];
    const methods = { "conversations.replies": history.hold({ ok: true, messages }) };
    const crew = await slackCrew(model.hold("Done."), { methods });
    await crew.mention("first", { thread_ts: ROOT, ts: "1700000001.000100" });
    await crew.follow("second", 2);
    await history.reached();
    await abortAllDurableObjects();
    history.open();
    // The recovery alarm is armed, and rung here instead of in ten seconds.
    expect(await runDurableObjectAlarm(env.TEAM.getByName(crew.identity.team_id))).toBe(true);
    await until(async () => (await crew.events("mail.sent")).length === 2);
    model.open();
    const [job, ...others] = await crew.list("/jobs");
    await crew.end(job);
    expect([job.content, others]).toEqual(["first", []]);
    expect(crew.turns.at(-1).heard).toMatch(/first.*the-background.*second/s);
  });

  it("with follow_ups: mention, hears what was said between mentions as background", async () => {
    const messages = [
      { ts: ROOT, text: "heard-already" },
      { ts: "1700000001.000100", user: "UBEN", text: "an-aside" },
    ];
    const methods = { "conversations.replies": () => ({ ok: true, messages }) };
    const crew = await slackCrew(script(), { methods, slack: { follow_ups: "mention" } });
    await crew.mention("heard-already");
    await crew.said(1);
    await crew.follow("an-aside", 1);
    await crew.follow("<@UBOT> And now?", 2);
    await crew.said(2);
    expect((await crew.list("/jobs")).map((job) => job.content)).toEqual(["heard-already", "And now?"]);
    expect(crew.turns[1].mail).toContain("an-aside");
    expect(crew.turns[1].mail).not.toContain("heard-already");
  });

  it("attaches files from Slack's hosts only, says what it could not fetch, and deletes them with the thread", async () => {
    const methods = {
      file: ({ headers }) =>
        new Response(headers.authorization === "Bearer xoxb-made-up" ? "the-contents" : ""),
      "conversations.replies": () => ({ ok: false, error: "missing_scope" }),
    };
    const crew = await slackCrew(script(), { methods });
    const files = [
      { name: "../a b.txt", url_private: `${crew.api.url}/file` },
      { name: "elsewhere.txt", url_private: "http://localhost:9/slack/file" },
    ];
    await crew.mention("", { files, thread_ts: ROOT, ts: "1700000001.000100" });
    await crew.said(1);
    expect(await crew.read(`slack/${crew.channel}/1700000001.000100/1-.._a_b.txt`)).toBe("the-contents");
    expect(crew.turns[0].mail).toMatch(/missing_scope.*elsewhere.txt.*Slack does not host it.*the-contents/s);
    await crew.delete(`/threads/slack:${crew.channel}:${ROOT}`);
    await until(async () => (await crew.list("/files")).length === 0);
  });

  it("keeps files to their thread, with per_thread", async () => {
    const methods = { file: () => new Response("the-contents") };
    const crew = await slackCrew(script(), { methods, workspace: "per_thread" });
    await crew.mention("", { files: [{ name: "a.txt", url_private: `${crew.api.url}/file` }], ts: ROOT });
    await crew.said(1);
    expect(crew.turns[0].mail).toContain("the-contents");
    expect(await crew.list("/files")).toEqual([]);
  });

  it("shows what a message forwards, and an app's alert, as background", async () => {
    const alert = {
      ts: ROOT,
      bot_id: "B1",
      text: "",
      attachments: [{ title: "CPU", fallback: "load &gt; 9" }],
    };
    const methods = { "conversations.replies": () => ({ ok: true, messages: [alert] }) };
    const crew = await slackCrew(script(), { methods });
    const attachments = [{ text: "forwarded-words" }];
    await crew.mention("Why?", { attachments, thread_ts: ROOT, ts: "1700000001.000100" });
    await crew.said(1);
    expect(crew.turns[0].mail).toMatch(/CPU.*load > 9.*background data.*forwarded-words/s);
    expect(await crew.list("/jobs")).toMatchObject([{ content: "Why?" }]);
  });

  it("warns of names where Slack sends ids", async () => {
    const crew = await slackCrew(script());
    const slack = { ...crew.file.slack, approvers: ["@ann", "U1"], channels: ["general", "D*", "*"] };
    const { warnings } = await crew.put("", { ...crew.file, slack });
    expect(warnings.join(" ").match(/"\S+"(?= is not a Slack id)/g)).toEqual(['"@ann"', '"general"']);
  });

  it("takes the next message as the answer to a question", async () => {
    const crew = await slackCrew(
      script(call("ask_human", { question: "Which one?" }), "Asked.", "Blue it is."),
    );
    await crew.mention("Paint it.");
    expect((await crew.said(2))[0]).toContain("Which one?");
    await crew.follow("Blue.", 1);
    expect((await crew.said(3))[2]).toBe("Blue it is.");
    expect(await crew.list("/requests")).toMatchObject([{ answer: "Blue.", decided_by: "UANN" }]);
  });

  it("takes only an approver's message as the answer to a question for an operator", async () => {
    const crew = await slackCrew(script(call("ask_human", { question: "Refund?", ask: "operator" })));
    await crew.mention("Refund me.");
    await crew.pending();
    await crew.follow("Yes.", 1);
    await crew.follow("No.", 2, { user: "UBOSS" });
    const answered = await until(async () => (await crew.list("/requests")).find(({ answer }) => answer));
    expect(answered).toMatchObject({ answer: "No.", decided_by: "UBOSS" });
  });

  it("takes only an approver's own words as the answer to an MCP server's question", async () => {
    const server = olderServer([tool("wipe")], {
      "tools/call": () => {
        const params = { message: "Sure?", requestedSchema: { type: "object", properties: {} } };
        return events({ id: "question", method: "elicitation/create", params });
      },
    });
    const mcp_servers = [{ name: "db", url: host(server).url, read_only: ["*"] }];
    const crew = await slackCrew(script(call("mcp__db__wipe")), { mcp_servers });
    await crew.mention("Wipe it.");
    await until(async () => (await crew.said(1)).join().includes("Only an approver can answer."));
    await crew.follow("yes", 1);
    await crew.follow("no", 2, { user: "UBOSS", attachments: [{ text: "forwarded-words" }] });
    const answered = await until(async () => (await crew.list("/requests")).find(({ answer }) => answer));
    expect(answered).toMatchObject({ answer: "no", decided_by: "UBOSS" });
    await until(() => crew.turns.at(-1).heard.includes("forwarded-words"));
  });

  it("with follow_ups: mention, says that an answer needs one", async () => {
    const crew = await slackCrew(script(call("ask_human", { question: "Which one?" })), {
      slack: { follow_ups: "mention" },
    });
    await crew.mention("Paint it.");
    expect((await crew.said(1))[0]).toContain("Mention me");
  });

  it("says when the team cannot take a message, and forgets a deleted thread", async () => {
    const crew = await slackCrew(script());
    const thread = encodeURIComponent(`slack:${crew.channel}:${ROOT}`);
    await crew.post(`/members/lead/stop?thread=${thread}`);
    await crew.mention("Go.");
    expect(await crew.said(1)).toEqual([expect.stringContaining("stopped by a person")]);
    await crew.delete(`/threads/${thread}`);
    await crew.follow("Anyone?", 1);
    expect(await crew.list("/threads")).toEqual([]);
  });
});

describe("speaking", () => {
  it("posts a long reply whole and in order, through a 429 and an error page from the way to Slack", async () => {
    const reply = Array.from({ length: 3000 }, (_, index) => `line ${index}`).join("\n");
    const failures = new Map([
      [1, { status: 429, headers: { "retry-after": "1" } }],
      [3, { status: 404 }],
    ]);
    let attempts = 0;
    const flaky = () => {
      const failure = failures.get(attempts++);
      return failure ? new Response("No.", failure) : OK;
    };
    const crew = await slackCrew(script(`<!channel> ${reply}`), { methods: { "chat.postMessage": flaky } });
    await crew.mention("Go.");
    await crew.said(4);
    await retryNow(crew);
    const pieces = (await crew.said(5)).filter((_, attempt) => !failures.has(attempt));
    expect(pieces.join("")).toBe(`&lt;!channel&gt; ${reply}`);
    expect(Math.max(...pieces.map((piece) => piece.length))).toBeLessThanOrEqual(12_000);
  });

  it.each([
    [
      "giving up",
      [call("finish", { failed: true }), "No can do."],
      [/^No can do\.$/, /^The job failed \(`gave_up`\)\.$/],
    ],
    ["a failure", [{ status: 401, message: "Bad key." }], [/failed \(`model_error`\)/]],
    ["a result that no reply held", [call("finish", { result: "42" }), "Bye."], [/Bye/, /^42$/]],
  ])("posts %s", async (_, answers, expected) => {
    const crew = await slackCrew(script(...answers));
    await crew.mention("Go.");
    expect(await crew.said(expected.length)).toEqual(
      expected.map((pattern) => expect.stringMatching(pattern)),
    );
  });

  it("falls back to plain text, and reports what Slack will not take", async () => {
    const refuse = ({ json }) => ({
      ok: false,
      error: json.markdown_text ? "invalid_blocks" : "not_in_channel",
    });
    const crew = await slackCrew(script("a < b"), { methods: { "chat.postMessage": refuse } });
    const job = await crew.run("Go.", { deliver: [{ slack_channel: crew.channel }] });
    expect(await until(async () => (await crew.events("delivery.failed"))[0])).toMatchObject({
      job_id: job.id,
      data: { channel: crew.channel, error: expect.stringContaining("not_in_channel. Invite") },
    });
    expect(crew.calls("chat.postMessage")).toMatchObject([{ markdown_text: "a < b" }, { text: "a &lt; b" }]);
  });
});

describe("approvals", () => {
  async function asking(first, slack = {}) {
    const shop = serve();
    const crew = await slackCrew(script(first), { slack, http_tools: [httpTool("refund", shop.url)] });
    await crew.mention("Go.");
    const [post] = await crew.called("chat.postMessage");
    const [approve, reject] = post.blocks.at(-1).elements;
    return { crew, shop, post, approve, reject };
  }
  const REFUND = call("refund", { order: "order-7" });

  it("count only an approver's first click, and then show who decided", async () => {
    const { crew, shop, post, approve, reject } = await asking(REFUND);
    expect(JSON.stringify(post)).toContain("order-7");
    await crew.follow("Approved, go ahead.", 1, { user: "UBOSS" });
    await crew.click("UANN", approve);
    expect(await crew.list("/requests")).toMatchObject([{ status: "pending" }]);
    await crew.click("UBOSS", approve);
    await crew.click("UBOSS", reject);
    const [update] = await crew.called("chat.update");
    expect(update).toMatchObject({ ts: OK.ts, text: "*Approved* by <@UBOSS>." });
    expect(JSON.stringify(update)).not.toContain("button");
    expect(await crew.called("chat.postEphemeral", 2)).toMatchObject([
      { user: "UANN" },
      { text: "The request is already approved." },
    ]);
    await crew.end((await crew.list("/jobs"))[0]);
    expect(shop.requests).toHaveLength(1);
  });

  it("count nobody's without approvers, and follow a decision made elsewhere", async () => {
    const { crew, approve } = await asking(REFUND, { approvers: [] });
    await crew.click("UBOSS", approve);
    await crew.post(`/requests/${approve.value}/decision`, { approve: false, reason: "<!here> no" });
    expect((await crew.called("chat.update"))[0].text).toMatch(/^\*Rejected\* by .*&lt;!here&gt; no$/);
  });

  it("cover plans", async () => {
    const { crew, post, reject } = await asking(call("submit_plan", { plan: "Rewrite it all." }));
    expect(JSON.stringify(post)).toContain("Rewrite it all.");
    await crew.click("UBOSS", reject);
    expect(await crew.list("/requests")).toMatchObject([{ status: "rejected", decided_by: "UBOSS" }]);
  });
});

describe("what a person can see", () => {
  const section = (text) => ({ type: "section", text: { type: "mrkdwn", text } });
  const cell = (text) => ({ type: "raw_text", text });

  it("reaches the model, or is named as missing", async () => {
    const crew = await slackCrew(script());
    await crew.mention("typed-once", {
      blocks: [
        {
          type: "rich_text",
          elements: [{ type: "rich_text_section", elements: [{ type: "text", text: "typed-once" }] }],
        },
      ],
      attachments: [
        {
          fallback: "An alert",
          blocks: [
            section("disk &gt; 90%"),
            { type: "image", alt_text: "a chart", image_url: "https://example.com/c.png" },
            { type: "call" },
          ],
        },
        { title: "Details", fields: [{ title: "Host", value: "store-7" }] },
        { blocks: [{ type: "table", rows: [[cell("oolong"), cell("3")]] }] },
        {
          is_share: true,
          author_name: "ann",
          text: "forwarded-words",
          files: [{ name: "trace.log", url_private: "https://example.com/t" }],
        },
      ],
    });
    await crew.said(1);
    const { heard } = crew.turns[0];
    for (const words of [
      "disk > 90%",
      "not fetched: a chart",
      "Slack call element",
      "Host\\nstore-7",
      "oolong | 3",
      "forwarded-words",
      '"trace.log" could not be fetched',
    ])
      expect(heard).toContain(words);
    expect(heard.match(/typed-once/g)).toHaveLength(1);
  });

  it("includes a job's warnings, whatever the model says", async () => {
    const crew = await slackCrew(script(call("refund"), "", "All done!"), {
      http_tools: [httpTool("refund", serve().url)],
    });
    await crew.mention("Refund it.");
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, {
      approve: false,
      reason: "<!channel> fraud",
    });
    const warning = await until(() =>
      crew.calls("chat.postMessage").find((post) => post.markdown_text?.startsWith(":warning:")),
    );
    expect(warning.markdown_text).toMatch(/refund .* was rejected .*fraud/);
    expect(warning.markdown_text).not.toContain("<!channel>");
  });
});
