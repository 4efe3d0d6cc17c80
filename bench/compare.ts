// Kumi beside @cloudflare/think and a bare SDK loop, on the same workerd and the same instant model.
//
//   npm run bench                  every measure
//   npm run bench -- step mail     some of them
import { setTimeout as sleep } from "node:timers/promises";
import { listAll } from "../src/client/index.ts";
import { inTurn, median, rounded, timed, times } from "./support/figures.ts";
import { inspect } from "./support/inspector.ts";
import { startModel, stepper } from "./support/model.ts";
import { launchKumi, NO_LIMITS, startKumi, startPeers } from "./support/servers.ts";

const DAY_MS = 86_400_000;
/** Lets the last run's bookkeeping end, so that it is not charged to the next. */
const SETTLE_MS = 200;
/** An object hibernates after ten idle seconds, and a recovery alarm rings after as long. */
const HIBERNATION_MS = 11_000;

const model = await startModel();

/** Runs a measure on each runtime in turn, round after round, so that all meet the same noise. */
async function sideBySide(
  rounds: number,
  measure: (start: (mark: string) => Promise<unknown>) => Promise<number>,
) {
  const [server, peers] = [await startKumi(model), await startPeers(model)];
  const team = server.kumi.team("crew");
  await team.apply({ limits: NO_LIMITS });
  const peer = (kind: string) => (mark: string) =>
    fetch(`${peers.url}/${kind}/${mark}`, { method: "POST", body: mark });
  const starts = {
    kumi: (mark: string) => team.jobs.create({ content: mark, thread: mark }),
    think: peer("think"),
    bare: peer("bare"),
  };
  const results = { kumi: [], think: [], bare: [] };
  for (const start of Object.values(starts)) await runSteppers(start, 5, 40);
  await inTurn(rounds, async () => {
    for (const [name, start] of Object.entries(starts)) {
      await sleep(SETTLE_MS);
      results[name].push(await measure(start));
    }
  });
  await Promise.all([server.stop(), peers.stop()]);
  const [kumi, think, bare] = Object.values(results).map(median);
  return {
    kumi: rounded(kumi),
    think: rounded(think),
    bare: rounded(bare),
    "kumi / think": rounded(kumi / think),
  };
}

async function runSteppers(start: (mark: string) => Promise<unknown>, count: number, steps: number) {
  const agents = times(count, () => stepper(model, steps));
  await Promise.all(agents.flatMap((agent) => [start(agent.mark), agent.finished]));
  return agents;
}

async function firstRequestMs(start: (mark: string) => Promise<unknown>) {
  const postedAt = performance.now();
  const [agent] = await runSteppers(start, 1, 0);
  return agent.exchanges[0].askedAt - postedAt;
}

async function withKumi<T>(options: object, measure: (server) => Promise<T>): Promise<T> {
  const server = await startKumi(model, options);
  return measure(server).finally(server.stop);
}

async function mailDelays({ kumi }) {
  let sent = null;
  const [delays, askedAt] = [[], []];
  const ann = model.mark((exchange) => {
    delays.push(exchange.askedAt - sent.answeredAt);
    askedAt.push(performance.timeOrigin + exchange.askedAt);
    return {};
  });
  let turn = 0;
  const lead = model.mark((exchange) => {
    if (turn++ % 2 === 1) return {};
    sent = exchange;
    return { calls: [["send_message", { to: "ann", content: "Hello." }]] };
  });
  const team = kumi.team("crew");
  await team.apply({
    limits: NO_LIMITS,
    members: [
      { name: "lead", instructions: lead },
      { name: "ann", instructions: ann },
    ],
  });
  await inTurn(80, () => team.jobs.run("Go."));
  const events = await listAll((page) => team.events.list(page));
  const mails = events.filter(({ type, data }) => type === "mail.sent" && data.to === "ann");
  const sinceSent = mails.map(({ at }, index) => askedAt[index] - Date.parse(at));
  return {
    "from the mail.sent event": rounded(median(sinceSent.slice(20))),
    "from the response that asked to send it": rounded(median(delays.slice(20))),
  };
}

async function rowsPerStep({ kumi, probe }) {
  const team = kumi.team("crew");
  await team.apply({ limits: NO_LIMITS });
  const rowsFor = async (steps: number) => {
    const before = await probe();
    const { mark } = stepper(model, steps);
    await team.jobs.run({ content: mark, thread: mark });
    await sleep(500);
    return (await probe()).rows_written - before.rows_written;
  };
  await rowsFor(0);
  const [none, many] = [await rowsFor(0), await rowsFor(200)];
  return { "a step": rounded((many - none) / 200), "a job of one call, in a new thread": none };
}

