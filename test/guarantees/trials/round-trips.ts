// Counts the round trips in series on Kumi's main paths: every message takes 10 ms, and nothing else takes time.
import { call } from "../../../src/cli/model/answer.ts";
import { sleep } from "../../support/model-brains.ts";
import { Outside, speakerOf } from "../support/outside.ts";
import { SimulatedRunner } from "../world/runner.ts";
import { WorldWithSockets } from "../world/runner-sockets.ts";
import { TENANT, Trial } from "./trial.ts";

const ROUND_TRIP_MS = 20;
/** Longer than secrets are trusted for, and shorter than an object takes to hibernate. */
const THINKING_MS = 3000;
const NEVER = { chance: () => false };

/**
 * Gives a warm team a job whose lead begins with `calls`. Returns the round trips from the posting to the first
 * request, and from that request's response to the next request of `reader`. The model's own trip is left out.
 */
async function measure(file: object, calls, reader = "lead") {
  const world = new WorldWithSockets(1);
  world.network.latency = () => ROUND_TRIP_MS / 2;
  let asked: { speaker: string; at: number; d1Queries: number }[] = [];
  let journalCalls = 0;
  const carry = world.network.call.bind(world.network);
  world.network.call = (destination, work) => {
    if (destination.name === "TEAM.record") journalCalls++;
    return carry(destination, work);
  };
  const think = async (turn) => {
    const isFirst =
      asked.push({ speaker: speakerOf(turn), at: Date.now(), d1Queries: world.d1.queries }) === 1;
    await sleep(THINKING_MS);
    return isFirst && calls ? calls : "Done.";
  };
  const trial = new Trial(world, new Outside(think));
  let counts: Record<string, number>;
  const faults = await trial.run(async () => {
    const { team, tenant } = trial;
    await team.must("PUT", "", file);
    await tenant.must("PUT", "/secrets/SHOP", { value: "not-a-token" });
    await team.must("PUT", "/memory/team/tone", { value: "Brief." });
    const { id: keyId, key } = await tenant.must("POST", "/keys", { name: "one", kind: "runner" });
    const settings = { id: "one", keyId, tenant: TENANT, jobs: 1 };
    const runner = new SimulatedRunner(world, NEVER, tenant.at("", key), settings);
    runner.start();
    for (const thread of ["warm-up", "measured"]) {
      asked = [];
      journalCalls = 0;
      const [postedAt, before] = [Date.now(), world.d1.queries];
      await team.must("POST", "/jobs?wait=60", { content: "Go.", thread });
      await sleep(500);
      const [first, ...later] = asked;
      const next = later.find(({ speaker }) => speaker === reader);
      counts = {
        start: inTrips(first.at - postedAt - ROUND_TRIP_MS / 2),
        next: next && inTrips(next.at - first.at - THINKING_MS - ROUND_TRIP_MS),
        d1BeforeRequest: first.d1Queries - before,
        d1InAll: world.d1.queries - before,
        journalCalls,
      };
    }
    runner.kill(false);
  });
  if (faults.length > 0) throw new Error(faults.join("\n"));
  return counts;
}

/** To the nearest half, since an alarm takes a millisecond to ring. */
function inTrips(ms: number): number {
  return Math.round((2 * ms) / ROUND_TRIP_MS) / 2;
}

export async function roundTrips() {
  const job = await measure({}, null);
  const step = await measure({}, call("todo_write", { todos: [] }));
  const after = async (file, calls, reader = "lead") => (await measure(file, calls, reader)).next;
  return {
    "a job's start": job.start,
    "a step": step.next,
    "a step that Team decides": await after({}, call("team_status")),
    "a mail": await after(
      { members: [{ name: "ann" }] },
      call("send_message", { to: "ann", content: "Hi." }),
      "ann",
    ),
    "a runner's command": await after({ runner: "default" }, call("bash", { command: "run-1 0" })),
    "D1 queries before a job's first request": job.d1BeforeRequest,
    "D1 queries for a job of one call": job.d1InAll,
    "calls to Team that a step makes besides its permit": step.journalCalls - job.journalCalls,
  };
}
