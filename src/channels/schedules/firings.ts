import { isFinal, type Job } from "../../records/jobs.ts";
import { LEAD } from "../../records/names.ts";
import { SCHEDULE_LIMITS, type ScheduleConfig, type ScheduleRun } from "../../records/schedules.ts";
import { teamAction } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { Refusal } from "../../util/errors.ts";
import { DAY, OBJECT_LIMITS } from "../../util/limits.ts";
import { isoTime } from "../../util/text.ts";

/** A schedule is due, or a person runs it now. */
export interface Firing {
  /** The same id opens one job, however often it comes. */
  id: string;
  schedule_id: string;
  definition: ScheduleConfig;
  due_at: number;
  manual: boolean;
}

type FiringRow = { due_at: number; is_manual: number; job_id: string | null; reason: string | null };

/** Makes a firing's task and job, or records why not. One that comes again gets the same answer. */
export const fire = teamAction("firing", (team, firing: Firing): ScheduleRun => {
  const earlier = team.sql.first<FiringRow>("SELECT * FROM firings WHERE id = ?", firing.id);
  if (earlier) return runView(team, earlier);
  const { id, schedule_id, definition, due_at, manual } = firing;
  const about = { name: definition.name, schedule_id, due_at: isoTime(due_at), manual };
  const opened = team.attempt(() => openScheduledJob(team, firing));
  const job_id = opened.ok ? opened.value.id : null;
  const reason = opened.ok ? null : opened.error.message;
  if (opened.ok) team.emit("schedule.fired", job_id, about);
  else team.emit("schedule.skipped", null, { ...about, reason: opened.error.message });
  team.sql.run(
    "INSERT INTO firings (id, schedule_id, at, due_at, is_manual, job_id, reason) VALUES (?, ?, ?, ?, ?, ?, ?)",
    id,
    schedule_id,
    Date.now(),
    due_at,
    Number(manual),
    job_id,
    reason,
  );
  forgetOldFirings(team, firing);
  return runView(team, { due_at, is_manual: Number(manual), job_id, reason });
});

/** The latest runs of each schedule, in the order of the ids. */
export const listRuns = teamAction("list_runs", (team, { schedule_ids }: { schedule_ids: string[] }) =>
  schedule_ids.map((id) => recentRuns(team, id)),
);

/** A schedule's latest runs, oldest first. */
function recentRuns(team: TeamPort, scheduleId: string): ScheduleRun[] {
  const query = `SELECT * FROM firings WHERE schedule_id = ? ORDER BY seq DESC LIMIT ${SCHEDULE_LIMITS.keptRuns}`;
  return team.sql
    .all<FiringRow>(query, scheduleId)
    .reverse()
    .map((row) => runView(team, row));
}

function openScheduledJob(team: TeamPort, firing: Firing): Job {
  const { schedule_id, definition, due_at } = firing;
  const { name, overlap, task_template: template, job } = definition;
  if (overlap === "skip") refuseOverlap(team, schedule_id);
  const isOffered = template.role !== undefined || (template.labels ?? []).length > 0;
  const owner = template.owner ?? (isOffered ? undefined : (job.to ?? LEAD));
  const spec = { timezone: definition.timezone, ...job, content: job.content ?? template.title };
  const origin = { type: "schedule", name, schedule_id, due_at: isoTime(due_at) } as const;
  return team.openTaskJob({ spec, origin }, { ...template, owner });
}

function refuseOverlap(team: TeamPort, scheduleId: string): void {
  const open = team.sql
    .all<{ job_id: string | null }>("SELECT job_id FROM firings WHERE schedule_id = ?", scheduleId)
    .find(({ job_id }) => isOpen(team, job_id));
  if (open) throw new Refusal("conflict", `Its earlier job, ${open.job_id}, is still open (overlap: skip).`);
}

/**
 * Keeps a schedule's latest firings, and those whose jobs are open. Manual runs are counted apart, so that they
 * never push out a firing whose row in D1 has yet to advance. Age takes what deleted schedules leave behind.
 */
function forgetOldFirings(team: TeamPort, { schedule_id, manual }: Firing): void {
  const keptMs = Math.max(team.config.limits.retention_days * DAY, OBJECT_LIMITS.seenIdsMs);
  type Old = { seq: number; job_id: string | null };
  const old = [
    ...team.sql.all<Old>(
      `SELECT seq, job_id FROM firings WHERE schedule_id = ? AND is_manual = ?
       ORDER BY seq DESC LIMIT -1 OFFSET ${SCHEDULE_LIMITS.keptRuns}`,
      schedule_id,
      Number(manual),
    ),
    ...team.sql.all<Old>("SELECT seq, job_id FROM firings WHERE at < ?", Date.now() - keptMs),
  ];
  for (const { seq, job_id } of old) {
    if (!isOpen(team, job_id)) team.sql.run("DELETE FROM firings WHERE seq = ?", seq);
  }
}

function isOpen(team: TeamPort, jobId: string | null): boolean {
  const status = jobId === null ? null : team.statusOf(jobId);
  return status !== null && !isFinal(status);
}

function runView(team: TeamPort, { due_at, is_manual, job_id, reason }: FiringRow): ScheduleRun {
  const status = job_id === null ? "skipped" : team.statusOf(job_id);
  return { due_at: isoTime(due_at), manual: is_manual === 1, status, job_id, reason };
}
