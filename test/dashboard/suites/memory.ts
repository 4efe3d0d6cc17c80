import { describe, expect } from "vitest";
import { call, script } from "../../support/server.ts";
import { shows } from "../browser.ts";
import { test } from "../desk.ts";

describe.concurrent("memory", () => {
  test("is added, edited without undoing a colleague's change, found and forgotten", async ({ newDesk }) => {
    const { team, open } = await newDesk();
    const { page, card, button, agree } = await open("view=memory");
    await button("Add a memory").click();
    await page.getByLabel("Name").fill("hours");
    await page.getByLabel("What to remember").fill("We open at eight.");
    await button("Save").click();
    await button("Edit").click();
    await page.getByLabel("What to remember").fill("We open at nine.");
    await team.memory.save("team", "hours", { value: "We open at ten." });
    await button("Save").click();
    await shows(page.getByRole("alert"), "changed while you were editing");
    await button("Save").click();
    await button("Edit").waitFor();
    expect((await team.memory.get("team", "hours")).value).toBe("We open at nine.");

    await page.getByLabel("Search memory").fill("closing");
    await shows(card("Remembered"), "No match");
    await page.getByLabel("Search memory").fill("nine");
    agree();
    await button("Forget").click();
    await shows(card("Remembered"), "No match");
    expect((await team.memory.list()).data).toEqual([]);
  });

  test("a candidate shows what it would replace, and a second click decides no other", async ({
    newDesk,
  }) => {
    const guess = (key) =>
      call("memory_save", {
        key,
        value: "Nine\u{E0041}",
        scope: "team",
        reason: "A\u202eguess",
        confidence: "low",
      });
    const { team, open } = await newDesk({ lead: script(guess("opening"), guess("closing")) });
    await team.memory.save("team", "opening", { value: "Eight" });
    await team.jobs.run("Remember.");
    const { page, card, button } = await open("view=memory");
    await shows(card("To confirm"), /A⟨U\+202E⟩guess.*Nine⟨U\+E0041⟩It replacesEight/);
    await button("Replace").click();
    await shows(card("Remembered"), "Nine");
    await button("Keep").and(page.locator("[aria-disabled=false]")).waitFor();
    await page.mouse.down();
    await page.mouse.up();
    await button("Discard").click();
    await shows(card("To confirm"), /kept.*discarded/);
    expect((await team.memory.list()).data).toMatchObject([{ key: "opening", value: "Nine\u{E0041}" }]);
  });
});
