import { modelSettings } from "../records/config.ts";
import type { Operation, Permit, PermitRequest } from "../records/teammate-api.ts";
import { isBlank } from "../records/text.ts";
import type { Allowance } from "../store/usage.ts";
import type { Actor } from "./board.ts";
import { loseClaim } from "./claims.ts";
import { factsFor } from "./facts.ts";
import { failJob } from "./job-end.ts";
import { assignmentOf, reply } from "./jobs.ts";
import { report } from "./mail.ts";
import { expire, pendingIn } from "./requests.ts";
import { findMember, findSeat, gateOf, isActive, participantOf } from "./roster.ts";
import type { JobRow, MemberRow, RequestRow } from "./rows.ts";
import { runningIn } from "./runs.ts";
import { chargeLostCall, issuePermit, overspent } from "./spending.ts";
import { type TeamStore, within } from "./store.ts";
import { endSubagent, removeSubagents } from "./subagents.ts";
import { nameOf, openTasksOf } from "./tasks.ts";

/** A query as Team sees it: it opens with its first permit, and closes when Team accepts its ending. */

export const FINISH_REMINDER =
  "This job asks for structured output. Call finish with an `output` that fits its schema.";

export interface PermitContext {
  allowance: Allowance;
  watched: boolean;
}

/** Every model call needs a permit, so this is where budgets, cancels and stops bite. */
export function permit(
  team: TeamStore,
  member: MemberRow | undefined,
  request: PermitRequest,
  context: PermitContext,
): Permit {
  const deny = (reason: string): Permit => ({ granted: false, reason, through_seq: team.sequence.next() });
  if (!member || !isServing(team, member)) return deny("You were shut down.");
  if (member.ended_query_id === request.query_id) return deny("That work has ended.");
  const isRepeat = member.permit?.id === request.id;
  if (!isRepeat) chargeLostCall(team, member);
  const job = team.jobs.get(request.job_id);
  const problem = job?.ended_at === null && !isRepeat ? overspent(team, job, context.allowance) : null;
  if (job && problem) failJob(team, job, { code: "budget_exceeded", message: problem });
  if (!job || job.ended_at !== null)
    return deny(`Job ${request.job_id} has ended. ${job?.error?.message ?? ""}`.trim());

  const { model } = modelSettings(team.config, member.subagent?.maker ?? member.name);
  startQuery(team, member, job, request.query_id);
  if (!isRepeat) issuePermit(team, member, job, { ...request, model });
  team.members.save(member).activity = { kind: "model", model };
  const { version, config } = team.versionedConfig;
  const isBehind = !request.first && request.version < version;
  return {
    granted: true,
    assignment: request.first ? assignmentOf(team, member, job) : null,
    permissions: isBehind ? { version, permissions: config.permissions } : null,
    gate: gateOf(team, member, job),
    facts: factsFor({ team, job, member }),
    watched: context.watched,
  };
}

export function isServing(team: TeamStore, member: MemberRow): boolean {
  const seat = member.subagent ? null : findSeat(team, member.thread, member.name);
  return member.subagent !== null || (seat !== null && isActive(seat));
}

function startQuery(team: TeamStore, member: MemberRow, job: JobRow, queryId: string): void {
  if (member.query_id === queryId) return;
  if (member.job_id !== null) goIdle(team, member);
  Object.assign(team.members.save(member), { job_id: job.id, query_id: queryId });
  team.unsettled.jobs.add(job.id);
  if (!member.subagent) team.emit("member.status", within(job, member.name), { status: "working" });
}

/** Closes a member's query. */
export function goIdle(team: TeamStore, member: MemberRow): void {
  const { thread, name, job_id, query_id } = member;
  if (job_id === null) return;
  Object.assign(team.members.save(member), {
    job_id: null,
    query_id: null,
    ended_query_id: query_id,
    activity: null,
    report: [],
  });
  team.unsettled.jobs.add(job_id);
  team.unsettled.threads.add(thread);
  if (!member.stopped_by && !member.subagent)
    team.emit("member.status", { thread, job_id, member: name }, { status: "idle" });
}

/** Accepts a member's ending and delivers its closing text, or returns why the ending is refused. */
export function endQuery(
  actor: Actor,
  { text, error }: Extract<Operation, { type: "end_query" }>,
): string | null {
  const { team, job, member } = actor;
  if (error) chargeLostCall(team, member);
  if (member.subagent) {
    endSubagent(actor, member.subagent, text, error);
    return null;
  }
  const objections = error ? [] : [unansweredRequests(actor), unfinishedTask(actor), missingFinish(actor)];
  if (objections.some(Boolean)) return objections.filter(Boolean).join("\n");

  if (error && member.name === job.owner) {
    reply(team, job, text);
    failJob(team, job, error);
    return null;
  }
  if (error) abandonDuties(actor, error.message);
  deliverClosingText(actor, text, error !== null);
  goIdle(team, member);
  return null;
}

/** The owner's text is a reply. Another member's is its report, with what became of its tasks. */
export function deliverClosingText({ team, job, member }: Actor, text: string, failed: boolean): void {
  const lines = team.members.save(member).report.splice(0);
  const content = [text, ...lines].filter((part) => !isBlank(part)).join("\n\n");
  if (member.name === job.owner) reply(team, job, text);
  else if (content !== "") report(team, job, member.name, content, failed);
}

