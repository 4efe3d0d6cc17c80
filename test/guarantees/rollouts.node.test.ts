// `npm run simulate -- --rollouts` takes every crash point.
import { describe, expect, test } from "vitest";
import { sampleOf } from "./support/sample.ts";
import { load } from "./world/load.ts";

const { crashRolloutAt, raceRollouts } = load("trials/rollouts.ts");

describe("a rollout that crashes", async () => {
  const { points, faults } = await crashRolloutAt(null);

  test("has points in the Worker and in the Teams, and passes undisturbed", () => {
    expect(faults).toEqual([]);
    for (const part of ["the Worker", "TEAM"]) {
      expect(points).toEqual(expect.arrayContaining([`${part} before a commit`, `${part} after a commit`]));
    }
  });

  test.each(sampleOf(points, 11))(
    "leaves no team behind, and moves none twice, at point %i, %s",
    async (point) => {
      expect((await crashRolloutAt(point)).faults).toEqual([]);
    },
  );
});

test.each(Array.from({ length: 4 }, (_, seed) => seed))(
  "the newer of two racing rollouts wins every team, in bad weather: seed %i",
  async (seed) => {
    expect(await raceRollouts(seed)).toEqual([]);
  },
);
