import { describe, expect, test } from "vitest";
import { httpTool, newCrew, rules } from "../support/crew.ts";
import { call, gate, script, serve, until } from "../support/model.ts";

const create = (task) => call("task_create", task);
const done = (result = "Done.") => call("task_update", { status: "completed", result });
const decline = (ground, reason = "No.") => call("decline", { ground, reason });
const agree = ({ mail }) =>
  call("respond", { request_id: /request_id (req_\w+)/.exec(mail)[1], approve: true });
/** Completes each task that it is given. */
const worker =
  (result) =>
  ({ mail }) =>
    mail.includes('type="task"') ? done(result) : "";
const errors = (turn) => turn.results.map((result) => result.is_error);
const states = async (crew) => (await crew.list("/tasks")).map((task) => [task.status, task.owner]);

describe("claims", () => {
  test("follow dependencies and policies, and brief the taker", async () => {
    const crew = await newCrew({
      lead: script([
        create({ key: "build", title: "Build", labels: ["Code"] }),
        create({
          key: "test",
          title: "Test",
          description: "Be thorough.",
          role: "QA",
          dependencies: ["build"],
        }),
        create({ title: "Ship", dependencies: ["test"] }),
      ]),
      coder: { think: worker("built-it"), may_claim: ["code"] },
      tester: { think: worker("tested-it"), role: "qa" },
      anyone: { think: worker("shipped-it"), may_claim: "*" },
      idler: worker(),
    });
    expect((await crew.run("the asker's words")).status).toBe("completed");
    expect((await states(crew)).map(([, owner]) => owner)).toEqual(["coder", "tester", "anyone"]);
    for (const words of ["Be thorough.", "built-it", "the asker's words"])
      expect(crew.brains.tester.turns[0].heard).toContain(words);
    expect(crew.brains.lead.turns.at(-1).heard).toMatch(/Completed .*shipped-it/);
    expect(crew.brains.idler.turns).toEqual([]);
    // Two tasks were still open when the coder had completed its own.
    expect(crew.brains.coder.turns[1].mail).toContain("You have no open task in this job");
  });

  test("are reported to the parent when they are handed back", async () => {
    const crew = await newCrew({
      lead: script(create({ title: "Count", owner: "ann" })),
      ann: script(call("task_update", { status: "pending" }), ""),
    });
    await crew.run();
    expect(crew.brains.lead.turns.at(-1).heard).toMatch(/Lost .*Count.*ann handed it back/);
  });

  test("wait for a busy member, and say so", async () => {
    const hold = gate();
    const crew = await newCrew({
      lead: script(create({ title: "Later", owner: "ann" })),
      ann: script(hold.hold("Free."), done()),
    });
    await crew.start("Busy.", { to: "ann" });
    await hold.reached();
    const job = await crew.start();
    await until(async () => (await crew.events("job.replied")).length);
    expect(await crew.get(`/jobs/${job.id}`)).toMatchObject({
      status: "running",
      waiting_on: [{ kind: "task", summary: expect.stringContaining("when ann is free") }],
    });
    hold.open();
    expect((await crew.end(job)).status).toBe("completed");
  });

  test("are lost by ending twice, and the task goes to another", async () => {
    const crew = await newCrew({
      lead: script(create({ title: "Work", labels: ["w"] })),
      lazy: { think: () => "All done!", may_claim: ["w"] },
      keen: { think: worker(), may_claim: ["w"] },
    });
    expect((await crew.run()).status).toBe("completed");
    expect(await states(crew)).toEqual([["completed", "keen"]]);
    expect(crew.brains.lazy.turns).toHaveLength(2);
    expect(crew.brains.lazy.turns[1].mail).toMatch(/You still hold.*has not been delivered/s);
    expect(crew.brains.lead.turns.at(-1).heard).toMatch(/Lost .*stopped without completing/);
    const [{ id }] = await crew.list("/tasks");
    expect((await crew.raw("PATCH", `/tasks/${id}`, { status: "pending" })).status).toBe(409);
  });

  test("are kept while the holder waits for a person or a delegate", async () => {
    const crew = await newCrew({
      lead: script(create({ title: "Work", owner: "ann" })),
      ann: ({ calls, heard }) => {
        const next = [
          call("ask_human", { question: "Which?" }),
          heard.includes("blue") && call("send_message", { to: "bob", content: "Paint." }),
          heard.includes("painted") && done(),
        ];
        return next[calls.length] || "";
      },
      bob: script("painted"),
    });
    const job = await crew.start();
    await crew.stuck(job);
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { answer: "blue" });
    expect((await crew.end(job)).status).toBe("completed");
    expect(crew.brains.ann.turns.at(-1).heard).not.toContain("You still hold");
  });

  test("do not hang on a delegate that ends in silence", async () => {
    const hold = gate();
    const crew = await newCrew({
      lead: script(create({ title: "Work", owner: "ann" })),
      ann: script(call("send_message", { to: "bob", content: "Help." }), "Waiting.", done()),
      bob: script(hold.hold("")),
    });
    const job = await crew.start();
    await until(async () => crew.brains.ann.turns[1] && (await crew.get("/members/ann")).status === "idle");
    hold.open();
    expect((await crew.end(job)).status).toBe("completed");
    expect(crew.brains.ann.turns[2].mail).toContain("Nothing else is happening");
  });

  test("are freed when their holder is stopped", async () => {
    const hold = gate();
    const crew = await newCrew({
      lead: script(create({ title: "Work", labels: ["w"] })),
      ann: { think: script(hold.hold(done())), may_claim: ["w"] },
      bob: { think: worker(), may_claim: ["w"] },
    });
    const job = await crew.start();
    await hold.reached();
    await crew.post("/members/ann/stop");
    expect((await crew.end(job)).status).toBe("completed");
    expect(await states(crew)).toEqual([["completed", "bob"]]);
    expect(crew.brains.lead.turns.at(-1).heard).toMatch(/Lost .*stopped by a person/);
  });
});

