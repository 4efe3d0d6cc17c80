import type { QueryEnding } from "../../records/rpc/teammate.ts";
import { isBlank } from "../../util/text.ts";
import { loseClaim } from "../board/claims.ts";
import { nameOf, openTasksOf } from "../board/tasks.ts";
import { keepUnsentText, reply } from "../jobs/answers.ts";
import { failJob } from "../jobs/end.ts";
import { endGrading } from "../jobs/outcomes.ts";
import { expire, pendingIn } from "../jobs/requests.ts";
import { chargeLostCall } from "../jobs/spending.ts";
import { warn } from "../jobs/warnings.ts";
import type { JobRow, RequestRow } from "../storage/rows.ts";
import type { Actor, TeamStore } from "../storage/store.ts";
import { awaitsNews, isBusy } from "./busy.ts";
import { hasHeldReports, holdReport } from "./held-reports.ts";
import { goIdle } from "./idle.ts";
import { report } from "./mail.ts";
import { findMember, participantOf } from "./roster.ts";
import { endSubagent, removeSubagents } from "./subagents.ts";

/** What happens when a member ends its query: what it may have left undone, and where its closing text goes. */

export const FINISH_REMINDER =
  "This job asks for structured output. Call finish with an `output` that fits its schema.";

/** Accepts a member's ending and delivers its closing text, or returns why the ending is refused. */
export function endQuery(actor: Actor, ending: QueryEnding): string | null {
  const { text, error, earlier_text, stale_text } = ending;
  const { team, job, member } = actor;
  if (error) chargeLostCall(team, member);
  if (member.subagent?.is_grader) return endGrading(actor, text, error);
  if (member.subagent) {
    endSubagent(actor, member.subagent, isBlank(text) ? (earlier_text ?? stale_text ?? "") : text, error);
    return null;
  }
  const objections = error ? [] : [unansweredRequests(actor), unfinishedTask(actor), missingFinish(actor)];
  if (objections.some(Boolean)) return objections.filter(Boolean).join("\n");

  if (isBlank(text) && member.name === job.owner) keepUnsentText(team, job, ending);
  if (error && member.name === job.owner) {
    reply(team, job, isBlank(text) ? (earlier_text ?? "") : text);
    failJob(team, job, error);
    return null;
  }
  if (error) abandonDuties(actor, error.message);
  // A teammate that has finished may have written its report beside its last call.
  const earlier = earlier_text ?? (participantOf(job, member.name)?.owes_report ? stale_text : undefined);
  const isReportEarlier =
    isBlank(text) && member.name !== job.owner && earlier !== undefined && !isWaitingForOthers(actor);
  deliverClosingText(actor, isReportEarlier ? earlier : text, error !== null);
  goIdle(team, member);
  return null;
}

/** The owner's text is a reply. Another member's is its report, with what became of its tasks. */
export function deliverClosingText(actor: Actor, text: string, failed: boolean): void {
  const { team, job, member } = actor;
  const lines = member.report.splice(0);
  const completed = member.completed_tasks?.splice(0) ?? [];
  const content = [text, ...lines].filter((part) => !isBlank(part)).join("\n\n");
  team.unsettled.jobs.add(job.id);
  if (member.name === job.owner) {
    reply(team, job, text);
    return;
  }
  const isRoutine = !failed && completed.length > 0 && completed.length === lines.length;
  const isHeld = isRoutine && holdReport(actor, content, completed);
  if (content !== "" && !isHeld) report(team, job, member.name, content, failed);
}

function abandonDuties(actor: Actor, why: string): void {
  const { team, job, member } = actor;
  const news = `${member.name} failed before it had finished. ${why}`;
  member.report.push(news);
  warn(team, job, "member_failed", news);
  if (holdsTaskOf(actor)) member.report.push(loseClaim(team, member, `${member.name} failed`));
  for (const request of addressedTo(actor)) expire(team, request);
  removeSubagents(team, job.thread, ({ maker, job_id }) => maker === member.name && job_id === job.id);
}

