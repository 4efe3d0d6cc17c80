import { describe, expect, test } from "vitest";
import { load } from "./world/load.ts";

const { recordAndReplay, recordRandomJob, replayIn, TIMINGS } = load("trials/replays.ts");

// `npm run simulate -- --replays` takes 200 seeds.
test.each([2, 5, 21])("a random job replays as recorded under every timing: seed %i", async (seed) => {
  const { verdicts } = await recordAndReplay(seed);
  expect(verdicts.map(({ difference }) => difference)).toEqual(TIMINGS.map(() => null));
});

describe("a planted change is found at the first call that it affects, under every timing", () => {
  /** The search begins at a seed whose job is short, and calls both tools. */
  const SEEDS = { first: 20, last: 70 };
  const moved = (tool) => ({ ...tool, url: tool.url.replace("/shop/", "/other/") });

  test.each([
    {
      what: "a rule",
      tool: "charge",
      plant: ({ config }) => ({
        config: { ...config, permissions: { rules: [{ tool: "charge", behavior: "deny" }] } },
      }),
    },
    { what: "a file", tool: "edit_file", plant: () => ({ files: { "ledger.txt": "Nothing to replace." } }) },
    {
      what: "a tool",
      tool: "charge",
      plant: ({ config }) => ({ config: { ...config, http_tools: config.http_tools.map(moved) } }),
    },
  ])("in $what", async ({ tool, plant }) => {
    for (let seed = SEEDS.first; seed <= SEEDS.last; seed++) {
      const recorded = await recordRandomJob(seed);
      const first = recorded.recording.steps.find((step) => step.tool === tool || step.outside);
      const isPlain = first?.tool === tool && first.type === "call" && first.result?.is_error === false;
      if (!isPlain || first.raced || first.hooks) continue;
      for (const slowestMs of TIMINGS) {
        const { difference } = await replayIn(seed, slowestMs, { ...recorded, ...plant(recorded) });
        expect(difference).toMatchObject({
          turn: first.turn,
          member: first.member,
          about: expect.stringContaining(tool),
        });
      }
      return;
    }
    expect.fail(`No seed's job calls ${tool}.`);
  });
});