describe("the board refuses", () => {
  test("cycles, missing dependencies, repeated keys and unknown owners, and keeps nothing of them", async () => {
    const crew = await newCrew({
      lead: script([
        create({ key: "a", title: "A" }),
        create({ key: "b", title: "B", dependencies: ["a"] }),
        call("task_update", { id: "a", dependencies: ["b"], result: "half" }),
        call("task_update", { id: "a", dependencies: ["a"] }),
        create({ title: "C", dependencies: ["nothing"] }),
        create({ key: "a", title: "D" }),
        create({ title: "E", owner: "nobody" }),
        call("task_update", { id: "b", status: "completed" }),
        call("task_list"),
      ]),
    });
    expect((await crew.run()).status).toBe("incomplete");
    const { results } = crew.brains.lead.turns[1];
    expect(errors({ results })).toEqual([false, false, true, true, true, true, true, true, false]);
    expect(results[2].text).toContain("cycle");
    expect(results[8].text).toMatch(/"B".*blocked by/);
    expect((await crew.list("/tasks")).map((task) => [task.title, task.result])).toEqual([
      ["A", null],
      ["B", null],
    ]);
  });

  test("a member that completes, claims or cancels what is not its own", async () => {
    const hold = gate();
    const meddle = [
      call("task_update", { id: "t", status: "completed" }),
      call("task_claim", { id: "t" }),
      call("task_update", { id: "t", status: "cancelled" }),
    ];
    const crew = await newCrew({
      lead: script([
        create({ key: "t", title: "T", owner: "ann" }),
        call("send_message", { to: "bob", content: "Meddle." }),
      ]),
      ann: script(hold.hold([call("task_update", { status: "cancelled" }), done()])),
      bob: { may_claim: "*", think: script(meddle) },
    });
    const job = await crew.start();
    await until(() => crew.brains.bob.turns[1]);
    hold.open();
    await crew.end(job);
    expect(errors(crew.brains.bob.turns[1])).toEqual([true, true, true]);
    expect(errors(crew.brains.ann.turns[1])).toEqual([true, false]);
  });
});

test("cancelling a task says what becomes of its dependants", async () => {
  const crew = await newCrew({
    lead: script([
      create({ key: "a", title: "A" }),
      ...["B", "C", "D", "E"].map((title) => create({ title, owner: "ann", dependencies: ["a"] })),
      call("task_update", { id: "a", status: "cancelled" }),
    ]),
    ann: worker(),
  });
  expect((await crew.run()).status).toBe("incomplete");
  expect(crew.brains.lead.turns[1].results.at(-1).text).toMatch(/stay blocked.*"B".*"C".*"D".*"E"/);
  expect(crew.brains.ann.turns).toEqual([]);
});

