import { everyDependantOf } from "../board/tasks.ts";
import type { JobRow, MemberRow, TaskRow } from "../storage/rows.ts";
import { type Actor, stageOf, type TeamStore } from "../storage/store.ts";
import { fitForNotification, reportsTo, sendHeldReports } from "./mail.ts";
import { findActive, participantOf } from "./roster.ts";

/**
 * A report of a finished task gives its reader nothing to do while code is running the task's successors, and
 * reading it costs a model call. So it is held until the chain stops, or until other mail wakes that reader.
 */

/**
 * The reports that one job may hold. The next one goes at once, with those held for the same reader, which keeps a
 * long chain's overseer informed, and the batch small.
 */
const MOST_HELD = 20;

/**
 * Holds a report that tells only of these completed tasks, if a successor of theirs has started or is about to.
 * Returns whether it did. Settling then decides when to send it.
 */
export function holdReport({ team, job, member }: Actor, content: string, taskIds: string[]): boolean {
  const texts = team.jobTexts.require(job.id);
  const held = texts.held_reports ?? [];
  const hasBegun = (task: TaskRow): boolean => stageOf(task) !== "blocked";
  if (held.length >= MOST_HELD || !successorsOf(team, taskIds).some(hasBegun)) return false;
  delete participantOf(job, member.name)?.owes_report;
  const report = { from: member.name, content: fitForNotification(team, job, content), task_ids: taskIds };
  texts.held_reports = [...held, report];
  job.has_held_reports = true;
  return true;
}

export function hasHeldReports({ team, job, member }: Actor): boolean {
  const held = job.has_held_reports ? team.jobTexts.require(job.id).held_reports : undefined;
  return held?.some(({ from }) => reportsTo(team, job, from) === member) ?? false;
}

/** Sends a reader all of its held reports, once the chain behind any of them has stopped. */
export function releaseReports(team: TeamStore, job: JobRow): void {
  if (!job.has_held_reports) return;
  for (const { from, task_ids } of team.jobTexts.require(job.id).held_reports ?? []) {
    const reader = reportsTo(team, job, from);
    const isUnderWay = (task: TaskRow): boolean => (workerOn(team, job, task) ?? reader) !== reader;
    if (reader && !successorsOf(team, task_ids).some(isUnderWay)) sendHeldReports(team, job, reader);
  }
}

/** The tasks that depend on these, and through each that is completed, those that depend on it. */
function* successorsOf(team: TeamStore, taskIds: string[]): Generator<TaskRow> {
  const completed = new Set(taskIds);
  for (const id of completed) {
    for (const next of everyDependantOf(team, id)) {
      if (next.record.status === "completed") completed.add(next.id);
      yield next;
    }
  }
}

/**
 * The member that holds a task, or that has completed it or given it up and is about to report so. A holder that
 * waits for an approval still counts: the reader could do nothing about that, and waking it would keep the job
 * from showing that it needs input.
 */
function workerOn(team: TeamStore, job: JobRow, { id, record, excluded }: TaskRow): MemberRow | null {
  const name = record.status === "pending" ? (excluded.at(-1) ?? null) : record.owner;
  const member = record.job_id === job.id ? findActive(team, job.thread, name) : null;
  if (!member) return null;
  const isAboutToReport = member.job_id === job.id && member.report.length > 0;
  return member.task_id === id || isAboutToReport ? member : null;
}
