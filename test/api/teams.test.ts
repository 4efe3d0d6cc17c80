import { runInDurableObject } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { describe, expect, test } from "vitest";
import * as z from "zod";
import { TeamEvent } from "../../src/records/events.ts";
import { Job } from "../../src/records/jobs.ts";
import { UnreadMail } from "../../src/records/mail.ts";
import { TeamMember } from "../../src/records/members.ts";
import { admin, anyone, newTeam, newTenant, readEvents } from "../support/api.ts";
import { brain, call, gate, script, until } from "../support/model.ts";

const teamLedBy = (...answers) =>
  newTeam({ members: [{ name: "lead", instructions: brain(script(...answers)).mark }] });
const statusOf = async (api, ...request) => (await api.raw(...request)).status;
const withSecret = (name) =>
  `hooks:\n  - event: stop\n    url: http://127.0.0.1:9/hook\n    headers: { a: "\${secret:${name}}" }`;

describe("applying a team file", () => {
  test("warns of misspelt tools and members, and not of those that may come later", async () => {
    const tenant = await newTenant();
    const deny = (rule) => ({ ...rule, behavior: "deny" });
    await tenant.put("/secrets/OUT", { value: "whsec_c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0" });
    const { warnings } = await tenant.put("/teams/crew", {
      tools: ["bash", "web_search", "refund", "memory_*", "mcp__github__*"],
      members: [{ name: "alice", tools: ["raed_file"] }],
      http_tools: [{ name: "refund", url: "http://127.0.0.1:9/refund" }],
      permissions: {
        rules: [{ tool: "writ_file" }, { member: "alcie" }, { member: "Alice" }, { member: "scout-*" }].map(
          deny,
        ),
      },
      hooks: [{ event: "pre_tool", tool: "refnd*", url: "http://127.0.0.1:9/hook" }],
      webhooks: {
        outgoing: [
          { url: "http://127.0.0.1:9/", events: ["task.*", "job.complete"], secret: "${secret:OUT}" },
        ],
      },
    });
    expect(warnings).toEqual([
      'permissions.rules[0].tool: This matches no tool. The nearest is "write_file".',
      'hooks[0].tool: This matches no tool. The nearest is "refund".',
      'members[0].tools[0]: This matches no tool. The nearest is "read_file".',
      'permissions.rules[1].member: This matches no member in the file. Did you mean "alice"?',
      'webhooks.outgoing[0].events[1]: This matches no event. The nearest is "job.completed".',
    ]);
  });

  test("a blank file makes a team, but resets none", async () => {
    const tenant = await newTenant();
    const statuses = [];
    for (const file of ["", "# Nothing yet.\n", "instructions: one", "", "{}"]) {
      statuses.push((await tenant.raw("PUT", "/teams/crew", file)).status);
    }
    expect(statuses).toEqual([201, 200, 200, 400, 200]);
  });

  test("creates the team, and raises its version only on a change", async () => {
    const tenant = await newTenant();
    const outcomes = [];
    for (const file of ["instructions: one", { instructions: "one" }, "\uFEFFinstructions: two\r\n"]) {
      const { status, json } = await tenant.raw("PUT", "/teams/Crew", file);
      outcomes.push([status, json.version]);
    }
    expect(outcomes).toEqual([
      [201, 1],
      [200, 1],
      [200, 2],
    ]);
    expect(await tenant.get("/teams/crew")).toMatchObject({
      name: "crew",
      version: 2,
      config: { instructions: "two" },
    });
    expect(await tenant.list("/teams")).toMatchObject([{ name: "crew", version: 2 }]);
  });

  test("racing requests make one team", async () => {
    const tenant = await newTenant();
    const statuses = await Promise.all([1, 2, 3].map(() => statusOf(tenant, "PUT", "/teams/crew", {})));
    expect(statuses.sort()).toEqual([200, 200, 201]);
  });

  test("a dry run, even a misspelt one, stores nothing", async () => {
    const team = await newTeam();
    expect(await team.put("?dry_run=true", "instructions: new")).toMatchObject({
      dry_run: true,
      version: 1,
      warnings: [],
    });
    expect((await team.raw("PUT", "?dryrun=true", "instructions: new")).json.error.message).toContain(
      '"dry_run"',
    );
    await team.tenant.put("/teams/other?dry_run=true", {});
    expect(await team.tenant.list("/teams")).toMatchObject([{ name: "crew", version: 1 }]);
  });

  test("a missing secret is named, with its line, and one in instructions is only text", async () => {
    const tenant = await newTenant();
    for (const query of ["", "?dry_run=true"]) {
      const { status, json } = await tenant.raw("PUT", `/teams/crew${query}`, withSecret("SHOP"));
      expect(status).toBe(400);
      expect(json.error.details).toEqual([
        {
          path: "hooks[0].headers.a",
          line: 4,
          column: 19,
          message: expect.stringContaining("SHOP"),
          missing_secret: "SHOP",
        },
      ]);
    }
    expect(await statusOf(tenant, "GET", "/teams/crew")).toBe(404);
    await tenant.put("/secrets/SHOP", { value: "hunter2" });
    await tenant.put("/teams/crew", `instructions: \${secret:OTHER}\n${withSecret("SHOP")}`);
    expect((await tenant.raw("GET", "/teams/crew")).text).not.toContain("hunter2");
  });

  test("a key limited to the team may keep its secrets, but not name new ones", async () => {
    const tenant = await newTenant();
    for (const name of ["OURS", "THEIRS"]) await tenant.put(`/secrets/${name}`, { value: "hunter2" });
    const team = (await newTeam(withSecret("OURS"), { tenant })).as(
      await tenant.newKey(["manage"], ["crew"]),
    );
    expect(await statusOf(team, "PUT", "", `instructions: new\n${withSecret("OURS")}`)).toBe(200);
    expect(await statusOf(team, "PUT", "", withSecret("THEIRS"))).toBe(403);
  });
});