function abandonDuties(actor: Actor, why: string): void {
  const { team, job, member } = actor;
  member.report.push(`${member.name} failed before it had finished. ${why}`);
  if (holdsTaskOf(actor)) member.report.push(loseClaim(team, member, `${member.name} failed`));
  for (const request of addressedTo(actor)) expire(team, request);
  removeSubagents(team, job.thread, (subagent) => subagent.maker === member.name);
}

function addressedTo({ team, job, member }: Actor): RequestRow[] {
  return pendingIn(team, job.id).filter(({ record }) => record.to === member.name);
}

function hasUnreadMail({ team, job, member }: Actor): boolean {
  return team.deliveries.has("member_id = ? AND job_id = ?", member.id, job.id);
}

function holdsTaskOf({ team, job, member }: Actor): boolean {
  return member.task_id !== null && team.tasks.require(member.task_id).record.job_id === job.id;
}

/** An addressee is reminded once. If it ends again without `respond`, the request expires. */
function unansweredRequests(actor: Actor): string {
  const { team } = actor;
  const requests = hasUnreadMail(actor) ? [] : addressedTo(actor);
  const fresh = requests.filter((request) => !request.was_addressee_reminded);
  for (const request of requests) {
    if (request.was_addressee_reminded) expire(team, request);
    else team.requests.save(request).was_addressee_reminded = true;
  }
  const ids = fresh.map((request) => request.id).join(", ");
  return ids && `You have not answered ${ids}. Words do not settle a request: call respond, or it expires.`;
}

/** The first ending with an unfinished task is refused. The second loses the claim. */
function unfinishedTask(actor: Actor): string {
  const { team, member } = actor;
  if (member.task_id === null || !holdsTaskOf(actor) || isWaitingForOthers(actor)) return "";
  const task = team.tasks.save(team.tasks.require(member.task_id));
  if (++task.endings === 1) {
    return `You still hold ${nameOf(task)}. Complete it with task_update, or decline it. If you end again without either, you lose it.`;
  }
  member.report.push(loseClaim(team, member, `${member.name} ended twice without finishing it`));
  return "";
}

/** Whether something that the member started will wake it: mail, a request, a run, or work that it delegated. */
function isWaitingForOthers(actor: Actor): boolean {
  const { team, job, member } = actor;
  const inThisJob = (jobId: string): boolean => jobId === job.id;
  if (awaitsNews(team, member, inThisJob)) return true;
  const delegates = new Set([member.name]);
  for (const name of delegates) {
    const delegate = name === member.name ? undefined : findMember(team, job.thread, name);
    if (delegate && isBusy(team, delegate, inThisJob)) return true;
    for (const next of participantOf(job, name)?.mailed ?? []) delegates.add(next);
  }
  const mayWaitForTasks =
    participantOf(job, member.name)?.has_created_tasks &&
    !team.tasks.require(member.task_id ?? "").was_holder_reminded;
  const isDelegated = ({ id, record }: { id: string; record: { created_by: string } }): boolean =>
    record.created_by === member.name && id !== member.task_id;
  return Boolean(mayWaitForTasks) && openTasksOf(team, job).some(isDelegated);
}

/** Whether a member is in a query, or is going to be woken, for one of the jobs that `counts`. */
export function isBusy(team: TeamStore, member: MemberRow, counts: (jobId: string) => boolean): boolean {
  return (member.job_id !== null && counts(member.job_id)) || awaitsNews(team, member, counts);
}

function awaitsNews(
  team: TeamStore,
  { id, name, thread }: MemberRow,
  counts: (jobId: string) => boolean,
): boolean {
  const mailJobs = (): { job_id: string }[] => {
    team.deliveries.flush();
    return team.db.all<{ job_id: string }>("SELECT DISTINCT job_id FROM deliveries WHERE member_id = ?", id);
  };
  const awaits = (asker: string, others: string[]): boolean => asker === name || others.includes(name);
  return (
    mailJobs().some(({ job_id }) => counts(job_id)) ||
    runningIn(team, thread).some(
      (run) => counts(run.record.job_id) && awaits(run.record.member, run.shared_with),
    ) ||
    team.requests
      .where("thread = ? AND status = 'pending'", thread)
      .some((request) => counts(request.record.job_id) && awaits(request.record.from, request.shared_with))
  );
}

/** While other work of the job is open the owner is only waiting, and is reminded when that has ended. */
function missingFinish(actor: Actor): string {
  const { team, job, member } = actor;
  if (member.name !== job.owner || !owesFinish(team, job)) return "";
  const isAlone =
    team.members.count("job_id = ?", job.id) <= 1 &&
    !team.deliveries.has("job_id = ?", job.id) &&
    !team.runs.has("job_id = ? AND status = 'running'", job.id) &&
    pendingIn(team, job.id).length === 0 &&
    openTasksOf(team, job, 1).length === 0;
  if (!isAlone) return "";
  team.jobs.save(job).was_reminded_to_finish = true;
  return FINISH_REMINDER;
}

export function owesFinish(team: TeamStore, job: JobRow): boolean {
  if (job.was_reminded_to_finish) return false;
  const { spec, finish } = team.jobTexts.require(job.id);
  return spec.output_schema !== undefined && finish === null;
}
