import { runInDurableObject } from "cloudflare:test";
import * as fc from "fast-check";
import { describe, expect, test } from "vitest";
import { DiffBudget } from "../../src/workspace/diff-budget.ts";
import { mergeLines } from "../../src/workspace/merge/lines.ts";
import { workspaceWith } from "../workspace/helpers.ts";

const LINES = "one\ntwo\nthree\nfour\nfive\n";
const merge = (member) => member.call("worktree_close", { name: "w", action: "merge" });
const count = (stub, table) =>
  runInDurableObject(
    stub,
    (_, { storage }) => storage.sql.exec(`SELECT count(*) AS n FROM ${table}`).one().n,
  );

/** Ann runs one line in worktree w while Ben runs another in main. */
async function diverge(inWorktree, inMain, files = { "a.txt": LINES, "dir/b.txt": "b\n", "c.bin": "\0c" }) {
  const workspace = await workspaceWith(files);
  const [ann, ben] = [workspace.member(), workspace.member({}, { profile: { name: "ben", subagent: null } })];
  await ann.call("worktree_enter", { name: "w" });
  await ann.sh(inWorktree);
  await ben.sh(inMain);
  const main = () => ben.sh("find . -type f | sort | xargs md5sum");
  return { workspace, ann, ben, main };
}

describe("worktrees", () => {
  test("keep every tool's changes apart, both ways, until they are merged", async () => {
    const { workspace, ann } = await diverge("echo mine > shell.txt", "echo later > main.txt", {});
    await ann.call("write_file", { path: "tool.txt", content: "x" });
    await ann.call("run_js", {
      code: 'import fs from "node:fs/promises"; await fs.writeFile("js.txt", "x")',
    });
    expect(await workspace.paths()).toEqual(["main.txt"]);
    expect(await workspace.paths("w")).toEqual(["js.txt", "shell.txt", "tool.txt"]);

    expect((await merge(ann)).text).toMatch(/^Merged worktree w into main, with changes to 3 files/);
    expect(await ann.sh("ls")).toBe("js.txt\nmain.txt\nshell.txt\ntool.txt");
    expect(ann.events.map(({ type }) => type)).toEqual(["worktree.created", "worktree.merged"]);
  });

  test.each([
    ["different lines", "sed -i s/one/1/ a.txt", "sed -i s/two/2/ a.txt", "head -2 a.txt", "1\n2"],
    [
      "the same change",
      "sed -i s/one/1/ a.txt",
      "sed -i 's/one/1/;s/five/5/' a.txt",
      "xargs < a.txt",
      "1 two three four 5",
    ],
    ["a deletion and an addition", "rm -r dir", "echo n > dir/new", "ls dir", "new"],
    ["an addition and a deletion", "echo n > dir/new", "rm -r dir", "ls dir", "new"],
    ["a deleted directory", "rm -r dir", "true", "ls", "a.txt\nc.bin"],
    ["a file that became a directory", "rm a.txt; echo x > a.txt/x", "true", "cat a.txt/x", "x"],
    ["a directory that became a file", "rm -r dir; echo x > dir", "true", "cat dir", "x"],
    ["a binary file and a link", "printf '\\0d' > c.bin; ln -s c.bin l", "true", "tail -c 1 l", "d"],
    [
      "a mode and an edit",
      "chmod +x c.bin",
      "printf '\\0d' > c.bin",
      "test -x c.bin && tail -c 1 c.bin",
      "d",
    ],
    [
      "a change that was undone",
      "cp a.txt t; echo x > a.txt; mv t a.txt",
      "echo new > a.txt",
      "cat a.txt",
      "new",
    ],
  ])("merge %s", async (_, inWorktree, inMain, probe, expected) => {
    const { ann, ben } = await diverge(inWorktree, inMain);
    expect(await merge(ann)).toMatchObject({ is_error: false });
    expect(await ben.sh(probe)).toBe(expected);
  });

  test.each([
    ["the same line", "sed -i s/two/A/ a.txt", "sed -i s/two/B/ a.txt", "a.txt", "echo AB > a.txt"],
    ["a file that both added", "echo A > n", "echo B > n", "n", "echo AB > n"],
    ["a file that main deleted", "echo A >> a.txt", "rm a.txt", "a.txt", "echo A > a.txt"],
    ["a file that the worktree deleted", "rm a.txt", "echo B >> a.txt", "a.txt", "rm a.txt"],
    ["a binary file, kept", "printf '\\0A' > c.bin", "printf '\\0B' > c.bin", "c.bin", "touch c.bin"],
    [
      "a binary file, given up",
      "printf '\\0A' > c.bin",
      "printf '\\0B' > c.bin",
      "c.bin",
      "mv c.bin.from-main c.bin",
    ],
    ["a deleted binary file", "rm c.bin", "printf '\\0B' > c.bin", "c.bin", "rm c.bin"],
    ["a file against a directory", "echo A > n", "echo B > n/b", "n", "mv n m"],
    ["a directory against a file", "echo A > dir/n", "rm -r dir; echo B > dir", "dir/n", "mv dir/n m"],
  ])("conflict on %s, until it is settled", async (_, inWorktree, inMain, path, settle) => {
    const { workspace, ann, main } = await diverge(`${inWorktree}; echo x > other`, inMain);
    const before = await main();
    for (let attempt = 0; attempt < 2; attempt++) {
      expect(await merge(ann)).toMatchObject({
        is_error: true,
        text: expect.stringContaining(`- ${path}: `),
      });
      expect(await main()).toBe(before);
    }
    await ann.sh(settle);
    const settled = await workspace.read(path, "w");
    expect(await merge(ann)).toMatchObject({ is_error: false });
    expect(await workspace.read(path)).toBe(settled);
    expect(await workspace.read("other")).toBe("x\n");
    expect(await workspace.paths()).not.toContain("c.bin.from-main");
  });

  test("a conflict is marked in the worktree, and every other byte survives", async () => {
    const latin1 = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));
    const { workspace, ann } = await diverge("true", "true", { f: latin1("\xe9\r\nb\r\n\xff\r\nd") });
    await workspace.write("f", latin1("\xe9\r\nANN\r\n\xff\r\nd"), "w");
    await workspace.write("f", latin1("\xe9\r\nBEN\r\n\xff\r\nD"));
    await merge(ann);
    const marked = "<<<<<<< worktree w\r\nANN\r\n=======\r\nBEN\r\n>>>>>>> main\r\n";
    expect(await workspace.bytes("f", "w")).toEqual(latin1(`\xe9\r\n${marked}\xff\r\nD`));
    await ann.call("edit_file", { path: "f", old_text: "ANN", new_text: "BOTH" });
    expect((await merge(ann)).text).toMatch(/still has conflict markers/);
  });

  test("removing unmerged work needs force, and a kept worktree can be entered again", async () => {
    const { workspace, ann, ben } = await diverge("echo x > n", "true");
    expect((await ann.call("worktree_close", { name: "w", action: "remove" })).text).toMatch(
      /unmerged.*\(n\).*force/,
    );
    await ann.call("worktree_close", { name: "w", action: "keep" });
    expect(ann.context.member.worktree).toBeNull();
    await ben.call("worktree_enter", { name: "W" });
    expect(await ben.sh("cat n")).toBe("x");

    await ann.call("worktree_close", { name: "w", action: "remove", force: true });
    expect((await ben.bash("echo x > n")).text).toMatch(/worktree w has been removed.*worktree_enter/);
    await ben.call("worktree_enter", { name: "main" });
    expect(await workspace.read("n")).toBeNull();
    expect(await ben.sh("cat dir/b.txt")).toBe("b");
  });

  test("a merge needs the right to make each of its changes", async () => {
    const { workspace, main } = await diverge("echo x > a.txt; rm -r dir", "true");
    const before = await main();
    expect((await merge(workspace.member({ no_write: ["dir/"] }))).text).toMatch(/Changing dir is denied/);
    expect(await main()).toBe(before);
  });

  test("a repeated merge gives its first answer", async () => {
    const { ann } = await diverge("echo x > n", "true");
    const close = () => ann.call("worktree_close", { name: "w", action: "merge" }, "call_1");
    await close();
    expect((await close()).text).toMatch(/^Merged worktree w into main, with changes to 1 file/);
  });

  test("closing a worktree stops the runs in it", async () => {
    const { workspace, ann } = await diverge("true", "true");
    const running = ann.bash("echo > started; sleep 50");
    await expect.poll(() => workspace.read("started", "w"), { timeout: 30_000 }).not.toBeNull();
    await merge(workspace.member());
    expect((await running).text).toMatch(/^Failed: stopped/);
  });

  test("copy no contents, and leave none behind", async () => {
    const { workspace, ann, ben } = await diverge("cp -r dir copy", "true");
    expect(await count(workspace.stub, "chunks")).toBe(3);
    await ann.sh("sed -i s/one/1/ a.txt");
    await ben.sh("sed -i s/five/5/ a.txt");
    await merge(ann);
    expect(await count(workspace.stub, "chunks")).toBe(3);
    await ben.sh("cat a.txt; rm -r *");
    for (const table of ["chunks", "entries", "bases"]) expect(await count(workspace.stub, table)).toBe(0);
  });
});