describe("a decline", () => {
  test("needs a ground that the member has, and unsafe always counts", async () => {
    const crew = await newCrew({
      lead: ({ calls, mail }) => {
        if (mail.includes("no backup")) return call("task_update", { id: "t", owner: "dba" });
        return calls.length ? "" : create({ key: "t", title: "Drop it", owner: "dba" });
      },
      dba: { may_refuse: [], think: script([decline("out_of_role"), decline("unsafe", "no backup")], "") },
    });
    expect((await crew.run()).status).toBe("incomplete");
    expect(errors(crew.brains.dba.turns[1])).toEqual([true, false]);
    expect(crew.brains.lead.turns.at(-1).results[0].text).toContain("as unsafe");
    expect((await crew.list("/tasks"))[0].declines).toEqual([
      { member: "dba", ground: "unsafe", reason: "no backup" },
    ]);
  });

  test("of an instruction is reported even with no text", async () => {
    const crew = await newCrew({
      lead: script(call("send_message", { to: "ann", content: "Do it." })),
      ann: script(decline("out_of_role", "not my field"), ""),
    });
    await crew.run();
    expect(crew.brains.lead.turns.at(-1).heard).toContain("not my field");
  });
});

describe("a person's task", () => {
  test("opens a job that its taker owns, and can wait for another job's task", async () => {
    const hold = gate();
    const crew = await newCrew({
      lead: script(),
      ann: script(hold.hold(done("first")), ""),
      bob: worker("second"),
    });
    const first = await crew.post("/tasks", { title: "First", owner: "ann" });
    const second = await crew.post("/tasks", { title: "Second", owner: "bob", dependencies: [first.id] });
    expect(await crew.get(`/jobs/${second.job_id}`)).toMatchObject({
      owner: null,
      waiting_on: [{ kind: "dependency" }],
    });
    hold.open();
    expect(await crew.end(second.job_id)).toMatchObject({
      status: "completed",
      owner: "bob",
      result: "second",
    });
    expect(crew.brains.lead.turns).toEqual([]);
  });

  test.each([
    ["gave up", call("finish", { failed: true, result: "Ann's." })],
    ["gave a result", call("finish", { result: "Ann's." })],
  ])("keeps nothing of an earlier owner that %s", async (_, finish) => {
    const crew = await newCrew({
      ann: { think: script([finish, decline("unsafe")], ""), may_claim: "*" },
      bob: { think: worker("Bob's."), may_claim: "*" },
    });
    const job = await crew.end((await crew.post("/tasks", { title: "Paint", owner: "ann" })).job_id);
    expect(job).toMatchObject({ status: "completed", owner: "bob", result: "Bob's." });
  });

  test("revives a lead that agreed to shut down", async () => {
    const crew = await newCrew({
      lead: script(agree, done()),
      ann: script(call("request_shutdown", { member: "lead", reason: "Rest." })),
    });
    await crew.run("Go.", { to: "ann" });
    expect((await crew.get("/members/lead")).status).toBe("shutdown");
    const task = await crew.post("/tasks", { title: "Paint", owner: "lead" });
    expect((await crew.end(task.job_id)).status).toBe("completed");
  });

  test("that is restarted for such a lead revives it too", async () => {
    const crew = await newCrew({
      lead: script(agree, done()),
      ann: script([
        create({ title: "Paint", labels: ["x"] }),
        call("request_shutdown", { member: "lead", reason: "Rest." }),
      ]),
    });
    await crew.run("Go.", { to: "ann" });
    const [{ id }] = await crew.list("/tasks");
    const { job_id } = await crew.patch(`/tasks/${id}`, { owner: "lead" });
    expect((await crew.end(job_id)).status).toBe("completed");
  });

  test("is stranded when the job that it waits for is cancelled", async () => {
    const crew = await newCrew({ ann: () => gate().wait(), bob: worker() });
    const first = await crew.post("/tasks", { title: "First", owner: "ann" });
    const second = await crew.post("/tasks", { title: "Second", owner: "bob", dependencies: [first.id] });
    await crew.post(`/jobs/${first.job_id}/cancel`);
    expect((await crew.end(second.job_id)).status).toBe("incomplete");
    expect((await states(crew)).map(([status]) => status)).toEqual(["cancelled", "pending"]);
  });

  test("that was left over can be given a dependency by its key", async () => {
    const crew = await newCrew({ lead: script([create({ key: "a", title: "A" }), create({ title: "B" })]) });
    await crew.run();
    const [a, b] = await crew.list("/tasks");
    expect((await crew.patch(`/tasks/${b.id}`, { dependencies: ["a"] })).blocked_by).toEqual([a.id]);
  });

  test("that nobody could take restarts, with its dependants, only when edited", async () => {
    const crew = await newCrew({
      lead: script([
        create({ key: "a", title: "A", labels: ["x"] }),
        create({ title: "B", owner: "ann", dependencies: ["a"] }),
      ]),
      ann: worker(),
    });
    const job = await crew.run();
    await crew.put("", { members: [crew.file.members[0], { ...crew.file.members[1], may_claim: ["x"] }] });
    const [parked] = await crew.list("/tasks");
    expect(parked).toMatchObject({ status: "pending", job_id: job.id });
    const { job_id } = await crew.patch(`/tasks/${parked.id}`, { description: "Try again." });
    expect((await crew.end(job_id)).status).toBe("completed");
    expect(await states(crew)).toEqual([
      ["completed", "ann"],
      ["completed", "ann"],
    ]);
    expect(await crew.get(`/jobs/${job.id}`)).toMatchObject({
      status: "incomplete",
      waiting_on: [{ summary: expect.stringContaining("No member may claim") }, { kind: "dependency" }],
    });
  });
});

