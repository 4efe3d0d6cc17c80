import { LEAD, SYSTEM } from "../../records/names.ts";
import type { Operation, TaskToComplete } from "../../records/rpc/teammate.ts";
import { Ground, type NewTask, type TaskChange } from "../../records/tasks.ts";
import { memberConfig } from "../../records/team-file/config.ts";
import { Refusal } from "../../util/errors.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { clip, preview } from "../../util/text.ts";
import { recheckThread } from "../jobs/threads.ts";
import { warn } from "../jobs/warnings.ts";
import { join, notify, reportsTo } from "../members/mail.ts";
import { findActive, lineageOf, requireSeat } from "../members/roster.ts";
import type { TaskRow } from "../storage/rows.ts";
import { type Actor, within } from "../storage/store.ts";
import { briefing, claim, eligibleFor, loseClaim, prospects, takeBack } from "./claims.ts";
import { createTask, rearrange, requireOpen, requireUnblocked, tellHolder } from "./edits.ts";
import { dependantsOf, emitTask, nameOf, requireFits, requireTask, setTaskStatus } from "./tasks.ts";

/** The board's tools: what a member may do to which task, and what it is told. */

/** How much of a task's result a report quotes. The rest is read by `read_output`. */
const REPORTED_CHARACTERS = 4000;

export function taskCreate({ team, job, member }: Actor, input: NewTask): string {
  const task = createTask(team, job, input, lineageOf(member));
  join(job, member.name, null).has_created_tasks = true;
  return `Created ${nameOf(task)}. ${prospects(team, task)}`;
}

export function taskClaim(actor: Actor, reference: string): string {
  const task = taskOf(actor, reference);
  if (actor.member.task_id !== task.id) claimByRequest(actor, task);
  return briefing(actor.team, task);
}

export function taskUpdate(actor: Actor, reference: string | null, change: TaskChange): string {
  const { status, result, owner, dependencies } = change;
  const task = taskOf(actor, reference);
  requireOpen(task);
  if (status === "cancelled") return cancel(actor, task, result);
  if (task.is_parked)
    throw new Refusal(
      "conflict",
      `The job of ${nameOf(task)} has ended. Only a person can restart it; you can create a new task.`,
    );
  if (status === "completed") return complete(actor, task, result);
  if (status === "in_progress") return taskClaim(actor, task.id);
  if (status === "pending" && task.record.status === "in_progress") return handBack(actor, task, change);
  if (result === undefined && owner === undefined && dependencies === undefined) {
    throw new Refusal(
      "invalid_request",
      "That changes nothing. Give a new status, result, owner or dependencies.",
    );
  }
  if (task.record.owner !== actor.member.name) requireInCharge(actor, task);
  if (typeof owner === "string") offerAgain(task, owner);
  rearrange(actor.team, task, change, actor.member.name);
  return `Updated ${nameOf(task)}.${task.record.status === "pending" ? ` ${prospects(actor.team, task)}` : ""}`;
}

/** What must pass before the member completes a task, or null if it could not complete it anyway. */
export function taskToComplete(actor: Actor, reference: string | null): TaskToComplete | null {
  try {
    const task = taskOf(actor, reference);
    requireCompletable(actor, task);
    return { id: task.id, title: task.record.title, check: task.record.check, author: task.author };
  } catch (error) {
    if (error instanceof Refusal) return null;
    throw error;
  }
}

export function decline(
  actor: Actor,
  { task_id, ground, reason }: Extract<Operation, { type: "decline" }>,
): string {
  const { team, job, member } = actor;
  const grounds = ["unsafe", ...(memberConfig(team.config, member.name)?.may_refuse ?? Ground.options)];
  if (!grounds.includes(ground)) {
    throw new Refusal(
      "forbidden",
      `You may decline only on these grounds: ${[...new Set(grounds)].join(", ")}. Otherwise do the work.`,
    );
  }
  const holdsOne = team.tasks.get(member.task_id ?? "")?.record.job_id === job.id;
  if (task_id !== null || holdsOne) return declineTask(actor, taskOf(actor, task_id), ground, reason);
  member.report.push(`Declined the instruction (${ground}): ${reason}`);
  team.emit("member.declined", within(job, member.name), {
    ground,
    reason: clip(reason, OUTPUT_LIMITS.eventCharacters),
  });
  return member.name === job.owner
    ? "Noted. You own this job: give your reason in your reply, and call finish with failed: true."
    : "Declined. Your reason goes with your report. End your turn.";
}

function declineTask({ team, job, member }: Actor, task: TaskRow, ground: Ground, reason: string): string {
  const { record } = task;
  requireOpen(task);
  if (record.owner !== member.name)
    throw new Refusal("forbidden", `${nameOf(task)} is not yours to decline.`);
  const noted = { member: member.name, ground, reason: clip(reason, OUTPUT_LIMITS.eventCharacters) };
  record.declines.push(noted);
  takeBack(team, task, member.name);
  emitTask(team, task, "declined", member.name, noted);
  warn(
    team,
    team.jobs.require(record.job_id),
    "task_declined",
    `${member.name} declined the task ${JSON.stringify(record.title)} (${ground}): ${reason}`,
  );
  const line = `Declined ${nameOf(task)} (${ground}): ${reason}\nIt is not done, and its dependants stay blocked. ${prospects(team, task)}`;
  member.report.push(line);
  const assigner = findActive(team, job.thread, record.created_by);
  if (assigner && assigner !== member && assigner !== reportsTo(team, job, member.name)) {
    notify(team, job, assigner, {
      source: "report",
      subject_id: task.id,
      failed: true,
      from: SYSTEM,
      content: `${member.name}: ${line}`,
    });
  }
  const told =
    job.task_id === task.id
      ? "If nobody else takes it, the job ends as incomplete, with your reason."
      : "Whoever assigned it is told why.";
  return `Declined ${nameOf(task)}. ${told} End your turn.`;
}

