// Runs Kumi on a simulated Cloudflare and audits the guarantees. docs/guarantees.md explains the trials.
//
//   npm run simulate                              random teams, with injected faults
//   npm run simulate -- --board                   random task graphs, rosters, declines and stops
//   npm run simulate -- --crashes                 one scenario, crashed at each of its points
//   npm run simulate -- --runners                 runners that are killed, cut off and repeat themselves
//   npm run simulate -- --rollouts                a rollout, crashed at each of its points
//   npm run simulate -- --replays                 random jobs, each recorded and replayed under three timings
//   npm run simulate -- --from 417 --count 1 --trace
import { parseArgs } from "node:util";
import { load } from "../test/guarantees/world/load.ts";

const FAULTS_SHOWN = 3;

const { simulate } = load("trials/simulation.ts");
const { crashAt } = load("trials/crashes.ts");
const { simulateRunners } = load("trials/runners.ts");
const { crashRolloutAt } = load("trials/rollouts.ts");
const { recordAndReplay } = load("trials/replays.ts");

async function replay(seed: number) {
  const { recording, events, verdicts } = await recordAndReplay(seed);
  const faults = verdicts.flatMap(({ difference }) => (difference ? JSON.stringify(difference) : []));
  return { faults, trial: { evidence: { events, jobs: [recording.job] } } };
}

const bySeed = (run, count: number) => ({ unit: "seed", run, count: () => count });
const byPoint = (run) => ({ unit: "crash point", run, count: async () => (await run(null)).points.length });

/** The trial that each flag chooses. */
const TRIALS = {
  board: bySeed((seed: number) => simulate(seed, { board: true }), 1000),
  crashes: byPoint(crashAt),
  runners: bySeed(simulateRunners, 1000),
  rollouts: byPoint(crashRolloutAt),
  replays: bySeed(replay, 200),
};

const { values: options } = parseArgs({
  options: {
    from: { type: "string", default: "0" },
    count: { type: "string" },
    trace: { type: "boolean" },
    ...Object.fromEntries(Object.keys(TRIALS).map((flag) => [flag, { type: "boolean" }])),
  },
});
const chosen = TRIALS[Object.keys(TRIALS).find((flag) => options[flag])] ?? bySeed(simulate, 1000);
const from = Number(options.from);
const count = Number(options.count ?? (await chosen.count()) - from);
if (![from, count].every((number) => Number.isInteger(number) && number >= 0)) {
  console.error("--from and --count take whole numbers.");
  process.exit(2);
}

const totals: Record<string, number> = {};
function add(name: string, amount: number): void {
  if (amount > 0) totals[name] = (totals[name] ?? 0) + amount;
}

function printTrace({ evidence, world }): void {
  const events = (evidence?.events ?? []).map(({ at, type, job_id = "", member = "", data }) => {
    return `${at} ${type} ${job_id} ${member} ${JSON.stringify(data).slice(0, 300)}`;
  });
  const timeOf = (line: string): number => Date.parse(line.split(" ")[0]);
  console.log([...events, ...(world?.logs ?? [])].sort((a, b) => timeOf(a) - timeOf(b)).join("\n"));
}

const startedAt = performance.now();
let failures = 0;
for (let number = from; number < from + count; number++) {
  const { faults, trial = {} } = await chosen.run(number);
  if (options.trace) printTrace(trial);
  if (faults.length > 0) {
    failures++;
    console.log([`${chosen.unit} ${number} failed:`, ...faults.slice(0, FAULTS_SHOWN)].join("\n  "));
  }
  for (const { status } of trial.evidence?.jobs ?? []) add(`jobs ${status}`, 1);
  for (const [name, times] of Object.entries(trial.world?.misfortunes ?? {})) add(`injected ${name}`, times);
  add("model calls", trial.outside?.billedCalls);
  add("tasks", trial.evidence?.tasks?.length);
}

for (const name of Object.keys(totals).sort()) console.log(`${name.padEnd(24)}${totals[name]}`);
const seconds = Math.round((performance.now() - startedAt) / 1000);
console.log(`${count} ${chosen.unit}s, ${failures} failed, in ${seconds} s`);
if (failures > 0) console.log("To see one again, add: --from NUMBER --count 1 --trace");
process.exitCode = failures > 0 ? 1 : 0;