test("a worktree is bound to a task by its id, and only to one that exists", async () => {
  const enter = (name, task_id) => call("worktree_enter", { name, task_id });
  const crew = await newCrew({
    lead: script([create({ key: "t", title: "T" }), enter("a", "t"), enter("b", "none")]),
  });
  await crew.run();
  const [task] = await crew.list("/tasks");
  expect(await crew.list("/worktrees")).toMatchObject([{ name: "a", task_id: task.id }]);
});

describe("a task's check", () => {
  test("must pass, and runs with its author's rights", async () => {
    const crew = await newCrew({
      lead: script(create({ title: "Write", owner: "ann", check: "grep -q total report.md" })),
      ann: {
        tools: ["write_file"],
        think: script(done(), [call("write_file", { path: "report.md", content: "total" }), done()]),
      },
    });
    expect((await crew.run()).status).toBe("completed");
    expect(crew.brains.ann.turns[1].results[0].text).toContain("check failed");
  });

  test("cannot borrow its holder's rights, even when its job is retried", async () => {
    const crew = await newCrew(
      {
        lead: script(create({ title: "Write", owner: "ann", check: "touch made.txt" })),
        ann: ({ mail, results }) =>
          mail.includes('type="task"') ? done() : results[0]?.is_error ? decline("upstream_error") : "",
      },
      rules({ member: "lead", tool: "bash", behavior: "deny" }),
    );
    expect((await crew.run()).status).toBe("incomplete");
    const [{ id }] = await crew.list("/tasks");
    const restarted = await crew.end((await crew.patch(`/tasks/${id}`, { owner: "ann" })).job_id);
    const retried = await crew.end(await crew.post(`/jobs/${restarted.id}/retry`));
    expect([restarted.status, retried.status]).toEqual(["incomplete", "incomplete"]);
    expect(await crew.read("made.txt")).toBeNull();
  });
});

