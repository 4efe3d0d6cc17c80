// What must hold of a team that has come to rest. Each fault opens with the name of the check that found it.
import { FinalStatus, isFinal } from "../../../src/records/jobs.ts";
import { effectFaults } from "./audit-effects.ts";
import { approvalFaults, reportFaults } from "./audit-reports.ts";
import { type Evidence, eventsOf, repeatsIn } from "./evidence.ts";
import type { Outside } from "./outside.ts";

type Faults = Generator<string>;

/** `accepted` holds the id of each job for which a caller got a 2xx. */
export function audit(
  evidence: Evidence,
  outside: Pick<Outside, "faults" | "orders" | "refunds">,
  accepted: string[],
): string[] {
  return [
    ...outside.faults,
    ...jobFaults(evidence, accepted),
    ...leftovers(evidence),
    ...mailFaults(evidence),
    ...effectFaults(evidence, outside.orders),
    ...reportFaults(evidence, outside.orders),
    ...approvalFaults(evidence, outside.refunds),
    ...boardFaults(evidence),
    ...spendingFaults(evidence),
  ];
}

function* jobFaults({ jobs, events }: Evidence, accepted: string[]): Faults {
  for (const id of accepted)
    if (!jobs.some((job) => job.id === id)) yield `jobs: ${id} was accepted, and is gone`;
  const endings = events.filter(({ type }) => FinalStatus.options.some((status) => type === `job.${status}`));
  for (const { id, status, waiting_on } of jobs) {
    const told = endings.filter((event) => event.job_id === id).map((event) => event.data.status);
    if (!isFinal(status)) yield `jobs: ${id} never ended, and waits on ${JSON.stringify(waiting_on)}`;
    else if (String(told) !== status) yield `jobs: ${id} is ${status}, but its final events are [${told}]`;
  }
  const firings = jobs.filter(({ origin }) => origin.type === "schedule").map(({ origin }) => origin.due_at);
  for (const dueAt of repeatsIn(firings)) yield `jobs: the firing of ${dueAt} opened more than one job`;
  if (events.some((event, index) => event.seq !== index + 1)) yield "jobs: the event log has a gap";
}

function* leftovers({ members, tasks, requests, runs }: Evidence): Faults {
  for (const { name, status, unread } of members) {
    if (status === "working" || unread > 0) yield `leftovers: ${name} is ${status}, with ${unread} unread`;
  }
  for (const { id, status } of [...tasks, ...requests, ...runs]) {
    const isParkedTask = status === "pending" && id.startsWith("task_");
    if (["in_progress", "pending", "running"].includes(status) && !isParkedTask)
      yield `leftovers: ${id} is ${status}`;
  }
}

/** The mail that a member was shown, in order. A restarted context quotes mail again, and says so. */
function mailShownTo({ messages }) {
  const isRestart = ({ content }) => content[0].text?.includes("Your context was restarted");
  return messages
    .filter((message) => message.role === "user" && !isRestart(message))
    .flatMap(({ content }) => content)
    .flatMap(({ text = "" }) => /^<mail [^>]*\bid="(\w+)"/.exec(text)?.[1] ?? []);
}

function* mailFaults(evidence: Evidence): Faults {
  const bounced = new Set(eventsOf(evidence, "mail.bounced").map(({ data }) => data.id));
  const ranToTheEnd = evidence.jobs.filter(({ status }) => status === "completed" || status === "incomplete");
  const notified = eventsOf(evidence, "notification.delivered").filter(
    ({ data }) => data.source !== "subagent",
  );
  // A hook that blocks a query's start keeps its mail from the model.
  const blocks = eventsOf(evidence, "hook.decided").filter(({ data }) => data.kind === "query_start");
  for (const member of evidence.members) {
    const shown = mailShownTo(member);
    const isOwn = ({ thread, data }) => thread === member.thread && data.to === member.name;
    const letters = eventsOf(evidence, "mail.sent").filter(isOwn);
    const wasBlocked = (jobId) =>
      blocks.some((block) => block.job_id === jobId && block.member === member.name);
    for (const id of repeatsIn(shown)) yield `mail: ${member.name} read ${id} twice`;
    for (const { job_id, data } of [...letters, ...notified.filter(isOwn)]) {
      const isOwed =
        ranToTheEnd.some(({ id }) => id === job_id) && !bounced.has(data.id) && !wasBlocked(job_id);
      if (isOwed && !shown.includes(data.id)) yield `mail: ${member.name} never read ${data.id}`;
    }
    for (const [, lane] of Map.groupBy(letters, ({ job_id, data }) => `${job_id} ${data.from}`)) {
      const places = lane.map(({ data }) => shown.indexOf(data.id)).filter((place) => place >= 0);
      if (places.some((place, index) => place < places[index - 1]))
        yield `mail: ${member.name} read out of order`;
    }
  }
}

/** Replays the board's events, and compares the outcome with what D1 holds. */
function* boardFaults({ events, tasks }: Evidence): Faults {
  const board = new Map();
  for (const { type, thread, data: task } of events.filter((event) => event.type.startsWith("task."))) {
    const before = board.get(task.id);
    if (["completed", "cancelled"].includes(before?.status))
      yield `board: ${task.id} changed after it closed`;
    if (type === "task.claimed") {
      const isHeldToo = (other) =>
        other.status === "in_progress" && other.thread === thread && other.owner === task.owner;
      if (before?.status !== "pending") yield `board: ${task.id} has two holders`;
      else if (board.values().some(isHeldToo)) yield `board: ${task.owner} holds two tasks`;
      if (task.dependencies.some((id) => board.get(id)?.status !== "completed")) {
        yield `board: ${task.id} started before its dependencies`;
      }
    }
    board.set(task.id, { ...task, thread });
  }
  for (const [id, { status }] of board) {
    const stored = tasks.find((task) => task.id === id)?.status;
    if (stored !== status) yield `board: ${id} is ${status}, but D1 says ${stored}`;
  }
}

function* spendingFaults(evidence: Evidence): Faults {
  const charges = Map.groupBy(eventsOf(evidence, "model.completed"), (event) => event.job_id);
  for (const { id, usage } of evidence.jobs) {
    const own = charges.get(id) ?? [];
    const usd = own.reduce((sum, { data }) => sum + data.usage.usd, 0);
    if (own.length !== usage.model_calls || Math.abs(usd - usage.usd) > 1e-6) {
      yield `budget: the usage of ${id} is not the sum of its calls`;
    }
  }
}

/** Compares what Kumi charged with what the model billed. Only an estimate may be for a call that was never made. */
export function* billingFaults(
  evidence: Evidence,
  outside: Outside,
  totals: { model_calls: number }[],
): Faults {
  const charges = eventsOf(evidence, "model.completed");
  const reported = charges.filter(({ data }) => data.stop_reason).length;
  const stored = totals.reduce((sum, total) => sum + total.model_calls, 0);
  const { billedCalls } = outside;
  if (charges.length < billedCalls)
    yield `budget: ${billedCalls} calls were billed, and ${charges.length} charged`;
  if (reported > billedCalls) yield `budget: ${billedCalls} calls were billed, and ${reported} reported`;
  if (stored !== charges.length)
    yield `budget: ${charges.length} calls were charged, and D1 counts ${stored}`;
}
