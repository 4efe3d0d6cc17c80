import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect } from "vitest";
import { ROOT } from "../../../src/cli/package.ts";
import { call, gate, script, until } from "../../support/server.ts";
import { downloaded, drop, shows } from "../browser.ts";
import { server, test } from "../desk.ts";

const read = async (team, path, place?) => (await team.files.read(path, place)).text();

describe.concurrent("files", () => {
  test("are in folders, newest first, with git's folded away, and can be searched", async ({ newDesk }) => {
    const { team, open } = await newDesk();
    const paths = ["old.txt", "src/deep/main.js", "new.txt", ".git/main", "old.txt"];
    for (const [index, path] of paths.entries()) await team.files.write(path, String(index));
    const { page } = await open("view=files");
    const lists = (...names) =>
      until(async () => `${await page.locator(".files .grow").allInnerTexts()}` === `${names}`, `${names}`);
    await lists("old.txt", "new.txt", "src/", ".git/");
    await page.getByRole("link", { name: "src/" }).click();
    await lists("deep/");
    await page.getByLabel("Search files").fill("MAIN");
    await lists("src/deep/main.js");
  });

  test("are uploaded, also by dropping, and replace nothing unasked", async ({ newDesk }) => {
    const { team, open } = await newDesk();
    await team.files.write("shots/a.txt", "first");
    const picture = readFileSync(join(ROOT, "docs", "images", "dashboard.png"));
    const { page, button, card } = await open("view=files&id=shots/");
    await page
      .locator("[type=file]")
      .setInputFiles({ name: "a & b+c.png", mimeType: "image/png", buffer: picture });
    await page.getByRole("link", { name: "a & b+c.png" }).click();
    await page.locator(".picture").evaluate((image) => image.decode());
    expect((await downloaded(button("Download"))).equals(picture)).toBe(true);

    // A question that nobody answers is dismissed.
    await drop(card("Workspace"), { "a.txt": "second", "b.txt": "new" });
    await page.getByRole("link", { name: "b.txt" }).waitFor();
    expect([await read(team, "shots/a.txt"), await read(team, "shots/b.txt")]).toEqual(["first", "new"]);
  });

  test("are dropped as a whole folder, and a drop during that upload is refused", async ({ newDesk }) => {
    const { team, open } = await newDesk();
    const { page, card } = await open("view=files&id=in/");
    const uploading = gate();
    await page.route(/one\.txt/, (route) => uploading.wait().then(() => route.continue()));
    await drop(card("Workspace"), { "notes/one.txt": "1", "notes/deep/two.txt": "2", "loose.txt": "3" });
    await shows(page.getByRole("status"), "Uploading");
    const isLeftToBrowser = await page.evaluate(() => {
      const dataTransfer = new DataTransfer();
      dataTransfer.items.add(new File([], "late.txt"));
      return dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
    });
    expect(isLeftToBrowser).toBe(false);

    uploading.open();
    await page.getByRole("button", { name: "Upload" }).waitFor();
    const paths = (await team.files.list()).data.map(({ path }) => path).sort();
    expect(paths).toEqual(["in/loose.txt", "in/notes/deep/two.txt", "in/notes/one.txt"]);
    expect(await read(team, "in/notes/deep/two.txt")).toBe("2");
  });

  test("stay current after a push, with the preview in view beside a long list", async ({ newDesk }) => {
    const { team, open } = await newDesk();
    await team.files.write("a.txt", "first");
    await Promise.all(Array.from({ length: 30 }, (_, n) => team.files.write(`${n}.txt`, "")));
    const { page, button, card, polled } = await open("view=files");
    await page.getByRole("link", { name: "a.txt" }).click();
    await shows(card("a.txt"), "first");
    expect(await page.evaluate(() => scrollY)).toBeGreaterThan(0);
    expect((await card("a.txt").boundingBox()).y).toBeGreaterThanOrEqual(0);

    await team.files.write("a.txt", "second");
    expect(String(await downloaded(button("Download")))).toBe("second");
    await team.files.write("a.txt", Buffer.from("\uFEFFthird", "utf16le"));
    await team.files.write("pushed.txt", "");
    await polled(card("a.txt").getByText("third"));
    await polled(page.getByRole("link", { name: "pushed.txt" }));
  });

  test("of a worktree are named by the address, and a call that is held there says where it goes", async ({
    newDesk,
  }) => {
    const lead = script(
      call("worktree_enter", { name: "trial" }),
      call("write_file", { path: "a.txt", content: "In the tree" }),
      call("publish", { intent: "Share\u202eit" }),
    );
    const { team, open } = await newDesk(
      { lead },
      {
        http_tools: [
          { name: "publish", description: "Publishes.", method: "POST", url: `${server.url}/publish` },
        ],
        permissions: { rules: [{ tool: "publish", behavior: "ask" }] },
      },
    );
    await team.jobs.run("Go.");
    const { page, card, view } = await open();
    await shows(
      page.locator(".request"),
      `Share⟨U+202E⟩itGoes to: POST ${server.url}/publishIn the worktree: trial`,
    );
    await view("Files");
    await page.getByLabel("Worktree").selectOption("trial");
    await page.getByRole("link", { name: "a.txt" }).click();
    await page.reload();
    await shows(card("a.txt"), "In the tree");
  });

  test("of a thread are its own, if the team says so", async ({ newDesk }) => {
    const { team, open } = await newDesk({}, { workspace: "per_thread" });
    await team.files.write("shared.txt", "");
    const { page, card } = await open("view=files&thread=side");
    await shows(card("Workspace"), "shared.txt");
    await drop(card("Workspace"), { "own.txt": "mine" });
    await shows(card("Workspace"), "own.txt");
    expect(await read(team, "own.txt", { thread: "side" })).toBe("mine");
    await page.getByLabel("Thread", { exact: true }).selectOption("");
    await shows(page.locator("main"), /from which each thread starts.*shared\.txt/);
    expect(await card("Workspace").innerText()).not.toContain("own.txt");
  });
});
