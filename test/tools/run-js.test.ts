import { beforeAll, describe, expect, test } from "vitest";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { runJsTool } from "../../src/tools/builtin/run-js.ts";
import { until } from "../support/model.ts";
import { workspaceWith } from "../workspace/helpers.ts";

const FILES = {
  "n.json": "[1,20,300]",
  "lib/sum.js": 'import { add } from "./add.ts";\nexport const sum = (list) => list.reduce(add, 0);\n',
  "lib/add.ts": "export const add = (a: number, b: number): number => a + b;\n",
  "lib/old.cjs": 'module.exports = { name: require("path").basename(__filename) };\n',
  "lib/broken.js": "export const = ;\n",
  "lib/throws.js": "export function fail() {\n  throw new TypeError('no good');\n}\n",
  "secret.txt": "hunter2",
};
const FS = 'import * as fs from "node:fs/promises";';

/** For the tests that change no file. */
let shared = null;
beforeAll(async () => {
  shared = (await workspaceWith(FILES)).member();
});

const run = (code) => shared.call("run_js", { code });

describe("run_js", () => {
  test.each([
    [
      "console and return value",
      "export default () => { console.log('a', 1); return { n: [2] }; }",
      'a 1\n{"n":[2]}',
    ],
    ["a file", `${FS} export default async () => (await fs.readFile("n.json", "utf8")).length`, "10"],
    [
      "imports",
      'import { sum } from "./lib/sum.js"; import n from "./n.json"; export default () => sum(n)',
      "321",
    ],
    ["CommonJS", 'import old from "./lib/old"; export default () => old.name', "old.cjs"],
    ["top-level await", `${FS} console.log(await fs.readdir("/"))`, "[ 'lib', 'n.json', 'secret.txt' ]"],
    ["a computed import", 'const n = "sum"; console.log((await import(`./lib/${n}.js`)).sum([2, 3]))', "5"],
    [
      "work that is not awaited",
      `${FS} setTimeout(() => fs.stat("lib").then((s) => console.log(s.isDirectory())), 20)`,
      "true",
    ],
    [
      "an error's code",
      `${FS} export default () => fs.readFile("../outside").catch((e) => e.code)`,
      "ENOENT",
    ],
    ["a default export that is a value", "export default Promise.resolve(42)", "42"],
    ["a return at the top level", "return [1]", "[1]"],
    [
      "a timer that holds nothing open",
      "setInterval(() => {}, 5).unref(); setImmediate(console.log, 1)",
      "1",
    ],
    ["a callback", 'require("fs").readFile("n.json", "utf8", console.log)', "null [1,20,300]"],
    [
      "a promised timer that is not awaited",
      'require("timers/promises").setTimeout(20, "late").then(console.log)',
      "late",
    ],
    ["bytes to stdout", 'process.stdout.write(new TextEncoder().encode("é"))', "é"],
    ["no variables", "export default () => process.env", "{}"],
    ["an early exit", "console.log(1); process.exit(0); console.log(2)", "1"],
    [
      "Node's modules",
      'import { createHash } from "node:crypto"; console.log(createHash("md5").digest("hex").length)',
      "32",
    ],
  ])("%s", async (_, code, output) => {
    expect(await run(code)).toMatchObject({ is_error: false, text: `Finished with exit code 0.\n${output}` });
  });

  test.each([
    [
      "a thrown error",
      'import { fail } from "./lib/throws.js"; console.log("before"); fail()',
      /before.*TypeError: no good\n {4}at lib\/throws.js:2/s,
    ],
    ["a rejection that nothing awaits", "(async () => { throw new Error('late'); })()", /Error: late/],
    ["a throwing timer", "setTimeout(() => { throw new Error('late'); })", /Error: late/],
    [
      "an exit after a failed test",
      'await require("node:test")("a", () => { throw 1; }); console.log("after"); process.exit(0)',
      /not ok - a.*after/s,
    ],
    [
      "an exit before the tests",
      'require("node:test")("a", () => {}); process.exit(0)',
      /before all its tests/,
    ],
    [
      "an exit code from a listener",
      'process.on("exit", () => { process.exitCode = 3; })',
      /^Failed with exit code 3/,
    ],
    [
      "an error with a cause",
      'throw new Error("outer", { cause: new Error("inner") })',
      /outer.*Caused by Error: inner/s,
    ],
    [
      "a failed subtest, and a test past its timeout",
      `const test = require("node:test");
       test("a", (t) => t.test("b", () => { throw 1; }));
       test("c", { timeout: 5 }, () => new Promise(() => {}));`,
      /not ok - a\nnot ok - c\n.*timed out after 5 ms/,
    ],
    ["an exit code", "process.exitCode = 4", /^Failed with exit code 4/],
    ["bad syntax", "export default () => {", /SyntaxError/],
    ["bad syntax in an import", 'import "./lib/broken.js"', /SyntaxError in lib\/broken.js/],
    ["a missing import", 'import "./nope.js"', /Cannot find module .\/nope.js/],
    ["an npm package", 'import "lodash"', /no npm packages/],
    ["the platform's modules", 'import "cloudflare:workers"', /Cannot import/],
    [
      "a stream of a file",
      'import fs from "fs"; fs.createReadStream("n.json")',
      /Read and write whole files/,
    ],
    ["endless output", 'for (;;) console.log("x".repeat(100_000))', /output limit of 10 MB/],
    ["a doubling string", 'let s = "x"; for (;;) s += s;', /Invalid string length/],
  ])("fails on %s", async (_, code, message) => {
    const { is_error, text } = await run(code);
    expect(text.slice(0, 200) + text.slice(-2000)).toMatch(message);
    expect(is_error).toBe(true);
  });

  test("fails on a file too large to read whole", async () => {
    const code = `${FS} await fs.writeFile("big", new Uint8Array(26 * 2 ** 20)); await fs.readFile("big")`;
    expect(await (await workspaceWith()).member().call("run_js", { code })).toMatchObject({
      is_error: true,
      text: expect.stringMatching(/25 MB.*runner/),
    });
  });

  test("changes the workspace's own files", async () => {
    const workspace = await workspaceWith(FILES);
    const code = `${FS}
      await fs.writeFile("out/a.bin", Uint8Array.of(0, 255));
      await fs.appendFile("out/a.bin", "é");
      await fs.rename("out/a.bin", "b.bin");
      await fs.rm("lib", { recursive: true });`;
    await workspace.member().call("run_js", { code });
    expect(await workspace.paths()).toEqual(["b.bin", "n.json", "secret.txt"]);
    expect([...(await workspace.bytes("b.bin"))]).toEqual([0, 255, 0xc3, 0xa9]);
  });

  test.each([
    'console.log(await fs.readFile("lib/../secret.txt", "utf8"))',
    'await fs.symlink("secret.txt", "l"); console.log(await fs.readFile("l", "utf8"))',
    'await fs.copyFile("secret.txt", "c"); console.log(await fs.readFile("c", "utf8"))',
    'await import("./secret.txt")',
    'console.log(require("fs").readFileSync("secret.txt", "utf8"))',
    'const sync = require("fs"); sync.copyFileSync("secret.txt", "c"); console.log(sync.readFileSync("c", "utf8"))',
    'require("fs").writeFileSync("n.json", ""); process.exit(0)',
    'await fs.writeFile("n.json", "").catch(() => {})',
    'await fs.rm("/", { recursive: true })',
  ])("obeys path rules in %s", async (code) => {
    const workspace = await workspaceWith({
      "n.json": FILES["n.json"],
      "secret.txt": "hunter2",
      "lib/a": "",
    });
    const ann = workspace.member({ no_read: ["secret.txt"], no_write: ["n.json"] });
    const { is_error, text } = await ann.call("run_js", { code: FS + code });
    expect(text).toMatch(/is denied/);
    expect(text).not.toContain("hunter2");
    expect(is_error).toBe(true);
    expect(await workspace.read("n.json")).toBe(FILES["n.json"]);
  });

  const WAITING = `${FS} console.log("waiting"); await fs.writeFile("began", ""); await new Promise(() => {});`;

  test.each([
    ["run_js", { code: WAITING }, /\nwaiting$/],
    ["bash", { command: "echo first; js --test; echo never" }, /\nfirst\n# a.test.js\nwaiting$/],
  ])(
    "a script that waits for ever is stopped, with what it had printed, in %s",
    async (tool, input, printed) => {
      const workspace = await workspaceWith({ "a.test.js": WAITING, "b.test.js": "" });
      const controller = new AbortController();
      const running = workspace.member({}, { signal: controller.signal }).call(tool, input);
      await until(() => workspace.bytes("began"));
      controller.abort();
      expect(await running).toMatchObject({ is_error: true, text: expect.stringMatching(printed) });
    },
  );

  test("a script ends at its time limit", async () => {
    const { stub } = await workspaceWith();
    const request = {
      code: WAITING,
      access: FULL_ACCESS,
      timeout_ms: 50,
      untilStopped: () => scheduler.wait(30_000),
    };
    expect((await stub.runScript(request)).value.ending).toBe("timed_out");
  });

  test("a stopped script writes nothing more", async () => {
    const workspace = await workspaceWith();
    const controller = new AbortController();
    const code = `${FS} for (let n = 0; ; n++) await fs.writeFile("n", String(n)).catch(() => {});`;
    const running = workspace.member({}, { signal: controller.signal }).call("run_js", { code });
    await until(() => workspace.bytes("n"));
    controller.abort();
    expect((await running).text).toMatch(/^Failed: stopped/);
    const last = await workspace.read("n");
    await scheduler.wait(100);
    expect(await workspace.read("n")).toBe(last);
  });

  test("runs ten scripts at once, and the rest as those end", async () => {
    const workspace = await workspaceWith();
    const code = (n) => `${FS} await fs.writeFile("began/${n}", "");
      while (!(await fs.stat("go").catch(() => null))) await new Promise((done) => setTimeout(done, 50));`;
    const start = (n, extras) => workspace.member({}, extras).call("run_js", { code: code(n) });
    const runs = Array.from({ length: 11 }, (_, n) => start(n));
    await expect.poll(workspace.paths, { timeout: 60_000 }).toHaveLength(10);
    expect((await start("stopped", { signal: AbortSignal.timeout(100) })).text).toMatch(/^Failed: stopped/);
    expect(await workspace.paths()).toHaveLength(10);
    await workspace.write("go", "");
    expect((await Promise.all(runs)).filter(({ is_error }) => is_error)).toEqual([]);
    expect(await workspace.paths()).toHaveLength(12);
  });

  test("is absent without the loader binding", () => {
    expect(runJsTool.offered({ env: {} })).toBe(false);
  });
});

describe("synchronous fs", () => {
  const STEPS = [
    ["readFile", "n.json", "utf8"],
    ["readFile", "lib"],
    ["readFile", "n.json/x"],
    ["mkdir", "a/b"],
    ["mkdir", "a/b", { recursive: true }],
    ["mkdir", "a"],
    ["writeFile", "a/b/f", "é"],
    ["writeFile", "a/b/f", "lost", { flag: "wx" }],
    ["writeFile", "a/new", "", { flag: "wx" }],
    ["appendFile", "a/b/f", "!"],
    ["symlink", "a/b", "l"],
    ["readFile", "l/f", "utf8"],
    ["realpath", "l/f"],
    ["readlink", "l"],
    ["cp", "a", "c", { recursive: true }],
    ["cp", "a", "a/b/in", { recursive: true }],
    ["rename", "c", "d"],
    ["rename", "d", "lib"],
    ["copyFile", "n.json", "d/n"],
    ["rmdir", "a"],
    ["rm", "lib", { recursive: true }],
    ["rm", "lib", { force: true }],
    ["unlink", "lib"],
    ["readdir", "n.json"],
    ["readdir", ".", { recursive: true }],
  ];

  test("answers as the promises do, and leaves the same files", async () => {
    const outcomes = [];
    for (const call of ["fs.promises[name]", 'fs[name + "Sync"]']) {
      const workspace = await workspaceWith(FILES);
      const code = `import fs from "node:fs";
        for (const [name, ...values] of ${JSON.stringify(STEPS)}) {
          try { console.log(name, await ${call}(...values)); } catch (error) { console.log(name, error.code); }
        }
        process.exit(0);`;
      const { text } = await workspace.member().call("run_js", { code });
      outcomes.push({ text, paths: await workspace.paths(), copy: await workspace.read("d/b/f") });
    }
    expect(outcomes[1]).toEqual(outcomes[0]);
    expect(outcomes[1]).toMatchObject({ text: expect.stringContaining("readFile é!"), copy: "é!" });
  });

  test("sees what the promises wrote, and they see what it wrote", async () => {
    const code = `import fs from "node:fs";
      fs.writeFileSync("a", "1");
      await fs.promises.writeFile("b", await fs.promises.readFile("a"));
      console.log(fs.readFileSync("b", "utf8"), fs.existsSync("b"), fs.existsSync("c"), fs.statSync("a").size);`;
    const { text } = await (await workspaceWith()).member().call("run_js", { code });
    expect(text).toBe("Finished with exit code 0.\n1 true false 1");
  });

  test("sends a file too large for the mirror to the promises", async () => {
    const workspace = await workspaceWith({ big: new Uint8Array(17 * 2 ** 20), small: "ok" });
    const code =
      'const fs = require("fs"); console.log(fs.readFileSync("small", "utf8")); fs.readFileSync("big")';
    expect((await workspace.member().call("run_js", { code })).text).toMatch(
      /ok\n.*16 MB.*node:fs\/promises/s,
    );
  });
});

describe("js FILE", () => {
  const SUITE = `import assert from "node:assert/strict";
import { beforeEach, describe, it, test } from "node:test";
import { sum } from "../lib/sum.js";
describe("sum", () => {
  let list;
  beforeEach(() => { list = [1, 2]; });
  it("adds", () => assert.equal(sum(list), Number(process.argv[2])));
  it.skip("later", () => {});
});
test("waits", async (t) => { await t.test("inner", () => new Promise((done) => setTimeout(done, 5))); });
`;

  test("runs node:test files, and exits by their outcome", async () => {
    const ann = (await workspaceWith({ ...FILES, "test/sum.test.js": SUITE })).member();
    expect(await ann.sh("js test/sum.test.js 3 | tail -1")).toBe("3 passed, 0 failed, 1 skipped");
    const { text } = await ann.bash("cd test && js sum.test.js 4");
    expect(text).toMatch(
      /^Failed with exit code 1.\nnot ok - sum > adds\n.*AssertionError.*at test\/sum.test.js:7/s,
    );
  });

  test("--test runs every test file, and fails if one does or there is none", async () => {
    const mocking = `import { mock, test } from "node:test";
      test("mocks", (t) => {
        t.mock.method(Math, "random", () => 4);
        const double = mock.fn((n) => 2 * n);
        t.assert.equal(double(Math.random()), 8);
        t.assert.deepEqual(double.mock.calls[0].arguments, [4]);
      });
      test("restores", (t) => t.assert.ok(Math.random() < 1));`;
    const files = { ...FILES, "test/sum.js": SUITE, "app/a.test.js": mocking, "app/latest.js": "throw 1" };
    const ann = (await workspaceWith(files)).member();
    expect(await ann.sh("js --test app")).toMatch(/2 passed.*Ran 1 test file. All passed/s);
    expect((await ann.bash("js --test")).text).toMatch(/^Failed.*Ran 2 test files. Failed: test\/sum.js$/s);
    expect((await ann.bash("js --test lib")).text).toMatch(/^Failed.*no test files/s);
  });

  test.each([
    [`cd lib; js -e 'console.log(require("./old").name, process.argv[2])' x`, "old.cjs x"],
    [
      `cd lib; js -e 'const { resolve, relative } = require("path");
        console.log(resolve("a"), relative(".", "/n.json"), require("url").pathToFileURL("b").href)'`,
      "/lib/a ../n.json file:///lib/b",
    ],
    ["js <<'END'\nconsole.log('é')\nEND", "é"],
    [`echo 日本 | js -e 'console.log(require("fs").readFileSync(0, "utf8").length)'`, "3"],
    ["echo é | js -e 'for await (const chunk of process.stdin) console.log(chunk.length)'", "3"],
  ])("%s", async (command, output) => {
    expect(await shared.sh(command)).toBe(output);
  });

  test("works from the shell's directory, under timeout, and says when the file is missing", async () => {
    const files = {
      "d/a.js": `${FS} console.log(await fs.readFile("b", "utf8"), await fs.readFile(new URL("b", import.meta.url), "utf8"))`,
      "d/b": "日本",
      "wait.js": "setInterval(() => {}, 10)",
    };
    const ann = (await workspaceWith(files)).member();
    expect(await ann.sh("cd d; js a.js > out; cat out")).toBe("日本 日本");
    expect(await ann.sh("timeout 0.05 js wait.js; echo $?")).toBe("124");
    expect((await ann.bash("js nope.js")).text).toMatch(/nope.js does not exist/);
  });
});
