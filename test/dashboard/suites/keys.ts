import { describe, expect } from "vitest";
import { call, script, until } from "../../support/server.ts";
import { shows } from "../browser.ts";
import { ASK_BEFORE_WRITING, server, test } from "../desk.ts";

describe.concurrent("keys", () => {
  const stored = (page) => page.evaluate(() => [sessionStorage["kumi.key"], localStorage["kumi.key"]]);

  test("a wrong one is explained, and a right one is kept for the tab, or if asked, the device", async ({
    newDesk,
    visit,
  }) => {
    const { key } = await newDesk();
    const { page, button, requested } = await visit();
    const signIn = async (typed) => {
      await page.getByLabel("API key").fill(typed);
      await page.keyboard.press("Enter");
    };
    await signIn("wrong");
    await shows(page.getByRole("alert"), "This key is not known");
    await signIn("鍵");
    await shows(page.getByRole("alert"), "That is not a key");
    await signIn(key);
    await page.getByLabel("Message").waitFor();
    expect(await stored(page)).toEqual([key, undefined]);

    await button("Sign out").click();
    await page.getByLabel("Remember it on this device").check();
    await signIn(key);
    await page.getByLabel("Message").waitFor();
    await page.reload();
    await page.getByLabel("Message").waitFor();
    expect(await stored(page)).toEqual([undefined, key]);
    await button("Sign out").click();
    expect(await stored(page)).toEqual([undefined, undefined]);
    expect(requested.filter((url) => url.includes(key))).toEqual([]);
  });

  test("say who they are, as does the admin token with or without a tenant", async ({ newDesk }) => {
    const { tenant, kumi } = await newDesk();
    const identities = await Promise.all(
      [kumi, server.admin, server.admin.asTenant(tenant)].map((one) => one.me()),
    );
    const admin = { name: "admin", scopes: ["manage"], teams: null, is_admin: true };
    expect(identities).toEqual([
      { name: "owner", tenant, scopes: ["write", "decide", "manage"], teams: null, is_admin: false },
      { ...admin, tenant: null },
      { ...admin, tenant },
    ]);
  });

  test("signing out reaches every tab, and leaves no team or draft behind", async ({ newDesk }) => {
    const { key, open } = await newDesk();
    const { page, button } = await open("view=conversation");
    const [other, away] = [await page.context().newPage(), await page.context().newPage()];
    for (const tab of [other, away]) {
      await tab.goto(`${server.url}/#key=${key}&team=desk`);
      await tab.getByLabel("Message").fill("Private");
    }
    await away.goto(`${server.url}/icon.svg`);
    await button("Sign out").click();
    await away.goto(`${server.url}/#team=desk`);
    for (const tab of [page, other, away]) {
      await tab.getByLabel("API key").waitFor();
      expect([tab.url(), await tab.evaluate(() => Object.keys(sessionStorage))]).toEqual([
        `${server.url}/`,
        [],
      ]);
    }
  });

  test("a weak key is told who it is, and offered only what it can do, until it is deleted", async ({
    newDesk,
    visit,
  }) => {
    const lead = script(call("write_file", { path: "a.txt", content: "a" }));
    const { tenant, kumi, team } = await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING });
    await team.files.write("b.txt", "b");
    await team.memory.save("team", "hours", { value: "Nine" });
    await team.schedules.save("yearly", { cron: "0 0 1 1 *", task_template: { title: "Count" } });
    const job = await team.jobs.run("Go.");
    const reader = await kumi.keys.create({ name: "reader", scopes: [], teams: ["desk"] });
    const { page, card, errors } = await visit(`key=${reader.key}`);
    await shows(card("Signed in"), `reader in ${tenant}May read, in 1 team`);
    expect(await page.getByRole("navigation").innerText()).not.toMatch(
      /Cost|Runners|Templates|All approvals/,
    );
    const places = {
      conversation: "cannot decide",
      [`jobs&id=${job.id}`]: "cannot decide",
      members: "Transcript of lead",
      "files&id=b.txt": "Download",
      memory: "Nine",
      schedules: "Count",
      "team-file": "limits",
      teams: "desk",
      cost: "cannot open this page",
    };
    for (const [place, text] of Object.entries(places)) {
      await page.goto(`${server.url}/#team=desk&view=${place}`);
      await until(async () => (await page.title()).toLowerCase().includes(place.replace(/[&-].*/, "")));
      await shows(page.locator("main"), text);
      const offered = await page.locator("main button:not(.step)").allInnerTexts();
      expect([place, offered.filter((name) => name !== "Download")]).toEqual([place, []]);
    }
    expect(errors).toEqual([]);

    await kumi.keys.delete(reader.id);
    await team.jobs.cancel(job.id);
    await shows(page.getByRole("alert"), "does not accept that key");
    expect(await stored(page)).toEqual([undefined, undefined]);
  });
});
