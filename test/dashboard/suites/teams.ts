import { describe, expect } from "vitest";
import { barrier, bash, linuxTeam, startRunner } from "../../runner/real.ts";
import { ADMIN_TOKEN, call, script } from "../../support/server.ts";
import { shows } from "../browser.ts";
import { ASK_BEFORE_WRITING, server, test } from "../desk.ts";

describe.concurrent("a team", () => {
  test("is made from each example, from an empty tenant on, and never over another", async ({ visit }) => {
    await server.admin.tenants.save("bare");
    const { page, button, card, view } = await visit();
    await page.getByLabel("API key").fill(ADMIN_TOKEN);
    await button("Sign in").click();
    await button("bare").click();
    await card("Make your first team").waitFor();
    const examples = await page.locator(".examples strong").allInnerTexts();
    for (const name of examples) {
      await page.getByRole("radio", { name }).check();
      await button("Create team").click();
      await shows(page.getByRole("log"), `Talk to ${name}`);
      await view("Teams");
      await button("New team").click();
    }
    await button("Create team").click();
    await shows(page.getByRole("alert"), "already a team named assistant");
    expect((await server.admin.asTenant("bare").teams.list()).data.map(({ name }) => name)).toEqual(examples);
  });

  test("has its file edited, with errors by line, compared and rolled back", async ({ newDesk }) => {
    const { team, open } = await newDesk({}, { instructions: "Be brief." });
    const { page, button, card, agree } = await open("view=team-file");
    const editor = page.getByRole("textbox", { name: "Team file" });
    await button("Edit").click();
    await editor.fill("instructions: Be kind.\nmodle: x\n");
    await button("Apply").click();
    await shows(page.getByRole("alert"), /Line 2.*Did you mean "model"/);
    await button("Line 2").click();
    expect(await editor.evaluate((box) => box.value.slice(box.selectionStart, box.selectionEnd))).toBe(
      "modle: x",
    );

    await editor.fill(
      'instructions: Be kind.\nhttp_tools: [{ name: a, url: "https://example.com", headers: { k: "${secret:SHOP}" } }]',
    );
    await button("Apply").click();
    await page.getByLabel("Value of SHOP").fill("not-a-token");
    expect(await page.getByRole("alert").innerText()).not.toContain("PUT");
    await button("Set secret").click();
    await shows(page.getByRole("alert"), "It is set now");
    await team.apply({ instructions: "A colleague's." });
    await button("Apply").click();
    await shows(page.getByRole("alert"), "Someone changed the team");
    await button("Apply").click();
    await card("Version 3 is in force").waitFor();

    await page.getByRole("link", { name: "Version 1" }).click();
    await shows(page.locator("tr"), "instructions: Be brief.instructions: Be kind.");
    agree();
    await button("Roll back to this").click();
    await card("Version 4 is in force").waitFor();
    expect((await team.get()).config.instructions).toBe("Be brief.");
  });
});

describe.concurrent("an operator", () => {
  test("decides a request of another tenant's team, and switches tenant", async ({ newDesk, visit }) => {
    const lead = script(call("write_file", { path: "elsewhere.txt", content: "a" }));
    const [home, other] = [await newDesk(), await newDesk({ lead }, { permissions: ASK_BEFORE_WRITING })];
    const { page, card, polled } = await visit(`key=${ADMIN_TOKEN}&tenant=${home.tenant}&view=all-approvals`);
    await shows(card("Signed in"), `admin in ${home.tenant}`);
    await other.team.jobs.run("Far away.");
    const request = page.locator(".request", { hasText: "elsewhere.txt" });
    await polled(request);
    await request.getByRole("button", { name: "Approve" }).click();
    await shows(request, "approved");
    await request.getByRole("link").click();
    await shows(page.locator("h1"), "Far away.");
    await shows(card("Signed in"), `admin in ${other.tenant}`);
  });

  test("publishes a template's version, compares it and rolls it out", async ({ newDesk, visit }) => {
    const { tenant, team } = await newDesk();
    const { page, button, card, agree, polled } = await visit(
      `key=${ADMIN_TOKEN}&tenant=${tenant}&view=templates`,
    );
    await button("New template").click();
    await page.getByLabel("Name").fill("support");
    await button("Publish").click();
    await button("New version").click();
    await team.apply({ template: "support", variables: { shop: "Acme" } });
    const editor = page.getByLabel("Template file");
    await editor.fill((await editor.inputValue()).replace("work for", "serve"));
    await button("Publish").click();
    await shows(card("File").locator("tr"), /You work for.*You serve/);

    agree();
    await page.getByLabel("Share of teams").selectOption("100");
    await button("Roll out").click();
    await polled(card("Rollouts").getByText("1 of 1 team moved"));
    await polled(card("Versions").getByRole("row", { name: /^2 1 / }));
    expect((await team.get()).config.instructions).toBe("You serve Acme.");
  });

  test("sees a runner, and what its command prints while it runs", async ({ newDesk, onTestFinished }) => {
    const { kumi, open } = await newDesk();
    const runner = await startRunner({ url: server.url, kumi });
    onTestFinished(() => runner.stop());
    const team = await linuxTeam({ kumi });
    const { card, live } = await open(`team=${team.api.name}&view=runners`);
    await Promise.all([live(), shows(card("Machines"), "online")]);
    const held = barrier(runner);
    await team.start(bash(`echo Installing; ${held.line}`));
    const commands = card(`Commands of ${team.api.name}`);
    await shows(commands, "Installing");
    await held.open();
    await shows(commands, "appears here while it runs");
  });
});
