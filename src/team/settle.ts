import { HUMAN, SYSTEM } from "../records/names.ts";
import { canStillStart, eligibleFor, handOutTasks } from "./board/claims.ts";
import { tasksAt } from "./board/tasks.ts";
import { answerWithLastText, askForAnswer } from "./jobs/answers.ts";
import { concludeJob } from "./jobs/end.ts";
import { startGrading } from "./jobs/outcomes.ts";
import { pendingIn } from "./jobs/requests.ts";
import { isBusy } from "./members/busy.ts";
import { FINISH_REMINDER, owesFinish } from "./members/endings.ts";
import { releaseReports } from "./members/held-reports.ts";
import { sendMail } from "./members/mail.ts";
import { findActive, roster } from "./members/roster.ts";
import { advanceLine } from "./permits/line.ts";
import type { JobRow } from "./storage/rows.ts";
import { type TeamStore, within } from "./storage/store.ts";
import { jobWaits } from "./waits.ts";

/**
 * Runs at the end of every transaction. It hands out tasks that can start, ends jobs that have no work left, and
 * invites model calls that now have room. So whatever closes one item starts the next in the same transaction.
 */
export function settle(team: TeamStore): void {
  const { threads, jobs } = team.unsettled;
  while (threads.size > 0 || jobs.size > 0) {
    const thread = take(threads);
    if (thread !== undefined) {
      handOutTasks(team, thread);
      continue;
    }
    const job = team.jobs.get(take(jobs) ?? "");
    if (job && job.ended_at === null) settleJob(team, job);
  }
  if (team.unsettled.line) advanceLine(team);
}

function take(set: Set<string>): string | undefined {
  const [first] = set;
  if (first !== undefined) set.delete(first);
  return first;
}

function settleJob(team: TeamStore, job: JobRow): void {
  releaseReports(team, job);
  const status = statusOf(team, job);
  if (status === "over") concludeJob(team, job);
  if (status === "over" || status === job.status) return;
  job.status = status;
  if (status === "needs_input")
    team.emit("job.needs_input", within(job, job.owner), { waiting_on: jobWaits(team, job) });
}

/**
 * The status that a job should have now. Before it is over, this may send a reminder or start a grader, which keeps
 * it running.
 */
function statusOf(team: TeamStore, job: JobRow): "running" | "needs_input" | "over" {
  if (hasActivity(team, job) || isNextInLine(team, job)) return "running";
  const pending = pendingIn(team, job.id);
  if (pending.length > 0)
    return pending.every(({ record }) => record.to === HUMAN) ? "needs_input" : "running";
  if (remindHolders(team, job) || canStillStart(team, job) || remindToFinish(team, job)) return "running";
  if (askForAnswer(team, job)) return "running";
  answerWithLastText(team, job);
  return startGrading(team, job) ? "running" : "over";
}

/** Whether a query, a delivery or a runtime task of the job is open. */
function hasActivity(team: TeamStore, job: JobRow): boolean {
  return (
    team.members.has("job_id = ?", job.id) ||
    team.unreadMail.has("job_id = ?", job.id) ||
    team.runs.has("job_id = ? AND status = 'running'", job.id)
  );
}

/** Whether one of its ready tasks waits only for a member that is busy with another job. */
function isNextInLine(team: TeamStore, job: JobRow): boolean {
  if (!job.has_tasks) return false;
  const busy = roster(team, job.thread).filter(
    ({ row }) => row && isBusy(team, row, (jobId) => jobId !== job.id),
  );
  return busy.length > 0 && tasksAt(team, job, "ready").some((task) => eligibleFor(task, busy).length > 0);
}

/**
 * Reminds the holders of tasks in a job where nothing is happening. They may be waiting for something that ended
 * without mail.
 */
function remindHolders(team: TeamStore, job: JobRow): boolean {
  const held = job.has_tasks ? [...tasksAt(team, job, "held")] : [];
  for (const task of held) {
    const { id, title, owner } = task.record;
    const holder = findActive(team, job.thread, owner);
    if (!holder) throw new Error(`The task ${id} is held by a member that is not active.`);
    task.was_holder_reminded = true;
    const content = `Nothing else is happening in this job, and you still hold ${id} ("${title}"). Complete it with task_update, or decline it.`;
    sendMail(team, job, holder, { type: "message", from: SYSTEM, content });
  }
  return held.length > 0;
}

function remindToFinish(team: TeamStore, job: JobRow): boolean {
  const owner = findActive(team, job.thread, job.owner);
  if (!owner || !owesFinish(team, job)) return false;
  job.was_reminded_to_finish = true;
  sendMail(team, job, owner, { type: "message", from: SYSTEM, content: FINISH_REMINDER });
  return true;
}