describe("deleting", () => {
  test("a team made again starts empty", async () => {
    const team = await teamLedBy("done");
    await team.post("/jobs?wait=30", { content: "go" });
    await team.delete("");
    expect(await statusOf(team, "GET", "/jobs")).toBe(404);
    expect(await statusOf(team, "PUT", "", {})).toBe(201);
    expect([await team.list("/jobs"), await team.list("/members/lead/messages")]).toEqual([[], []]);
  });

  test("a tenant takes its teams with it", async () => {
    const team = await newTeam();
    await admin.delete(`/tenants/${team.tenant.id}`);
    expect(await statusOf(team, "GET", "")).toBe(401);
    expect((await env.TEAM.getByName(team.identity.team_id).readConfig()).ok).toBe(false);
  });

  test.each(["ticket/1", "a b?#%25\n組"])("the thread %j is reached by its key", async (thread) => {
    const team = await teamLedBy("done");
    const key = encodeURIComponent(thread);
    expect((await team.post(`/jobs?wait=30&thread=${key}`, { content: "go" })).thread).toBe(thread);
    expect([
      (await team.list(`/jobs?thread=${key}`)).length,
      (await team.list("/jobs?thread=main")).length,
    ]).toEqual([1, 0]);
    await team.delete(`/threads/${key}`);
    expect(await team.list("/jobs")).toEqual([]);
  });
});

