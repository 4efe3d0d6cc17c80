// One job that uses every kind of hand-over. Its members decide from the conversation alone, so a request
// that is repeated after a crash gets the same kind of answer.
import { call } from "../../../src/cli/model/answer.ts";
import type { Turn } from "../../../src/cli/model/turn.ts";
import type { Caller } from "./caller.ts";
import { type Evidence, eventsOf } from "./evidence.ts";
import { Effects, LEDGER, LEDGER_END, shopAt, speakerOf } from "./outside.ts";

/** Fewer tools make each model request quicker to check. */
export const TOOLS = [
  "spawn_teammate",
  "subagent",
  "compact",
  "edit_file",
  "bash",
  "memory_save",
  "charge",
  "refund",
];

/** The content of a job that takes one model call. */
export const GREETING = "Say hello.";

const WEEK_SECONDS = 7 * 86_400;

export function scenarioFile(outsideUrl: string) {
  return {
    tools: TOOLS,
    members: [{ name: "ann" }, { name: "bob", may_claim: ["build"] }],
    schedules: [{ name: "round", cron: "* * * * *", task_template: { title: "Do the round", owner: "bob" } }],
    limits: { request_ttl_seconds: WEEK_SECONDS },
    ...shopAt(outsideUrl),
  };
}

export function scenarioThinking(effects = new Effects()) {
  const leadSteps = [
    () => [
      effects.mail("ann"),
      effects.mail("ann"),
      effects.task({ key: `build-${effects.stamp()}`, labels: ["build"] }),
    ],
    (turn: Turn) => [
      effects.task({ owner: "ann", dependencies: [turn.calls.at(-1).input.key] }),
      effects.remember(),
      effects.subagent(),
      effects.shell(),
      effects.shell(true),
      effects.charge(),
      effects.refund(),
    ],
    () => [effects.spawn("cy"), call("compact")],
  ];
  return (turn: Turn) => {
    const speaker = speakerOf(turn);
    const step = turn.body.messages.filter((message) => message.role === "assistant").length;
    if (turn.asksForSummary) return effects.summary();
    if (speaker === "subagent") return step === 0 ? effects.edit() : "Found it.";
    if (turn.mail.includes("You now hold the task")) {
      return [effects.edit(), call("task_update", { status: "completed", result: "Built." })];
    }
    if (turn.mail.includes(GREETING)) return "Hello.";
    if (speaker !== "lead") return `${speaker} is done.`;
    return turn.heard.includes("Your context was restarted") || step >= leadSteps.length
      ? "Shipped."
      : leadSteps[step](turn);
  };
}

export async function setUpScenario(team: Caller, outsideUrl: string): Promise<void> {
  await team.must("PUT", "", scenarioFile(outsideUrl));
  await team.must("PUT", `/files/${LEDGER}`, LEDGER_END);
}

export function openScenarioJob(team: Caller, thread = "main") {
  return team.must("POST", "/jobs", { content: "Ship the order.", thread }, { "idempotency-key": thread });
}

/** A repeat, after an answer that was lost, gets 409. */
export async function approvePending(team: Caller): Promise<void> {
  for (const { id } of await team.list("/requests", { status: "pending" })) {
    await team.insist("POST", `/requests/${id}/decision`, { approve: true });
  }
}

/** What each job of the scenario must have done, wherever it was interrupted. */
const EXPECTED_EVENTS = {
  "job.created": 1,
  "job.completed": 1,
  "task.completed": 2,
  "member.spawned": 1,
  "subagent.ended": 1,
  "request.approved": 1,
  "context.compacted": 1,
};

export function* scenarioFaults(evidence: Evidence, jobId: string): Generator<string> {
  for (const [type, expected] of Object.entries(EXPECTED_EVENTS)) {
    const count = eventsOf(evidence, type).filter((event) => event.job_id === jobId).length;
    if (count !== expected) yield `scenario: ${jobId} has ${count} events of ${type}, not ${expected}`;
  }
  const result = evidence.jobs.find(({ id }) => id === jobId)?.result;
  if (result !== "Shipped.") yield `scenario: the result of ${jobId} is ${result}`;
}
