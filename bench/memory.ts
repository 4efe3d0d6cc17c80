// What 10,000 memories cost, beside 200: the size of the prompt, the time to a first model call, and a search.
//
//   node scripts/run.js node bench/memory.ts
import { globSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { writeStatements } from "../src/store/memory.ts";
import { brain, call, script, startServer } from "../test/support/server.ts";
import { inTurn, median, rounded, timed, times } from "./support/figures.ts";

const SIZES = [200, 10_000];
const ROUNDS = 21;

const SERVICES = ["billing", "search", "checkout", "mail", "login", "export", "reports"];
const DAYS = ["月曜日", "火曜日", "水曜日", "木曜日", "金曜日"];
const JOB = "Deploy the billing service for customer 10042, and tell 経理部 when the release is out.";

/** Each wants an old memory, but for the last, whose words are in half of them. */
const QUERIES = {
  English: ["where is customer 10042 deployed", "fact-10042"],
  Japanese: ["顧客10043の請求書はいつ送る", "fact-10043"],
  "common words": ["service deployed region", "fact-"],
};

const server = await startServer();
const lead = brain();
const team = server.kumi.team("memory");

/** Of a fixed length for each language, so that the prompt's size shows the number of memories alone. */
function factOf(number: number): string {
  if (number % 2 === 1)
    return `顧客${number}の請求書は、毎週${DAYS[number % DAYS.length]}に経理部から送る。遅れるときは担当者に連絡する。`;
  const service = SERVICES[number % SERVICES.length];
  return `Customer ${number} has its ${service} service deployed in region ${number % 9}, and wants notice of each release.`.padEnd(
    110,
    ".",
  );
}

/** Runs the store's own statements on D1's file while the server is down. Through the API this takes minutes. */
async function fill(from: number, to: number): Promise<void> {
  await server.kill();
  const files = globSync(join(server.cwd, ".kumi/**/d1/**/*.sqlite"));
  const file = new DatabaseSync(files.find((path) => !path.endsWith("metadata.sqlite")));
  const identity = file.prepare("SELECT tenant, id AS team_id FROM teams").get();
  const db = { prepare: (sql: string) => ({ bind: (...values) => file.prepare(sql).all(...values) }) };
  const common = {
    scope: "team",
    member: null,
    user: null,
    reason: "",
    source: "person:owner",
    job_id: null,
  };
  file.exec("BEGIN");
  for (let number = 10_000 + from; number < 10_000 + to; number++) {
    const write = { ...common, key: `fact-${number}`, value: factOf(number) };
    writeStatements(db, identity, write, { sql: "TRUE", values: [] });
  }
  file.exec("COMMIT");
  file.close();
  await server.restart();
}

/** Runs a job in a new thread, and gives the model's requests. */
async function run(...answers: Parameters<typeof script>) {
  lead.think = script(...answers);
  lead.turns.length = 0;
  await team.jobs.run({ content: JOB, thread: crypto.randomUUID() });
  return lead.turns;
}

async function timeFirstCall(): Promise<number> {
  const taken = await inTurn(ROUNDS, async () => {
    const sent = performance.now();
    let reached = 0;
    await run(() => {
      reached = performance.now();
      return "Done.";
    });
    return reached - sent;
  });
  return rounded(median(taken));
}

/** From the model's asking for the search to its seeing the result, so a whole step of the loop. */
async function timeSearch(query: string, wanted: string): Promise<number> {
  const reached: number[] = [];
  const search = () => {
    reached.push(performance.now());
    return call("memory_search", { query });
  };
  const turns = await run(...times(ROUNDS + 1, () => search));
  const best = turns[1].results[0].text.split("\n")[1];
  if (!best?.includes(wanted)) throw new Error(`"${query}" did not put ${wanted} first, but: ${best}`);
  return rounded(median(reached.slice(1).map((time, index) => time - reached[index])));
}

async function timeListing(q: string): Promise<number> {
  const list = async () => {
    const { data } = await team.memory.list({ q });
    if (data.length !== 1) throw new Error(`"${q}" listed ${data.length} memories.`);
  };
  return rounded(median(await inTurn(ROUNDS, () => timed(list))));
}

async function measure(memories: number) {
  const [first] = await run();
  const row: Record<string, number> = {
    memories,
    "system prompt (characters)": first.system.length,
    "first message (characters)": first.heard.length,
    "first call (ms)": await timeFirstCall(),
  };
  for (const [name, [query, wanted]] of Object.entries(QUERIES))
    row[`${name} (ms)`] = await timeSearch(query, wanted);
  return { ...row, "?q= (ms)": await timeListing("顧客10043 請求書") };
}

await team.apply({ members: [{ name: "lead", instructions: lead.mark }] });
const rows = [];
for (const [index, size] of SIZES.entries()) {
  await fill(SIZES[index - 1] ?? 0, size);
  rows.push(await measure(size));
}
console.table(rows);
await server.stop();