describe("jobs", () => {
  test("a wait is 202 while the job runs, and 200 once it ends", async () => {
    const hold = gate();
    const team = await teamLedBy(() => hold.wait().then(() => "the answer"));
    const post = (wait) =>
      team.raw("POST", `/jobs?wait=${wait}`, { content: "go" }, { "idempotency-key": "k" });
    expect(await post(0.05)).toMatchObject({ status: 202, json: { status: "running" } });
    const waiting = post(30);
    hold.open();
    const { status, json } = await waiting;
    expect([status, json.result]).toEqual([200, "the answer"]);
    expect(z.strictObject(Job.shape).parse(json)).toEqual(json);
    expect(await team.tenant.list("/usage")).toMatchObject([
      { team: "crew", model_calls: 1, usd: json.usage.usd },
    ]);
  });

  test("a wait and a stream outlive a reset of the Team", async () => {
    const hold = gate();
    const team = await teamLedBy(hold.hold("the answer"));
    const stream = await readEvents(team);
    const waiting = team.raw("POST", "/jobs?wait=50", { content: "go" });
    await hold.reached();
    const reset = runInDurableObject(env.TEAM.getByName(team.identity.team_id), (_, state) =>
      state.abort("Reset."),
    );
    await expect(reset).rejects.toThrow();
    hold.open();
    expect(await waiting).toMatchObject({ status: 200, json: { result: "the answer" } });
    const ids = (await stream.through("job.completed")).flatMap((frame) =>
      frame.id ? Number(frame.id) : [],
    );
    await stream.close();
    expect(ids).toEqual(
      (await team.list("/events")).map((event) => event.seq).slice(0, Math.max(ids.length, 5)),
    );
  });

  test("an idempotency key ignores the order of keys, but not their values", async () => {
    const team = await teamLedBy();
    const post = (body) => team.raw("POST", "/jobs", body, { "idempotency-key": "k" });
    const first = await post({ content: "go", metadata: { a: 1, b: 2 } });
    expect((await post({ metadata: { b: 2, a: 1 }, content: "go" })).json.id).toBe(first.json.id);
    expect((await post({ content: "go", metadata: { a: 1, b: 3 } })).status).toBe(409);
  });

  test("a repeat gives its job even after its attachment is deleted", async () => {
    const team = await teamLedBy();
    const post = (key) =>
      team.raw(
        "POST",
        "/jobs?wait=30",
        { content: "go", attachments: ["a.txt"] },
        { "idempotency-key": key },
      );
    await team.put("/files/a.txt", "text");
    const first = await post("k");
    await team.delete("/files/a.txt");
    expect([(await post("k")).json.id, (await post("new")).status]).toEqual([first.json.id, 400]);
  });

  test("a job is steered while open, cancelled with no body, and then refuses messages", async () => {
    const team = await teamLedBy(() => gate().wait());
    const { id } = await team.post("/jobs", { content: "go" });
    expect(await statusOf(team, "POST", `/jobs/${id}/messages`, { content: "faster" })).toBe(202);
    expect(await team.get("/status")).toMatchObject({ jobs: [{ id }] });
    expect((await team.post(`/jobs/${id}/cancel`)).status).toBe("cancelled");
    expect(await statusOf(team, "POST", `/jobs/${id}/messages`, { content: "faster" })).toBe(409);
    expect(await team.list("/jobs?status=cancelled")).toMatchObject([{ id }]);
  });

  const chunked = (bytes) => new Blob([new Uint8Array(bytes)]).stream().pipeThrough(new TransformStream());
  test.each([
    ["broken JSON", "", "{not json", 400, /not valid JSON/],
    ["no content", "", {}, 400, /content: This is required/],
    ["blank content", "", { content: " " }, 400, /content: Must not be blank/],
    ["a misspelt key", "", { content: "x", budget: { udd: 1 } }, 400, /budget.udd: .*"usd"/],
    ["a long message", "", { content: "組".repeat(100_000) }, 413, /256 KB/],
    ["a long body", "", { content: "x".repeat(1_200_000) }, 413, /1 MB/],
    ["a long body of undeclared length", "", () => chunked(1_200_000), 413, /1 MB/],
    [
      "deep JSON",
      "",
      `{"content":"x","metadata":${'{"a":'.repeat(64)}1${"}".repeat(64)}}`,
      400,
      /depth of 64/,
    ],
    ["a flood of faults", "", { content: "x", deliver: Array(190_000).fill(1) }, 400, /deliver|too many/],
    ["a flood of values", "", { content: "x", deliver: Array(300_000).fill(1) }, 413, /200000 JSON values/],
    ["Latin-1", "", Uint8Array.from([34, 0xe9, 34]), 400, /UTF-8/],
    [
      "a tool delivery",
      "",
      { content: "x", deliver: [{ tool: "refund" }] },
      400,
      /deliver\[0\].tool: .*team file/,
    ],
    [
      "a missing attachment",
      "",
      { content: "x", attachments: ["no.png"] },
      400,
      /attachments\[0\]: .*no.png/,
    ],
    ["a wait that is no number", "?wait=soon", { content: "x" }, 400, /wait: Must be a number/],
    ["too long a wait", "?wait=301", { content: "x" }, 400, /wait: .*300/],
    ["a bare %", "?thread=100%", { content: "x" }, 400, /%25/],
  ])("%s is refused by name, and nothing is stored", async (_, query, body, status, cause) => {
    const team = await newTeam();
    const reply = await team.raw("POST", `/jobs${query}`, typeof body === "function" ? body() : body);
    expect([reply.status, reply.json.error.message]).toEqual([status, expect.stringMatching(cause)]);
    expect(await team.list("/jobs")).toEqual([]);
  });
});

test("a stream carries live text, then the stored end, and resumes with no gap", async () => {
  const team = await teamLedBy("the answer");
  const stream = await readEvents(team);
  const job = await team.post("/jobs", { content: "go" });
  const frames = await stream.through("job.completed");
  await stream.close();
  const deltas = frames.filter((frame) => frame.event === "text.delta");
  expect(deltas.map((frame) => frame.data.data.text).join("")).toBe("the answer");
  expect(deltas.filter((frame) => frame.id !== undefined)).toEqual([]);

  const stored = frames.filter((frame) => frame.id).map((frame) => TeamEvent.parse(frame.data));
  expect(stored).toEqual((await team.list("/events")).slice(0, stored.length));
  const resumed = await readEvents(team, `?job_id=${job.id}`, { "last-event-id": String(stored[1].seq) });
  const expected = stored.slice(2).filter((event) => event.job_id === job.id);
  expect((await resumed.through("job.completed")).map((frame) => frame.data)).toEqual(expected);
  await team.delete("");
  expect((await resumed.through("the end")).map((frame) => frame.event)).not.toContain("job.completed");
});

