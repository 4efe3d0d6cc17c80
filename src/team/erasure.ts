import { MAIN_THREAD } from "../records/names.ts";
import { Refusal } from "../util/errors.ts";
import { DAY } from "../util/limits.ts";
import { setDependencies, withdrawOffers } from "./board/tasks.ts";
import { cancelJob } from "./jobs/end.ts";
import { syncUsage } from "./jobs/spending.ts";
import { openJobsIn, recheckThread } from "./jobs/threads.ts";
import { eraseEndedSubagents, eraseMember } from "./members/subagents.ts";
import { discardExpiredFiles, discardLeftoversOf, discardSnapshot } from "./outboxes/cleanup.ts";
import { D1_LANE } from "./outboxes/transports.ts";
import type { JobRow } from "./storage/rows.ts";
import { stageOf, type TeamStore } from "./storage/store.ts";

/** How jobs, threads and the whole team are removed, on request or by age. */

/** Retention removes this many jobs or threads in one transaction, then lets other work in. */
const REMOVED_AT_ONCE = 25;

/**
 * Erases a thread's histories, jobs, tasks, events and own files. Returns the members whose objects have yet to
 * erase themselves.
 */
export function deleteThread(team: TeamStore, key: string): string[] {
  const thread = team.threads.get(key);
  if (!thread && key !== MAIN_THREAD)
    throw new Refusal("not_found", `The team has no thread ${JSON.stringify(key)}.`);
  for (const job of openJobsIn(team, key)) cancelJob(team, job);
  const members = team.members.where("thread = ?", key);
  for (const member of members) eraseMember(team, member);
  const subagents = team.jobs.where("thread = ?", key).flatMap((job) => removeJob(team, job));
  team.events.deleteWhere("job_id IS NULL AND thread = ?", key);
  team.channels.onThreadDeleted(key);
  discardLeftoversOf(team, key);
  if (thread) team.threads.delete(thread);
  return [...members.map((member) => member.id), ...subagents];
}

/** Stops all work and queues the erasure of all that the team has elsewhere. */
export function beginErasure(team: TeamStore): void {
  for (const job of team.jobs.where("ended_at IS NULL")) cancelJob(team, job);
  for (const member of team.members.where("true")) eraseMember(team, member);
  eraseEndedSubagents(team, null);
  syncUsage(team);
  team.toD1.put(D1_LANE, { type: "delete_team" });
  for (const lane of team.toOutside.lanes) team.toOutside.clear(lane);
  team.timers.cancelAll();
  team.isErasing.set(true);
}

/** Removes what is older than `retention_days`, and sets the timer for what will be next. */
export function applyRetention(team: TeamStore): void {
  const keptMs = team.config.limits.retention_days * DAY;
  const cutoff = Date.now() - keptMs;
  for (const job of oldestEnded(team, REMOVED_AT_ONCE, cutoff)) {
    removeJob(team, job);
    recheckThread(team, job.thread);
  }
  discardExpiredFiles(team, cutoff);
  for (const { id } of idleThreads(team, REMOVED_AT_ONCE).filter((thread) => thread.last_active_at <= cutoff))
    deleteThread(team, id);
  team.events.deleteWhere("job_id IS NULL AND at <= ?", cutoff);
  scheduleRetention(team);
}

export function scheduleRetention(team: TeamStore): void {
  const times = [
    oldestEnded(team, 1, Infinity)[0]?.ended_at,
    idleThreads(team, 1)[0]?.last_active_at,
    team.events.oldestWithoutJob(),
  ];
  const oldest = Math.min(...times.filter((time) => typeof time === "number"));
  if (oldest === Infinity) team.timers.cancel("retention", "");
  else team.timers.set("retention", "", oldest + team.config.limits.retention_days * DAY);
}

function oldestEnded(team: TeamStore, limit: number, through: number): JobRow[] {
  team.jobs.syncColumns();
  const query = `SELECT id FROM jobs WHERE ended_at <= ? ORDER BY ended_at LIMIT ${limit}`;
  return team.db
    .all<{ id: string }>(query, Math.min(through, Number.MAX_SAFE_INTEGER))
    .map(({ id }) => team.jobs.require(id));
}

function idleThreads(team: TeamStore, limit: number): { id: string; last_active_at: number }[] {
  team.threads.syncColumns();
  team.jobs.syncColumns();
  return team.db.all(
    `SELECT id, last_active_at FROM threads
     WHERE id != ? AND NOT EXISTS (SELECT 1 FROM jobs WHERE thread = threads.id AND ended_at IS NULL)
     ORDER BY last_active_at LIMIT ${limit}`,
    MAIN_THREAD,
  );
}

/** Returns the subagents whose objects have yet to erase themselves. */
function removeJob(team: TeamStore, job: JobRow): string[] {
  if (job.has_tasks) removeTasks(team, job);
  team.requests.deleteWhere("job_id = ?", job.id);
  team.runs.deleteWhere("job_id = ?", job.id);
  team.db.run("DELETE FROM outputs WHERE job_id = ?", job.id);
  team.events.deleteWhere(
    "seq BETWEEN ? AND ? AND job_id = ?",
    job.first_event_seq,
    job.last_event_seq,
    job.id,
  );
  if (team.jobTexts.require(job.id).spec.record) discardSnapshot(team, job.id);
  team.jobTexts.deleteWhere("seq = ?", job.seq);
  team.channels.onJobDeleted(job.id);
  team.jobs.delete(job);
  return eraseEndedSubagents(team, job.id);
}

function removeTasks(team: TeamStore, job: JobRow): void {
  for (const task of team.tasks.where("job_id = ?", job.id)) {
    if (stageOf(task) !== "closed") team.openTaskCount.set(team.openTaskCount.value - 1);
    withdrawOffers(team, task);
    setDependencies(team, task, []);
    team.tasks.delete(task);
  }
  team.toD1.put(D1_LANE, { type: "delete_job", job_id: job.id });
}
