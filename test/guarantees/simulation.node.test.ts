// A sample of the simulated trials. `npm run simulate` runs every crash point, and a thousand seeds.
import { describe, expect, onTestFinished, test } from "vitest";
import { sampleOf } from "./support/sample.ts";
import { load } from "./world/load.ts";

const { simulate } = load("trials/simulation.ts");
const { crashAt } = load("trials/crashes.ts");
const { chatter } = load("trials/chatter.ts");
const { Team, Teammate, Workspace } = load("../../src/index.ts");

const upTo = (count) => Array.from({ length: count }, (_, index) => index);

describe("a crash at a commit or send", async () => {
  const { points, faults } = await crashAt(null);

  test("is sampled from a scenario that passes undisturbed, and has points in every kind of object", () => {
    expect(faults).toEqual([]);
    for (const object of ["TEAM", "TEAMMATE", "WORKSPACE"]) {
      for (const when of ["before a commit", "after a commit", "after a send"]) {
        expect(points).toContain(`${object} ${when}`);
      }
    }
  });

  test.each(sampleOf(points, 53))("loses and repeats nothing at point %i, %s", async (point) => {
    expect((await crashAt(point)).faults).toEqual([]);
  });
});

test.each(upTo(6))("a random team in bad weather keeps every guarantee: seed %i", async (seed) => {
  expect((await simulate(seed)).faults).toEqual([]);
});

test.each(upTo(6))(
  "a random board has one holder a task, keeps its order, and ends: seed %i",
  async (seed) => {
    expect((await simulate(seed, { board: true })).faults).toEqual([]);
  },
);

test("members that mail each other without a pause make no deep chain of calls", async () => {
  const { faults, depth } = await chatter(1);
  expect(faults).toEqual([]);
  expect(depth).toBeLessThanOrEqual(9);
});

test("a seed gives the same run every time, and another seed gives another", async () => {
  const fingerprints = [];
  for (const seed of [3, 4, 3]) fingerprints.push((await simulate(seed)).trial.fingerprint);
  expect(fingerprints[2]).toBe(fingerprints[0]);
  expect(fingerprints[1]).not.toBe(fingerprints[0]);
});

describe("the simulation notices", () => {
  const MOST_SEEDS = 30;

  /** Lets `tamper` act before each call of a method, until the test ends. */
  function sabotage({ prototype }, method, tamper) {
    const original = prototype[method];
    prototype[method] = function (...parameters) {
      tamper(this, ...parameters);
      return original.apply(this, parameters);
    };
    onTestFinished(() => {
      prototype[method] = original;
    });
  }

  /** The scenario uses every mechanism, so the right weather finds a missing one in a run or two. */
  async function expectCaught(pattern, weather) {
    for (const seed of upTo(MOST_SEEDS)) {
      if ((await crashAt(null, { seed, weather })).faults.some((fault) => pattern.test(fault))) return;
    }
    expect.fail(`No seed gave a fault like ${pattern}.`);
  }

  test("a Team that forgets which operations it has applied", () => {
    sabotage(Team, "operate", ({ ctx }) => ctx.storage.sql.exec("DELETE FROM verdicts"));
    return expectCaught(/^effects: .* more than once/, { objectError: 0.4 });
  });

  test("an inbox that forgets which mail it has seen", () => {
    sabotage(Teammate, "notify", ({ ctx }, { id }) =>
      ctx.storage.sql.exec("DELETE FROM inbox WHERE id = ?", id),
    );
    return expectCaught(/^mail: .* twice/, { queueRepeat: 1 });
  });

  test("a workspace that forgets which edits it has made", () => {
    sabotage(Workspace, "editFile", (_, request) => delete request.call_id);
    return expectCaught(/^effects: .* more than once/, { objectError: 0.4 });
  });

  test("a notification that is never sent again", () => {
    sabotage(Team, "alarm", ({ ctx }) => ctx.storage.sql.exec("DELETE FROM timers WHERE kind = 'resend'"));
    return expectCaught(/^jobs: .* never ended/, { queueLoss: 1 });
  });
});
