// What creating, claiming and completing a task costs on a board of 9,000 open tasks, beside one of 100.
//
//   node scripts/run.js node bench/board.ts
import { median, rounded, times } from "./support/figures.ts";
import { startModel } from "./support/model.ts";
import { NO_LIMITS, startKumi } from "./support/servers.ts";

const CREATED_AT_ONCE = 100;
const ROUNDS = 60;

const model = await startModel();
const server = await startKumi(model);

/** The lead fills the board with ready tasks for itself, and then, in the same query, times one call a response. */
async function measure(openTasks: number) {
  const task = (key: string) => ["task_create", { key, title: `Task ${key}`, labels: ["work"] }];
  const filling = times(openTasks / CREATED_AT_ONCE, (batch) => ({
    calls: times(CREATED_AT_ONCE, (index) => task(`${batch}-${index}`)),
  }));
  const timedCalls = times(ROUNDS, (round) => [
    { kind: "create", calls: [task(`timed-${round}`)] },
    { kind: "claim", calls: [["task_claim", { id: `timed-${round}` }]] },
    { kind: "complete", calls: [["task_update", { status: "completed", result: "Done." }]] },
  ]);
  // Compacting leaves both runs with the same context, so that only the board differs.
  const summary = JSON.stringify({ task_overview: "Fill the board.", current_state: "Full." });
  const answers = [...filling, { calls: [["compact", {}]] }, { text: summary }, ...timedCalls.flat()];
  const gaps = { create: [], claim: [], complete: [] };
  const { promise: finished, resolve } = Promise.withResolvers();
  let last = null;
  const mark = model.mark((exchange) => {
    if (exchange.body.includes('"is_error":true'))
      throw new Error(`A call failed: ${exchange.body.slice(-500)}`);
    gaps[last?.kind]?.push(exchange.askedAt - last.exchange.answeredAt);
    last = { ...answers.shift(), exchange };
    if (!last.calls && !last.text) resolve();
    return last;
  });
  const team = server.kumi.team(`board-${openTasks}`);
  const limits = { ...NO_LIMITS, compact_at_tokens: 790_000 };
  await team.apply({ limits, members: [{ name: "lead", instructions: mark, may_claim: ["work"] }] });
  const job = await team.jobs.create({ content: "Go." });
  await finished;
  await team.jobs.cancel(job.id);
  return Object.fromEntries(Object.entries(gaps).map(([kind, values]) => [kind, median(values)]));
}

await measure(200);
const [small, large] = [await measure(100), await measure(9000)];
console.table(
  Object.keys(small).map((call) => ({
    call,
    "100 open (ms)": rounded(small[call]),
    "9,000 open (ms)": rounded(large[call]),
    ratio: rounded(large[call] / small[call]),
  })),
);
await server.stop();
model.close();
