import { describe, expect } from "vitest";
import { listAll } from "../../../src/client/index.ts";
import { call, gate, listen, script, until } from "../../support/server.ts";
import { downloaded, loseReply, shows } from "../browser.ts";
import { ASK_BEFORE_WRITING, server, test, write } from "../desk.ts";

describe.concurrent("a job's page", () => {
  test("says first why it ended, and a retry leads to the new job", async ({ newDesk }) => {
    const { team, open } = await newDesk(
      {
        lead: script(call("send_message", { to: "writer", content: "Help." }), write("a")),
        writer: () => ({ status: 400, message: "No credit is left." }),
      },
      { permissions: ASK_BEFORE_WRITING },
    );
    const job = await team.jobs.run("Go.");
    await team.requests.decide((await team.requests.list()).data[0].id, {
      approve: false,
      reason: "Too much.",
    });
    await team.jobs.wait(job.id);
    const { page, card, button, agree } = await open(`view=jobs&id=${job.id}`);
    await shows(page.locator("main .card").first(), "Too much.");
    await shows(card("Warnings"), /writer.*No credit is left/);
    await shows(page.locator(".step"), /lead → writer.*Help\./);
    expect(await page.getByRole("list", { name: "Lanes" }).innerText()).toMatch(/^human\nlead\nwriter/);
    expect(JSON.parse(await downloaded(button("Download recording"))).steps).not.toEqual([]);

    agree();
    await loseReply(page, /retry$/);
    await button("Run again").click();
    await page.getByRole("alert").waitFor();
    await button("Run again").click();
    await page.getByRole("link", { name: "an earlier job" }).waitFor();
    expect((await team.jobs.list()).data).toMatchObject([{ id: job.id }, { retry_of: job.id }]);
  });

  test("warns of a call that a cancel may not have stopped", async ({ newDesk, onTestFinished }) => {
    const refunding = gate();
    const shop = await listen(() => refunding.wait().then(() => new Response("{}")));
    onTestFinished(() => {
      refunding.open();
      return shop.close();
    });
    const { team, open } = await newDesk(
      { lead: script(call("refund")) },
      {
        http_tools: [{ name: "refund", url: shop.url }],
        permissions: { rules: [{ tool: "refund", behavior: "allow" }] },
      },
    );
    const job = await team.jobs.create("Refund it.");
    await refunding.reached();
    const { card, button, agree } = await open(`view=jobs&id=${job.id}`);
    agree();
    await button("Cancel job").click();
    await shows(
      card("Why it ended"),
      /lead's call of refund was cut short.*Check whether it happened.*cancelled with the key/,
    );
  });

  test("names no API route, and the owner can be revived from the page", async ({ newDesk }) => {
    const { team, open } = await newDesk({ lead: script({ say: "So", interrupt: "stall" }) });
    const job = await team.jobs.create("Go.");
    const { page, card, button, agree } = await open("view=members");
    agree();
    await button("Stop").click();
    await button("Revive").waitFor();
    await page.goto(`${server.url}/#view=jobs&id=${job.id}`);
    await shows(card("Why it ended"), "owner stopped");
    await button("Retry").click();
    await shows(page.getByRole("alert"), "stopped by a person");
    expect(await page.locator("main").innerText()).not.toContain("POST");
    await button("Revive").click();
    await until(async () => (await team.members.get("lead")).status === "idle");
  });

  test("gets a stranded task moving, and then says where it went", async ({ newDesk }) => {
    const task = (key, ...dependencies) =>
      call("task_create", { key, title: key, dependencies, labels: ["x"] });
    const { team, open } = await newDesk({
      lead: script([task("count"), task("order", "count"), task("spare"), task("last")]),
    });
    const job = await team.jobs.run("Lay it out.");
    const { page, card, agree, live } = await open(`view=jobs&id=${job.id}`);
    const left = (title) => card("Why it ended").getByRole("article", { name: title, exact: true });
    const press = (title, name) => left(title).getByRole("button", { name }).click();
    const opensJob = async (title) => {
      await shows(page.locator("h1"), title);
      await page.goBack();
      await shows(left(title), "taken up in another job");
    };
    agree();
    await press("spare", "Cancel task");
    await shows(left("spare"), "cancelled");
    await press("order", "Drop dependency");
    await opensJob("order");
    await press("count", "Edit");
    await page.getByLabel("Title").fill("recount");
    await press("count", "Save");
    await opensJob("recount");

    await live();
    const tasks = (await team.tasks.list()).data;
    expect(tasks.find(({ key }) => key === "order").dependencies).toEqual([]);
    await team.tasks.edit(tasks.find(({ key }) => key === "last").id, { owner: "lead" });
    await shows(left("last"), "taken up in another job");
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
    await shows(page.locator("h1"), "plan");
    expect((await team.jobs.list()).data).toHaveLength(2);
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
