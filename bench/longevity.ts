// One member through 5,000 steps with 2 KB results: whether time, memory and storage stay flat.
//
//   node scripts/run.js node bench/longevity.ts
import { randomBytes } from "node:crypto";
import { listAll } from "../src/client/index.ts";
import { median, rounded } from "./support/figures.ts";
import { inspect } from "./support/inspector.ts";
import { startModel } from "./support/model.ts";
import { NO_LIMITS, startKumi } from "./support/servers.ts";

const STEPS = 5000;
const SUMMARY = JSON.stringify({ task_overview: "Read the file.", current_state: "Reading." });

const model = await startModel();
const server = await startKumi(model, { entry: "probe" });
const team = server.kumi.team("crew");

/** The stretches between compactions. */
const contexts = [[]];
const heaps = [];
let [steps, broken] = [0, 0];
let last = null;
let stopsAfterSummary = false;

/** A request without its cache breakpoints and its closing brackets, so that the next should start with it. */
function prefixOf(body: string): string {
  const { system, tools, messages } = JSON.parse(body, (key, value) =>
    key === "cache_control" ? undefined : value,
  );
  return JSON.stringify([system, tools, messages]).slice(0, -2);
}

const mark = model.mark((exchange) => {
  const prefix = prefixOf(exchange.body);
  if (last && !prefix.startsWith(last.prefix)) broken++;
  if (last?.isStep) contexts.at(-1).push(exchange.askedAt - last.exchange.answeredAt);
  if (exchange.body.slice(-1500).includes("task_overview")) {
    [last, stopsAfterSummary] = [null, true];
    contexts.push([]);
    return { text: SUMMARY };
  }
  // The job ends after each compaction, so that the heap can be measured at the same point of every context.
  last = { prefix, exchange, isStep: !stopsAfterSummary && steps < STEPS };
  stopsAfterSummary = false;
  if (!last.isStep) return { text: "Paused." };
  steps++;
  // The file is one line, so the limit only makes each call differ. Kumi would stop an agent that repeats itself.
  return { calls: [["read_file", { path: "data.txt", limit: steps }]] };
});

await team.apply({ limits: NO_LIMITS, members: [{ name: "lead", instructions: mark }] });
await team.files.write("data.txt", randomBytes(1024).toString("hex"));
const inspector = await inspect(server.runtime);
while (steps < STEPS) {
  await team.jobs.run("Carry on.");
  heaps.push(await inspector.heapBytes());
}
inspector.close();

let contentBytes = 0;
for (const { content } of await listAll((page) => team.members.messages("lead", page)))
  contentBytes += JSON.stringify(content).length;
const { objects } = await server.probe();
const bytesOf = (kind: string) =>
  objects.filter((object) => object.kind === kind).reduce((sum, { bytes }) => sum + bytes, 0);

await fetch(`${server.url}/probe/restart`);
const before = await server.probe();
await team.jobs.run("Wake up.");
const rowsToWake = (await server.probe()).rows_read - before.rows_read;

const whole = contexts.slice(0, -1);
const thirds = (values: number[]) =>
  [1, values.length >> 1, values.length - 2].map((index) => rounded(values[index]));
console.log({
  steps,
  compactions: whole.length,
  "requests that did not extend the one before": broken,
  "ms a step: early, middle and late context": thirds(whole.map(median)),
  "heap in MB: early, middle and late context": thirds(heaps.map((bytes) => bytes / 1e6)),
  "content in MB": rounded(contentBytes / 1e6),
  "the member's storage / content": rounded(bytesOf("TEAMMATE") / contentBytes),
  "with the team's event log": rounded((bytesOf("TEAMMATE") + bytesOf("TEAM")) / contentBytes),
  "messages in the transcript, at least": steps * 2,
  "rows read to wake it for a job, in all objects": rowsToWake,
});
await server.stop();
model.close();
