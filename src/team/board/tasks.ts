import type { EventData, EventOf } from "../../records/event-types.ts";
import type { TaskStatus } from "../../records/tasks.ts";
import { Refusal } from "../../util/errors.ts";
import { MB, OUTPUT_LIMITS } from "../../util/limits.ts";
import { byteLength, byteSize, clip, isoTime } from "../../util/text.ts";
import { findMember } from "../members/roster.ts";
import { D1_LANE } from "../outboxes/transports.ts";
import type { JobRow, TaskRow } from "../storage/rows.ts";
import { type Stage, stageOf, type TeamStore } from "../storage/store.ts";

/** How tasks are stored, with the two indexes that keep scheduling independent of the board's size. */

const OPEN_STAGES: Stage[] = ["held", "ready", "blocked"];
const READ_AT_ONCE = 20;
/** The largest task. A row of D1 holds 2 MB. */
const MOST_RECORD_BYTES = 1.5 * MB;

/** The names under which a task is offered. A member looks for offers under the names that its policy gives it. */
export function audiencesOf({ record: { owner, role, labels } }: TaskRow): string[] {
  if (owner !== null) return [`owner:${owner}`];
  if (role !== null) return [`role:${role.toLowerCase()}`];
  return [...new Set(["label:*", ...labels.map((label) => `label:${label}`)])];
}

/** Passes a change to a task on to the offers and to D1. */
export function publishTask(team: TeamStore, task: TaskRow): void {
  const { record, seq } = task;
  record.updated_at = isoTime(Date.now());
  task.version++;
  withdrawOffers(team, task);
  if (stageOf(task) === "ready") offer(team, task);
  team.toD1.put(D1_LANE, { type: "save", seq, version: task.version, record });
  team.unsettled.jobs.add(record.job_id);
}

/**
 * Refuses a task that is too large for D1. Call it where text comes in: what code adds later is small, and must
 * never be refused.
 */
export function requireFits({ record }: TaskRow): void {
  if (byteLength(JSON.stringify(record)) > MOST_RECORD_BYTES) {
    throw new Refusal(
      "too_large",
      `A task holds at most ${byteSize(MOST_RECORD_BYTES)}. Put long material in a file, and name the file.`,
    );
  }
}

export function withdrawOffers(team: TeamStore, task: TaskRow): void {
  for (const audience of task.offered_to.splice(0)) {
    const query = "DELETE FROM offers WHERE thread = ? AND audience = ? AND task_seq = ?";
    team.db.run(query, task.record.thread, audience, task.seq);
  }
}

function offer(team: TeamStore, task: TaskRow): void {
  task.offered_to = audiencesOf(task);
  for (const audience of task.offered_to) {
    team.db.run(
      "INSERT INTO offers (thread, audience, task_seq, task_id, excluded) VALUES (?, ?, ?, ?, ?)",
      task.record.thread,
      audience,
      task.seq,
      task.id,
      ` ${task.excluded.join(" ")} `,
    );
  }
  team.unsettled.threads.add(task.record.thread);
}

/** Moves a task out of `in_progress`, or closes it. Its holder, if it has one, is free again. */
export function setTaskStatus(
  team: TeamStore,
  task: TaskRow,
  status: Exclude<TaskStatus, "in_progress">,
  by: string | null,
): void {
  const { record } = task;
  const holder =
    record.status === "in_progress" ? findMember(team, record.thread, record.owner ?? "") : undefined;
  if (holder) {
    holder.task_id = null;
    team.unsettled.threads.add(record.thread);
  }
  record.status = status;
  publishTask(team, task);
  if (status === "pending") return;
  team.openTaskCount.set(team.openTaskCount.value - 1);
  emitTask(team, task, status, by, {
    result: record.result && clip(record.result, OUTPUT_LIMITS.eventCharacters),
  });
  if (status !== "completed") return;
  for (const dependant of dependantsOf(team, task)) {
    dependant.record.blocked_by = dependant.record.blocked_by.filter((id) => id !== task.id);
    publishTask(team, dependant);
  }
}

export function setDependencies(team: TeamStore, task: TaskRow, dependencies: TaskRow[]): void {
  const { record } = task;
  for (const id of record.dependencies) {
    team.db.run("DELETE FROM task_edges WHERE dependency_id = ? AND task_id = ?", id, task.id);
  }
  record.dependencies = dependencies.map(({ id }) => id);
  record.blocked_by = dependencies.filter((other) => other.record.status !== "completed").map(({ id }) => id);
  for (const id of record.blocked_by) {
    team.db.run("INSERT INTO task_edges (dependency_id, task_id) VALUES (?, ?)", id, task.id);
  }
}

/** The open tasks that wait for this one. */
export function dependantsOf(team: TeamStore, task: TaskRow): TaskRow[] {
  return everyDependantOf(team, task.id).filter((other) => stageOf(other) !== "closed");
}

/** The tasks that wait for this one, or did until it was completed. Oldest first, since ids are random. */
export function everyDependantOf(team: TeamStore, id: string): TaskRow[] {
  const edges = team.db.all<{ task_id: string }>(
    "SELECT task_id FROM task_edges WHERE dependency_id = ?",
    id,
  );
  return edges.flatMap(({ task_id }) => team.tasks.get(task_id) ?? []).sort((a, b) => a.seq - b.seq);
}

/** A job's tasks at one stage, oldest first. They are read as they are needed, so stopping early is cheap. */
export function* tasksAt(team: TeamStore, job: JobRow, stage: Stage): Generator<TaskRow> {
  for (let after = 0; ; ) {
    const tasks = team.tasks.oldest(
      READ_AT_ONCE,
      "job_id = ? AND stage = ? AND seq > ?",
      job.id,
      stage,
      after,
    );
    yield* tasks;
    if (tasks.length < READ_AT_ONCE) return;
    after = tasks.at(-1)?.seq ?? after;
  }
}

/** Held tasks first, then ready ones, then blocked ones. */
export function openTasksOf(team: TeamStore, job: JobRow, limit = Infinity): TaskRow[] {
  if (!job.has_tasks) return [];
  return [
    ...OPEN_STAGES.values()
      .flatMap((stage) => tasksAt(team, job, stage))
      .take(limit),
  ];
}

/** A task of a thread, by its id, or by its key within `jobId`. */
export function requireTask(
  team: TeamStore,
  scope: { thread: string; id: string },
  reference: string,
): TaskRow {
  const task = team.tasks.get(reference) ?? team.tasks.first("job_id = ? AND key = ?", scope.id, reference);
  if (task?.record.thread === scope.thread) return task;
  throw new Refusal(
    "not_found",
    `There is no task ${JSON.stringify(reference)}. Create it first, or look up its id with task_list.`,
  );
}

export function emitTask<What extends EventOf<"task">>(
  team: TeamStore,
  task: TaskRow,
  what: What,
  by: string | null,
  more?: Omit<EventData[`task.${What}`], keyof EventData["task.created"]>,
): void {
  const { id, key, title, status, owner, dependencies, thread, job_id } = task.record;
  const subject = { thread, job_id, member: by ?? undefined };
  team.emit<`task.${EventOf<"task">}`>(`task.${what}`, subject, {
    id,
    key,
    title,
    status,
    owner,
    dependencies,
    ...more,
  });
}

/** A task as models and people are told of it. */
export function nameOf({ record }: TaskRow): string {
  return `${record.id} (${JSON.stringify(record.title)})`;
}
