import { DAY } from "../../util/limits.ts";
import type { JobRow } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";

/** Notes that a thread is in use, and starts it if it is new. */
export function touchThread(team: TeamStore, key: string): void {
  const now = Date.now();
  const thread =
    team.threads.get(key) ??
    team.threads.add({
      id: key,
      seq: team.sequence.next(),
      created_at: now,
      last_active_at: now,
    });
  thread.last_active_at = now;
  team.timers.setBy("retention", "", now + team.config.limits.retention_days * DAY);
}

/** Has every open job of a thread looked at again, when something happened that may have left a task stranded. */
export function recheckThread(team: TeamStore, thread: string): void {
  team.unsettled.threads.add(thread);
  for (const job of openJobsIn(team, thread)) {
    if (job.has_tasks) team.unsettled.jobs.add(job.id);
  }
}

export function openJobsIn(team: TeamStore, thread: string): JobRow[] {
  return team.jobs.where("thread = ? AND ended_at IS NULL", thread);
}
