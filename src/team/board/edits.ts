import { newId } from "../../records/ids.ts";
import { JobSpec, senderOf } from "../../records/jobs.ts";
import { HUMAN, SYSTEM } from "../../records/names.ts";
import type { JobOpening } from "../../records/rpc/team.ts";
import type { NewTask, TaskEdit } from "../../records/tasks.ts";
import { Refusal } from "../../util/errors.ts";
import { INPUT_LIMITS, TEAM_LIMITS } from "../../util/limits.ts";
import { clip, isoTime, numeral } from "../../util/text.ts";
import { createJob, reviveLead } from "../jobs/jobs.ts";
import { recheckThread } from "../jobs/threads.ts";
import { sendMail } from "../members/mail.ts";
import { findActive, requireActive } from "../members/roster.ts";
import type { JobRow, TaskRow } from "../storage/rows.ts";
import { stageOf, type TeamStore } from "../storage/store.ts";
import {
  dependantsOf,
  emitTask,
  nameOf,
  publishTask,
  requireFits,
  requireTask,
  setDependencies,
  setTaskStatus,
} from "./tasks.ts";

/** Changes to the board that a member and a person can both make. Who may make which is decided by the callers. */

/** `author` is the maker's lineage, or [HUMAN] for a person or the team file. */
export function createTask(
  team: TeamStore,
  job: JobRow,
  input: NewTask,
  author: string[],
  id = newId("task"),
): TaskRow {
  if (team.openTaskCount.value >= TEAM_LIMITS.openTasks) {
    throw new Refusal(
      "rate_limited",
      `The team has ${numeral(TEAM_LIMITS.openTasks)} open tasks, which is the limit. Complete or cancel some first.`,
    );
  }
  const { title, key = null, description = "", owner = null, role = null, labels = [], check = null } = input;
  if (key !== null && team.tasks.has("job_id = ? AND key = ?", job.id, key)) {
    throw new Refusal(
      "conflict",
      `This job already has a task with the key ${JSON.stringify(key)}. Choose another.`,
    );
  }
  if (owner !== null) requireActive(team, job.thread, owner);
  const [maker = HUMAN] = author;
  const created_by = maker === HUMAN ? senderOf(team.jobTexts.require(job.id).origin) : maker;
  const now = isoTime(Date.now());
  const task: TaskRow = {
    id,
    seq: team.sequence.next(),
    version: 0,
    author,
    first_owner: owner,
    excluded: [],
    offered_to: [],
    is_parked: false,
    endings: 0,
    was_holder_reminded: false,
    record: {
      id,
      key,
      title,
      description,
      status: "pending",
      dependencies: [],
      blocked_by: [],
      owner,
      role,
      labels,
      check,
      result: null,
      declines: [],
      thread: job.thread,
      job_id: job.id,
      created_by,
      created_at: now,
      updated_at: now,
    },
  };
  setDependencies(team, task, resolveDependencies(team, task, input.dependencies ?? []));
  requireFits(task);
  publishTask(team, team.tasks.add(task));
  job.has_tasks = true;
  team.openTaskCount.set(team.openTaskCount.value + 1);
  emitTask(team, task, "created", maker === HUMAN ? null : maker);
  return task;
}

/** Opens a job for one task. Whoever takes the task owns the job. */
export function openTaskJob(
  team: TeamStore,
  opening: JobOpening,
  input: NewTask,
  id = newId("task"),
): TaskRow {
  return createTask(team, createJobForTask(team, opening, id), input, [HUMAN], id);
}

/** A job with no owner until its task is taken. Like any new job, it revives a lead that agreed to shut down. */
function createJobForTask(team: TeamStore, opening: JobOpening, taskId: string): JobRow {
  reviveLead(team, opening.spec.thread);
  const job = createJob(team, opening, null);
  job.task_id = taskId;
  return job;
}

/** POST /tasks. */
export function createTaskByPerson(team: TeamStore, thread: string, input: NewTask): TaskRow {
  const id = newId("task");
  return openTaskJob(team, openingFor(id, thread, input), input, id);
}

/**
 * PATCH /tasks/{id}. A person may also restart a task whose job has ended, and offer one again to those who gave it
 * up.
 */
export function editTaskByPerson(team: TeamStore, id: string, edit: TaskEdit): TaskRow {
  const task = team.tasks.get(id);
  if (!task) throw new Refusal("not_found", `The team has no task ${clip(id, 100)}.`);
  requireOpen(task);
  const { status, result, owner, dependencies: references, ...texts } = edit;
  // A key is an alias within the task's job, which a restart is about to change.
  const dependencies = references && resolveDependencies(team, task, references).map((other) => other.id);
  if (status === "in_progress")
    throw new Refusal("conflict", "A task starts when a member takes it. Set its owner instead.");
  Object.assign(
    task.record,
    Object.fromEntries(Object.entries(texts).filter(([, value]) => value !== undefined)),
  );
  if (edit.check !== undefined) task.author = [HUMAN];
  if (task.is_parked || owner !== undefined) task.excluded = [];
  if (task.is_parked && status !== "cancelled") restart(team, task);
  if (status === "pending" || (owner !== undefined && owner !== task.record.owner))
    unseat(team, task, "A person took it back");
  rearrange(team, task, { result, owner, dependencies }, null);
  if (status === "completed") requireUnblocked(task);
  if (status === "completed" || status === "cancelled") {
    tellHolder(team, task, `A person marked it ${status}`);
    setTaskStatus(team, task, status, null);
  }
  recheckThread(team, task.record.thread);
  return task;
}

