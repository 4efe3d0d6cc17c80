import { describe, expect, test } from "vitest";
import { caseFiles, loadCases } from "../../src/cli/evals/case.ts";
import { CaseWorld } from "../../src/cli/evals/case-world.ts";
import { secretsFor } from "../../src/cli/evals/harness.ts";
import { junitOf } from "../../src/cli/evals/junit.ts";
import { reportOf, reportText } from "../../src/cli/evals/report.ts";
import { pairedInterval } from "../../src/cli/evals/statistics.ts";
import { Comparison } from "../../src/cli/replay/comparison.ts";
import { newId } from "../../src/records/ids.ts";
import { HARNESS_ORIGIN } from "../../src/records/rpc/harness.ts";
import { TeamConfig } from "../../src/records/team-file/config.ts";
import { Random } from "../guarantees/world/random.ts";
import { folderWith } from "../support/server.ts";

describe("a replay's comparison", () => {
  const recordedAt = Date.parse("2026-03-01T10:00:00Z");

  test.each([
    ["It expires at 2026-03-02T10:00:00.000Z.", "It expires at 2027-01-09T08:15:00.120Z.", true],
    ["Sun Mar  1 10:00:00 UTC 2026", "Sat Jan  9 08:15:00 UTC 2027", true],
    ["today is 2026-03-01, or 1772359200", "today is 2027-01-09, or 1799482500", true],
    ["3 passed in 12 ms", "3 passed in 140 ms", true],
    ["1007,shipped,2025-11-03", "1007,shipped,2025-11-04", false],
    ["3 lines", "4 lines", false],
    ["sum abc1234", "sum abd1234", false],
  ])("of %j with %j is %s", (recorded, live, isSame) => {
    expect(new Comparison(recordedAt).matches(recorded, live)).toBe(isSame);
  });

  test("pairs ids as it meets them, and then holds them to that", () => {
    const comparison = new Comparison(recordedAt);
    const [then, now, other] = [newId("task"), newId("task"), newId("task")];
    expect(comparison.matches(`Created ${then}.`, `Created ${now}.`)).toBe(true);
    expect(comparison.translate({ ids: [then] })).toEqual({ ids: [now] });
    expect(comparison.matches(`You hold ${then}.`, `You hold ${other}.`)).toBe(false);
  });
});

describe("the interval for a difference in pass rates", () => {
  test("leaves out zero exactly when McNemar's test is significant", () => {
    for (let wins = 0; wins <= 12; wins++) {
      for (let losses = 0; losses <= 12; losses++) {
        const [low, high] = pairedInterval({ pairs: 30, wins, losses });
        expect(low > 0 || high < 0).toBe(Math.abs(wins - losses) > 1.96 * Math.sqrt(wins + losses));
      }
    }
  });

  test.each([
    [5, 0.5, 0.5],
    [15, 0.9, 0.9],
    [15, 0.9, 0.5],
    [60, 0.3, 0.6],
  ])("holds the truth about 95 times in 100, for %i pairs at rates %d and %d", (pairs, team, baseline) => {
    const random = new Random(pairs);
    const held = Array.from({ length: 2000 }, () => {
      const scores = Array.from(
        { length: pairs },
        () => Number(random.chance(team)) - Number(random.chance(baseline)),
      );
      const [wins, losses] = [1, -1].map((score) => scores.filter((it) => it === score).length);
      const [low, high] = pairedInterval({ pairs, wins, losses });
      return low <= team - baseline && team - baseline <= high;
    });
    expect(held.filter(Boolean).length / held.length).toBeGreaterThan(0.93);
  });
});

describe("a report", () => {
  const run = (status, repeat, is_baseline = false, more = {}) => {
    const figures = { usd: is_baseline ? 0.1 : 0.2, model_calls: 2, seconds: 1 };
    const team_file = is_baseline ? "old.yaml" : "new.yaml";
    return {
      case: "lost",
      team_file,
      is_baseline,
      repeat,
      status,
      reasons: [],
      refused: [],
      ...figures,
      ...more,
    };
  };
  const budget = { spent: 1, limit: 10 };

  test("says which team is better and at what cost, and pairs only runs with a verdict", () => {
    const runs = [1, 2, 3, 4, 5].flatMap((repeat) => [run("passed", repeat), run("failed", repeat, true)]);
    const report = reportOf([...runs, run("passed", 6), run("error", 6, true)], budget);
    expect(report).toMatchObject({ passed: true, comparison: { pairs: 5, wins: 5, verdict: "better" } });
    expect(reportText(report)).toMatch(
      /new.yaml is better than old.yaml.*\+100 points.*\$0.2000 a run, against \$0.1000/s,
    );
  });

  test("keeps a model's text as text in JUnit", () => {
    const xml = junitOf(reportOf([run("failed", 1, false, { reasons: ['"/><x>\u0000&'] })], budget));
    expect(xml).toContain('<failure message="&#34;/&#62;&#60;x&#62;\\u0000&#38;"/>');
  });
});

describe("a case's world", () => {
  const recorded = {
    type: "call",
    tool: "lookup",
    input: { id: 1 },
    outside: { output: { text: "recorded", is_error: false } },
  };
  const recording = { steps: [recorded], team: { config: {} } };
  const services = [{ url: "tool:quote", status: 200, body: { cents: 5 } }];
  const world = () =>
    new CaseWorld({ services, recording, run_tools: ["pure_*"] }, TeamConfig.parse({}), {}, {});

  test.each([
    ["quote", {}, { text: '{"cents":5}' }, []],
    ["lookup", { id: 1, intent: "Any" }, { text: "recorded" }, []],
    ["lookup", { id: 2 }, { is_error: true }, ["CALL tool:lookup"]],
    ["pure_sum", {}, null, []],
  ])("answers a Worker's own tool %s with %j", async (tool, input, output, refused) => {
    const caseWorld = world();
    const body = JSON.stringify({ tool, input, source: "code" });
    const answer = await caseWorld.outside(
      new Request(`${HARNESS_ORIGIN}/answerCall`, { method: "POST", body }),
    );
    expect({ output: await answer.json(), refused: [...caseWorld.refused] }).toMatchObject({
      output,
      refused,
    });
  });
});

test("every secret that a team file names gets a value, also in the keys of a Worker's own channel", () => {
  const config = TeamConfig.loose().parse({
    http_tools: [{ name: "look", url: "${secret:SHOP_URL}", headers: { authorization: "${secret:GIVEN}" } }],
    sms: { accounts: [{ token: "${secret:SMS_TOKEN}" }] },
  });
  expect(secretsFor(config, { GIVEN: "mine" })).toEqual({
    SHOP_URL: "https://shop-url.invalid",
    GIVEN: "mine",
    SMS_TOKEN: expect.stringMatching(/^whsec_/),
  });
});

test("the support desk's cases are valid", () => {
  const names = loadCases("examples/support-desk/evals").map(({ name }) => name);
  expect(names).toEqual(["delivered-order", "lost-parcel", "rejected-refund"]);
});

test("a recorded case starts with all its files but those that hold keys, and a written one without bulk", () => {
  const names = [".dev.vars.live", ".env/bin/python", "a", "node_modules/b"];
  const files = Object.fromEntries(names.map((name) => [`files/${name}`, ""]));
  const paths = (more) => caseFiles(folderWith({ ...files, ...more })).map(({ path }) => path);
  expect([paths({ "recording.json": "" }), paths({})]).toEqual([names.slice(1), ["a"]]);
});
