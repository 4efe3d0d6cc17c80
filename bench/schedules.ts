// What a tick costs among 20,000 schedules of 200 teams: with nothing due, and with 2,000 due at once.
//
//   node scripts/run.js node bench/schedules.ts
import assert from "node:assert/strict";
import { cpSync, renameSync } from "node:fs";
import { join } from "node:path";
import { loadBuild } from "../src/cli/local/build.ts";
import { startRuntime } from "../src/cli/local/runtime.ts";
import { messagesApi } from "../src/cli/model/api.ts";
import { Kumi, listAll } from "../src/client/index.ts";
import { brainsResponder, unmarked } from "../test/support/model-brains.ts";
import { ADMIN_TOKEN, call, scratchFolder, until } from "../test/support/server.ts";
import { times } from "./support/figures.ts";

const TEAMS = 200;
const SCHEDULES_PER_TEAM = 100;
const DUE_PER_TEAM = 10;
const PATIENCE_MS = 20 * 60_000;
const PRODUCTION = { subrequests: 10_000, queries: 1000, batch_messages: 100, batch_bytes: 256_000 };

// Months away, so that the local server's own ticks find nothing.
const today = new Date();
const due = new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() + 3, 1, 7));
const schedules = times(SCHEDULES_PER_TEAM, (index) => ({
  name: `s${index}`,
  cron: `0 7 ${index < DUE_PER_TEAM ? 1 : 2} ${due.getUTCMonth() + 1} *`,
  // With `skip`, a second firing could hide behind the first.
  overlap: "queue" as const,
  task_template: { title: `Task ${index}` },
}));

const build = await loadBuild(() => console.error("Building."));
const bundleFolder = scratchFolder();
cpSync(build.bundleFolder, bundleFolder, { recursive: true });
renameSync(join(bundleFolder, "index.js"), join(bundleFolder, "worker.js"));
cpSync(join(import.meta.dirname, "schedules.worker.js"), join(bundleFolder, "index.js"));

unmarked.think = ({ results }) => {
  unmarked.turns.length = 0;
  return results.length > 0 ? "Done." : call("task_update", { status: "completed" });
};

const logged = [];
const events = (name: string) => logged.filter(({ event }) => event === name);
const { url, stop } = await startRuntime({
  build: { ...build, bundleFolder },
  storage: scratchFolder(),
  port: 0,
  vars: {
    ADMIN_TOKEN,
    SECRETS_KEY: ADMIN_TOKEN,
    ANTHROPIC_API_KEY: "not-a-key",
    ANTHROPIC_BASE_URL: "http://127.0.0.1:9",
  },
  outside: (request, signal) => messagesApi(request, brainsResponder, signal),
  log: (line) => line.startsWith('{"event"') && logged.push(JSON.parse(line)),
  warn: console.error,
});

/** What the cron invocation used. Each tick needs a time of its own. */
async function tick(time: number) {
  await (await fetch(`${url}/cdn-cgi/local/scheduled?time=${time}`)).text();
  return (await until(() => events("bench.used").find((line) => line.time === time))).used;
}

function row(invocation: string, { queries, rows_read, object_calls, batches, batch_messages, batch_bytes }) {
  const counts = {
    subrequests: queries + object_calls + batches,
    queries,
    rows_read,
    batch_messages,
    batch_bytes,
  };
  for (const [name, limit] of Object.entries(PRODUCTION))
    assert.ok(counts[name] <= limit, `${invocation}: ${name}`);
  return { invocation, ...counts };
}

try {
  const { api_key } = await new Kumi({ url, key: ADMIN_TOKEN }).tenants.save("bench");
  const kumi = new Kumi({ url, key: api_key });
  const teams = times(TEAMS, (index) => kumi.team(`team-${index}`));
  for (const team of teams) await team.apply({ schedules });

  const idle = await tick(due.getTime() - 60_000);
  const started = performance.now();
  const busy = await tick(due.getTime());
  // As if the Cron Trigger came twice: whatever has not fired yet is queued again.
  await tick(due.getTime() + 1);
  await until(() => events("job.created").length >= TEAMS * DUE_PER_TEAM, "every firing", PATIENCE_MS);
  const seconds = (performance.now() - started) / 1000;
  await until(() => events("job.completed").length >= TEAMS * DUE_PER_TEAM, "every job", PATIENCE_MS);
  const after = await tick(due.getTime() + 60_000);

  const expected = schedules.slice(0, DUE_PER_TEAM).map(({ name }) => name);
  for (const team of teams) {
    const jobs = await listAll((query) => team.jobs.list(query));
    assert.deepEqual(jobs.map((job) => job.origin.name).sort(), expected);
  }
  assert.equal(after.batches, 0);

  const consumers = events("bench.used").filter(({ handler }) => handler === "queue");
  const most = Object.keys(idle).map((name) => [name, Math.max(...consumers.map(({ used }) => used[name]))]);
  console.table([
    row("tick, nothing due", idle),
    row("tick, 2,000 due", busy),
    row("queue consumer, at most", Object.fromEntries(most)),
    row("tick, a minute later", after),
  ]);
  console.log(
    `${TEAMS * DUE_PER_TEAM} schedules fired once each, within ${seconds.toFixed(1)} s of the tick.`,
  );
} finally {
  await stop();
}
