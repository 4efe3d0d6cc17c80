import { afterEach, expect, test, vi } from "vitest";
import { FULL_ACCESS } from "../../src/records/permissions.ts";
import { INTERPRETER_LIMITS } from "../../src/records/shell.ts";
import { RUN_LIMITS, WORKSPACE_LIMITS } from "../../src/records/workspace.ts";
import { unwrap } from "../../src/util/errors.ts";
import { withLimits } from "../support/limits.ts";
import { until } from "../support/model.ts";
import { workspaceWith } from "./helpers.ts";

/** One member's slow or heavy run must leave the team's other runs working, or tell them why not. */

const REMOTE = "http://127.0.0.1:9/git/";
const SLEEPER = `js -e 'require("fs/promises").writeFile("began/" + process.argv[2], ""); setTimeout(() => {}, 50000)'`;

afterEach(() => vi.restoreAllMocks());

async function team(files) {
  const workspace = await workspaceWith(files);
  const ended = Promise.withResolvers();
  const runs = [];
  const request = {
    access: { ...FULL_ACCESS, may_push: true },
    remotes: [{ url: REMOTE }],
    author: "ann",
    untilStopped: () => ended.promise,
  };
  function run(command, timeout_ms = RUN_LIMITS.foregroundMs) {
    runs.push(workspace.stub.runShell({ ...request, command, timeout_ms }).then(unwrap));
    return runs.at(-1);
  }
  async function stop() {
    ended.resolve();
    await Promise.all(runs);
  }
  const pin = async (command, on_runner) =>
    unwrap(
      await workspace.stub.pinPushes({ ...request, command, on_runner, timeout_ms: RUN_LIMITS.foregroundMs }),
    );
  return { workspace, run, stop, pin };
}

test("a remote that never answers holds up no local git, and too many are named", async () => {
  const { run, stop } = await team();
  const hung = vi
    .spyOn(globalThis, "fetch")
    .mockImplementation(
      (_, { signal }) =>
        new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason))),
    );
  const { transfersAtOnce } = INTERPRETER_LIMITS;
  for (let n = 0; n < transfersAtOnce; n++) run(`git clone ${REMOTE}r${n}.git`);
  await until(() => hung.mock.calls.length === transfersAtOnce);
  expect((await run("git init -q p; cd p; touch a; git status -s")).stdout).toBe("?? a\n");
  expect((await run(`git clone ${REMOTE}late.git`, 2000)).stderr).toMatch(
    /did not start in 1 second.*3 clones/,
  );
  await stop();
});

test("background scripts leave room for members who wait, and a full queue is named", async () => {
  const { workspace, run, stop } = await team();
  const { scriptsAtOnce, backgroundMs } = RUN_LIMITS;
  const { backgroundScripts } = INTERPRETER_LIMITS;
  const begun = (count) => until(async () => (await workspace.paths()).length === count);
  for (let n = 0; n < scriptsAtOnce; n++) run(`${SLEEPER} b${n}`, backgroundMs);
  await begun(backgroundScripts);
  expect((await run("js -e 'console.log(42)'")).stdout).toBe("42\n");
  for (let n = backgroundScripts; n < scriptsAtOnce; n++) run(`${SLEEPER} f${n}`);
  await begun(scriptsAtOnce);
  expect((await run("js -e 1", 2000)).stderr).toMatch(/did not start in 1 second.*running 10 scripts/);
  await stop();
});

test("diffs that are too much work are refused, and ordinary ones of long files are not", async () => {
  const numbers = Array.from({ length: 30_000 }, (_, n) => `${n}\n`);
  const { run } = await team({
    a: numbers.join(""),
    b: numbers.toReversed().join(""),
    c: numbers.with(5, "x\n").join(""),
  });
  expect((await run("diff a c")).stdout).toBe("6c6\n< 5\n---\n> x\n");
  withLimits(WORKSPACE_LIMITS, { diffEdits: 500 });
  withLimits(INTERPRETER_LIMITS, { diffComparisons: 400_000 });
  const { exit_code, stderr } = await run("for n in {1..8}; do diff a b; done | wc -l");
  expect([exit_code, stderr]).toEqual([
    2,
    expect.stringMatching(/too many to show.*can compare no more lines/s),
  ]);
});

test("each way of reading a file says when it is too large for the interpreter", async () => {
  const { run } = await team({ big: new Uint8Array(WORKSPACE_LIMITS.wholeFileBytes + 1) });
  const lines = [
    "grep x big",
    "wc -l big 2>/dev/null",
    "sort big | head",
    "cat < big",
    "git init -q; git add big",
  ];
  for (const line of lines) {
    const { exit_code, stderr } = await run(line);
    expect([exit_code > 0, stderr], line).toEqual([true, expect.stringMatching(/over 25 MB.*runner/)]);
  }
});

test("a runner's line is pinned as if the programs that only it has had succeeded", async () => {
  const { run, pin } = await team();
  await run(
    `git init -q app; cd app; git remote add origin ${REMOTE}app.git; git commit --allow-empty -m One`,
  );
  const line = "cd app && npm test | tail && ./lint.sh && /usr/bin/git push origin HEAD:fix";
  expect((await pin(line, true)).pushes).toMatchObject([{ ref: "refs/heads/fix" }]);
  expect((await pin(line, false)).pushes).toEqual([]);
});