describe("merging lines", () => {
  const bytes = (lines) => new TextEncoder().encode(lines.join(""));
  const merged = (base, ours, theirs) => {
    const result = mergeLines(
      { base: bytes(base), ours: bytes(ours), theirs: bytes(theirs) },
      { ours: "o", theirs: "t" },
      new DiffBudget(),
    );
    return result.isClean ? new TextDecoder().decode(result.bytes) : null;
  };
  const text = fc.array(fc.constantFrom("a\n", "b\n", "\n", "é\r\n"), { maxLength: 12 });

  test("a change on one side, or the same on both, is taken as it is", async () => {
    const property = fc.property(text, text, (base, changed) => {
      const outcomes = [
        merged(base, changed, base),
        merged(base, base, changed),
        merged(base, changed, changed),
      ];
      expect(outcomes).toEqual(Array(3).fill(changed.join("")));
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });

  test("changes to different lines are all kept", async () => {
    const owners = fc.array(fc.constantFrom("ours", "theirs", "nobody"), { maxLength: 15 });
    const property = fc.property(owners, (lines) => {
      const after = (...sides) =>
        lines.map((owner, n) => (sides.includes(owner) ? `${owner} ${n}\n` : `${n}\n`));
      expect(merged(after(), after("ours"), after("theirs"))).toBe(after("ours", "theirs").join(""));
    });
    await fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
