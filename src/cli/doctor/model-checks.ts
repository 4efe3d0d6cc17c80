// The checks that cost money: two real jobs on a team that exists only for them.
import { randomBytes } from "node:crypto";
import {
  type Job,
  type Kumi,
  listAll,
  type Message,
  type TeamClient,
  type TeamEvent,
} from "../../client/index.ts";
import { LEAD } from "../../records/names.ts";
import { modelSettings, type TeamConfig } from "../../records/team-file/config.ts";
import { locateModel } from "../../records/team-file/providers.ts";
import { numeral, oneLine, plural } from "../../util/text.ts";
import { dollars } from "../output.ts";
import { type Finding, fail, pass, skip } from "./finding.ts";

/** For each job. One costs a few cents and takes seconds; these only stop a job that has gone wrong. */
const JOB_BUDGET = { usd: 0.5, model_calls: 8, seconds: 90 };
export const MOST_USD = 2 * JOB_BUDGET.usd;

/** The least that a team file allows. Any conversation is longer, so the second job starts with a compaction. */
const COMPACT_AT_TOKENS = 1000;
const QUOTED_CHARACTERS = 200;

const SCRIPT = { code: "export default () => 6 * 7007;", result: "42042" };
const REPORT = "Please report it, with the output of `kumi doctor --json`.";

const MODEL_CHECKS = ["model", "tool call", "thinking", "cache", "compaction"];

export interface ModelChoice extends Pick<TeamConfig, "providers"> {
  model: string;
}

/** The model of a team's lead, with the provider that it needs. */
export function chooseModel(config: TeamConfig, model = modelSettings(config, LEAD).model): ModelChoice {
  const { provider } = locateModel(model, config.providers);
  return { model, providers: provider ? [provider] : [] };
}

interface Run {
  job: Job;
  events: TeamEvent[];
}

async function runJob(team: TeamClient, content: string): Promise<Run> {
  const job = await team.jobs.run({ content, budget: JOB_BUDGET, unattended: true });
  return { job, events: await listAll((page) => team.events.list({ ...page, job_id: job.id })) };
}

/** The question is there to make the model think before its first call, so that there is thinking to send back. */
function firstPrompt(hasRunJs: boolean): string {
  return [
    "This is a test of your tools. Do it yourself, in this order.",
    "1. Before any call, work out in your head whether 8051 is prime.",
    "2. Read word.txt with read_file.",
    ...(hasRunJs ? [`3. Call run_js with this code: ${SCRIPT.code}`] : []),
    "Then reply in one line, with the word from the file and whether 8051 is prime. I will ask for the word again later.",
  ].join("\n");
}

function whyFailed({ job, events }: Run): string {
  const retries = events.flatMap((event) => (event.type === "query.continued" && event.data.cause) || []);
  const causes = job.error?.code === "model_error" ? [] : retries.slice(-1);
  return [job.error?.message ?? `The job ended as ${job.status}.`, ...causes].join(" ");
}

function quote({ result }: Job): string {
  return JSON.stringify(oneLine(result ?? "", QUOTED_CHARACTERS));
}

function toolCall({ job }: Run, word: string): Finding {
  if (job.result?.includes(word))
    return pass("tool call", "The model read a file, and reported what it held.");
  const fix = "Choose a model that can call tools.";
  return fail("tool call", `The model did not report the file's word, and said ${quote(job)}. ${fix}`);
}

function thinking({ events }: Run, messages: Message[]): Finding {
  const repair = events.find(
    (event) => event.type === "query.continued" && event.data.reason === "history_repair",
  );
  if (repair) {
    const fix = `If a gateway is in between, have it pass requests on unchanged. Otherwise this is a fault in Kumi. ${REPORT}`;
    return fail("thinking", `The API refused the conversation when it was sent back. ${fix}`);
  }
  const sentBack = messages.filter(({ role }) => role === "assistant").slice(0, -1);
  const blocks = sentBack.flatMap(({ content }) => content).filter(({ type }) => type.endsWith("thinking"));
  return blocks.length > 0
    ? pass("thinking", `The API accepted ${plural(blocks.length, "thinking block")} sent back to it.`)
    : skip("thinking", "The model did not think before a call, so there was nothing to send back.");
}

