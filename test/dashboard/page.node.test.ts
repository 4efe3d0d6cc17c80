import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect } from "vitest";
import { ROOT } from "../../src/cli/package.ts";
import { ADMIN_TOKEN, call, script, until } from "../support/server.ts";
import { ASK_BEFORE_WRITING, server, shows, test } from "./desk.ts";

describe.concurrent("what is served", () => {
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

  test("the policy refuses markup made from a string", async ({ visit }) => {
    const { page, errors } = await visit();
    const write = () => page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>bold</b>"));
    await expect(write()).rejects.toThrow(/TrustedHTML/);
    await until(() => errors.length > 0);
    const policy = (await fetch(server.url)).headers.get("content-security-policy");
    expect(policy).toMatch(
      /^default-src 'none'; script-src 'self'; .*connect-src 'self';.*frame-ancestors 'none'/,
    );
  });
});

describe.concurrent("members, files, memory and schedules", () => {
  test("a member is stopped and revived", async ({ newDesk }) => {
    const { team, open } = await newDesk({ writer: script() });
    const { page, button } = await open("view=members&id=writer");
    page.once("dialog", (dialog) => dialog.accept());
    await button("Stop").click();
    await button("Revive").click();
    await button("Stop").waitFor();
    const changes = (await team.events.list()).data.filter(({ member }) => member === "writer");
    expect(changes).toMatchObject([{ data: { status: "shutdown" } }, { data: { revived: true } }]);
  });

  test("a picture is shown, and any file is downloaded whole", async ({ newDesk }) => {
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

  test("a doubtful memory is kept, found and forgotten", async ({ newDesk }) => {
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

  test("a schedule is run and paused", async ({ newDesk }) => {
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

describe.concurrent("keys", () => {
  const stored = (page) => page.evaluate(() => [sessionStorage["kumi.key"], localStorage["kumi.key"]]);

  test("a wrong one is explained, and a right one is kept for the tab, or if asked, the device", async ({
    newDesk,
    visit,
  }) => {
    const { key } = await newDesk();
    const { page, card, button, requested } = await visit();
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

  test("the admin token is asked for a tenant, and a tenant with no team is told what to do", async ({
    visit,
  }) => {
    await server.admin.tenants.save("bare");
    const { page, button } = await visit();
    await page.getByLabel("API key").fill(ADMIN_TOKEN);
    await button("Sign in").click();
    await page.getByLabel("Tenant").fill("bare");
    await button("Sign in").click();
    await shows(page.getByRole("main"), "kumi apply team.yaml");
  });

  test("a refused message stays in its box, and a deleted key signs the page out", async ({
    newDesk,
    visit,
  }) => {
    const { kumi, team } = await newDesk();
    const reader = await kumi.keys.create({ name: "reader", scopes: ["decide"] });
    const { page, button } = await visit(`#key=${reader.key}`);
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

describe.concurrent("the page", () => {
  test("fits a phone in every view, and follows the system's theme until one is chosen", async ({
    newDesk,
  }) => {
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
    const edges = await page
      .locator("nav a")
      .evaluateAll((all) => all.map((a) => a.getBoundingClientRect().right));
    expect(Math.max(...edges)).toBeLessThanOrEqual(360);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const dark = await background();
    await page.getByLabel("Theme").selectOption("light");
    await page.reload();
    expect(await background()).not.toBe(dark);
    expect(errors).toEqual([]);
  });

  test("works by keyboard alone", async ({ newDesk }) => {
    const lead = script(call("write_file", { path: "a.txt", content: "a" }));
    const { team, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    await team.jobs.run("Write.");
    const { page, button } = await open();
    await button("Approve").waitFor();
    // Skip to the content, then pass the job's link, the reason and Reject.
    for (const key of ["Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await until(async () => (await team.requests.list({ status: "approved" })).data.length === 1);
  });

  test("says what a link names that is not there", async ({ newDesk }) => {
    const { open } = await newDesk();
    const { page } = await open("view=jobs&id=job_none");
    await shows(page.getByRole("alert"), "job_none");
    await page.goto(`${server.url}/#team=nobody`);
    await shows(page.getByRole("alert"), "nobody");
    await shows(page.getByRole("status"), "disconnected");
  });
});

describe("through a restart, the page", () => {
  test("reconnects by itself, and shows what it missed", async ({ newDesk }) => {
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