test("members are read, added, stopped and revived, in the thread that is named", async () => {
  const team = await newTeam({ members: [{ name: "alice", instructions: "Only for alice." }] });
  expect(TeamMember.parse(await team.get("/members/Alice"))).toMatchObject({
    thread: "main",
    status: "idle",
  });
  expect(JSON.stringify(await team.get("/members/alice/prompt"))).toContain("Only for alice.");
  expect([await team.list("/members/alice/messages"), await team.list("/members/alice/inbox")]).toEqual([
    [],
    [],
  ]);
  expect(await statusOf(team, "POST", "/members?thread=side", { name: "bob", role: "helper" })).toBe(201);
  expect(await statusOf(team, "GET", "/members/bob")).toBe(404);
  expect((await team.post("/members/bob/stop?thread=side")).status).toBe("shutdown");
  expect(await team.raw("POST", "/members", { name: "bob", thread: "side" })).toMatchObject({
    status: 200,
    json: { status: "idle" },
  });
  expect((await team.list("/members?thread=side")).map((member) => member.name).sort()).toEqual([
    "alice",
    "bob",
    "lead",
  ]);
});

test("an inbox lists the mail that waits behind another job, with its time in ISO form", async () => {
  const hold = gate();
  const team = await teamLedBy(hold.hold("First."));
  await team.post("/jobs", { content: "One." });
  await hold.reached();
  const second = await team.post("/jobs", { content: "Two." });
  const inbox = await team.list("/members/lead/inbox");
  hold.open();
  expect(inbox.map((mail) => UnreadMail.parse(mail))).toMatchObject([{ content: "Two.", job_id: second.id }]);
  await team.get(`/jobs/${second.id}?wait=20`);
});

test("a task is readable as soon as it is written", async () => {
  const team = await newTeam();
  const { status, json: task } = await team.raw("POST", "/tasks?thread=side", {
    title: "Old",
    labels: ["nobody"],
  });
  expect([status, task.thread]).toEqual([201, "side"]);
  expect((await team.get(`/tasks/${task.id}`)).title).toBe("Old");
  await team.patch(`/tasks/${task.id}`, { title: "New" });
  expect(await team.list("/tasks?thread=side&status=pending")).toMatchObject([{ id: task.id, title: "New" }]);
  expect(await team.list("/tasks?thread=main")).toEqual([]);
});

test("a decision records its key's name, and is made once", async () => {
  const team = await teamLedBy(call("ask_human", { question: "Which?" }));
  const { key } = await team.tenant.post("/keys", { name: "on-call", scopes: ["decide"] });
  expect(await team.raw("POST", "/jobs?wait=30", { content: "go" })).toMatchObject({
    status: 200,
    json: { status: "needs_input" },
  });
  const [{ id }] = await team.list("/requests?status=pending");
  const decide = () => statusOf(team.as(key), "POST", `/requests/${id}/decision`, { answer: "That one." });
  expect([await decide(), await decide()]).toEqual([200, 409]);
  expect(await team.get(`/requests/${id}`)).toMatchObject({ decided_by: "on-call", answer: "That one." });
});

test("a runtime task's output is plain text", async () => {
  const team = await teamLedBy(call("bash", { command: "echo '<b>bold</b>'", background: true }));
  await team.post("/jobs?wait=30", { content: "go" });
  const { id } = await until(async () => (await team.list("/runtime-tasks?status=completed"))[0]);
  const { headers, text } = await team.raw("GET", `/runtime-tasks/${id}/output`);
  expect([headers.get("content-type"), text]).toEqual([
    "text/plain; charset=utf-8",
    expect.stringContaining("<b>bold</b>"),
  ]);
});

test.each([
  ["/health", 200],
  ["/v1/keys", 401],
  ["/nowhere", 404],
])("%s is JSON that a browser will not sniff", async (path, expected) => {
  const { status, headers, json } = await anyone.raw("GET", path);
  expect([status, headers.get("x-content-type-options"), typeof json]).toEqual([
    expected,
    "nosniff",
    "object",
  ]);
});
