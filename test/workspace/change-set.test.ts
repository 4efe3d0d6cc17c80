import { runInDurableObject } from "cloudflare:test";
import { describe, expect, test } from "vitest";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { MB } from "../../src/util/limits.ts";
import { applyChanges, manifestOf } from "../../src/workspace/change-set.ts";
import { DiffBudget } from "../../src/workspace/diff-budget.ts";
import { Holds } from "../../src/workspace/holds.ts";
import { isMergeable } from "../../src/workspace/merge/lines.ts";
import { DIRECTORY } from "../../src/workspace/tree.ts";
import { Uploads } from "../../src/workspace/uploads.ts";
import { accessWith, workspaceWith } from "./helpers.ts";

const encode = (text) => new TextEncoder().encode(text);

/** Runs `work` inside the object, as a runner's sync does. `file` stores and holds a text, and gives its version. */
function inside({ stub }, work, rules = {}) {
  return runInDurableObject(stub, ({ store }) => {
    const fs = store.open({ access: accessWith(rules), reader: "ann" });
    const file = (text) => {
      const content = fs.tree.contents.store(encode(text));
      new Holds(store.storage).hold("run", content);
      return { kind: "file", mode: 0o644, ...content };
    };
    return work({ fs, file, storage: store.storage });
  });
}

describe("a copy's changes", () => {
  test("bring renames, modes, links and changes of shape", async () => {
    const workspace = await workspaceWith({ old: "kept", tool: "t", "d/x": "x", f: "f" });
    const outcome = await inside(workspace, ({ fs, file }) => {
      const change = (path, now) => ({ path, base: fs.tree.get(path), now });
      return applyChanges(fs, [
        change("renamed/to", fs.tree.get("old")),
        change("old", null),
        change("tool", { ...fs.tree.get("tool"), mode: 0o755 }),
        change("link", { ...file("renamed/to"), kind: "link" }),
        change("d", file("now a file")),
        change("d/x", null),
        change("f/inner", file("i")),
        change("f", DIRECTORY),
      ]);
    });
    expect(outcome).toMatchObject({ refused: [], keptTwice: [] });
    expect(await workspace.paths()).toEqual(["d", "f/inner", "link", "renamed/to", "tool"]);
    expect([await workspace.read("link"), await workspace.read("d")]).toEqual(["kept", "now a file"]);
  });

  test("lose nothing that changed on both sides", async () => {
    const workspace = await workspaceWith({
      apart: "A\nb\nc\n",
      clash: "theirs\n",
      doomed: "theirs\n",
      "d/new": "n",
    });
    const outcome = await inside(workspace, ({ fs, file }) =>
      applyChanges(fs, [
        { path: "apart", base: file("a\nb\nc\n"), now: file("a\nb\nC\n") },
        { path: "clash", base: file("base\n"), now: file("ours\n") },
        { path: "doomed", base: file("base\n"), now: null },
        { path: "d", base: DIRECTORY, now: null },
      ]),
    );
    expect(outcome).toMatchObject({
      merged: ["apart"],
      keptTwice: [{ path: "clash", copy: "clash.from-runner" }],
      refused: [{ path: "doomed" }],
    });
    const texts = await Promise.all(
      ["apart", "clash", "clash.from-runner", "doomed", "d/new"].map((path) => workspace.read(path)),
    );
    expect(texts).toEqual(["A\nb\nC\n", "theirs\n", "ours\n", "theirs\n", "n"]);
  });

  test("are refused one by one if a path, a rule, the contents or an outdated read forbids them", async () => {
    const workspace = await workspaceWith({ "vault/key": "k", list: "1", plain: "p" });
    await inside(workspace, ({ fs }) => fs.reads.noteCommand('cat "list" > plain'));
    await workspace.write("list", "2");
    const { listed, outcome } = await inside(
      workspace,
      ({ fs, file }) => {
        const change = (path, now = file("x")) => ({ path, base: fs.tree.get(path), now });
        const changes = ["../out", "/abs", "a//b", "vault/key", "plain/under", "list", "fine"].map((path) =>
          change(path),
        );
        changes.push(
          change("absent", { ...file("x"), hash: "0".repeat(40) }),
          change("resized", { ...file("x"), size: 9 }),
        );
        return { listed: manifestOf(fs).map(({ path }) => path), outcome: applyChanges(fs, changes) };
      },
      { no_read: ["vault/key"], no_write: ["vault/**"] },
    );
    expect(listed).toEqual(["list", "plain", "vault"]);
    expect([outcome.applied, outcome.refused.length]).toEqual([["fine"], 8]);
    expect(await workspace.paths()).toEqual(["fine", "list", "plain", "vault/key"]);
  });

  test("are not taken for outdated writes where git made them", async () => {
    const workspace = await workspaceWith({ "d/a": "1", "d/b": "1" });
    await inside(workspace, ({ fs }) => fs.reads.noteCommand("cd /home/u/kumi-workspace/d && cat a b"));
    for (const path of ["d/a", "d/b"]) await workspace.write(path, "2");
    const { applied } = await inside(workspace, ({ fs, file }) => {
      fs.reads.noteCommand("git pull && echo 3 > d/b");
      return applyChanges(
        fs,
        [".git/index", "d/a", "d/b"].map((path) => ({ path, base: fs.tree.get(path), now: file("3") })),
      );
    });
    expect(applied).toEqual([".git/index", "d/a"]);
  });
});

test("an upload with a chunk missing is refused, and an abandoned one is freed when its hold expires", async () => {
  await inside(await workspaceWith(), ({ storage }) => {
    const uploads = new Uploads(storage);
    for (const seq of [0, 2]) uploads.add("u", seq, new Uint8Array(MB));
    expect(() => uploads.finish("u", 3 * MB)).toThrow(/missing/);
    storage.sql.exec("UPDATE holds SET expires_at = 0");
    uploads.add("next", 0, encode("x"));
    expect(storage.sql.exec("SELECT seq FROM chunks").toArray()).toHaveLength(1);
  });
});

test("a snapshot keeps the files as they were, until it is dropped", async () => {
  const { stub, write } = await workspaceWith({ f: "then" });
  await stub.keepSnapshot("job_1");
  await write("f", "now");
  await stub.keepSnapshot("job_1");
  const read = () => stub.readFile({ path: "f", snapshot: "job_1", access: FULL_ACCESS });
  expect((await read()).value).toEqual(encode("then"));
  await stub.dropSnapshot("job_1");
  expect((await read()).error.code).toBe("not_found");
});

test("a merge gives up on texts that would take too long to compare", () => {
  const budget = new DiffBudget();
  const lines = (period) =>
    Array.from({ length: 150_000 }, (_, index) => (index % period === 0 ? "b\n" : "a\n"));
  expect(budget.diff(["a\n"], ["b\n"])).toHaveLength(2);
  expect(budget.diff(lines(70), lines(90))).toBeNull();
  expect(budget.diff(["a\n"], ["b\n"])).toBeNull();
  expect(isMergeable(encode("\n".repeat(MB)))).toBe(false);
});
