// Kills a real local server and a real runner again and again while two teams work, then audits what became of
// every job. One team uses every kind of hand-over, and the other runs commands on the runner.
//
//   npm run chaos -- [--kills 25]
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { Kumi } from "../src/client/index.ts";
import { isFinal } from "../src/records/jobs.ts";
import { audit } from "../test/guarantees/support/audit.ts";
import { commandFaults } from "../test/guarantees/support/audit-runs.ts";
import { Caller } from "../test/guarantees/support/caller.ts";
import { eventsOf, gatherEvidence, repeatsIn } from "../test/guarantees/support/evidence.ts";
import { Outside } from "../test/guarantees/support/outside.ts";
import * as scenario from "../test/guarantees/support/scenario.ts";
import { bash, startRunner } from "../test/runner/real.ts";
import { listen, sleep, startServer } from "../test/support/server.ts";

const OPEN_JOBS = 8;
const OPEN_RUNNER_JOBS = 3;
const LONGEST_COMMAND_SECONDS = 6;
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

const ON_LINUX = "Run a command on Linux.";
const POOL = "chaos";
let stamps = 0;

function nextCommand() {
  const [stamp, seconds] = [`run-${++stamps}`, (LONGEST_COMMAND_SECONDS * Math.random() ** 2).toFixed(1)];
  const line = `echo ${stamp} >> ~/started; sleep ${seconds}; touch ${stamp}; echo did ${stamp}`;
  return bash(line, { background: Math.random() < 0.3 });
}

const thinkInScenario = scenario.scenarioThinking();
function think(turn) {
  if (!turn.heard.includes(ON_LINUX)) return thinkInScenario(turn);
  return turn.mail.includes(ON_LINUX) ? nextCommand() : "Done.";
}

const outside = new Outside((turn) => sleep(Math.random() * MOST_THINKING_MS).then(() => think(turn)));
const services = await listen(outside.handle);
const server = await startServer({ vars: { ANTHROPIC_BASE_URL: services.url } });
const team = new Caller(fetch, `${server.url}/v1/teams/crew`, server.key);
await scenario.setUpScenario(team, services.url);

// `kumi dev` starts runners of its own for its own tenant, so this team has another.
const { api_key } = await server.admin.tenants.save("linux");
const linux = { url: server.url, kumi: new Kumi({ url: server.url, key: api_key }) };
const linuxTeam = new Caller(fetch, `${server.url}/v1/teams/linux`, api_key);
await linuxTeam.must("PUT", "", { runner: POOL, tools: ["bash"] });
let runner = await startRunner(linux, { args: ["--pool", POOL] });

const accepted: string[] = [];
const acceptedOnLinux: string[] = [];
let runnerKills = 0;
let giveUpAt = Infinity;

/** Keeps the team busy while the kills go on, then sees its last jobs out. */
async function keepBusy(): Promise<void> {
  while (Date.now() < giveUpAt) {
    const { jobs } = await team.must("GET", "/status");
    const isKilling = giveUpAt === Infinity;
    const onLinux = (await linuxTeam.must("GET", "/status")).jobs;
    if (!isKilling && jobs.length + onLinux.length === 0) return;
    if (isKilling && onLinux.length < OPEN_RUNNER_JOBS) {
      const thread = `command-${acceptedOnLinux.length}`;
      const job = await linuxTeam.must(
        "POST",
        "/jobs",
        { content: ON_LINUX, thread },
        { "idempotency-key": thread },
      );
      acceptedOnLinux.push(job.id);
    }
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
    if (kill % 2 === 0) {
      await sleep(UPTIME_MS.most * Math.random());
      await runner.kill();
      runner = await startRunner(linux, { dir: runner.dir, args: ["--pool", POOL] });
      runnerKills++;
    }
    console.error(`Kill ${kill} of ${kills}: ${accepted.length} jobs accepted so far`);
  }
  giveUpAt = Date.now() + PATIENCE_MS;
}

await Promise.all([keepBusy(), keepKilling()]);
const evidence = await gatherEvidence(team);
const linuxEvidence = await gatherEvidence(linuxTeam);
const files = (await linuxTeam.list("/files")).map(({ path }) => path);
const started = runner
  .find("/started")
  .flatMap((path) => readFileSync(join(runner.dir, path), "utf8").trim().split("\n"));
await runner.stop();
await server.stop();
await services.close();

const ended = evidence.jobs.filter(({ id, status }) => accepted.includes(id) && isFinal(status));
const posted = evidence.jobs.filter(({ origin }) => origin.type === "api");
const completed = ended.filter(({ status }) => status === "completed");
const faults = [
  ...audit(evidence, outside, accepted),
  // The shop's orders and refunds are all the other team's, and the line above has audited them.
  ...audit(linuxEvidence, { faults: [], orders: [], refunds: [] }, acceptedOnLinux),
  ...commandFaults(linuxEvidence, { started, files, hasLosses: true }),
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
  "runner kills": runnerKills,
  "commands started": started.length,
  "  outcome unknown": eventsOf(linuxEvidence, "tool.finished").filter(({ data }) => data.outcome_unknown)
    .length,
  "  started twice": repeatsIn(started).length,
  "faults in all": faults.length,
};
for (const fault of faults) console.log(fault);
for (const [name, figure] of Object.entries(figures)) console.log(`${name.padEnd(26)}${figure}`);
process.exitCode = faults.length + figures["jobs doubled"] > 0 ? 1 : 0;
