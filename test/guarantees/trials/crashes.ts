import { Outside } from "../support/outside.ts";
import {
  approvePending,
  openScenarioJob,
  scenarioFaults,
  scenarioThinking,
  setUpScenario,
} from "../support/scenario.ts";
import { OUTSIDE, World } from "../world/world.ts";
import { Trial } from "./trial.ts";

/**
 * Plays the scenario, and crashes an object at the given one of its commit and send points, counted from 0.
 * Up to that point every run is the same, so `points` of a run with no crash lists them all.
 */
export async function crashAt(target: number | null) {
  const world = new World(0);
  const trial = new Trial(world, new Outside(scenarioThinking()));
  const points: string[] = [];
  const faults = await trial.run(async () => {
    await setUpScenario(trial.team, OUTSIDE);
    world.diesAt = ({ label }) => points.push(label) - 1 === target;
    trial.accepted.push((await openScenarioJob(trial.team)).id);
    await world.rest();
    await approvePending(trial.team);
  });
  if (trial.evidence) faults.push(...scenarioFaults(trial.evidence, trial.accepted[0]));
  return { faults, points, trial };
}
