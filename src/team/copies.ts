import type { TeamEvent } from "../records/events.ts";
import type { Job } from "../records/jobs.ts";
import { addUsage, NO_USAGE, type Usage } from "../records/usage.ts";
import type { Copy, JobTotals, UserUsage } from "../store/copies.ts";
import { DAY, SECOND } from "../util/limits.ts";
import { isoTime } from "../util/text.ts";
import type { TeamStore } from "./storage/store.ts";
import { headerOf } from "./versions.ts";

/**
 * What a Team copies to D1, so that a list across teams reads no Team: its pending requests, its usage by
 * user, and how its jobs went on each version of a template. A total is sent whole, so a repeat is harmless.
 */

/** For one of the Team's migrations. A total with a `day` is dropped once that day is over and D1 has it. */
export const COPY_TABLES_V1 = `
  CREATE TABLE totals (key TEXT PRIMARY KEY, day TEXT, is_synced INTEGER NOT NULL, data TEXT NOT NULL) WITHOUT ROWID;
  CREATE INDEX unsynced_totals ON totals (is_synced) WHERE is_synced = 0;
  CREATE INDEX totals_by_day ON totals (day) WHERE day IS NOT NULL;`;

/** Called for each event, in the transaction that logs it. Returns what D1 should be sent now. */
export function copiesFor(team: TeamStore, event: TeamEvent): Copy[] {
  switch (event.type) {
    case "request.created":
      return [{ type: "request_opened", record: event.data }];
    case "request.approved":
    case "request.rejected":
    case "request.expired":
    case "request.cancelled":
      return [{ type: "request_closed", id: event.data.id }];
    case "model.completed":
      countUsage(team, event.job_id ?? "", event.data);
      return [];
    case "job.completed":
    case "job.incomplete":
    case "job.failed":
    case "job.cancelled":
      return countJob(team, event.data) ? takeChangedTotals(team) : [];
    default:
      return [];
  }
}

/** The totals that D1 does not have yet. The caller must queue them in the same transaction. */
export function takeChangedTotals(team: TeamStore): Copy[] {
  const changed = team.db.all<{ data: string }>(
    "UPDATE totals SET is_synced = 1 WHERE is_synced = 0 RETURNING data",
  );
  if (changed.length > 0) team.db.run("DELETE FROM totals WHERE day < ?", dayOf(Date.now() - DAY));
  return changed.map(({ data }) => JSON.parse(data));
}

/** What a user's jobs have cost in this team today. It outlives those jobs and their threads. */
export function spentByUser(team: TeamStore, user: string): number {
  const day = dayOf(Date.now());
  const models = team.db.all<{ model: string }>("SELECT model FROM usage WHERE day = ?", day);
  const totals = models.map(({ model }) => readTotal<UserUsage>(team, ["user_usage", day, model, user]));
  return totals.reduce((sum, total) => sum + (total?.usd ?? 0), 0);
}

/** Adds a cost to the day's total of the job's user, if it has one. */
export function countUsage(
  team: TeamStore,
  jobId: string,
  { model, usage }: { model: string; usage: Usage },
): void {
  const user = team.jobTexts.get(jobId)?.spec.user;
  if (!user) return;
  const day = dayOf(Date.now());
  changeTotal<UserUsage>(team, ["user_usage", day, model, user], day, (total) => ({
    type: "user_usage",
    day,
    model,
    user,
    ...addUsage(total ?? NO_USAGE, usage),
  }));
}

/** A job counts for the version under which it opened. Returns false if that did not come from a template. */
function countJob(team: TeamStore, job: Job): boolean {
  const template = headerOf(team, job.team_version ?? 0)?.template;
  if (!template) return false;
  const { name, version } = template;
  const seconds = (Date.now() - Date.parse(job.created_at)) / SECOND;
  changeTotal<JobTotals>(team, ["job_totals", name, version, job.status], null, (total) => ({
    type: "job_totals",
    template: name,
    version,
    status: job.status,
    jobs: (total?.jobs ?? 0) + 1,
    usd: (total?.usd ?? 0) + job.usage.usd,
    seconds: (total?.seconds ?? 0) + seconds,
  }));
  return true;
}

function readTotal<Total extends Copy>(team: TeamStore, keyParts: (string | number)[]): Total | undefined {
  const row = team.db.first<{ data: string }>(
    "SELECT data FROM totals WHERE key = ?",
    JSON.stringify(keyParts),
  );
  return row && JSON.parse(row.data);
}

function changeTotal<Total extends Copy>(
  team: TeamStore,
  keyParts: (string | number)[],
  day: string | null,
  change: (total: Total | undefined) => Total,
): void {
  const data = JSON.stringify(change(readTotal(team, keyParts)));
  team.db.run(
    `INSERT INTO totals (key, day, is_synced, data) VALUES (?1, ?2, 0, ?3)
     ON CONFLICT (key) DO UPDATE SET is_synced = 0, data = ?3`,
    JSON.stringify(keyParts),
    day,
    data,
  );
}

/** The UTC day, such as "2026-12-25". */
export function dayOf(time: number): string {
  return isoTime(time).slice(0, 10);
}