function taskOf({ team, job, member }: Actor, reference: string | null): TaskRow {
  const id = reference ?? member.task_id;
  if (id === null)
    throw new Refusal("not_found", "You hold no task. Give a task's id; task_list shows them.");
  return requireTask(team, job, id);
}

function requireClaimable({ team, job, member }: Actor, task: TaskRow): void {
  const { status, owner, job_id } = task.record;
  const refuse = (why: string): Refusal =>
    new Refusal("conflict", `You do not hold ${nameOf(task)}, and cannot take it: ${why}.`);
  if (status === "in_progress") throw refuse(`${owner} holds it`);
  if (job_id !== job.id) throw refuse("it belongs to another job");
  if (task.excluded.includes(member.name)) throw refuse("you declined or lost it");
  if (eligibleFor(task, [requireSeat(team, job.thread, member.name)]).length === 0) {
    throw refuse(
      "its owner, role or labels do not name you. Whoever made it can set its owner to you with task_update",
    );
  }
  if (member.task_id !== null) throw refuse(`you hold ${member.task_id}, and can hold only one`);
  requireUnblocked(task);
}

function claimByRequest(actor: Actor, task: TaskRow): void {
  requireOpen(task);
  requireClaimable(actor, task);
  claim(actor.team, task, actor.member);
}

/** A member can complete the task that it holds, or a ready one that was given to it by name. */
function requireCompletable(actor: Actor, task: TaskRow): void {
  const { job, member } = actor;
  requireOpen(task);
  if (member.task_id === task.id && task.record.job_id === job.id) return;
  if (member.task_id === task.id)
    throw new Refusal("conflict", `${nameOf(task)} belongs to another job, which you will be given in turn.`);
  requireClaimable(actor, task);
  if (task.record.owner !== member.name)
    throw new Refusal("conflict", `You do not hold ${nameOf(task)}. Claim it first.`);
}

function complete(actor: Actor, task: TaskRow, result: string | undefined): string {
  const { team, member } = actor;
  requireCompletable(actor, task);
  if (member.task_id !== task.id) claim(team, task, member);
  setResult(task, result);
  setTaskStatus(team, task, "completed", member.name);
  const shown = preview(task.record.result ?? "No result was given.", REPORTED_CHARACTERS, task.id);
  member.report.push(`Completed ${nameOf(task)}: ${shown}`);
  member.completed_tasks = [...(member.completed_tasks ?? []), task.id];
  const next =
    actor.job.task_id === task.id
      ? "Your closing text is the job's reply."
      : "Its result goes with your report, and to its dependants.";
  return `Completed ${nameOf(task)}. ${next}`;
}

function setResult(task: TaskRow, result: string | undefined): void {
  task.record.result = result ?? task.record.result;
  requireFits(task);
}

function handBack(actor: Actor, task: TaskRow, { result, owner, dependencies }: TaskChange): string {
  const { team, member } = actor;
  if (member.task_id !== task.id)
    throw new Refusal("forbidden", `Only ${task.record.owner}, who holds it, can hand it back.`);
  if (dependencies === undefined) {
    member.report.push(loseClaim(team, member, `${member.name} handed it back`));
  } else {
    // It found something that must be done first, and may have the task again afterwards.
    setTaskStatus(team, task, "pending", member.name);
  }
  rearrange(team, task, { result, owner, dependencies }, member.name);
  return `Handed back ${nameOf(task)}. ${prospects(team, task)}`;
}

function cancel(actor: Actor, task: TaskRow, result: string | undefined): string {
  const { team, member } = actor;
  requireInCharge(actor, task);
  if (member.task_id !== task.id) tellHolder(team, task, `${member.name} cancelled it`);
  setResult(task, result);
  setTaskStatus(team, task, "cancelled", member.name);
  recheckThread(team, task.record.thread);
  const dependants = dependantsOf(team, task).map(nameOf);
  if (dependants.length === 0) return `Cancelled ${nameOf(task)}. No task depends on it.`;
  const list = clip(dependants.join(", "), OUTPUT_LIMITS.eventCharacters);
  return `Cancelled ${nameOf(task)}. Its dependants stay blocked until you change their dependencies or cancel them: ${list}.`;
}

/**
 * Refuses a member that may not rearrange or cancel the task. Holding it is not enough: a holder must decline, on a
 * stated ground.
 */
function requireInCharge({ job, member }: Actor, task: TaskRow): void {
  const { created_by, job_id } = task.record;
  const leadsItsJob = job_id === job.id && job.task_id !== task.id && [LEAD, job.owner].includes(member.name);
  const clearsUp = task.is_parked && member.name === LEAD;
  if (created_by === member.name || leadsItsJob || clearsUp) return;
  throw new Refusal(
    "forbidden",
    `${nameOf(task)} is ${created_by}'s to rearrange or cancel. If it is yours and you cannot do it, decline it.`,
  );
}

/**
 * Naming a member as owner asks it again after a decline that could be put right, but not after a veto or a lost
 * claim.
 */
function offerAgain(task: TaskRow, owner: string): void {
  if (!task.excluded.includes(owner)) return;
  const ground = task.record.declines.findLast((decline) => decline.member === owner)?.ground;
  if (ground === undefined || ground === "unsafe") {
    const what = ground === undefined ? "lost this task" : "declined this task as unsafe";
    throw new Refusal(
      "conflict",
      `${owner} ${what}, and is not offered it again. Choose another member, or change the work.`,
    );
  }
  task.excluded = task.excluded.filter((name) => name !== owner);
}
