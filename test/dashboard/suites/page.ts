import { readdirSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import axe from "axe-core";
import { describe, expect } from "vitest";
import { ROOT } from "../../../src/cli/package.ts";
import { PACE } from "../../../src/dashboard/limits.ts";
import { ADMIN_TOKEN, call, script, until } from "../../support/server.ts";
import { shows } from "../browser.ts";
import { ASK_BEFORE_WRITING, server, test } from "../desk.ts";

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
    await page.reload();
    expect(errors).toEqual([]);
    const write = () => page.evaluate(() => document.body.insertAdjacentHTML("beforeend", "<b>bold</b>"));
    await expect(write()).rejects.toThrow(/TrustedHTML/);
    await until(() => errors.length > 0);
    const policy = (await fetch(server.url)).headers.get("content-security-policy");
    expect(policy).toMatch(
      /^default-src 'none'; script-src 'self'; .*connect-src 'self';.*frame-ancestors 'none'/,
    );
  });
});

describe.concurrent("the page", () => {
  test.for([
    { width: 360, colorScheme: "dark" },
    { width: 1280, colorScheme: "light" },
  ])(
    "fits $width pixels in every $colorScheme view, with no serious fault of accessibility",
    async ({ width, colorScheme }, { newDesk, visit }) => {
      const long = "x".repeat(200);
      const lead = script(
        [
          call("task_create", { title: long }),
          call("memory_save", { key: long, value: long, scope: "team", reason: long, confidence: "low" }),
          call("write_file", { path: "a", content: long }),
          call("ask_human", { question: long }),
        ],
        `# ${long}\n\n|a|b|\n|-|-|\n|${long}|[link](https://example.com)|`,
      );
      const schedules = [{ name: "yearly", cron: "0 0 1 1 *", task_template: { title: long } }];
      const { tenant, team } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING, schedules });
      await team.files.write(`${long}.md`, long);
      const job = await team.jobs.run({ content: long, thread: long });
      const { page, errors } = await visit(`key=${ADMIN_TOKEN}&tenant=${tenant}&team=desk&thread=${long}`, {
        width,
        colorScheme,
      });
      await page.getByLabel("Message").waitFor();
      await page.evaluate(axe.source);
      const links = await page
        .locator("nav a")
        .evaluateAll((all) => all.map((a) => [a.hash, a.firstChild.data]));
      for (const [link, title] of [
        [`#view=jobs&id=${job.id}`, "Jobs"],
        [`#view=files&id=${long}.md`, "Files"],
        ...links,
      ]) {
        await page.goto(`${server.url}/${link}`);
        await until(
          async () => (await page.title()).includes(title) && (await page.locator(".loading").count()) === 0,
        );
        // A button is dimmed until it is steady.
        await page.clock.fastForward(PACE.steadyMs);
        const found = await page.evaluate(async () => {
          const { violations } = await window.axe.run({ resultTypes: ["violations"], selectors: false });
          const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
          return [
            document.documentElement.scrollWidth,
            serious.map(({ id, nodes }) => `${id}: ${nodes[0].html}`),
          ];
        });
        expect(found, title).toEqual([width, []]);
      }
      expect(errors.filter((error) => !error.includes("404"))).toEqual([]);
    },
  );

  test("on a phone has its views in a menu, and follows the system's theme until one is chosen", async ({
    newDesk,
  }) => {
    const { open } = await newDesk();
    const { page, button, view } = await open("", { width: 360, colorScheme: "dark" });
    await button("Menu").click();
    await view("Files");
    await shows(page.locator("h1"), "Files");
    expect(await page.getByRole("navigation").count()).toBe(0);
    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const dark = await background();
    await button("Menu").click();
    await page.getByLabel("Theme").selectOption("light");
    await page.reload();
    expect(await background()).not.toBe(dark);
  });

  test("keeps a filter through Back, and the focus in a picker, whose threads never look alike", async ({
    newDesk,
  }) => {
    const { kumi, team, open } = await newDesk();
    await kumi.team("other").apply({});
    for (const thread of ["a b", "a  b", "a b "]) await team.jobs.run({ content: "Go.", thread });
    const { page } = await open("view=jobs");
    const picker = (name) => page.getByLabel(name, { exact: true });
    await picker("Status").selectOption("completed");
    await page.getByRole("link", { name: "Go." }).first().click();
    await shows(page.locator("h1"), "Go.");
    await page.goBack();
    expect(await picker("Status").inputValue()).toBe("completed");

    expect((await picker("Thread").locator("option").allInnerTexts()).slice(2)).toEqual([
      "a b␣",
      "a␣␣b",
      "a b",
    ]);
    for (const [name, address] of [
      ["Thread", /thread=main/],
      ["Team", /team=other/],
    ]) {
      await picker(name).press("ArrowDown");
      await page.waitForURL(address);
      await page.evaluate(() => new Promise(requestAnimationFrame));
      expect(await page.evaluate(() => document.activeElement.ariaLabel)).toBe(name);
    }
  });

  test("says when a job waits for a limit of its team", async ({ newDesk }) => {
    const lead = () => ({ say: "So", interrupt: "stall" });
    const { team, open } = await newDesk({ lead }, { limits: { concurrent_calls: 1 } });
    const jobs = [
      await team.jobs.create("First."),
      await team.jobs.create({ content: "Next.", thread: "b" }),
    ];
    await until(async () => (await team.status()).jobs.some((job) => job.waiting_on[0]?.kind === "limit"));
    const { card } = await open("view=overview");
    await shows(card("Waiting on").locator("li"), /^limit/);
    for (const { id } of jobs) await team.jobs.cancel(id);
  });

  test("keeps the cost and the list of teams current", async ({ newDesk }) => {
    const lead = script(call("todo_write", { todos: [] }), { say: "So", interrupt: "stall" });
    const { kumi, team, open } = await newDesk({ lead });
    const { page, card, live, polled } = await open("view=cost");
    await Promise.all([live(), page.getByText("Nothing spent").waitFor()]);
    const job = await team.jobs.create("Go.");
    await kumi.team("newer").apply({});
    await polled(card("Cost by model").getByText("last 30 days"));
    await polled(page.locator("option", { hasText: "newer" }));
    expect((await team.jobs.cancel(job.id)).status).toBe("cancelled");
  });

  test("works by keyboard alone", async ({ newDesk }) => {
    const lead = script(call("write_file", { path: "a.txt", content: "a" }));
    const { team, open } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    await team.jobs.run("Write.");
    const { page, button } = await open("view=overview");
    await button("Approve").and(page.locator("[aria-disabled=false]")).waitFor();
    // Skip to the content, then pass the job's link, the reason and Reject.
    for (const key of ["Tab", "Enter", "Tab", "Tab", "Tab", "Tab", "Enter"]) await page.keyboard.press(key);
    await until(async () => (await team.requests.list({ status: "approved" })).data.length === 1);
  });

  test("says what a link names that is not there, and shows a team once it is made", async ({ newDesk }) => {
    const { kumi, open } = await newDesk();
    const { page, polled, live } = await open("view=jobs&id=job_none");
    await shows(page.getByRole("alert"), "job_none");
    await page.goto(`${server.url}/#team=nobody`);
    await shows(page.getByRole("alert"), "nobody");
    await shows(page.getByRole("status"), "disconnected");
    await kumi.team("nobody").apply({});
    await polled(page.getByText("Talk to nobody"));
    await live();
  });
});

describe("through a restart, the page", () => {
  test("reconnects by itself, and shows what it missed", async ({ newDesk }) => {
    const { team, open } = await newDesk();
    const { page } = await open();
    await shows(page.getByRole("status"), "live");
    await page.getByLabel("Message").fill("Half a thought");
    await server.kill();
    await shows(page.getByRole("status"), "reconnecting");

    await page.context().setOffline(true);
    await server.restart();
    await team.jobs.run("Sent meanwhile.");
    await page.context().setOffline(false);
    await shows(page.getByRole("log"), "Sent meanwhile.");
    await shows(page.getByRole("status"), "live");
    await team.jobs.run("Sent after.");
    await shows(page.getByRole("log"), "Sent after.");
    expect(await page.getByLabel("Message").inputValue()).toBe("Half a thought");
  });
});
