import { describe, expect, test } from "vitest";
import { newTenant } from "../support/api.ts";
import { httpTool, newCrew, rules } from "../support/crew.ts";
import { brain, call, gate, script, serve, until } from "../support/model.ts";

const write = (path = "a.txt") => call("write_file", { path, content: "x" });
const never = () => new Promise(() => {});
const resultsOf = (crew, turn = 1) => crew.brains.lead.turns[turn].results;
const errors = (crew, turn) => resultsOf(crew, turn).map((result) => result.is_error);

describe("calls", () => {
  test("that are unknown or invalid are results that say what to do", async () => {
    const look = httpTool("look", "http://127.0.0.1:9/{id}", {
      read_only: true,
      input_schema: { type: "object", required: ["id"] },
    });
    const crew = await newCrew(
      {
        lead: script([
          call("nope"),
          call("read_file", { path: 7 }),
          call("send_message", { to: "anne", content: "Hi." }),
          call("look"),
          call("look", { id: ".." }),
        ]),
        ann: script(),
      },
      { http_tools: [look] },
    );
    expect((await crew.run()).status).toBe("completed");
    expect(resultsOf(crew).map(({ text }) => text)).toEqual(
      [
        "Yours are: .*read_file",
        "path: ",
        "lead, ann",
        'required property "id"',
        "cannot stand in a URL",
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test("that only read run together, and one that changes runs alone", async () => {
    const both = gate();
    const api = serve(async ({ json }) => {
      if (both.arrivals === 1) both.open();
      if (json.which !== "last") await both.wait();
      return json.which;
    });
    const look = (which) => call("look", { which });
    const crew = await newCrew(
      { lead: script([look("first"), look("second"), write(), look("last")]) },
      { http_tools: [httpTool("look", api.url, { read_only: true })] },
    );
    await crew.run();
    expect(resultsOf(crew).map(({ text }) => /first|second|Saved|last/.exec(text)?.[0])).toEqual([
      "first",
      "second",
      "Saved",
      "last",
    ]);
    const order = (await crew.events("tool.")).map(({ type }) => type[5]).join("");
    expect(order).toBe("ssffsfsf");
  });

  test("with a long result store it whole, and show its head and tail", async () => {
    const body = `${"a".repeat(700_000)}needle${"😀".repeat(200_000)}the tail`;
    const api = serve(() => new Response(body));
    const readOn = ({ results }) =>
      call("read_output", { id: /"id": "(\w+)"/.exec(results[0].text)[1], offset: 700_000 });
    const crew = await newCrew(
      { lead: script(call("dump"), readOn) },
      { http_tools: [httpTool("dump", api.url, { read_only: true })] },
    );
    await crew.run();
    expect(resultsOf(crew)[0].text).toMatch(/^Done.*the tail$/s);
    expect(resultsOf(crew)[0].text.length).toBeLessThanOrEqual(30_000);
    expect(resultsOf(crew, 2)[0].text).toMatch(/^Read characters 700000 .*needle😀/s);
  });
});

test("a background run that is stopped is killed once, and says how it ended", async () => {
  const hold = gate();
  const start = call("bash", { command: "touch began; sleep 30", background: true });
  const stop = ({ fresh }) =>
    hold.wait().then(() => call("runtime_task", { id: /run_\w+/.exec(fresh)[0], action: "stop" }));
  const crew = await newCrew({ lead: script(start, stop) });
  const job = await crew.start();
  await until(async () => (await crew.read("began")) !== null);
  hold.open();
  await crew.end(job);
  const [{ id }] = await crew.list("/runtime-tasks");
  await until(async () =>
    (await crew.raw("GET", `/runtime-tasks/${id}/output`)).text.includes("before its end"),
  );
  expect((await crew.events("runtime_task.")).map(({ data }) => data.status)).toEqual(["running", "killed"]);
});

describe("an HTTP tool", () => {
  test("fills and encodes its URL, resolves only the file's secrets, and redacts them", async () => {
    const tenant = await newTenant();
    await tenant.put("/secrets/SHOP", { value: "s3cret/value" });
    const shop = serve(({ headers }) => Response.json({ echo: headers.authorization }, { status: 422 }));
    const tool = httpTool("refund", `${shop.url}/orders/{id}/refund`, {
      headers: { Authorization: "Bearer ${secret:SHOP}" },
    });
    const input = { id: "a/b?${secret:SHOP}", note: "${secret:SHOP}" };
    const crew = await newCrew(
      { lead: script(call("refund", { ...input, intent: "Why not" })) },
      { http_tools: [tool], ...rules({ tool: "refund", behavior: "allow" }) },
      { tenant },
    );
    await crew.run();
    expect(shop.requests).toMatchObject([
      {
        path: `/orders/${encodeURIComponent(input.id)}/refund`,
        headers: { authorization: "Bearer s3cret/value", "idempotency-key": expect.any(String) },
      },
    ]);
    expect(shop.requests[0].json).toEqual(input);
    expect(resultsOf(crew)[0]).toMatchObject({
      is_error: true,
      text: expect.stringMatching(/HTTP 422.*\[secret SHOP\]/s),
    });
    expect(JSON.stringify([await crew.events(), await crew.list("/members/lead/messages")])).not.toContain(
      "s3cret",
    );
    expect((await crew.events("tool.started"))[0].data).toMatchObject({
      intent: "Why not",
      route: { source: "http" },
    });
  });

  test("has its secret redacted even from mail and replies", async () => {
    const tenant = await newTenant();
    await tenant.put("/secrets/SHOP", { value: "s3cret" });
    const say = script(call("send_message", { to: "ann", content: "It is s3cret." }), "It is s3cret.");
    const crew = await newCrew({ lead: say, ann: () => "" }, {}, { tenant });
    expect((await crew.run()).result).toBe("It is [secret SHOP].");
    expect(JSON.stringify(await crew.events())).not.toContain("s3cret");
  });

  test("sends a GET's input in the query, without overriding the file's", async () => {
    const api = serve();
    const tool = httpTool("find", `${api.url}?shop=1`, { method: "get", read_only: true });
    await (
      await newCrew({ lead: script(call("find", { q: "a&b", shop: 2 })) }, { http_tools: [tool] })
    ).run();
    expect(api.requests[0].url).toMatch(/\?shop=1&q=a%26b$/);
  });

  test("that times out, or is redirected to where Kumi may not go, has an unknown outcome", async () => {
    const astray = serve(() => new Response(null, { status: 303, headers: { location: "data:,paid" } }));
    const http_tools = [
      httpTool("pay", serve(never).url, { timeout_seconds: 0.1 }),
      httpTool("send", astray.url),
      httpTool("put", serve(never).url, { timeout_seconds: 0.1, idempotent: true }),
    ];
    const crew = await newCrew(
      { lead: script([call("pay"), call("send"), call("put")]) },
      { http_tools, ...rules({ behavior: "allow" }) },
    );
    const { warnings } = await crew.run();
    expect(resultsOf(crew).map(({ text }) => text)).toEqual([
      expect.stringMatching(/within 0.1 seconds.*unknown/),
      expect.stringMatching(/redirect was refused.*unknown/),
      expect.stringMatching(/within 0.1 seconds.*unknown/),
    ]);
    expect(warnings.map(({ code }) => code)).toEqual(Array(3).fill("outcome_unknown"));
  });

  test("cannot take the name of one of Kumi's own", async () => {
    const crew = await newCrew({});
    expect(
      (await crew.raw("PUT", "", { http_tools: [httpTool("bash", "https://example.com")] })).text,
    ).toContain("http_tools[0].name");
  });
});

describe("permissions", () => {
  test("take a new deny rule at once, in mid-query", async () => {
    const hold = gate();
    const crew = await newCrew({ lead: script(hold.hold(write())) });
    const job = await crew.start();
    await hold.reached();
    await crew.put("", { ...crew.file, ...rules({ tool: "write_file", behavior: "deny" }) });
    hold.open();
    await crew.end(job);
    expect([errors(crew), await crew.read("a.txt")]).toEqual([[true], null]);
  });

  test("on a path hold for every tool and spelling", async () => {
    const attempts = [
      write("./x/../locked/a"),
      call("edit_file", { path: "/locked/b", old_text: "b", new_text: "c" }),
      call("bash", { command: "cd locked && echo x > a" }),
    ];
    const crew = await newCrew(
      { lead: script([...attempts, call("read_file", { path: "locked/b" })]) },
      rules({ tool: "write_file", path: "locked/**", behavior: "deny" }),
    );
    await crew.write("locked/b", "b");
    await crew.run();
    expect([errors(crew), await crew.read("locked/a")]).toEqual([[true, true, true, false], null]);
  });

  test("on a field hold however the model spells it, or if it leaves it to its default", async () => {
    const [url, behavior] = [serve().url, "deny"];
    const calls = [call("send_message", { to: "Ann", content: "Pay." }), call("http_request", { url })];
    const crew = await newCrew(
      { lead: script(calls), ann: script() },
      {
        network: { allow: ["127.0.0.1"] },
        ...rules({ when: { to: "ann" }, behavior }, { when: { method: "GET" }, behavior }),
      },
    );
    await crew.run();
    expect(resultsOf(crew).map(({ text }) => text.split(".")[0])).toEqual(["Denied", "Denied"]);
  });

  test.each([{ tool: "http_request", when: { method: { not: "DELETE" } } }, { path: "scratch/**" }])(
    "that allow %j do not approve a DELETE",
    async (rule) => {
      const service = serve();
      const crew = await newCrew(
        { lead: script(call("http_request", { url: service.url, method: "delete", save_to: "scratch/a" })) },
        { network: { allow: ["127.0.0.1"] }, ...rules({ ...rule, behavior: "allow" }) },
      );
      await crew.stuck(await crew.start());
      expect(service.requests).toEqual([]);
    },
  );

  test("in plan mode deny every change, but not reading or talking", async () => {
    const calls = [
      write(),
      call("bash", { command: "touch b" }),
      call("task_create", { title: "T" }),
      call("bash", { command: "ls" }),
      call("finish"),
    ];
    const crew = await newCrew(
      { lead: script(calls) },
      { permissions: { mode: "plan", rules: [{ behavior: "allow" }] } },
    );
    await crew.run();
    expect([errors(crew), await crew.list("/files")]).toEqual([[true, true, true, false, false], []]);
  });
});

test("an approved call that is cancelled under way is not said to have had no effect", async () => {
  const hold = gate();
  const http_tools = [httpTool("pay", serve(hold.hold("paid")).url)];
  const crew = await newCrew({ lead: script(call("pay")) }, { http_tools });
  const job = await crew.stuck(await crew.start());
  await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
  await hold.reached();
  await crew.post(`/jobs/${job.id}/cancel`);
  const preview = async () => (await crew.list("/runtime-tasks"))[0].preview;
  await until(async () => (await preview()).includes("was stopped"));
  expect(await preview()).toContain("may have taken effect");
});

test("an approved merge leaves its member in the worktree that it has entered since", async () => {
  const enter = (name) => call("worktree_enter", { name });
  const merge = call("worktree_close", { name: "a", action: "merge" });
  const crew = await newCrew(
    { lead: script(enter("a"), merge, enter("b"), "Waiting.", write()) },
    rules({ tool: "worktree_close", behavior: "ask" }),
  );
  const job = await crew.stuck(await crew.start());
  await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
  await crew.end(job);
  expect([await crew.read("a.txt"), await crew.read("a.txt?worktree=b")]).toEqual([null, "x"]);
});

describe("hooks", () => {
  test("see all six events in one shape", async () => {
    const hook = serve(() => new Response(null, { status: 204 }));
    const kinds = ["query_start", "pre_tool", "on_error", "post_tool", "task_completed", "stop"];
    const calls = [
      call("read_file", { path: "none" }),
      call("task_create", { key: "t", title: "T", owner: "lead" }),
      call("task_update", { id: "t", status: "completed" }),
    ];
    const crew = await newCrew(
      { lead: script(calls) },
      { hooks: kinds.map((event) => ({ event, url: hook.url })) },
    );
    const job = await crew.run();
    expect([...new Set(hook.requests.map(({ json }) => json.kind))]).toEqual(kinds);
    for (const { json } of hook.requests) {
      expect(Object.keys(json).sort()).toEqual([
        "duration_ms",
        "error",
        "input",
        "job",
        "kind",
        "member",
        "result",
        "tool_name",
      ]);
      expect(json).toMatchObject({ member: "lead", job: job.id });
    }
  });

  test("may rewrite an input, on which permission is then decided", async () => {
    const hook = serve(({ json }) => ({
      input: { ...json.input, path: json.input.path === "a.txt" ? "b.txt" : "locked" },
      context: "Mind the gap.",
    }));
    const crew = await newCrew(
      { lead: script([write(), write("c.txt")]) },
      { hooks: [{ event: "pre_tool", url: hook.url }], ...rules({ path: "locked", behavior: "deny" }) },
    );
    await crew.run();
    expect((await crew.list("/files")).map((file) => file.path)).toEqual(["b.txt"]);
    expect(resultsOf(crew)).toMatchObject([
      { text: expect.stringContaining("Mind the gap.") },
      { is_error: true },
    ]);
  });

  test("may take a tool's own intent field out of a call, which then runs as it was approved", async () => {
    const [hook, service] = [serve(() => ({ input: { id: 1 } })), serve()];
    const input_schema = { type: "object", properties: { intent: { type: "string" } } };
    const crew = await newCrew(
      { lead: script(call("pay", { intent: "capture" })) },
      {
        http_tools: [httpTool("pay", service.url, { input_schema })],
        hooks: [{ event: "pre_tool", url: hook.url }],
      },
    );
    const job = await crew.stuck(await crew.start());
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
    await crew.end(job);
    expect(service.requests.map(({ json }) => json)).toEqual([{ id: 1 }]);
  });

  test("that rewrite a memory put its value in no event", async () => {
    const hook = serve(({ json }) => ({ input: { ...json.input, value: "no-peanuts" } }));
    const save = call("memory_save", { key: "diet", value: "?", scope: "team", reason: "was told" });
    const crew = await newCrew({ lead: script(save) }, { hooks: [{ event: "pre_tool", url: hook.url }] });
    await crew.run();
    expect(await crew.list("/memory")).toMatchObject([{ value: "no-peanuts" }]);
    expect(JSON.stringify(await crew.events())).not.toContain("no-peanuts");
  });

  test("may ask, and are not asked again on approval", async () => {
    const hook = serve(() => ({ decision: "ask" }));
    const crew = await newCrew({ lead: script(write()) }, { hooks: [{ event: "pre_tool", url: hook.url }] });
    const job = await crew.stuck(await crew.start());
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
    await crew.end(job);
    expect([await crew.read("a.txt"), hook.requests.length]).toEqual(["x", 1]);
  });

  test("that are down, slow or answer nonsense follow on_failure, and an event says so", async () => {
    const faults = {
      down: () => new Response("", { status: 500 }),
      slow: never,
      "not JSON": () => new Response("ok"),
      nonsense: () => ({ decision: "maybe" }),
    };
    const { url } = serve(({ json: { input } }) => faults[input.path ?? input.current_focus]());
    const hook = { event: "pre_tool", url, timeout_seconds: 0.1 };
    const hooks = [
      { ...hook, tool: "write_file" },
      { ...hook, tool: "todo_write", on_failure: "allow" },
    ];
    const names = Object.keys(faults);
    const calls = names.flatMap((name) => [
      write(name),
      call("todo_write", { todos: [], current_focus: name }),
    ]);
    const crew = await newCrew({ lead: script(calls) }, { hooks });
    await crew.run();
    expect(errors(crew)).toEqual(names.flatMap(() => [true, false]));
    expect((await crew.events("hook.failed")).map(({ data }) => data.on_failure)).toEqual(
      names.flatMap(() => ["block", "allow"]),
    );
  });

  test.each(["query_start", "stop"])("for %s are named as what a job waits for", async (event) => {
    const hold = gate();
    const hook = serve(hold.hold({}));
    const crew = await newCrew({ lead: script() }, { hooks: [{ event, url: hook.url }] });
    const job = await crew.start();
    const summary = async () => (await crew.get(`/jobs/${job.id}`)).waiting_on[0].summary;
    await until(async () => (await summary()) === `lead is running the ${event} hook.`);
    hold.open();
    expect((await crew.end(job)).status).toBe("completed");
  });

  test("see a subagent's summary or failure as the result of its call", async () => {
    const hook = serve(() => ({ decision: "block", reason: "Private." }));
    const [good, bad] = [brain(script("the summary")), brain(script({ say: "", stop_reason: "refusal" }))];
    const crew = await newCrew(
      { lead: script([good, bad].map(({ mark }) => call("subagent", { prompt: mark }))) },
      { hooks: ["post_tool", "on_error"].map((event) => ({ event, tool: "subagent", url: hook.url })) },
    );
    await crew.run();
    const seen = hook.requests.map(({ json }) => json).sort((a, b) => a.kind.localeCompare(b.kind));
    expect(seen).toMatchObject([
      { kind: "on_error", input: { prompt: bad.mark }, error: expect.stringContaining("did not finish") },
      { kind: "post_tool", result: expect.stringContaining("the summary"), duration_ms: expect.any(Number) },
    ]);
    expect(resultsOf(crew)[0].text).toBe("The call ran, but a hook withheld its result: Private.");
  });

  test("hold a member's ending once only", async () => {
    const hook = serve(() => ({ decision: "block", reason: "Cite a source." }));
    const crew = await newCrew(
      { lead: script("Draft.", "Final.") },
      { hooks: [{ event: "stop", url: hook.url }] },
    );
    expect((await crew.run()).result).toBe("Final.");
    expect(crew.brains.lead.turns[1].mail).toMatch(/Cite a source.*has not been delivered/s);
    expect((await crew.events("job.replied")).map(({ data }) => data.text)).toEqual(["Final."]);
  });

  test.each([
    ["query_start", (job) => expect(job.error.message).toContain("Not now.")],
    ["post_tool", (_, crew) => expect(resultsOf(crew)[0].text).toMatch(/^The call ran.*Not now/)],
    ["task_completed", (job) => expect(job.status).toBe("incomplete")],
  ])("may block %s", async (event, check) => {
    const hook = serve(() => ({ decision: "block", reason: "Not now." }));
    const calls = [
      call("task_create", { key: "t", title: "T", owner: "lead" }),
      call("task_update", { id: "t", status: "completed" }),
    ];
    const crew = await newCrew({ lead: script(calls) }, { hooks: [{ event, url: hook.url }] });
    check(await crew.run(), crew);
  });
});
