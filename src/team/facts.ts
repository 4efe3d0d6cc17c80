import type { TeamFacts } from "../records/rpc/teammate.ts";
import { oneLine, plural } from "../util/text.ts";
import { nameOf, openTasksOf, tasksAt } from "./board/tasks.ts";
import { pendingIn } from "./jobs/requests.ts";
import { isActive, participantOf, roster, type Seat, statusOf } from "./members/roster.ts";
import type { TaskRow } from "./storage/rows.ts";
import type { Actor } from "./storage/store.ts";
import { activityText, jobWaits } from "./waits.ts";

/** What Team tells a model about the team, in words. */

const TASKS_IN_PROMPT = 20;
const TASKS_IN_LIST = 100;
const RESULT_CHARACTERS = 200;

/**
 * The facts that go with a permit. Each change is appended to the member's context, so they leave out what changes
 * often, such as who is busy.
 */
export function factsFor(actor: Actor): TeamFacts {
  const { team, job, member } = actor;
  const memory_version = team.memoryVersion.value;
  if (member.subagent) return { roster: "", board: "", requests: "", memory_version };
  return {
    roster: [
      "The roster:",
      ...roster(team, job.thread).map((seat) => `- ${seatText(seat, member.name)}`),
    ].join("\n"),
    board: boardText(actor),
    requests: requestsText(actor),
    memory_version,
  };
}

function seatText(seat: Seat, reader: string): string {
  const notes = [
    seat.name === reader ? "you" : "",
    `role: ${seat.role}`,
    seat.may_claim.length > 0 ? `claims tasks labelled ${seat.may_claim.join(", ")}` : "",
    isActive(seat) ? "" : "shut down",
  ];
  return `${seat.name} (${notes.filter(Boolean).join("; ")})`;
}

/** A member that only works on tasks is shown its own. One that lays them out is shown the board. */
function boardText({ team, job, member }: Actor): string {
  const held = member.task_id === null ? undefined : team.tasks.get(member.task_id);
  const holding = held
    ? [`You hold ${nameOf(held)}${held.record.job_id === job.id ? "" : ", of another job"}.`]
    : [];
  const oversees = member.name === job.owner || participantOf(job, member.name)?.has_created_tasks;
  const open = oversees ? openTasksOf(team, job, TASKS_IN_PROMPT + 1).filter((task) => task !== held) : [];
  return [...holding, ...listOf("This job's open tasks:", open, TASKS_IN_PROMPT)].join("\n");
}

function requestsText({ team, job, member }: Actor): string {
  const lines = pendingIn(team, job.id).flatMap(({ record: { id, kind, from, to, payload }, call }) => {
    const subject = payload.question ?? payload.plan ?? payload.reason ?? call?.input;
    const about = oneLine(JSON.stringify(subject), RESULT_CHARACTERS);
    if (to === member.name) return [`${from} awaits your answer to the ${kind} request ${id}: ${about}`];
    return from === member.name ? [`Your ${call?.tool ?? kind} request ${id} is pending: ${about}`] : [];
  });
  return lines.join("\n");
}

/** The `task_list` tool. */
export function taskList({ team, job }: Actor): string {
  const closed = [...tasksAt(team, job, "closed").take(TASKS_IN_LIST + 1)];
  const others = team.tasks.oldest(
    TASKS_IN_PROMPT + 1,
    "thread = ? AND stage != 'closed' AND job_id != ?",
    job.thread,
    job.id,
  );
  const lines = [
    ...listOf("Open in this job:", openTasksOf(team, job, TASKS_IN_LIST + 1), TASKS_IN_LIST),
    ...listOf(
      "Closed in this job (read_output with a task's id gives its whole result):",
      closed,
      TASKS_IN_LIST,
    ),
    ...listOf("Open in other jobs:", others, TASKS_IN_PROMPT),
  ];
  return lines.join("\n") || "The board is empty.";
}

function listOf(heading: string, tasks: TaskRow[], limit: number): string[] {
  if (tasks.length === 0) return [];
  return [heading, ...tasks.slice(0, limit).map(taskLine), ...(tasks.length > limit ? ["- and more"] : [])];
}

function taskLine(task: TaskRow): string {
  const { key, status, owner, role, labels, blocked_by, declines, result } = task.record;
  const notes = [
    status,
    key === null ? "" : `key ${key}`,
    owner === null ? "" : `owner ${owner}`,
    role === null ? "" : `for role ${role}`,
    labels.length === 0 ? "" : `labels ${labels.join(", ")}`,
    blocked_by.length === 0 ? "" : `blocked by ${oneLine(blocked_by.join(", "), RESULT_CHARACTERS)}`,
    declines.length === 0 ? "" : `declined by ${declines.map((decline) => decline.member).join(", ")}`,
    result === null ? "" : `result: ${oneLine(result, RESULT_CHARACTERS)}`,
  ];
  return `- ${nameOf(task)}: ${notes.filter(Boolean).join("; ")}`;
}

/** The `team_status` tool. */
export function teamStatus({ team, job, member }: Actor): string {
  const members = roster(team, job.thread).map((seat) => {
    const { row } = seat;
    const doing = row?.job_id === job.id ? `, ${activityText(row.activity)}` : "";
    const elsewhere = row?.job_id && row.job_id !== job.id ? " on another job" : "";
    return `- ${seatText(seat, member.name)}: ${statusOf(row)}${elsewhere}${doing}`;
  });
  const waits = jobWaits(team, job).filter(
    (wait) => wait.id !== member.name && wait.kind !== "tool" && wait.kind !== "model",
  );
  const { model_calls, usd } = job.usage;
  const spent = `This job has used ${plural(model_calls, "model call")} and $${usd.toFixed(2)}.`;
  return ["The members:", ...members, spent, ...waits.map((wait) => `- ${wait.summary}`)].join("\n");
}
