import { runInDurableObject } from "cloudflare:test";
import { Buffer } from "node:buffer";
import { beforeAll, describe, expect, test } from "vitest";
import { mediaBlockOf } from "../../src/model/media.ts";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { readerOf } from "../../src/records/workspace.ts";
import { accessWith, workspaceWith } from "../workspace/helpers.ts";

const latin1 = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));
const PNG = atob(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
);
const GIF = atob("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7");
const pdf = (body) => `%PDF-1.4\n${body}\n%%EOF\n`;

describe("read_file", () => {
  let reader = null;
  beforeAll(async () => {
    const files = { "a.txt": "one\n二\nthree\n", empty: "", "dir/bin": "\0a", old: latin1("caf\xe9") };
    reader = (await workspaceWith(files)).member();
    await reader.sh("ln -s loop loop; ln -s ../../outside out");
  });

  test.each([
    [{ path: "/./a.txt" }, "Read a.txt (3 lines):\none\n二\nthree\n"],
    [{ path: "a.txt", offset: 2, limit: 1 }, "Read a.txt (lines 2 to 2 of 3):\n二\n"],
    [{ path: "a.txt", offset: 3, limit: 9 }, "Read a.txt (lines 3 to 3 of 3):\nthree\n"],
    [{ path: "/home/u/.kumi/t/0/kumi-workspace/a.txt", limit: 1 }, "Read a.txt (lines 1 to 1 of 3):\none\n"],
    [{ path: "empty" }, "Read empty: it is empty."],
    [{ path: "a.txt", offset: 4 }, /has only 3 lines/],
    [{ path: "nope" }, /nope does not exist/],
    [{ path: "dir" }, /dir is a directory/],
    [{ path: "a.txt/x" }, /a.txt is not a directory/],
    [{ path: "../a.txt" }, /leaves the workspace/],
    [{ path: "a\0b" }, /cannot hold a NUL/],
    [{ path: "x".repeat(2000) }, /limit of 1024 characters/],
    [{ path: "dir/bin" }, /binary file of 2 bytes/],
    [{ path: "old" }, /not UTF-8.*caf\ufffd/s],
    [{ path: "loop" }, /go round in a circle/],
    [{ path: "out" }, /out does not exist/],
  ])("%#", async (input, expected) => {
    expect((await reader.call("read_file", input)).text).toMatch(expected);
  });

  test("gives the start of a long file, and any range of one that is too large to load", async () => {
    const row = (n) => `${String(n).padStart(99, "0")}\n`;
    const numbered = Array.from({ length: 11_000 }, (_, index) => row(index + 1)).join("");
    const table = numbered + row(0).repeat(259_000);
    const ann = (
      await workspaceWith({ table, line: "x".repeat(40_000), fits: "日".repeat(28_000) })
    ).member();
    const read = async (input) => (await ann.call("read_file", input)).text;
    expect(await read({ path: "table" })).toBe(
      `Read table (lines 1 to 40 of 270000; the file has 25.7 MB):\n${table.slice(0, 4000)}[The file goes on. Read more with offset 41 and a limit, or search or sum it up with bash.]`,
    );
    // These lines lie on both sides of the first chunk's end.
    expect(await read({ path: "table", offset: 10_485, limit: 3 })).toBe(
      `Read table (lines 10485 to 10487 of 270000):\n${[10_485, 10_486, 10_487].map(row).join("")}`,
    );
    expect(await read({ path: "line" })).toMatch(/:\nx{4000}\n\[Line 1 is cut short here/);
    expect(await read({ path: "line", offset: 1 })).toMatch(/:\nx{40000}$/);
    expect(await read({ path: "fits" })).toMatch(/\(1 line\):\n日{28000}$/);
    const edit = await ann.call("edit_file", { path: "table", old_text: row(1), new_text: "" });
    expect(edit.text).toMatch(/over 25 MB cannot be loaded whole/);
  });

  test.each(["le", "be"])("reads, attaches and edits UTF-16%s, which stays UTF-16", async (order) => {
    const encode = (text) => {
      const bytes = Buffer.from(`\ufeff${text}`, "utf16le");
      return new Uint8Array(order === "be" ? bytes.swap16() : bytes);
    };
    const workspace = await workspaceWith({ f: encode("item\r\n上😀,3\r\n") });
    const ann = workspace.member();
    expect((await ann.call("read_file", { path: "f" })).text).toBe("Read f (2 lines):\nitem\r\n上😀,3\r\n");
    expect((await workspace.stub.readAttachment("f", FULL_ACCESS)).value.text).toBe("item\r\n上😀,3\r\n");
    await ann.call("edit_file", { path: "f", old_text: "item\n上", new_text: "tea\n下" });
    expect(await workspace.bytes("f")).toEqual(encode("tea\r\n下😀,3\r\n"));
  });

  test("shows an image as an image", async () => {
    const { media } = await (await workspaceWith({ "a.png": latin1(PNG) }))
      .member()
      .call("read_file", { path: "a.png" });
    expect(media).toEqual([
      { type: "image", source: { type: "base64", media_type: "image/png", data: btoa(PNG) } },
    ]);
  });
});

describe("media", () => {
  test.each([
    ["photo", PNG, "image/png"],
    ["a.GIF", GIF, "image/gif"],
    ["a.pdf", pdf("<< /Type /Page >>"), "application/pdf"],
    ["notes.txt", "%PDF- is how one starts", undefined],
  ])("%s is read as what it is", (path, content, type) => {
    expect(mediaBlockOf(path, latin1(content))?.source.media_type).toBe(type);
  });

  test.each([
    ["a.png", "just text", /named as a PNG image, but its content/],
    ["a.jpg", PNG, /but it is a PNG image/],
    ["a.png", "", /named as a PNG/],
    ["a.png", PNG.slice(0, 40), /damaged/],
    ["a.webp", "RIFF\0\0\0\0WEBP", /damaged/],
    ["a.jpg", "\xff\xd8\xff\xff\xd9", /damaged/],
    ["a.png", `${PNG.slice(0, 18)}\x20\0${PNG.slice(20)}`, /8192 by 1 pixels/],
    ["a.png", PNG + "\0".repeat(4 * 2 ** 20), /limit for a PNG image/],
    ["a.pdf", "%PDF-1.4\ncut", /damaged/],
    ["a.pdf", pdf("trailer << /Encrypt 5 0 R >>"), /encrypted/],
    ["a.pdf", pdf("/Type /Page\n".repeat(101)), /101 pages/],
  ])("bad file %# is refused", (path, content, message) => {
    expect(() => mediaBlockOf(path, latin1(content))).toThrow(message);
  });

  test("an attachment brings its text only if that is short", async () => {
    const { stub } = await workspaceWith({ short: "日本語", long: "x".repeat(30_001), "fake.pdf": "x" });
    expect((await stub.readAttachment("./short", FULL_ACCESS)).value).toEqual({
      path: "short",
      size: 9,
      media: null,
      text: "日本語",
    });
    expect((await stub.readAttachment("long", FULL_ACCESS)).value.text).toBeNull();
    expect((await stub.readAttachment("fake.pdf", FULL_ACCESS)).error.code).toBe("invalid_request");
    expect((await stub.readAttachment("nope", FULL_ACCESS)).error.code).toBe("not_found");
    expect((await stub.readAttachment("short", accessWith({ no_read: ["short"] }))).error.code).toBe(
      "forbidden",
    );
  });
});

describe("edit_file", () => {
  test.each([
    ["a\nb\n", "b", "$&\nc", "a\n$&\nc\n"],
    ["a\r\nb\r\nc\r\n", "a\nb", "x\ny", "x\r\ny\r\nc\r\n"],
    ["a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
    ["a\r\nb\nc\n", "b\nc", "x\ny", "a\r\nx\ny\n"],
    ["\xef\xbb\xbfcaf\xe9 old \xff", "old", "new", "\xef\xbb\xbfcaf\xe9 new \xff"],
  ])("changes only what it is asked to in %j", async (before, old_text, new_text, after) => {
    const workspace = await workspaceWith({ f: latin1(before) });
    await workspace.member().call("edit_file", { path: "f", old_text, new_text });
    expect(await workspace.bytes("f")).toEqual(latin1(after));
  });

  test.each([
    ["missing", /was not found/],
    ["b", /more than once in f \(at lines 2 and 3\)/],
    ["aa", /more than once/],
    ["", /not valid/],
  ])("changes nothing for %j, and says why", async (old_text, message) => {
    const workspace = await workspaceWith({ f: "aaa\nb\nb\n" });
    expect((await workspace.member().call("edit_file", { path: "f", old_text, new_text: "x" })).text).toMatch(
      message,
    );
    expect(await workspace.read("f")).toBe("aaa\nb\nb\n");
  });
});

describe("a write from an outdated read", () => {
  const read = ["read_file", { path: "list" }];
  const write = ["write_file", { path: "list", content: "flour\nmilk\n" }];
  const bash = (command) => ["bash", { command }];
  const js = (code) => ["run_js", { code: `import fs from "node:fs/promises"; ${code}` }];

  /** Ann makes the first calls, someone adds eggs, and she makes the others. Gives her last result, and the list. */
  async function race(before, after) {
    const workspace = await workspaceWith({ list: "flour\nsalt\n", other: "milk\n" });
    const ann = workspace.member();
    for (const [name, input] of before) await ann.call(name, input);
    await workspace.write("list", "flour\nsalt\neggs\n");
    let result = null;
    for (const [name, input] of after) result = await ann.call(name, input);
    return { ...result, list: await workspace.read("list") };
  }

  test.each([
    ["write_file", [read], [write]],
    ["a repeat of the refused call", [read], [write, write]],
    ["a read by cat", [bash("cat list")], [write]],
    ["a read by grep", [bash("grep -r flour .")], [write]],
    ["a read through a link", [bash("ln -s list link"), ["read_file", { path: "link" }]], [write]],
    ["a read by a script", [js('console.log(await fs.readFile("list", "utf8"))')], [write]],
    ["a redirection", [read], [bash("echo milk > list; true")]],
    ["tee", [read], [bash("echo milk | tee list")]],
    ["cp", [read], [bash("cp other list")]],
    ["mv", [read], [bash("mv other list")]],
    ["rm", [read], [bash("rm -f list")]],
    ["a script's write", [read], [js('await fs.writeFile("list", "milk")')]],
    ["a write after her own earlier one", [read, write], [write]],
    [
      "a write after an edit",
      [read],
      [["edit_file", { path: "list", old_text: "salt", new_text: "s" }], write],
    ],
    ["a write after sed -i and >>", [read], [bash("sed -i s/salt/s/ list; echo x >> list"), write]],
    [
      "a write after reading only a part",
      [read],
      [["read_file", { path: "list", limit: 1 }], bash("wc list"), write],
    ],
    ["a write in a new worktree", [read], [["worktree_enter", { name: "w" }], write]],
  ])("is refused: %s", async (_, before, after) => {
    expect(await race(before, after)).toMatchObject({
      is_error: true,
      text: expect.stringContaining("list has changed since you last read it"),
      list: expect.stringContaining("eggs"),
    });
  });

  test.each([
    ["a write without a read", [write], [write], "flour\nmilk\n"],
    ["a write after reading again", [read], [read, write, write], "flour\nmilk\n"],
    ["a write after cat", [read], [bash("cat list"), write], "flour\nmilk\n"],
    [
      "a line that reads the file itself",
      [read],
      [bash("sort list > t && mv t list")],
      "eggs\nflour\nsalt\n",
    ],
    ["an append", [read], [bash("echo milk >> list")], "flour\nsalt\neggs\nmilk\n"],
    ["a rename", [read], [bash("mv list moved")], null],
    [
      "a write after her own git command",
      [],
      [read, bash("git init; git add .; git commit -m a; echo x > list; git stash"), write],
      "flour\nmilk\n",
    ],
  ])("is not mistaken for %s", async (_, before, after, list) => {
    expect(await race(before, after)).toMatchObject({ is_error: false, list });
  });

  test("is judged within one job, and counts an attachment as a read", async () => {
    const workspace = await workspaceWith({ list: "flour\n" });
    const [ann, later] = [workspace.member(), workspace.member({}, { job: { id: "job_later" } })];
    await workspace.stub.readAttachment("list", FULL_ACCESS, { reader: readerOf(ann.context) });
    await workspace.write("list", "eggs\n");
    expect([(await ann.call(...write)).is_error, (await later.call(...write)).is_error]).toEqual([
      true,
      false,
    ]);
  });

  test("of a file that was deleted goes through, and says so", async () => {
    const workspace = await workspaceWith({ list: "flour\n" });
    const ann = workspace.member();
    await ann.call(...read);
    await workspace.stub.deleteFile({ path: "list", access: FULL_ACCESS });
    expect((await ann.call(...write)).text).toMatch(/^Saved.*had been deleted or moved since you read it/);
  });
});

test("a repeated write or edit is applied once, and gives its first answer", async () => {
  const workspace = await workspaceWith();
  const ann = workspace.member();
  const write = () => ann.call("write_file", { path: "d/f", content: "a\nb\n" }, "call_1");
  const edit = () => ann.call("edit_file", { path: "d/f", old_text: "a", new_text: "ax" }, "call_2");
  const answers = [await write(), await edit()];
  expect(answers.map(({ text }) => text)).toEqual(["Saved 2 lines to d/f.", "Edited d/f, at line 1."]);
  expect([await write(), await edit()]).toEqual(answers);
  expect(await workspace.read("d/f")).toBe("ax\nb\n");
});

test("the file tools obey path rules through links", async () => {
  const workspace = await workspaceWith({ "vault/key": "hunter2" });
  await workspace.member().sh("ln -s vault door");
  const ann = workspace.member({ no_read: ["vault/**"], no_write: ["vault/**"] });
  const path = "door/key";
  expect((await ann.call("read_file", { path })).text).toMatch(/^Reading vault\/key is denied/);
  expect((await ann.call("edit_file", { path, old_text: "h", new_text: "" })).text).toMatch(/is denied/);
  expect((await ann.call("write_file", { path, content: "" })).text).toMatch(
    /^Changing vault\/key is denied/,
  );
  expect(await workspace.read("vault/key")).toBe("hunter2");
});

test("erasing stops runs, stores nothing, and leaves the workspace usable", async () => {
  const workspace = await workspaceWith({ a: "a" });
  const running = workspace.member().bash("echo > started; sleep 50; echo > late");
  await expect.poll(() => workspace.read("started"), { timeout: 30_000 }).not.toBeNull();
  await workspace.stub.erase();
  expect((await running).text).toMatch(/^Failed: stopped/);
  const tables = (_, { storage }) => storage.sql.exec("SELECT name FROM sqlite_master").toArray();
  expect(await runInDurableObject(workspace.stub, tables)).toEqual([]);
  await workspace.write("b", "b");
  expect(await workspace.paths()).toEqual(["b"]);
});

test("write_file does not take a directory's name for a file", async () => {
  const workspace = await workspaceWith();
  const { text } = await workspace.member().call("write_file", { path: "docs/", content: "" });
  expect(text).toMatch(/Name a file/);
  expect(await workspace.paths()).toEqual([]);
});