function cache({ job: { usage } }: Run, { providers }: ModelChoice): Finding {
  if (providers?.[0]?.without.includes("cache"))
    return skip("cache", "The provider is listed as having none.");
  if (usage.model_calls < 2)
    return skip("cache", "The job made one model call, so there was nothing to reuse.");
  if (usage.cache_read_tokens > 0)
    return pass("cache", `${numeral(usage.cache_read_tokens)} tokens were read from it.`);
  const fix =
    "Have any gateway pass `cache_control` on, or give a provider that has no cache `without: [cache]`.";
  return fail(
    "cache",
    `No token was read from the prompt cache, so long jobs will cost several times more. ${fix}`,
  );
}

function compaction(run: Run, word: string): Finding {
  const { job, events } = run;
  if (job.status !== "completed") return fail("compaction", whyFailed(run));
  const compacted = events.find((event) => event.type === "context.compacted");
  if (!compacted)
    return fail("compaction", "The context was never compacted. The endpoint must report token usage.");
  if (!compacted.data.summarized) {
    return fail("compaction", "The model wrote no usable summary. Choose a model that can answer in JSON.");
  }
  return job.result?.includes(word)
    ? pass("compaction", "The model summarized its context, and still knew the word.")
    : fail(
        "compaction",
        `The model lost the word with its summary, and said ${quote(job)}. Choose a stronger model.`,
      );
}

function runJs({ events }: Run): Finding {
  const calls = events.flatMap((event) =>
    event.type === "tool.finished" && event.data.tool === "run_js" ? event.data : [],
  );
  if (calls.some(({ result }) => result.includes(SCRIPT.result)))
    return pass("run_js", "A script ran in its sandbox.");
  if (!calls[0]) return skip("run_js", "The model did not call it.");
  const fix = "It needs Dynamic Workers, which come with Workers Paid.";
  return fail("run_js", `It gave: ${oneLine(calls[0].result, QUOTED_CHARACTERS)} ${fix}`);
}

/** Skips the model's checks from this one on. `run_js` is among them, since it is the model that calls it. */
export function skipModelChecks(from: number, hasRunJs: boolean, why: string): Finding[] {
  return [...MODEL_CHECKS.slice(from), ...(hasRunJs ? ["run_js"] : [])].map((check) => skip(check, why));
}

export async function checkModel(kumi: Kumi, choice: ModelChoice, hasRunJs: boolean): Promise<Finding[]> {
  const word = `kumi-${randomBytes(3).toString("hex")}`;
  const team = kumi.team(`doctor-${randomBytes(4).toString("hex")}`);
  const config = { ...choice, effort: "high" as const };
  await team.apply(config);
  try {
    await team.files.write("word.txt", word);
    const first = await runJob(team, firstPrompt(hasRunJs));
    if (first.job.status !== "completed") {
      return [
        fail("model", whyFailed(first)),
        ...skipModelChecks(1, hasRunJs, "It needs a model that answers."),
      ];
    }
    const messages = await listAll((page) => team.members.messages(LEAD, page));
    await team.apply({ ...config, limits: { compact_at_tokens: COMPACT_AT_TOKENS } });
    const second = await runJob(team, "Call no tool. What was the word in word.txt?");
    const cost = dollars(first.job.usage.usd + second.job.usage.usd);
    const called = toolCall(first, word);
    return [
      pass("model", `${choice.model} answered. These checks cost ${cost}.`),
      called,
      thinking(first, messages),
      cache(first, choice),
      called.status === "pass"
        ? compaction(second, word)
        : skip("compaction", "It needs the tool call to pass."),
      ...(hasRunJs ? [runJs(first)] : []),
    ];
  } finally {
    await team.delete();
  }
}
