import { describe, expect } from "vitest";
import { listAll } from "../../src/client/index.ts";
import { call, gate, script, until } from "../support/server.ts";
import { ASK_BEFORE_WRITING, server, shows, test } from "./desk.ts";

describe.concurrent("a job", () => {
  test("is sent, watched, approved and read, with no console error", async ({ newDesk }) => {
    const drafting = gate();
    const report = ({ heard }) => (heard.includes("It is written") ? "The note is ready." : "Still waiting.");
    const content = "First line\nSecond line\n";
    const { team, key, open } = await newDesk(
      {
        lead: script(
          call("send_message", { to: "writer", content: "Write the note." }),
          "Handed over.",
          report,
          report,
        ),
        writer: script(
          drafting.hold(call("write_file", { path: "note.txt", content, intent: "Keep the note" })),
          "I have asked.",
          "It is written.",
        ),
      },
      { permissions: ASK_BEFORE_WRITING },
    );
    const { page, card, button, view, errors, requested } = await open();
    await shows(card("Waiting on"), "The team is idle");

    await page.getByLabel("What should the team do?").fill("Write a note.");
    await page.keyboard.press("Control+Enter");
    await shows(card("Waiting on"), /writer is waiting for .* to answer/);
    await shows(page.locator(".step"), /lead → writer.*Write the note\./);
    expect(await page.getByRole("list", { name: "Lanes" }).innerText()).toBe("human\nlead\nwriter");

    drafting.open();
    await shows(card("Waiting on"), "You, for 1 decision.");
    expect(await card("Waiting on").locator("dd").allTextContents()).toEqual(['"note.txt"', content]);
    await until(async () => (await page.title()).startsWith("(1)"));
    await page.getByLabel("Reason (optional)").press("Enter");
    expect((await team.requests.list()).data).toMatchObject([{ status: "pending" }]);
    await button("Approve").click();
    await shows(card("Result"), "The note is ready.");

    await view("Files");
    await page.getByRole("link", { name: "note.txt" }).click();
    await shows(card("note.txt"), "Second line");
    await view("Cost");
    await shows(card("Cost by day").locator("tbody tr"), new Date().toISOString().slice(0, 4));

    expect((await team.jobs.list()).data).toMatchObject([{ status: "completed", content: "Write a note." }]);
    expect(errors).toEqual([]);
    expect([page.url(), ...requested].filter((url) => url.includes(key))).toEqual([]);
  });

  test("takes a rejection with its reason, and an answer to a question", async ({ newDesk }) => {
    const lead = script(
      [call("write_file", { path: "a.txt", content: "a" })],
      call("ask_human", { question: "Which colour?" }),
    );
    const { team, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    const job = await team.jobs.run("Go.");
    const { page, button, card } = await open("view=approvals");
    await page.getByLabel("Reason (optional)").fill("Not there.");
    await button("Reject").click();
    await page.getByLabel("Your answer").fill("Green.");
    await page.keyboard.press("Enter");
    await shows(card("To decide"), "Nothing to decide");
    expect((await team.requests.list({ job_id: job.id })).data).toMatchObject([
      { status: "rejected", reason: "Not there." },
      { answer: "Green." },
    ]);
  });

  test("does not let a double click approve the request that comes next", async ({ newDesk }) => {
    const write = (path) => call("write_file", { path, content: "a" });
    const { team, open } = await newDesk(
      { lead: script([write("a"), write("b")]) },
      { permissions: ASK_BEFORE_WRITING },
    );
    await team.jobs.run("Go.");
    const { page, button, card } = await open();
    await shows(card("Waiting on"), "2 decisions");
    await button("Approve").first().click();
    await shows(card("Waiting on"), "1 decision.");
    await button("Approve").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button("Reject").click();
    await shows(card("Waiting on"), "The team is idle");
    expect((await team.requests.list()).data).toMatchObject([{ status: "approved" }, { status: "rejected" }]);
  });

  test("shows live text, and can be steered and cancelled", async ({ newDesk }) => {
    const { team, open } = await newDesk({
      lead: script({ say: "So far I have found", interrupt: "stall" }),
    });
    const { page, card, button, view, errors } = await open("view=members");
    await shows(page.getByRole("status"), "live");
    const job = await team.jobs.create("Look into it.");
    await shows(card("Transcript of lead").locator(".live-text"), "So far I");
    await shows(card("Roster"), "working");

    await view("Jobs");
    await page.getByRole("link", { name: "Look into it." }).click();
    await page.getByLabel("Message to this job").fill("Only this week.");
    await button("Send").click();
    await shows(page.locator(".step"), /human → lead.*Only this week\./);
    page.once("dialog", (dialog) => dialog.accept());
    await button("Cancel job").click();
    await card("Result").waitFor();
    expect((await team.jobs.get(job.id)).status).toBe("cancelled");
    expect(errors).toEqual([]);
  });

  test("draws each task to the right of what it depends on", async ({ newDesk }) => {
    const task = (key, ...dependencies) =>
      call("task_create", { key, title: key, dependencies, labels: ["x"] });
    const lead = script([
      task("plan"),
      task("left", "plan"),
      task("right", "plan"),
      task("ship", "left", "right"),
    ]);
    const { team, open } = await newDesk({ lead });
    await team.jobs.run("Lay it out.");
    const { page, card } = await open("view=tasks");
    const node = (title) => page.locator(".node", { hasText: title });
    await node("ship").click();
    await shows(card("ship"), "left (blocking)");
    const [plan, left, right, ship] = await Promise.all(
      ["plan", "left", "right", "ship"].map((title) => node(title).boundingBox()),
    );
    expect([plan.x < left.x, left.x === right.x, left.y !== right.y, right.x < ship.x]).not.toContain(false);
    expect(await page.locator(".edge").count()).toBe(4);

    await node("plan").click();
    await card("plan").getByRole("button", { name: "Assign" }).click();
    await until(async () => (await team.jobs.list()).data.length === 2, "the edit to open a job");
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

    const places = ["overview", `jobs&id=${job.id}`, "approvals", "tasks", "members", "memory", "schedules"];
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

describe("a long job", () => {
  test("of 5,000 events keeps the page small, while it runs and after", async ({ newDesk }) => {
    // A tool that does not exist gives its two events at the least cost to the server.
    const turns = Array.from({ length: 10 }, (_, turn) =>
      Array.from({ length: 250 }, (_, n) => call("look", { intent: `Look ${turn * 250 + n}` })),
    );
    const start = gate();
    const { team, open } = await newDesk(
      { lead: script(start.hold(turns[0]), ...turns.slice(1), "All seen.") },
      { limits: { job_usd: 1000, daily_usd: 1000 } },
    );
    const job = await team.jobs.create("Look many times.");
    const { page, card, errors } = await open(`view=jobs&id=${job.id}`);
    await shows(page.locator(".step"), "Look many times.");
    await page.evaluate(() => {
      const count = () => {
        window.mostElements = Math.max(window.mostElements ?? 0, document.getElementsByTagName("*").length);
      };
      new MutationObserver(count).observe(document.body, { childList: true, subtree: true });
    });
    start.open();
    await team.jobs.wait(job.id);
    await shows(page.locator(".step"), "job completed");
    const events = await listAll((page) => team.events.list({ ...page, job_id: job.id }));
    expect(events.length).toBeGreaterThan(5000);
    const compactions = events.filter(({ type }) => type === "context.compacted").length;
    await shows(card("Timeline"), `of ${(2503 + compactions).toLocaleString("en")} steps`);
    expect(await page.evaluate(() => window.mostElements)).toBeLessThan(1500);

    await page.reload();
    await page.getByRole("slider").fill("201");
    await page.locator(".step").first().click();
    await shows(page.locator(".step-details"), "Look 200");
    expect(errors).toEqual([]);
  });
});