async function idleTeam({ kumi, probe }) {
  const agent = stepper(model, 3);
  const team = kumi.team("crew");
  await team.apply({});
  await team.jobs.run(agent.mark);
  // The alarm that guarded the job against a crash rings once more, and finds nothing to do.
  await sleep(HIBERNATION_MS);
  const [before, calls] = [await probe(), agent.exchanges.length];
  await sleep(15_000);
  const after = await probe();
  const alarms = after.objects.filter(({ alarm }) => alarm !== null);
  return {
    "model calls": agent.exchanges.length - calls,
    "rows written": after.rows_written - before.rows_written,
    alarms: alarms
      .map(({ kind, alarm }) => `${kind} in ${Math.round((alarm - Date.now()) / DAY_MS)} days`)
      .join(", "),
  };
}

function msPerJob(teamCount: number) {
  return withKumi({}, async ({ kumi }) => {
    const teams = times(teamCount + 1, (index) => kumi.team(`crew-${index}`));
    await inTurn(teams.length, (index) => teams[index].apply({}));
    // Making 1,000 teams takes so long that most have hibernated, so 100 are given time to as well.
    await sleep(HIBERNATION_MS);
    const [warm] = teams.splice(0, 1);
    await inTurn(30, (index) => warm.jobs.run({ content: stepper(model, 1).mark, thread: `warm-${index}` }));
    let jobs = [];
    const ms = await timed(async () => {
      jobs = await Promise.all(teams.map((team) => team.jobs.run(stepper(model, 1).mark)));
    });
    return { ms: ms / teamCount, completed: jobs.filter((job) => job.status === "completed").length };
  });
}

async function startupMs() {
  const startupOf = async (options: object) => {
    const server = await launchKumi(model, options);
    await server.stop();
    return server.startupMs;
  };
  const pairs = await inTurn(9, async () => [await startupOf({}), await startupOf({ entry: "empty" })]);
  return {
    kumi: rounded(median(pairs.map(([kumi]) => kumi))),
    "an empty Worker with the same bindings": rounded(median(pairs.map(([, empty]) => empty))),
    difference: rounded(median(pairs.map(([kumi, empty]) => kumi - empty))),
  };
}

/** Milliseconds of CPU for each of `count` units of the work: in all, and in the functions that took most. */
function profileOf(count: number, work: (start: (mark: string) => Promise<unknown>) => Promise<unknown>) {
  return withKumi({}, async ({ kumi, runtime }) => {
    const team = kumi.team("crew");
    await team.apply({ limits: NO_LIMITS });
    const run = () => work((mark) => team.jobs.create({ content: mark, thread: mark }));
    await run();
    const inspector = await inspect(runtime);
    const profile = await inspector.profile(run).finally(inspector.close);
    const rows = [["in all", profile.reduce((sum, [, ms]) => sum + ms, 0)], ...profile.slice(0, 20)];
    return Object.fromEntries(rows.map(([name, ms]) => [name, rounded(ms / count)]));
  });
}

const MEASURES = {
  step: [
    "End of a response to the next request (ms)",
    () => sideBySide(15, async (start) => median((await runSteppers(start, 1, 30))[0].gaps())),
  ],
  first: ["Job posted to first model request, new thread (ms)", () => sideBySide(61, firstRequestMs)],
  throughput: [
    "Steps a second, 50 threads at once",
    () => sideBySide(3, async (start) => (50 * 30 * 1000) / (await timed(() => runSteppers(start, 50, 30)))),
  ],
  mail: ["Mail sent to the recipient's model request (ms)", () => withKumi({}, mailDelays)],
  rows: [
    "Rows written, in all stores, with indexes and alarms",
    () => withKumi({ entry: "probe" }, rowsPerStep),
  ],
  idle: ["An idle team, over 15 seconds", () => withKumi({ entry: "probe" }, idleTeam)],
  teams: [
    "Teams given a job at once (ms of wall time a job)",
    async () => {
      const [few, many] = [await msPerJob(100), await msPerJob(1000)];
      return {
        "100 teams": rounded(few.ms),
        "1,000 teams": rounded(many.ms),
        ratio: rounded(many.ms / few.ms),
        completed: many.completed,
      };
    },
  ],
  startup: ["Start-up to the first answer (ms)", startupMs],
};

const PROFILES = {
  "profile-step": [
    "CPU by function, for one step (ms)",
    () => profileOf(50 * 30, (start) => runSteppers(start, 50, 30)),
  ],
  "profile-first": [
    "CPU by function, for a job of one call in a new thread (ms)",
    () => profileOf(100, (start) => inTurn(100, () => runSteppers(start, 1, 0).then(() => sleep(SETTLE_MS)))),
  ],
};

const all = { ...MEASURES, ...PROFILES };
const asked = process.argv.slice(2);
for (const name of asked.length > 0 ? asked : Object.keys(MEASURES)) {
  if (!all[name])
    throw new Error(`There is no measure "${name}". Choose from: ${Object.keys(all).join(", ")}.`);
  const [title, measure] = all[name];
  console.log(title, await measure());
}
model.close();