/** Changes a task's result, owner or dependencies. */
export function rearrange(
  team: TeamStore,
  task: TaskRow,
  { result, owner, dependencies }: Pick<TaskEdit, "result" | "owner" | "dependencies">,
  by: string | null,
): void {
  const { record } = task;
  const movesIt = dependencies !== undefined || (owner !== undefined && owner !== record.owner);
  if (movesIt && record.status === "in_progress") {
    const remedy = `It must first be handed back (status "pending"), or be cancelled.`;
    throw new Refusal("conflict", `${record.owner} is working on ${nameOf(task)}. ${remedy}`);
  }
  if (typeof owner === "string") requireActive(team, record.thread, owner);
  if (owner !== undefined) record.owner = owner;
  if (result !== undefined) record.result = result;
  if (dependencies !== undefined) setDependencies(team, task, resolveDependencies(team, task, dependencies));
  requireFits(task);
  publishTask(team, task);
  emitTask(team, task, "updated", by);
  if (movesIt) recheckThread(team, record.thread);
}

export function requireOpen(task: TaskRow): void {
  if (stageOf(task) !== "closed") return;
  throw new Refusal(
    "conflict",
    `${nameOf(task)} is ${task.record.status}, and cannot change any more. Create a new task.`,
  );
}

export function requireUnblocked(task: TaskRow): void {
  const { blocked_by } = task.record;
  if (blocked_by.length > 0)
    throw new Refusal("conflict", `${nameOf(task)} must wait for ${blocked_by.join(", ")} to complete.`);
}

/** Tells the holder of a task, if it has one, that it should stop. */
export function tellHolder(team: TeamStore, task: TaskRow, what: string): void {
  const { status, thread, owner, job_id } = task.record;
  const holder = status === "in_progress" ? findActive(team, thread, owner) : null;
  const content = `You no longer hold ${nameOf(task)}. ${what}. Stop working on it.`;
  if (holder) sendMail(team, team.jobs.require(job_id), holder, { type: "message", from: SYSTEM, content });
}

function unseat(team: TeamStore, task: TaskRow, what: string): void {
  if (task.record.status !== "in_progress") return;
  tellHolder(team, task, what);
  setTaskStatus(team, task, "pending", null);
  task.record.owner = null;
}

/** Moves a parked task to a new job, with the parked tasks that wait for it. */
function restart(team: TeamStore, task: TaskRow): void {
  const { thread, job_id } = task.record;
  const opening = openingFor(task.id, thread, task.record);
  const { user, metadata, unattended } = team.jobTexts.get(job_id)?.spec ?? opening.spec;
  const spec = { ...opening.spec, user, metadata, unattended };
  const job = createJobForTask(team, { ...opening, spec }, task.id);
  job.has_tasks = true;
  const moved = new Set([task]);
  for (const next of moved) {
    next.is_parked = false;
    next.record.job_id = job.id;
    publishTask(team, next);
    for (const dependant of dependantsOf(team, next)) if (dependant.is_parked) moved.add(dependant);
  }
}

function openingFor(
  id: string,
  thread: string,
  { title, description }: Pick<NewTask, "title" | "description">,
): JobOpening {
  // The whole description reaches the taker in its briefing.
  const content = clip([title, description].filter(Boolean).join("\n\n"), INPUT_LIMITS.messageBytes / 4);
  return { spec: JobSpec.parse({ content, thread }), origin: { type: "task", task_id: id } };
}

function resolveDependencies(team: TeamStore, task: TaskRow, references: string[]): TaskRow[] {
  const { thread, job_id, dependencies: current } = task.record;
  const find = (reference: string): TaskRow => {
    try {
      return requireTask(team, { thread, id: job_id }, reference);
    } catch {
      throw new Refusal(
        "invalid_request",
        `dependencies: There is no task ${JSON.stringify(reference)} in this thread. Create it first.`,
      );
    }
  };
  const dependencies = [...new Map(references.map(find).map((other) => [other.id, other])).values()];
  for (const other of dependencies.filter(({ id }) => !current.includes(id))) {
    if (other.record.status === "cancelled")
      throw new Refusal("conflict", `${nameOf(other)} was cancelled, so it will never complete.`);
    // Nothing can wait for a task that is only now being made.
    if (task.version > 0 && waitsFor(team, other, task)) {
      throw new Refusal(
        "conflict",
        `That would make a cycle: ${nameOf(other)} is, or already waits for, ${nameOf(task)}.`,
      );
    }
  }
  return dependencies;
}

function waitsFor(team: TeamStore, start: TaskRow, target: TaskRow): boolean {
  const reached = new Set([start.id]);
  for (const id of reached) {
    for (const next of team.tasks.get(id)?.record.blocked_by ?? []) reached.add(next);
  }
  return reached.has(target.id);
}