describe("a request", () => {
  const write = call("write_file", { path: "a.txt", content: "x" });
  const idIn = (mail) => /req_\w+/.exec(mail)?.[0];
  const responder =
    (first, approve) =>
    ({ mail, calls }) => {
      if (mail.includes('type="request"'))
        return call("respond", { request_id: idIn(mail), approve, reason: "because" });
      return calls.length || !first ? "" : first;
    };

  test("for a plan gates every change until the lead approves, in each job", async () => {
    const attempts = [
      write,
      call("bash", { command: "touch b.txt" }),
      create({ title: "T" }),
      call("bash", { command: "ls" }),
    ];
    const crew = await newCrew({
      lead: responder(null, true),
      ann: {
        plan_approval: "lead",
        think: ({ mail }) => {
          if (mail.includes("Second job")) return write;
          if (mail.includes('type="job"')) return [...attempts, call("submit_plan", { plan: "Write a.txt" })];
          return mail.includes("was approved") ? write : "";
        },
      },
    });
    await crew.run("Go.", { to: "ann" });
    expect(errors(crew.brains.ann.turns[1])).toEqual([true, true, true, false, false]);
    expect([await crew.read("a.txt"), await crew.read("b.txt")]).toEqual(["x", null]);
    expect(await crew.list("/requests")).toMatchObject([{ status: "approved", decided_by: "lead" }]);
    await crew.run("Second job", { to: "ann" });
    expect(errors(crew.brains.ann.turns.at(-1))).toEqual([true]);
  });

  test("for a plan goes to a person while the lead that revived its sender is gated too", async () => {
    const crew = await newCrew({
      lead: {
        plan_approval: "human",
        think: ({ mail }) => {
          if (mail.includes('type="job"')) return call("submit_plan", { plan: "Restart ann." });
          if (mail.includes("Your plan")) return call("request_shutdown", { member: "ann", reason: "Rest." });
          const revive = call("spawn_teammate", { name: "ann", role: "r", prompt: "Wake up." });
          return mail.includes("Your request that") ? revive : "";
        },
      },
      ann: {
        plan_approval: "lead",
        think: (turn) =>
          turn.mail.includes('type="job"') ? call("submit_plan", { plan: "P" }) : responder(null, true)(turn),
      },
    });
    const job = await crew.start();
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
    await crew.end(job);
    await crew.run("Plan.", { to: "ann", unattended: true });
    expect(crew.brains.ann.turns.at(-1).results[0].text).toContain("no person will answer");
  });

  test("is not settled by words or by its sender, and expires after one reminder", async () => {
    const crew = await newCrew({
      lead: () => "Approved!",
      ann: {
        plan_approval: "lead",
        think: script(call("submit_plan", { plan: "P" }), ({ fresh }) =>
          call("respond", { request_id: idIn(fresh), approve: true }),
        ),
      },
    });
    await crew.run("Go.", { to: "ann" });
    expect(crew.brains.ann.turns[2].results[0].is_error).toBe(true);
    expect(crew.brains.lead.turns).toHaveLength(2);
    expect((await crew.list("/requests"))[0].status).toBe("expired");
    expect(crew.brains.ann.turns.at(-1).heard).toContain("expired");
  });

  test("to shut down, once approved, lasts until the lead spawns the name again", async () => {
    const crew = await newCrew({
      lead: ({ mail }) => {
        if (mail.includes("Revive"))
          return call("spawn_teammate", { name: "bob", role: "r", prompt: "Wake up." });
        return mail.includes('type="job"')
          ? call("request_shutdown", { member: "bob", reason: "the first reason" })
          : "";
      },
      bob: responder(null, true),
    });
    await crew.run();
    expect((await crew.get("/members/bob")).status).toBe("shutdown");
    await crew.run("Revive bob.");
    expect((await crew.get("/members/bob")).status).toBe("idle");
    expect(crew.brains.bob.turns.at(-1).heard).toMatch(/the first reason.*Wake up/s);
  });

  test("to shut down, once approved, is reported in the member's other jobs", async () => {
    const crew = await newCrew({
      lead: ({ mail }) => {
        if (mail.includes("First job")) return call("send_message", { to: "ann", content: "Find out." });
        if (mail.includes("Second job")) return call("request_shutdown", { member: "ann", reason: "Rest." });
        return mail.includes("ann shut down before it had finished") ? "Cut short." : "So far so good.";
      },
      ann: script(call("ask_human", { question: "Which?" }), "", agree),
    });
    const first = await crew.stuck(await crew.start("First job"));
    const second = await crew.run("Second job");
    expect([(await crew.end(first)).result, second.result]).toEqual(["Cut short.", "So far so good."]);
  });

  test.each(["stops the run", "is stopped"])(
    "for a held call tells those who share it when its maker %s",
    async (how) => {
      const hold = gate();
      const shop = serve(() => hold.wait());
      const stop = async () =>
        call("runtime_task", { id: (await crew.list("/runtime-tasks"))[0].id, action: "stop" });
      const crew = await newCrew(
        {
          lead: script(call("send_message", { to: "ann", content: "Refund it." })),
          ann: script(call("refund"), "", stop),
          bob: script(call("refund"), ""),
        },
        { http_tools: [httpTool("refund", shop.url)] },
      );
      const job = await crew.stuck(await crew.start());
      const steer = (to) => crew.post(`/jobs/${job.id}/messages`, { to, content: "Go on." });
      await steer("bob");
      await crew.stuck(job);
      await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve: true });
      await hold.reached();
      await (how === "is stopped" ? crew.post("/members/ann/stop") : steer("ann"));
      await crew.end(job);
      hold.open();
      expect(crew.brains.bob.turns.at(-1).mail).toMatch(/has ended as killed.*may have taken effect/s);
    },
  );

  test("expires by alarm, and cannot be decided late", async () => {
    const crew = await newCrew(
      { lead: script(call("ask_human", { question: "Which?" })) },
      { limits: { request_ttl_seconds: 0.3 } },
    );
    await crew.run();
    const [{ id, status }] = await crew.list("/requests");
    expect([
      status,
      (await crew.raw("POST", `/requests/${id}/decision`, { answer: "This." })).status,
    ]).toEqual(["expired", 409]);
  });

  test("for a held call is shared by identical calls, skips later changes, and runs once", async () => {
    const shop = serve(() => "the receipt");
    const refund = call("refund", { cents: 5, intent: "Lost parcel" });
    const crew = await newCrew(
      { lead: script([refund, refund, write, call("finish"), call("team_status")], "Waiting.") },
      { http_tools: [httpTool("refund", shop.url)] },
    );
    const job = await crew.stuck(await crew.start());
    expect(errors(crew.brains.lead.turns[1])).toEqual([false, false, true, true, false]);
    const [request, ...others] = await crew.list("/requests");
    expect([others, job.waiting_on[0].id]).toEqual([[], request.id]);
    expect((await crew.raw("POST", `/requests/${request.id}/decision`, { answer: "yes" })).status).toBe(400);
    await crew.post(`/requests/${request.id}/decision`, { approve: true });
    await crew.end(job);
    expect(shop.requests.map(({ json }) => json)).toEqual([{ cents: 5 }]);
    const { decided_by } = (await crew.list("/requests"))[0];
    expect(
      JSON.parse(atob(shop.requests[0].headers["kumi-context"].replaceAll("-", "+").replaceAll("_", "/"))),
    ).toMatchObject({ approver: decided_by, job: job.id });
    expect(crew.brains.lead.turns.at(-1).mail).toContain("the receipt");
    expect(await crew.list("/runtime-tasks")).toMatchObject([
      { status: "completed", request_id: request.id },
    ]);
  });

  test.each([
    ["rejected", {}, false, "was rejected"],
    ["denied by a newer rule", rules({ tool: "refund", behavior: "deny" }), true, "Denied"],
    [
      "sent elsewhere by a newer file",
      { http_tools: [httpTool("refund", "http://127.0.0.1:9/elsewhere")] },
      true,
      "changed where",
    ],
  ])("for a held call that is %s does not run", async (_, change, approve, heard) => {
    const shop = serve();
    const crew = await newCrew(
      { lead: script(call("refund")) },
      { http_tools: [httpTool("refund", shop.url)] },
    );
    const job = await crew.stuck(await crew.start());
    await crew.put("", { ...crew.file, ...change });
    await crew.post(`/requests/${(await crew.pending()).id}/decision`, { approve });
    await crew.end(job);
    expect(shop.requests).toEqual([]);
    expect(crew.brains.lead.turns.at(-1).mail).toContain(heard);
  });

  test("is cancelled with its job, and is never made in an unattended one", async () => {
    const crew = await newCrew({
      lead: ({ mail }) => (mail.includes('type="job"') ? call("ask_human", { question: "Which?" }) : ""),
    });
    await crew.post(`/jobs/${(await crew.stuck(await crew.start())).id}/cancel`);
    expect((await crew.run("Go.", { unattended: true })).status).toBe("completed");
    expect((await crew.list("/requests")).map((request) => request.status)).toEqual(["cancelled"]);
  });
});
