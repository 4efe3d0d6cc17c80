import { describe, expect } from "vitest";
import { script, until } from "../../support/server.ts";
import { shows } from "../browser.ts";
import { ASK_BEFORE_WRITING, test, write } from "../desk.ts";

const statuses = async (team) => (await team.requests.list()).data.map(({ status }) => status);

describe.concurrent("a click acts on what was aimed at", () => {
  test("when a colleague settles the request above, nothing moves", async ({ newDesk }) => {
    const { team, open } = await newDesk(
      { lead: script([write("a"), write("b")]) },
      { permissions: ASK_BEFORE_WRITING },
    );
    await team.jobs.run("Go.");
    const { page, button, card } = await open("view=approvals");
    await button("Approve").first().click({ trial: true });
    const second = await button("Approve").last().boundingBox();
    await team.requests.decide((await team.requests.list()).data[0].id, { approve: false, reason: "No." });
    await shows(card("To decide"), "rejected");
    await page.clock.fastForward(60_000);
    await page.mouse.down();
    await page.mouse.up();
    expect(await button("Approve").last().boundingBox()).toEqual(second);
    expect(await statuses(team)).toEqual(["rejected", "pending"]);

    await page.mouse.move(0, 0);
    await page.clock.fastForward(60_000);
    await until(async () => (await card("To decide").locator(".request").count()) === 1);
  });

  test("a button that has just moved ignores a press", async ({ newDesk }) => {
    const { team, open } = await newDesk({ lead: script(write("a")) }, { permissions: ASK_BEFORE_WRITING });
    await team.jobs.run("Go.");
    const { page, button } = await open("view=approvals");
    await button("Approve").click({ trial: true });
    await button("Approve").evaluate(async (approve) => {
      document.querySelector("main").prepend(document.querySelector("h1").cloneNode(true));
      await new Promise(requestAnimationFrame);
      approve.click();
    });
    await page.getByLabel("Reason (optional)").fill("Not there.");
    await button("Reject").click();
    await until(async () => (await statuses(team))[0] !== "pending");
    expect((await team.requests.list()).data).toMatchObject([{ status: "rejected", reason: "Not there." }]);
  });

  test("a double click decides one request", async ({ newDesk }) => {
    const { team, open } = await newDesk(
      { lead: script([write("a"), write("b")]) },
      { permissions: ASK_BEFORE_WRITING },
    );
    await team.jobs.run("Go.");
    const { page, button, card } = await open("view=overview");
    await button("Approve").first().click();
    await shows(card("Waiting on"), "1 decision.");
    await button("Approve").click({ trial: true });
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button("Reject").click();
    await shows(card("Waiting on"), "The team is idle");
    expect(await statuses(team)).toEqual(["approved", "rejected"]);
  });

  test("a double click pauses a schedule, or runs it once, and its times are in its own zone", async ({
    newDesk,
  }) => {
    const { team, open } = await newDesk();
    const task_template = { title: "Count", owner: "lead" };
    await team.schedules.save("yearly", {
      cron: "0 7 1 1 *",
      timezone: "Asia/Tokyo",
      overlap: "queue",
      task_template,
    });
    const { page, card, button } = await open("view=schedules");
    await shows(card("yearly"), /Jan 1, \d+,? (at )?7:00:00\sAM GMT\+9/);
    await button("Pause").click();
    await button("Resume").click({ trial: true });
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await button("Run now").dblclick();
    await shows(page.locator("h1"), "Count");
    expect(await team.schedules.get("yearly")).toMatchObject({ paused: true, last_runs: [{ manual: true }] });
  });
});
