import { describe, expect } from "vitest";
import { call, gate, script, until } from "../../support/server.ts";
import { drop, loseReply, shows } from "../browser.ts";
import { ASK_BEFORE_WRITING, server, test } from "../desk.ts";

describe.concurrent("a conversation", () => {
  test("takes a message with files, an approval and an answer in line, and a follow-up in its thread", async ({
    newDesk,
  }) => {
    const content = "First line\n**Second** line\n";
    const lead = script(
      call("write_file", { path: "note.txt", content, intent: "Keep the note" }),
      "I have asked.",
      call("ask_human", { question: "Which colour?" }),
      "Waiting.",
      "It is **green**.",
      [call("finish", { result: "Given to finish." })],
      "",
    );
    const { team, key, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    const { page, button, errors, requested } = await open();
    const turns = page.getByRole("log");
    await button("New thread").click();
    await page.getByLabel("Name of the thread").fill("notes");
    await button("Start").click();
    await shows(page.locator("h1"), "Conversation in notes");

    await page
      .locator("[type=file]")
      .setInputFiles({ name: "a.csv", mimeType: "text/csv", buffer: Buffer.from("1,2") });
    await shows(page.getByLabel("Files to send"), "a.csv");
    await drop(page.getByLabel("Message"), { "b.csv": "3,4" });
    await shows(page.getByLabel("Files to send"), "b.csv");
    await page.getByLabel("Message").fill("Write a note.");
    await page.keyboard.press("Enter");
    await shows(turns, "I have asked.");
    expect(await turns.locator("dd").allTextContents()).toEqual(['"note.txt"', content]);
    await until(async () => (await page.title()).startsWith("(1)"));
    await page.getByLabel("Reason (optional)").press("Enter");
    await button("Approve").click();

    await shows(turns, "Waiting.");
    await page.getByLabel("Your answer").fill("Green,");
    await page.keyboard.press("Shift+Enter");
    await page.keyboard.type("dark.");
    await page.keyboard.press("Enter");
    await shows(turns.locator("footer"), "completed");
    // Until the box has heard that the job is over, it would first try to steer that job.
    await page.getByPlaceholder("What should the team do?").fill("Once more.");
    await button("Send").click();
    await shows(turns, "Given to finish.");

    const order =
      /Write a note.*approved.*I have asked.*Which colour.*answered.*dark.*It is green.*Once more.*Given to/s;
    expect(await turns.innerText()).toMatch(order);
    expect((await team.requests.list()).data).toMatchObject([
      { status: "approved" },
      { answer: "Green,\ndark." },
    ]);
    expect((await team.jobs.list()).data).toMatchObject([{ thread: "notes" }, { thread: "notes" }]);
    await turns.getByRole("link", { name: "b.csv" }).click();
    await shows(page.locator(".preview"), "3,4");
    expect(errors).toEqual([]);
    expect([page.url(), ...requested].filter((url) => url.includes(key))).toEqual([]);
  });

  test("shows live text, and a steer that is sent again after a lost reply arrives once, whole", async ({
    newDesk,
  }) => {
    const { team, open } = await newDesk({
      lead: script({ say: "So far I have found", interrupt: "stall" }),
    });
    const job = await team.jobs.create("Look into it.");
    const { page, button } = await open();
    await shows(page.locator(".live-text"), "So far I");
    await shows(page.getByLabel("To", { exact: true }), "the open job");
    await loseReply(page, /messages$/);
    const steer = `${"Only this week. ".repeat(150)}The end.`;
    await page.getByLabel("Message").fill(steer);
    await button("Send").click();
    await page.getByRole("alert").waitFor();
    await button("Send").click();
    await until(async () => (await page.getByLabel("Message").inputValue()) === "");
    await shows(page.locator(".speech"), "The end.");
    const events = (await team.events.list({ job_id: job.id })).data;
    expect(events.filter(({ data }) => data.content === steer)).toHaveLength(1);
    await team.jobs.cancel(job.id);
  });

  test("keeps a draft through the job's end, another thread and a reload, and follows up from the job", async ({
    newDesk,
  }) => {
    const working = gate();
    const { team, open } = await newDesk({ lead: script(working.hold("First.")) });
    const job = await team.jobs.create({ content: "Begin.", thread: "side" });
    const { page, card, button, view } = await open(`view=jobs&id=${job.id}`);
    const box = page.getByLabel("Message", { exact: true });
    await box.fill("Half a thought");
    working.open();
    await card("Follow up").waitFor();
    expect(await box.inputValue()).toBe("Half a thought");
    await view("Conversation");
    await page.getByLabel("Thread", { exact: true }).selectOption("side");
    await page.reload();
    expect(await box.inputValue()).toBe("Half a thought");

    await page.goto(`${server.url}/#view=jobs&id=${job.id}`);
    await card("Follow up").waitFor();
    await button("Send").click();
    await shows(page.locator("h1"), "Half a thought");
    expect((await team.jobs.list()).data[1]).toMatchObject({ thread: "side" });
  });

  test("draws Markdown, without its HTML, its images or any link but to the web", async ({ newDesk }) => {
    const wide = `|${" heading |".repeat(30)}\n|${"-|".repeat(30)}\n|${" cell |".repeat(30)}`;
    const text = [
      "# Title",
      wide,
      "```\n<b>a &amp; b</b>\n```",
      "<b id=made>bold</b> Q&amp;A &#169; [web](https://example.com/?a=1&b=2) [bad](javascript:alert(1)) [own](/v1)",
      "![chart](https://example.com/chart.png)",
    ].join("\n\n");
    const plan = [
      "## Steps",
      "| Step | How |\n|-|-|\n| Tidy | `find . | xargs rm -rf` |",
      "| Step |\n|-|\n| a \\| b |",
      "```sh then deploy\nls\u{E0041}\n```",
      '[docs](https://example.com "and push") [](https://example.com/bare) a\u202eb **c&#x202E;d**',
    ].join("\n\n");
    const lead = script(call("submit_plan", { plan }), text);
    const { team, open } = await newDesk({ lead });
    const [member] = (await team.get()).config.members;
    await team.apply({ members: [{ ...member, plan_approval: "human" }] });
    await team.files.write("report.md", `\uFEFF${text.replaceAll("\n", "\r\n")}`);
    await team.files.write("deep.md", ">".repeat(19_000));
    await team.files.write("marks.md", `${"_a *".repeat(4000)} **left as it is**`);
    await team.jobs.run("Go.");
    const { page, errors, requested } = await open();
    await shows(page.locator(".request h4"), "Steps");
    expect(await page.locator(".request td").allInnerTexts()).toEqual(["a | b"]);
    expect(await page.locator(".request").innerText()).toMatch(
      /xargs rm -rf.*sh then deploy.*ls⟨U\+E0041⟩.*docs \(and push\).*bare.* a⟨U\+202E⟩b c⟨U\+202E⟩d/s,
    );

    for (const [place, within] of [
      ["view=conversation", ".speech.reply"],
      ["view=files&id=report.md", ".preview"],
    ]) {
      await page.goto(`${server.url}/#${place}`);
      const drawn = page.locator(`${within} .markdown`);
      await shows(drawn.locator("h3"), "Title");
      expect(await drawn.locator("pre").innerText()).toBe("<b>a &amp; b</b>");
      expect(await drawn.innerText()).toContain(
        "<b id=made>bold</b> Q&A © web [bad](javascript:alert(1)) [own](/v1)",
      );
      const links = await drawn.locator("a").evaluateAll((all) => all.map((a) => a.href));
      expect(links).toEqual(["https://example.com/?a=1&b=2", "https://example.com/chart.png"]);
      expect(
        await drawn.locator(".wide:has(table)").evaluate((box) => box.scrollWidth > box.clientWidth),
      ).toBe(true);
    }
    await page.goto(`${server.url}/#view=files&id=deep.md`);
    await shows(page.locator(".preview"), ">>>>");
    await page.goto(`${server.url}/#view=files&id=marks.md`);
    await shows(page.locator(".preview"), "**left as it is**");
    expect([errors, requested.filter((url) => url.includes("example.com"))]).toEqual([[], []]);
  });
});

describe.concurrent("a transcript", () => {
  test("shows mail once after a compaction, and a reply that was given to finish", async ({ newDesk }) => {
    const lead = script(call("compact"), call("finish", { result: "The total is 7." }), "");
    const { team, open } = await newDesk({ lead });
    await team.jobs.run("Add it up.");
    const { page } = await open("view=members");
    await shows(page.locator(".speech"), "The total is 7.");
    await shows(page.getByRole("log"), "context restarted");
    expect(await page.locator(".speech", { hasText: "Add it up." }).count()).toBe(1);
  });

  test("stays still while it is read", async ({ newDesk }) => {
    const { team, open } = await newDesk({ lead: ({ index }) => `Reply ${index}.${"\n\nMore.".repeat(30)}` });
    await team.jobs.run("One.");
    const { page, button, live, card } = await open("view=members");
    const first = page.getByText("Reply 0.");
    await Promise.all([live(), first.waitFor()]);
    await page.getByRole("log").evaluate((box) => box.scrollTo(0, 20));
    await button("Jump to the latest").waitFor();
    const within = () =>
      first.evaluate(
        (line) => line.getBoundingClientRect().y - line.closest("[role=log]").getBoundingClientRect().y,
      );
    const place = await within();
    const reloaded = page.waitForResponse(
      async (reply) => reply.url().includes("/messages") && (await reply.text()).includes("Reply 1."),
    );
    await team.jobs.run("Two.");
    await reloaded;
    await shows(card("Roster"), "idle");
    expect(await within()).toBe(place);
    await button("Jump to the latest").click();
    await shows(page.getByRole("log"), "Reply 1.");
  });
});

describe.concurrent("text from models, tools and users", () => {
  test("stays text in every view", async ({ newDesk }) => {
    const hostile = `<img id=made src=x onerror=alert(1)><script>alert(2)</script>[x](javascript:alert(3))&amp;`;
    const lead = script(
      call("task_create", { title: hostile, description: hostile, labels: ["x"] }),
      call("memory_save", { key: "k", value: hostile, scope: "team", reason: hostile }),
      call("write_file", { path: "a.txt", content: `${hostile}\u202etxt.exe`, intent: hostile }),
      hostile,
    );
    const { team, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    await team.files.write("page.html", hostile);
    await team.schedules.save("daily", { cron: "0 0 1 1 *", task_template: { title: hostile } });
    const job = await team.jobs.run({ content: hostile, thread: hostile, user: hostile });
    const { page, errors } = await open();

    const places = [
      "conversation",
      "overview",
      `jobs&id=${job.id}`,
      "approvals",
      "tasks",
      "members",
      "memory",
      "schedules",
    ];
    for (const place of [...places, "files&id=page.html"]) {
      await page.goto(`${server.url}/#thread=${encodeURIComponent(hostile)}&view=${place}`);
      await until(async () => (await page.title()).toLowerCase().includes(place.replace(/&.*/, "")));
      await shows(page.locator("main :is(.text, .node)"), hostile);
      expect(await page.locator("#made, body script, [href^='javascript']").count()).toBe(0);
      if (place === "approvals") await shows(page.locator("dd"), "⟨U+202E⟩txt.exe");
    }
    expect(errors).toEqual([]);
  });
});
