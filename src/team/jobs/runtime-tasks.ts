import { newId } from "../../records/ids.ts";
import { SYSTEM } from "../../records/names.ts";
import type { DetachedCall, RuntimeTaskOutcome, RuntimeTaskState } from "../../records/requests.ts";
import { Refusal } from "../../util/errors.ts";
import { OUTPUT_LIMITS, TEAM_LIMITS } from "../../util/limits.ts";
import { clip, isoTime } from "../../util/text.ts";
import { notify } from "../members/mail.ts";
import { findActive, findMember, gateOf } from "../members/roster.ts";
import type { MemberRow, RequestRow, RunRow } from "../storage/rows.ts";
import { type Actor, type TeamStore, within } from "../storage/store.ts";
import { assignmentOf } from "./jobs.ts";
import { hasOutput, storeOutput, wholeOutput } from "./outputs.ts";

/** Runtime tasks. Team keeps their record, and the member's own object executes them. */

export function startRun(
  { team, job, member }: Actor,
  call: DetachedCall,
  approval?: { request: RequestRow; approver: string },
): RunRow {
  const record: RuntimeTaskState = {
    id: newId("run"),
    task_id: member.task_id,
    status: "running",
    preview: "",
    tool: call.tool,
    member: member.name,
    thread: job.thread,
    job_id: job.id,
    request_id: approval?.request.id ?? null,
    started_at: isoTime(Date.now()),
    ended_at: null,
  };
  const { id } = record;
  const order = { id, call, approver: approval?.approver ?? null, gate: gateOf(team, member, job) };
  team.toMembers.put(member.id, {
    type: "start_run",
    order: { ...order, assignment: assignmentOf(team, member, job) },
  });
  team.unsettled.jobs.add(job.id);
  team.emit("runtime_task.started", within(job, member.name), record);
  return team.runs.add({
    id,
    seq: team.sequence.next(),
    record,
    shared_with: approval?.request.shared_with ?? [],
  });
}

/** A call made with `background: true`. */
export function startBackgroundRun(actor: Actor, call: DetachedCall): string {
  const { team, member } = actor;
  if (member.subagent)
    throw new Refusal("forbidden", "A subagent cannot leave work in the background. Run it without that.");
  if (runsOf(team, member).length >= TEAM_LIMITS.runtimeTasksPerMember) {
    throw new Refusal(
      "rate_limited",
      `You have ${TEAM_LIMITS.runtimeTasksPerMember} runs in the background, which is the limit. Wait for one, or stop one.`,
    );
  }
  return `Started in the background, as ${startRun(actor, call).id}. Its result will come as mail: end your turn to wait for it.`;
}

/** The `runtime_task` tool. */
export function inspectRun({ team, job, member }: Actor, id: string, action: "status" | "stop"): string {
  const run = team.runs.get(id);
  if (run?.record.thread !== job.thread) throw new Refusal("not_found", `There is no runtime task ${id}.`);
  const { status, preview, started_at } = run.record;
  if (status !== "running")
    return `${id} has ended as ${status}. read_output gives all of its output.\n${preview}`;
  if (action === "status")
    return `${id} has been running since ${started_at}. You will be woken when it ends.`;
  if (run.record.member !== member.name)
    throw new Refusal("forbidden", `Only ${run.record.member}, who started it, can stop it.`);
  stopRun(team, run, `${member.name} stopped it.`);
  return `Stopped ${id}: it is now killed. What it had already done stays done.`;
}

export function runningIn(team: TeamStore, thread: string): RunRow[] {
  return team.runs.where("thread = ? AND status = 'running'", thread);
}

/** The runs that a member has started, and that have not ended. */
export function runsOf(team: TeamStore, { name, thread }: MemberRow): RunRow[] {
  return runningIn(team, thread).filter(({ record }) => record.member === name);
}

/** The members that a run's end wakes: the one that started it, and those that asked for the same call. */
export function waitersOf({ record, shared_with }: RunRow): string[] {
  return [record.member, ...shared_with];
}

/** Records how a run came out, and wakes whoever awaits it. */
export function endRun(team: TeamStore, run: RunRow, status: RuntimeTaskOutcome, output: string): void {
  const { id, job_id } = run.record;
  const wasAwaited = run.record.status === "running";
  // A long output has been stored whole by the member already.
  if (!hasOutput(team, id)) storeOutput(team, job_id, id, output);
  recordEnd(team, run, status, output);
  if (wasAwaited) tellOfEnd(team, run, waitersOf(run), output);
}

function tellOfEnd(team: TeamStore, run: RunRow, names: string[], output: string): void {
  const { id, status, tool, thread, job_id, request_id } = run.record;
  const request = request_id === null ? undefined : team.requests.get(request_id)?.record;
  const what = request
    ? `Your call of ${tool} (${request.id}) was approved by ${request.decided_by}, and its run`
    : `The background ${tool} run`;
  const content = `${what} ${id} has ended as ${status}.\n${output}`;
  for (const name of names) {
    const waiter = findActive(team, thread, name);
    const about = { source: "runtime_task", subject_id: id, failed: status !== "completed" } as const;
    if (waiter) notify(team, team.jobs.require(job_id), waiter, { ...about, from: SYSTEM, content });
  }
}

/** Kills a run of a job that goes on, and tells those who asked for the same call, since they wait for its outcome. */
export function stopRun(team: TeamStore, run: RunRow, reason: string): void {
  killRun(team, run, reason);
  tellOfEnd(team, run, run.shared_with, run.record.preview);
}

/** Kills a run, and wakes nobody. */
export function killRun(team: TeamStore, run: RunRow, reason: string): void {
  const member = findMember(team, run.record.thread, run.record.member);
  if (member) team.toMembers.put(member.id, { type: "stop_run", id: run.id });
  recordEnd(team, run, "killed", `${reason} It may have taken effect in part.`);
}

/**
 * A run's whole output, or else its preview. A killed run has no output until its member reports, which after a
 * crash it never does.
 */
export function outputOf(team: TeamStore, { id, record }: RunRow): string {
  return hasOutput(team, id) ? wholeOutput(team, id) : record.preview;
}

export function requireRun(team: TeamStore, id: string): RunRow {
  const run = team.runs.get(id);
  if (!run) throw new Refusal("not_found", `The team has no runtime task ${clip(id, 100)}.`);
  return run;
}

function recordEnd(team: TeamStore, run: RunRow, status: RuntimeTaskOutcome, output: string): void {
  const { record } = run;
  const { thread, job_id, member } = record;
  const isNews = status !== record.status;
  Object.assign(record, {
    status,
    preview: clip(output, OUTPUT_LIMITS.eventCharacters),
    ended_at: isoTime(Date.now()),
  });
  team.unsettled.jobs.add(job_id);
  if (isNews) team.emit(`runtime_task.${status}`, { thread, job_id, member }, record);
}
