import type { EventData } from "../../records/event-types.ts";
import type { JobWarning } from "../../records/jobs.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import type { JobRow } from "../storage/rows.ts";
import { type TeamStore, within } from "../storage/store.ts";

/**
 * The warnings that a job's record keeps, so that it and its message in Slack stay readable. The event log has them
 * all.
 */
const MOST_WARNINGS = 50;

/** Adds a warning to a job, once. One can come just after the job has ended, from a call that was cut short. */
export function warn(team: TeamStore, job: JobRow, code: JobWarning["code"], text: string): void {
  const texts = team.jobTexts.require(job.id);
  const warnings = texts.warnings ?? [];
  const message = clip(text, OUTPUT_LIMITS.eventCharacters);
  if (warnings.some((earlier) => earlier.message === message)) return;
  const hasRoom = warnings.length < MOST_WARNINGS || !warnings.some((earlier) => earlier.code === code);
  if (hasRoom) texts.warnings = [...warnings, { code, message }];
  team.emit("warning.raised", within(job), { code, message });
}

/** Notes that a call may be taking effect. */
export function noteCallBegun(
  team: TeamStore,
  job: JobRow,
  member: string,
  call: { call_id: string; tool: string },
): void {
  job.open_calls = { ...job.open_calls, [call.call_id]: callName(member, call) };
  if (job.ended_at !== null) warnOfOpenCalls(team, job);
}

export function noteCallFinished(
  team: TeamStore,
  job: JobRow,
  member: string,
  call: EventData["tool.finished"],
): void {
  delete job.open_calls?.[call.call_id];
  if (call.outcome_unknown) warnOfUnknownOutcome(team, job, callName(member, call));
}

/** For a job that is ending: the calls that have not finished were cut short. */
export function warnOfOpenCalls(team: TeamStore, job: JobRow): void {
  for (const name of Object.values(job.open_calls ?? {})) warnOfUnknownOutcome(team, job, name);
  delete job.open_calls;
}

function warnOfUnknownOutcome(team: TeamStore, job: JobRow, name: string): void {
  warn(team, job, "outcome_unknown", `${name} was cut short, and may have taken effect.`);
}

function callName(member: string, { call_id, tool }: { call_id: string; tool: string }): string {
  return `${member}'s call of ${tool} (${call_id})`;
}
