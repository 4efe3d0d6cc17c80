import { spawnSync } from "node:child_process";
import {
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { scheduler } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { migrate } from "../../src/platform/schema.ts";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { INTERPRETER_LIMITS } from "../../src/records/shell.ts";
import { WORKSPACE_LIMITS } from "../../src/records/workspace.ts";
import { Filesystem } from "../../src/workspace/filesystem.ts";
import { Guard } from "../../src/workspace/guard.ts";
import { Effort } from "../../src/workspace/interpreter/effort.ts";
import { Executions } from "../../src/workspace/interpreter/executions.ts";
import { runShell } from "../../src/workspace/interpreter/shell/shell.ts";
import { MIGRATIONS } from "../../src/workspace/schema.ts";
import { Tree } from "../../src/workspace/tree.ts";
import { Meter } from "../guarantees/world/meter.ts";
import { Disk } from "../guarantees/world/storage.ts";
import { withLimits } from "../support/limits.ts";
import { EXECUTABLE, FILES, OLD } from "./everyday/files.ts";

/**
 * Runs each line of everyday/*.txt in the interpreter and in GNU bash, on the same files. A line must print the same
 * and end the same in both. One marked `refused:` must instead fail, and say what the interpreter cannot do.
 */

const MAY_WRITE = /; *(cat|find|ls) |>/;
const END = "=== exit code ";
const root = mkdtempSync(join(tmpdir(), "kumi-everyday-"));
const disk = new Disk(new Meter(), () => {});
const storage = disk.storage({ isAlive: true });
const hasGnuTools =
  spawnSync("bash", ["--norc", "-c", "gawk --version && sed --version && date --version"]).status === 0;

beforeAll(() => {
  vi.stubGlobal("scheduler", scheduler);
  migrate(storage, MIGRATIONS);
  const fs = new Filesystem(new Tree(storage), new Guard(FULL_ACCESS));
  const onDisk = (path) => join(root, "files", path);
  for (const [path, text] of Object.entries(FILES)) {
    const mode = path === EXECUTABLE ? 0o755 : 0o644;
    mkdirSync(dirname(onDisk(path)), { recursive: true });
    writeFileSync(onDisk(path), text, { mode });
    fs.write(`work/${path}`, Buffer.from(text));
    fs.touch(`work/${path}`, { mode });
  }
  mkdirSync(onDisk("empty"));
  fs.makeDirectory("work/empty", true);
  symlinkSync("words.txt", onDisk("link.txt"));
  fs.makeLink("words.txt", "work/link.txt");
  utimesSync(onDisk(OLD.path), OLD.time, OLD.time);
  fs.touch(`work/${OLD.path}`, { mtime: OLD.time.getTime() });
});

afterAll(() => rmSync(root, { recursive: true }));

/** Runs the lines in one bash, since starting a process is most of the cost. One that may write gets a copy of the files. */
function real(lines) {
  const run = (line) =>
    `(${MAY_WRITE.test(line) ? 'cp -a . "../$BASHPID"; cd "../$BASHPID";' : ""} ${line}\n); echo "${END}$?"`;
  const script = ['awk() { gawk "$@"; }', ...lines.map(run)].join("\n");
  const env = { PATH: process.env.PATH, LC_ALL: "C.UTF-8", TZ: "UTC" };
  const options = { cwd: join(root, "files"), env, stdio: ["ignore", "pipe", "ignore"], encoding: "utf8" };
  const printed = spawnSync("bash", ["-c", script], options).stdout.split(new RegExp(`${END}(\\d+)\n`));
  return new Map(
    lines.map((line, n) => [line, { stdout: printed[2 * n], exit_code: Number(printed[2 * n + 1]) }]),
  );
}

/** Runs a line on a copy of the files, or on a tree that is to be `kept`. */
async function interpreted(line, kept) {
  const tree = kept ?? new Tree(storage).branch("scratch");
  const request = {
    command: `cd work; ${line}`,
    access: FULL_ACCESS,
    remotes: [],
    author: "ann",
    timeout_ms: 60_000,
    untilStopped: () => new Promise(() => {}),
  };
  const outcome = await new Executions().perform(tree, request, (run) => runShell({}, request, run));
  if (!kept) tree.drop();
  disk.keep(disk.openCommits);
  return outcome;
}

describe.skipIf(!hasGnuTools).each(["awk", "sed", "grep", "find", "sort", "date", "pipelines"])(
  "%s",
  (program) => {
    const text = readFileSync(new URL(`everyday/${program}.txt`, import.meta.url), "utf8");
    const entries = [...text.matchAll(/^(?:(refused): )?(.+)$/gm)].map(([, mark, line]) => [line, mark]);
    let results = null;
    beforeAll(() => {
      results = real(entries.filter(([, mark]) => mark !== "refused").map(([line]) => line));
    });

    test.for(entries)("%s", async ([line, mark]) => {
      const isReading = !mark && !MAY_WRITE.test(line);
      const { exit_code, stdout, stderr } = await interpreted(
        line,
        isReading ? new Tree(storage) : undefined,
      );
      if (mark === "refused") {
        expect(stderr).toMatch(/cannot do that.*A runner has the real programs/s);
        expect(exit_code).not.toBe(0);
        return;
      }
      const expected = results.get(line);
      expect(stdout, stderr).toBe(expected.stdout);
      // Programs differ in the code with which they report an error.
      if (stderr === "" || expected.exit_code === 0) expect(exit_code, stderr).toBe(expected.exit_code);
      else expect(exit_code).not.toBe(0);
    });
  },
);

describe("work that would hold the workspace", () => {
  const long = `printf '%s\\n' ${"a".repeat(3000)} > long; sed 's/.*/"&"/' long > long.json; echo 'a*b|a' > pattern`;
  const json = `seq 500 | sed 's/.*/{"id":&,"name":"a b"}/' | jq -sc . > one.json`;
  const { steps } = INTERPRETER_LIMITS;

  // Each of these would take all of the real limit, which is several seconds of work.
  beforeAll(() => void Object.assign(INTERPRETER_LIMITS, { steps: steps / 100 }));
  afterAll(() => void Object.assign(INTERPRETER_LIMITS, { steps }));

  test.for([
    "grep -oE 'a*b|a' long",
    "cat long | grep -oEf pattern | wc -l",
    "grep -roP 'a(?:a+b)?' .",
    "grep -E '.{0,900}b' long",
    "sed -E 's/a{1,}b|a/x/g' long",
    "fold -w 500 long | sed ':a;N;$!ba;s/[^b]*b\\|a/x/g'",
    `awk '{getline p < "pattern"; gsub(p, "x")} 1' long`,
    `awk -F 'a*b|a' '{print NF}' long`,
    `awk 'BEGIN {for (i=0; i<1e5; i++) for (j=0; j<1e5; j++) n++}'`,
    `awk '{for (i=0; i<1e4; i++) n += $0 ~ ("a" "{0,900}b$")} END {print n}' long`,
    "rg -o -f pattern long",
    `jq 'gsub("a*" + "b|a"; "x")' long.json`,
    `jq -n '"a" * 3000 | [scan("a*b|a")] | length'`,
    "text=$(cat long); while [[ ! $text =~ (a{0,900})b$ ]]; do :; done",
  ])("ends the line, keeps what came before, and says why: %s", async (line) => {
    const { exit_code, stdout, stderr, ending } = await interpreted(
      `${long}; echo before; ${line}; echo after`,
    );
    expect({ exit_code, stdout, ending }).toEqual({ exit_code: 2, stdout: "before\n", ending: "exited" });
    expect(stderr).toMatch(/more work than this interpreter allows.*A runner has the real programs/s);
  });

  test("the files of one git merge share a budget for diffs, and conflict whole once it is spent", async () => {
    withLimits(WORKSPACE_LIMITS, { diffComparisons: 300 });
    const { stdout } =
      await interpreted(`git init -q r; cd r; seq 100 | tee a > b; git add .; git commit -qm Base
      git switch -qc side; sed -i 1d a b; git commit -qam Side
      git switch -q main; sed -i '$d' a b; git commit -qam Main; git merge side`);
    expect(stdout).toMatch(/^CONFLICT in b: .* too large to compare it by line\nAutomatic merge failed/);
  });

  test("a large input buys no time for a pattern that is slow on each character", async () => {
    const spend = vi.spyOn(Effort.prototype, "spend");
    const { exit_code } = await interpreted("head -c 1M /dev/zero > f; grep -aE '.{0,200}x' f");
    expect(exit_code).toBe(2);
    expect(spend.mock.calls.length).toBeLessThan(10_000);
    spend.mockRestore();
  });

  test.for(["sed -i -E 's/a*b|a/x/g' long", `awk '{gsub(/a*b|a/, "x"); print "half done" > "long"}' long`])(
    "changes no file after a match that was given up: %s",
    async (line) => {
      const tree = new Tree(storage).branch("kept");
      expect((await interpreted(`${long}; ${line}`, tree)).exit_code).toBe(2);
      expect((await interpreted("grep -cx 'a*' long", tree)).stdout).toBe("1\n");
      tree.drop();
    },
  );

  test.for([
    [`grep -o '"id":[0-9]*' one.json | wc -l`, 500],
    [`grep -oE '"(id|name)":"?[^",]*' one.json | wc -l`, 1000],
    [`grep -oE 'a*b|a' one.json | wc -l`, 1500],
    [`sed 's/"name":"[^"]*"/\\n/g' one.json | wc -l`, 501],
    [`awk '{print gsub(/[0-9]+|null/, "")}' one.json`, 500],
    ["grep -cE 'a*b|a' long", 1],
    ["for n in $(seq 10); do grep -E 'a{0,9}b|a$' long; done | wc -l", 10],
  ])("does not stop a search that is quick, or several in turn: %s", async ([line, count]) => {
    const { stdout, stderr } = await interpreted(`${long}; ${json}; ${line}`);
    expect(Number(stdout), stderr).toBe(count);
  });
});
