import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { ROOT } from "../../src/cli/package.ts";
import { Kumi, listAll } from "../../src/client/index.ts";
import {
  ADMIN_TOKEN,
  brain,
  call,
  gate,
  script,
  startServer,
  type TestServer,
  until,
} from "../support/server.ts";
import { launchBrowser, openTab } from "./browser.ts";

let server: TestServer;
let browser: Browser;

beforeAll(async () => {
  [server, browser] = await Promise.all([startServer(), launchBrowser()]);
});
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
afterAll(() => Promise.all([browser?.close(), server?.stop()]));

const ASK_BEFORE_WRITING = { rules: [{ tool: "write_file", behavior: "ask" }] };

/** A tenant of its own, with a team whose members follow these scripts. */
async function newDesk(thinkers = {}, config = {}) {
  const tenant = `t-${crypto.randomUUID().slice(0, 8)}`;
  const { api_key: key } = await server.admin.tenants.save(tenant);
  const kumi = new Kumi({ url: server.url, key });
  const team = kumi.team("desk");
  const members = Object.entries(thinkers).map(([name, think]) => ({
    name,
    instructions: brain(think).mark,
  }));
  await team.apply({ members, ...config });
  const open = (place = "", options?: BrowserContextOptions) =>
    openTab(browser, `${server.url}/#key=${key}&${place}`, options);
  return { key, kumi, team, open };
}

/** Waits until one of the elements has the text. */
const shows = (locator, text) => locator.filter({ hasText: text }).first().waitFor();

describe("what is served", () => {
  test("the whole dashboard is under 150 KB gzipped", async () => {
    const names = readdirSync(join(ROOT, "src", "dashboard", "static")).filter((name) => name !== "_headers");
    let bytes = 0;
    for (const name of [...names, "dashboard.js", "dashboard.css"]) {
      const response = await fetch(`${server.url}/${name}`);
      expect(response.status).toBe(200);
      bytes += gzipSync(await response.arrayBuffer()).length;
    }
    expect(bytes).toBeLessThan(150_000);
  });

  test("other paths still reach the Worker", async () => {
    for (const path of ["/v1/nothing", "/nothing", "/_headers"]) {
      const response = await fetch(server.url + path);
      expect([response.status, (await response.json()).error.code]).toEqual([404, "not_found"]);
    }
  });

  test("the policy refuses markup made from a string", async () => {
    const { page, errors } = await openTab(browser, server.url);
    const write = () => page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>bold</b>"));
    await expect(write()).rejects.toThrow(/TrustedHTML/);
    await until(() => errors.length > 0);
    const policy = (await fetch(server.url)).headers.get("content-security-policy");
    expect(policy).toMatch(
      /^default-src 'none'; script-src 'self'; .*connect-src 'self';.*frame-ancestors 'none'/,
    );
  });
});

