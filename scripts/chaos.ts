// Kills a real local server again and again while its team works, then audits what became of every job.
//
//   npm run chaos -- [--kills 25]
import { parseArgs } from "node:util";
import { isFinal } from "../src/records/jobs.ts";
import { audit } from "../test/guarantees/support/audit.ts";
import { Caller } from "../test/guarantees/support/caller.ts";
import { eventsOf, gatherEvidence, repeatsIn } from "../test/guarantees/support/evidence.ts";
import { Outside } from "../test/guarantees/support/outside.ts";
import * as scenario from "../test/guarantees/support/scenario.ts";
import { listen, sleep, startServer } from "../test/support/server.ts";

const OPEN_JOBS = 8;
const POLL_MS = 250;
const MOST_THINKING_MS = 100;
const UPTIME_MS = { least: 500, most: 4000 };
/** After the last kill. Work resumes within 30 s, and then has to be done. */
const PATIENCE_MS = 5 * 60_000;

const kills = Number(parseArgs({ options: { kills: { type: "string", default: "25" } } }).values.kills);
if (!Number.isInteger(kills) || kills < 0) {
  console.error("--kills takes a whole number.");
  process.exit(2);
}

const think = scenario.scenarioThinking();
const outside = new Outside((turn) => sleep(Math.random() * MOST_THINKING_MS).then(() => think(turn)));
const services = await listen(outside.handle);
const server = await startServer({ vars: { ANTHROPIC_BASE_URL: services.url } });
const team = new Caller(fetch, `${server.url}/v1/teams/crew`, server.key);
await scenario.setUpScenario(team, services.url);

const accepted: string[] = [];
let giveUpAt = Infinity;

/** Keeps the team busy while the kills go on, then sees its last jobs out. */
async function keepBusy(): Promise<void> {
  while (Date.now() < giveUpAt) {
    const { jobs } = await team.must("GET", "/status");
    const isKilling = giveUpAt === Infinity;
    if (!isKilling && jobs.length === 0) return;
    if (isKilling && jobs.length < OPEN_JOBS) {
      accepted.push((await scenario.openScenarioJob(team, `order-${accepted.length}`)).id);
    }
    await scenario.approvePending(team);
    await sleep(POLL_MS);
  }
}

async function keepKilling(): Promise<void> {
  for (let kill = 1; kill <= kills; kill++) {
    await sleep(UPTIME_MS.least + Math.random() * (UPTIME_MS.most - UPTIME_MS.least));
    await server.restart();
    console.error(`Kill ${kill} of ${kills}: ${accepted.length} jobs accepted so far`);
  }
  giveUpAt = Date.now() + PATIENCE_MS;
}

await Promise.all([keepBusy(), keepKilling()]);
const evidence = await gatherEvidence(team);
await server.stop();
await services.close();

const ended = evidence.jobs.filter(({ id, status }) => accepted.includes(id) && isFinal(status));
const posted = evidence.jobs.filter(({ origin }) => origin.type === "api");
const completed = ended.filter(({ status }) => status === "completed");
const faults = [
  ...audit(evidence, outside, accepted),
  ...completed.flatMap(({ id }) => [...scenario.scenarioFaults(evidence, id)]),
];
const figures = {
  kills,
  "jobs accepted": accepted.length,
  "jobs ended": ended.length,
  "  completed": completed.length,
  "  failed as crash_loop": ended.filter(({ error }) => error?.code === "crash_loop").length,
  "jobs lost": accepted.length - ended.length,
  "jobs doubled": repeatsIn(posted.map((job) => job.thread)).length,
  "effects doubled": faults.filter((fault) => /twice|more than once/.test(fault)).length,
  "model calls interrupted": eventsOf(evidence, "model.completed").filter(({ data }) => data.estimated)
    .length,
  "faults in all": faults.length,
};
for (const fault of faults) console.log(fault);
for (const [name, figure] of Object.entries(figures)) console.log(`${name.padEnd(26)}${figure}`);
process.exitCode = faults.length + figures["jobs doubled"] > 0 ? 1 : 0;