function addressedTo({ team, job, member }: Actor): RequestRow[] {
  return pendingIn(team, job.id).filter(({ record }) => record.to === member.name);
}

function hasUnreadMail({ team, job, member }: Actor): boolean {
  return team.unreadMail.has("member_id = ? AND job_id = ?", member.id, job.id);
}

function holdsTaskOf({ team, job, member }: Actor): boolean {
  return member.task_id !== null && team.tasks.require(member.task_id).record.job_id === job.id;
}

/**
 * Objects once to an ending that leaves requests to the member unanswered. If it ends again without `respond`, they
 * expire.
 */
function unansweredRequests(actor: Actor): string {
  const { team } = actor;
  const requests = hasUnreadMail(actor) ? [] : addressedTo(actor);
  const fresh = requests.filter((request) => !request.was_addressee_reminded);
  for (const request of requests) {
    if (request.was_addressee_reminded) expire(team, request);
    else request.was_addressee_reminded = true;
  }
  const ids = fresh.map((request) => request.id).join(", ");
  return ids && `You have not answered ${ids}. Words do not settle a request: call respond, or it expires.`;
}

/** Objects once to an ending that leaves a held task unfinished. At the second, the member loses the task. */
function unfinishedTask(actor: Actor): string {
  const { team, member } = actor;
  if (member.task_id === null || !holdsTaskOf(actor) || isWaitingForOthers(actor)) return "";
  const task = team.tasks.require(member.task_id);
  if (++task.endings === 1) {
    return `You still hold ${nameOf(task)}. Complete it with task_update, or decline it. If you end again without either, you lose it.`;
  }
  const setback = participantOf(actor.job, member.name)?.setback;
  const why = `${member.name} stopped without completing or declining it, though it was reminded`;
  member.report.push(
    loseClaim(team, member, setback ? `${member.name} stopped after this: ${setback}` : why),
  );
  return "";
}

/** Whether something that the member started will wake it: mail, a request, a run, or work that it delegated. */
function isWaitingForOthers(actor: Actor): boolean {
  const { team, job, member } = actor;
  const inThisJob = (jobId: string): boolean => jobId === job.id;
  if (awaitsNews(team, member, inThisJob) || hasHeldReports(actor)) return true;
  const delegates = new Set([member.name]);
  for (const name of delegates) {
    const delegate = name === member.name ? undefined : findMember(team, job.thread, name);
    if (delegate && isBusy(team, delegate, inThisJob)) return true;
    for (const next of participantOf(job, name)?.mailed ?? []) delegates.add(next);
  }
  const mayWaitForTasks =
    participantOf(job, member.name)?.has_created_tasks &&
    !team.tasks.get(member.task_id ?? "")?.was_holder_reminded;
  const isDelegated = ({ id, record }: { id: string; record: { created_by: string } }): boolean =>
    record.created_by === member.name && id !== member.task_id;
  return Boolean(mayWaitForTasks) && openTasksOf(team, job).some(isDelegated);
}

/**
 * Objects to an owner that ends without the `finish` that it owes. While other work is open it is only waiting, and
 * is reminded later.
 */
function missingFinish(actor: Actor): string {
  const { team, job, member } = actor;
  if (member.name !== job.owner || !owesFinish(team, job)) return "";
  const isAlone =
    team.members.count("job_id = ?", job.id) <= 1 &&
    !team.unreadMail.has("job_id = ?", job.id) &&
    !team.runs.has("job_id = ? AND status = 'running'", job.id) &&
    pendingIn(team, job.id).length === 0 &&
    openTasksOf(team, job, 1).length === 0;
  if (!isAlone) return "";
  job.was_reminded_to_finish = true;
  return FINISH_REMINDER;
}

export function owesFinish(team: TeamStore, job: JobRow): boolean {
  if (job.was_reminded_to_finish) return false;
  const { spec, finish } = team.jobTexts.require(job.id);
  return spec.output_schema !== undefined && finish === null;
}
