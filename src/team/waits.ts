import type { Wait } from "../records/jobs.ts";
import { HUMAN } from "../records/names.ts";
import type { Activity, CallLimit } from "../records/rpc/teammate.ts";
import { runnerWaitSummary } from "../records/runners.ts";
import { isoTime, oneLine } from "../util/text.ts";
import { eligibleFor } from "./board/claims.ts";
import { nameOf, openTasksOf } from "./board/tasks.ts";
import { pendingIn, requestsOf } from "./jobs/requests.ts";
import { runsOf } from "./jobs/runtime-tasks.ts";
import { roster, type Seat } from "./members/roster.ts";
import { limitHolding } from "./permits/line.ts";
import type { JobRow, MemberRow, RequestRow, RunRow, TaskRow, UnreadMailRow } from "./storage/rows.ts";
import type { TeamStore } from "./storage/store.ts";

/** Why nothing is happening: each thing that a job or member waits for, and what would move it. */

/** How many runs, mails and tasks a job lists, of each. */
const MOST_LISTED = 20;

const CALL_LIMITS: Record<CallLimit, string> = {
  concurrent_calls: "The team has as many calls in flight as limits.concurrent_calls allows.",
  rate_limit: "The model has answered 429, so the team makes fewer calls at once.",
  job_usd: "Calls in flight may use up the job's budget.usd or limits.job_usd.",
  "user.daily_usd": "Calls in flight may use up the daily_usd of the user's token.",
  daily_usd: "Calls in flight may use up limits.daily_usd.",
  monthly_usd: "Calls in flight may use up the tenant's monthly_usd.",
};

export function jobWaits(team: TeamStore, job: JobRow): Wait[] {
  if (job.ended_at !== null) return team.jobTexts.require(job.id).stranded;
  const tasks = openTasksOf(team, job, MOST_LISTED);
  const seats = tasks.length > 0 ? roster(team, job.thread) : [];
  return distinct([
    ...pendingIn(team, job.id).map(requestWait),
    ...team.members.where("job_id = ?", job.id).map((member) => queryWait(team, member)),
    ...team.runs.oldest(MOST_LISTED, "job_id = ? AND status = 'running'", job.id).map(runWait),
    ...team.unreadMail.oldest(MOST_LISTED, "job_id = ?", job.id).map((mail) => mailWait(team, mail)),
    ...tasks.map((task) => taskWait(team, task, seats)),
  ]);
}

export function memberWaits(team: TeamStore, member: MemberRow): Wait[] {
  return [
    ...(member.job_id === null ? [] : [queryWait(team, member)]),
    ...requestsOf(team, member).map(requestWait),
    ...runsOf(team, member).map(runWait),
  ];
}

export function activityText(activity: Activity | null): string {
  if (activity?.kind === "tool") return `running ${activity.summary}`;
  if (activity?.kind === "runner") return `waiting for a runner of the pool ${activity.pool}`;
  if (activity?.kind === "limit") return "waiting in line for a model call";
  if (activity?.kind === "retry") return `waiting to retry its model call at ${isoTime(activity.at)}`;
  return `waiting for ${activity?.model ?? "the model"} to answer`;
}

function queryWait(team: TeamStore, { name, activity, subagent, call }: MemberRow): Wait {
  if (activity?.kind === "limit") {
    const limit = (call?.stage === "waiting" && limitHolding(team, call)) || activity.limit;
    const text = `${name} is ${activityText(activity)}.`;
    return { kind: "limit", id: limit, summary: `${text} ${CALL_LIMITS[limit]}`, text };
  }
  if (activity?.kind === "runner")
    return { kind: "runner", id: activity.id, summary: runnerWaitSummary(name, activity.pool) };
  const summary = `${name} is ${activityText(activity)}.${activity?.kind === "retry" ? ` ${activity.cause}` : ""}`;
  if (subagent) return { kind: "subagent", id: name, summary: `The subagent ${summary}` };
  return { kind: activity?.kind ?? "model", id: activity?.kind === "tool" ? activity.id : name, summary };
}

function requestWait({ record, call }: RequestRow): Wait {
  const { id, kind, from, to, payload, expires_at } = record;
  const needs = {
    tool_approval: `approve or reject ${from}'s call of ${call?.tool}`,
    plan_approval: `approve or reject ${from}'s plan`,
    shutdown: `answer ${from}'s request that it shut down`,
    question: `answer ${from}'s question, ${JSON.stringify(oneLine(String(payload.question), 200))}`,
  };
  const how = to === HUMAN ? `, with POST /requests/${id}/decision` : "";
  const need = `${to === HUMAN ? "A person" : to} must ${needs[kind]}`;
  return {
    kind: "request",
    id,
    summary: `${need}${how}. It expires at ${expires_at}.`,
    text: `${need}. It expires at ${expires_at}.`,
  };
}

function runWait({ record: { id, member, tool, started_at }, awaited_pool }: RunRow): Wait {
  if (awaited_pool) return { kind: "runner", id, summary: runnerWaitSummary(member, awaited_pool) };
  return {
    kind: "runtime_task",
    id,
    summary: `${member}'s ${tool} has been running since ${started_at}, and wakes it when it ends.`,
  };
}

function mailWait(team: TeamStore, { id, member_id, envelope }: UnreadMailRow): Wait {
  const { from, to, job_id } = envelope;
  const current = team.members.get(member_id)?.job_id;
  if (current && current !== job_id) {
    return {
      kind: "job",
      id: current,
      summary: `${to} is working on ${current}, which is ahead, and reads this job's mail when that query ends.`,
    };
  }
  const when = current ? "will read it before its next model call" : "is being woken to read it";
  return { kind: "mail", id, summary: `${to} has mail from ${from}, and ${when}.` };
}

function distinct(waits: Wait[]): Wait[] {
  return [...new Map(waits.map((wait) => [wait.summary, wait])).values()];
}

function taskWait(team: TeamStore, task: TaskRow, seats: Seat[]): Wait {
  const { id, status, owner, blocked_by } = task.record;
  const wait = (kind: Wait["kind"], sentence: (name: typeof nameOf) => string): Wait => ({
    kind,
    id,
    summary: sentence(nameOf),
    text: sentence(({ record }) => JSON.stringify(record.title)),
  });
  if (status === "in_progress")
    return wait("task", (name) => `${owner} holds ${name(task)}, and must complete it.`);
  if (blocked_by.length > 0) {
    const blockers = blocked_by.slice(0, 3).map((other) => team.tasks.get(other));
    return wait("dependency", (name) => {
      const named = blockers.map((other) =>
        other
          ? `${name(other)}, which is ${other.record.status.replace("_", " ")}`
          : "a task that was removed",
      );
      return `${name(task)} can start only after ${named.join(", and ")}.`;
    });
  }
  const takers = eligibleFor(task, seats)
    .map((seat) => seat.name)
    .join(" or ");
  if (takers) return wait("task", (name) => `${name(task)} is ready, and starts when ${takers} is free.`);
  const unclaimable = wait("task", (name) => `No member may claim ${name(task)}. Give it an owner`);
  const otherwise = ", or change may_claim in the team file.";
  return {
    ...unclaimable,
    summary: `${unclaimable.summary} with PATCH /tasks/${id}${otherwise}`,
    text: `${unclaimable.text}${otherwise}`,
  };
}