describe("a job", () => {
  test("is sent, watched, approved and read, with no console error", async () => {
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

  test("takes a rejection with its reason, and an answer to a question", async () => {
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

  test("does not let a double click approve the request that comes next", async () => {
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

  test("shows live text, and can be steered and cancelled", async () => {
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

  test("draws each task to the right of what it depends on", async () => {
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

  test("of 5,000 events keeps the page small, while it runs and after", async () => {
    const turns = Array.from({ length: 50 }, (_, turn) =>
      Array.from({ length: 50 }, (_, n) => call("task_list", { intent: `Look ${turn * 50 + n}` })),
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
    expect((await listAll((page) => team.events.list({ ...page, job_id: job.id }))).length).toBeGreaterThan(
      5000,
    );
    await shows(card("Timeline"), "of 2,503 steps");
    expect(await page.evaluate(() => window.mostElements)).toBeLessThan(1500);

    await page.reload();
    await page.getByRole("slider").fill("1001");
    await page.locator(".step").first().click();
    await shows(page.locator(".step-details"), "Look 1000");
    expect(errors).toEqual([]);
  });
});

describe("text from models, tools and users", () => {
  test("stays text in every view", async () => {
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

describe("members, files, memory and schedules", () => {
  test("a member is stopped and revived", async () => {
    const { team, open } = await newDesk({ writer: script() });
    const { page, button } = await open("view=members&id=writer");
    page.once("dialog", (dialog) => dialog.accept());
    await button("Stop").click();
    await button("Revive").click();
    await button("Stop").waitFor();
    const changes = (await team.events.list()).data.filter(({ member }) => member === "writer");
    expect(changes).toMatchObject([{ data: { status: "shutdown" } }, { data: { revived: true } }]);
  });

  test("a picture is shown, and any file is downloaded whole", async () => {
    const { team, open } = await newDesk();
    const picture = readFileSync(join(ROOT, "docs", "images", "dashboard.png"));
    await team.files.write("shots/a & b+c.png", picture);
    const { page, errors } = await open("view=files");
    await page.getByRole("link", { name: "a & b+c.png" }).click();
    await page.locator(".picture").evaluate((image) => image.decode());
    const [download] = await Promise.all([page.waitForEvent("download"), page.getByText("Download").click()]);
    expect(readFileSync(await download.path()).equals(picture)).toBe(true);
    expect(errors).toEqual([]);
  });

  test("a doubtful memory is kept, found and forgotten", async () => {
    const save = {
      key: "opening",
      value: "We open at nine.",
      scope: "team",
      reason: "A guess",
      confidence: "low",
    };
    const { team, open } = await newDesk({ lead: script(call("memory_save", save)) });
    await team.jobs.run("Remember.");
    const { page, card, button } = await open("view=memory");
    await button("Keep").click();
    await shows(card("Remembered"), save.value);
    await page.getByLabel("Search memory").fill("closing");
    await shows(card("Remembered"), "No match");
    await page.getByLabel("Search memory").fill("nine");
    page.once("dialog", (dialog) => dialog.accept());
    await button("Forget").click();
    await shows(card("Remembered"), "No match");
    expect((await team.memory.list()).data).toEqual([]);
  });

  test("a schedule is run and paused", async () => {
    const { team, open } = await newDesk();
    await team.schedules.save("yearly", {
      cron: "0 0 1 1 *",
      task_template: { title: "Count", owner: "lead" },
    });
    const { card, button } = await open("view=schedules");
    await button("Run now").click();
    await shows(card("yearly"), "run by hand");
    await button("Pause").click();
    await button("Resume").waitFor();
    expect(await team.schedules.get("yearly")).toMatchObject({ paused: true, last_runs: [{ manual: true }] });
  });
});

describe("keys", () => {
  const stored = (page) => page.evaluate(() => [sessionStorage["kumi.key"], localStorage["kumi.key"]]);

  test("a wrong one is explained, and a right one is kept for the tab, or if asked, the device", async () => {
    const { key } = await newDesk();
    const { page, card, button, requested } = await openTab(browser, server.url);
    const signIn = async (typed) => {
      await page.getByLabel("API key").fill(typed);
      await page.keyboard.press("Enter");
    };
    await signIn("wrong");
    await shows(page.getByRole("alert"), "This key is not known");
    await signIn("鍵");
    await shows(page.getByRole("alert"), "That is not a key");
    await signIn(key);
    await card("Send work").waitFor();
    expect(await stored(page)).toEqual([key, undefined]);

    await button("Sign out").click();
    await page.getByLabel("Remember it on this device").check();
    await signIn(key);
    await card("Send work").waitFor();
    await page.reload();
    await card("Send work").waitFor();
    expect(await stored(page)).toEqual([undefined, key]);
    await button("Sign out").click();
    expect(await stored(page)).toEqual([undefined, undefined]);
    expect(requested.filter((url) => url.includes(key))).toEqual([]);
  });

  test("the admin token is asked for a tenant, and a tenant with no team is told what to do", async () => {
    await server.admin.tenants.save("bare");
    const { page, button } = await openTab(browser, server.url);
    await page.getByLabel("API key").fill(ADMIN_TOKEN);
    await button("Sign in").click();
    await page.getByLabel("Tenant").fill("bare");
    await button("Sign in").click();
    await shows(page.getByRole("main"), "kumi apply team.yaml");
  });

  test("a refused message stays in its box, and a deleted key signs the page out", async () => {
    const { kumi, team } = await newDesk();
    const reader = await kumi.keys.create({ name: "reader", scopes: ["decide"] });
    const { page, button } = await openTab(browser, `${server.url}/#key=${reader.key}`);
    const box = page.getByLabel("What should the team do?");
    await box.fill("Do it.");
    await button("Send").click();
    await shows(page.getByRole("alert"), "write scope");
    expect(await box.inputValue()).toBe("Do it.");

    await kumi.keys.delete(reader.id);
    await team.jobs.run("Anything.");
    await page.getByLabel("API key").waitFor();
    await shows(page.getByRole("alert"), "does not accept that key");
    expect(await stored(page)).toEqual([undefined, undefined]);
  });
});

describe("the page", () => {
  test("fits a phone in every view, and follows the system's theme until one is chosen", async () => {
    const long = "x".repeat(400);
    const lead = script(
      call("task_create", { title: long }),
      call("write_file", { path: "a", content: long }),
    );
    const { team, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    const job = await team.jobs.run({ content: long, thread: long.slice(200) });
    const { page, errors } = await open("", { viewport: { width: 360, height: 740 }, colorScheme: "dark" });
    await page.getByRole("navigation").waitFor();
    const views = await page
      .locator("nav a")
      .evaluateAll((all) => all.map((a) => [a.hash, a.firstChild.data]));
    for (const [link, heading] of [[`#view=jobs&id=${job.id}`, "xxx"], ...views]) {
      await page.goto(`${server.url}/${link}`);
      await shows(page.locator("main h1"), heading === "Overview" ? "desk" : heading);
      await until(async () => (await page.locator(".loading").count()) === 0);
      expect([link, await page.evaluate(() => document.documentElement.scrollWidth)]).toEqual([link, 360]);
    }
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const dark = await background();
    await page.getByLabel("Theme").selectOption("light");
    await page.reload();
    expect(await background()).not.toBe(dark);
    expect(errors).toEqual([]);
  });

  test("works by keyboard alone", async () => {
    const lead = script(call("write_file", { path: "a.txt", content: "a" }));
    const { team, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    await team.jobs.run("Write.");
    const { page, button } = await open();
    await button("Approve").waitFor();
    // Skip to the content, then pass the job's link, the reason and Reject.
    for (const key of ["Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await until(async () => (await team.requests.list({ status: "approved" })).data.length === 1);
  });

  test("says what a link names that is not there", async () => {
    const { open } = await newDesk();
    const { page } = await open("view=jobs&id=job_none");
    await shows(page.getByRole("alert"), "job_none");
    await page.goto(`${server.url}/#team=nobody`);
    await shows(page.getByRole("alert"), "nobody");
    await shows(page.getByRole("status"), "disconnected");
  });

  test("reconnects by itself, and shows what it missed", async () => {
    const { team, open } = await newDesk();
    const { page, card } = await open();
    await shows(page.getByRole("status"), "live");
    await page.getByLabel("What should the team do?").fill("Half a thought");
    await server.kill();
    await shows(page.getByRole("status"), "reconnecting");

    await page.context().setOffline(true);
    await server.restart();
    await team.jobs.run("Sent meanwhile.");
    await page.context().setOffline(false);
    await shows(card("Recent jobs"), "Sent meanwhile.");
    await shows(page.getByRole("status"), "live");
    await team.jobs.run("Sent after.");
    await shows(card("Recent jobs"), "Sent after.");
    expect(await page.getByLabel("What should the team do?").inputValue()).toBe("Half a thought");
  });
});
