import { pack, unpack } from "../platform/chunks.ts";
import { logError } from "../platform/log.ts";
import type {
  JournalEntry,
  Operation,
  OperationRequest,
  PendingJournal,
  Verdict,
} from "../records/rpc/teammate.ts";
import { addUsage, NO_USAGE } from "../records/usage.ts";
import type { ErrorCode } from "../util/errors.ts";
import { decline, taskClaim, taskCreate, taskUpdate } from "./board/operations.ts";
import { countUsage } from "./copies.ts";
import { taskList, teamStatus } from "./facts.ts";
import { noteMailRead } from "./jobs/answers.ts";
import { respond } from "./jobs/decisions.ts";
import { finish } from "./jobs/jobs.ts";
import { askHuman, holdCall, requestShutdown, submitPlan } from "./jobs/requests.ts";
import { endRun, inspectRun, startBackgroundRun } from "./jobs/runtime-tasks.ts";
import { addToDay, awaitLateUsage, chargeLostCall, closePermit } from "./jobs/spending.ts";
import { noteCallBegun, noteCallFinished, warn } from "./jobs/warnings.ts";
import { deliverClosingText, endQuery } from "./members/endings.ts";
import { goIdle } from "./members/idle.ts";
import { spawn } from "./members/lifecycle.ts";
import { closeMail, markStored, sendMessage } from "./members/mail.ts";
import { isServing } from "./members/roster.ts";
import { startSubagent } from "./members/subagents.ts";
import { noteRefusal } from "./permits/slots.ts";
import type { MemberRow } from "./storage/rows.ts";
import { type Actor, type TeamStore, within } from "./storage/store.ts";

/** What Team does with a teammate's journal, and with the operations that come with it. */

/** The operations that change nothing, so that a repeat needs no stored verdict. */
const READS: Operation["type"][] = ["team_status", "task_list"];

/** Applies the batches that are new, in order. Returns the member, unless it has been erased. */
export function applyJournal(team: TeamStore, { member_id, batches }: PendingJournal): MemberRow | undefined {
  const member = team.members.get(member_id);
  if (!member) {
    noteCallsOfEndedSubagent(
      team,
      member_id,
      batches.flatMap(({ item }) => item),
    );
    return undefined;
  }
  for (const { seq, item: entries } of batches.filter((batch) => batch.seq > member.journal_seq)) {
    for (const entry of entries) applyEntry(team, member, entry);
    member.journal_seq = seq;
  }
  return member;
}

/** Warns of calls that a subagent began just before its job was cancelled, which removed its row. */
function noteCallsOfEndedSubagent(team: TeamStore, memberId: string, entries: JournalEntry[]): void {
  for (const entry of entries.filter((other) => other.type === "call_begun")) {
    const query = "SELECT name FROM ended_subagents WHERE job_id = ? AND member_id = ?";
    const subagent = team.db.first<{ name: string }>(query, entry.job_id, memberId);
    const job = team.jobs.get(entry.job_id);
    if (subagent && job && job.ended_at !== null) noteCallBegun(team, job, subagent.name, entry);
  }
}

function applyEntry(team: TeamStore, member: MemberRow, entry: JournalEntry): void {
  switch (entry.type) {
    case "event":
      recordEvent(team, member, entry);
      break;
    case "activity":
      if (member.job_id === entry.job_id) member.activity = entry.activity;
      break;
    case "usage":
      if (member.permit?.id === entry.permit_id) closePermit(team, member, entry);
      break;
    case "permit_unused":
      if (member.permit?.id !== entry.permit_id) break;
      if (entry.rate_limited_ms !== undefined) noteRefusal(team, member, entry.rate_limited_ms);
      closePermit(team, member, null);
      break;
    case "warning":
    case "call_begun": {
      const job = team.jobs.get(entry.job_id);
      if (job && entry.type === "warning") warn(team, job, entry.code, entry.message);
      if (job && entry.type === "call_begun") noteCallBegun(team, job, member.name, entry);
      break;
    }
    case "charge":
      chargeCall(team, entry);
      break;
    case "notified":
    case "consumed":
      for (const id of entry.type === "notified" ? [entry.id] : entry.ids) {
        const mail = team.unreadMail.get(id);
        if (mail) markStored(team, mail);
        if (!mail || entry.type !== "consumed") continue;
        noteMailRead(team, mail.envelope);
        closeMail(team, mail);
      }
      break;
    case "todos":
      member.todos = entry.todos;
      break;
    case "said":
      if (member.job_id === entry.job_id)
        deliverClosingText({ team, member, job: team.jobs.require(entry.job_id) }, entry.text, false);
      break;
    case "query_dropped":
      if (entry.in_call) awaitLateUsage(team, member);
      else chargeLostCall(team, member);
      if (member.query_id === entry.query_id) goIdle(team, member);
      member.ended_query_id = entry.query_id;
      break;
    case "run_waiting": {
      const run = team.runs.get(entry.id);
      if (run) run.awaited_pool = entry.pool;
      break;
    }
    case "run_ended": {
      // A run that finished just as it was killed still has its true outcome recorded.
      const run = team.runs.get(entry.id);
      if (run) endRun(team, run, entry.status, entry.preview);
      break;
    }
  }
}

/**
 * Adds a call's cost, once. A call that is made again after a crash reports it again, so the first report is noted
 * among the verdicts.
 */
function chargeCall(
  team: TeamStore,
  { job_id, call_id, item, usd }: Extract<JournalEntry, { type: "charge" }>,
): void {
  const job = team.jobs.get(job_id);
  const remember = "INSERT OR IGNORE INTO verdicts (job_id, id, data) VALUES (?, ?, 'null') RETURNING id";
  if (job?.ended_at === null && !team.db.first(remember, job_id, `${call_id}.charge`)) return;
  const usage = { ...NO_USAGE, usd };
  addToDay(team, item, usage);
  countUsage(team, job_id, { model: item, usage });
  if (job) job.usage = addUsage(job.usage, usage);
}

/** Logs a member's event. Once a job has ended, only the outcomes of its calls are still logged. */
function recordEvent(
  team: TeamStore,
  member: MemberRow,
  { job_id, event, data }: Extract<JournalEntry, { type: "event" }>,
): void {
  const job = team.jobs.get(job_id);
  if (!job || (job.ended_at !== null && event !== "tool.finished")) return;
  team.emit(event, within(job, member.name), data);
  if (event === "tool.finished" && "is_error" in data) noteCallFinished(team, job, member.name, data);
}

/** Decides an operation once. A repeat, after a crash or a lost answer, gets the stored verdict. */
export function operate(team: TeamStore, memberId: string, request: OperationRequest): Verdict {
  const { id, job_id, operation } = request;
  const stored = team.db.first<{ data: string }>(
    "SELECT data FROM verdicts WHERE job_id = ? AND id = ?",
    job_id,
    id,
  );
  if (stored) return unpack(team.db, stored.data);
  const actor = actorOf(team, memberId, job_id);
  if (!actor) return refused("not_found", "The job has ended, or you have been shut down.");
  const verdict = attempt(actor, request);
  if (!READS.includes(operation.type) && team.jobs.require(job_id).ended_at === null) {
    team.db.run(
      "INSERT INTO verdicts (job_id, id, data) VALUES (?, ?, ?)",
      job_id,
      id,
      pack(team.db, verdict),
    );
  }
  return verdict;
}

/** Null unless the member is active and the job is open. */
export function actorOf(team: TeamStore, memberId: string, jobId: string): Actor | null {
  const member = team.members.get(memberId);
  const job = team.jobs.get(jobId);
  return member && isServing(team, member) && job?.ended_at === null ? { team, job, member } : null;
}

/**
 * Performs an operation, and undoes all of it if it is refused. One that meets a bug is refused too, or its member
 * would repeat it for ever.
 */
function attempt(actor: Actor, { id, operation }: OperationRequest): Verdict {
  const { team, job } = actor;
  if (operation.type === "end_query") {
    const objection = endQuery(actor, operation);
    return objection === null ? { ok: true, value: "" } : refused("conflict", objection);
  }
  try {
    return team.attempt(() => perform(actor, id, operation));
  } catch (error) {
    logError("operation.failed", error, { ...team.identity, job: job.id, operation: operation.type });
    return refused("unavailable", "Kumi met an internal error, and changed nothing.");
  }
}

function perform(actor: Actor, id: string, operation: Exclude<Operation, { type: "end_query" }>): string {
  const { team, job, member } = actor;
  switch (operation.type) {
    case "spawn":
      return spawn(actor, operation);
    case "send":
      return sendMessage(team, job, member, operation.to, operation.content);
    case "team_status":
      return teamStatus(actor);
    case "finish":
      return finish(team, job, member, operation);
    case "start_subagent":
      return startSubagent(actor, id, operation);
    case "task_create":
      return taskCreate(actor, operation.task);
    case "task_update":
      return taskUpdate(actor, operation.id, operation.change);
    case "task_claim":
      return taskClaim(actor, operation.id);
    case "task_list":
      return taskList(actor);
    case "decline":
      return decline(actor, operation);
    case "submit_plan":
      return submitPlan(actor, operation.plan);
    case "request_shutdown":
      return requestShutdown(actor, operation.member, operation.reason);
    case "respond":
      return respond(actor, operation);
    case "ask_human":
      return askHuman(actor, operation);
    case "hold_call":
      return holdCall(actor, operation.call);
    case "start_run":
      return startBackgroundRun(actor, operation.call);
    case "runtime_task":
      return inspectRun(actor, operation.id, operation.action);
  }
}

function refused(code: ErrorCode, message: string): Verdict {
  return { ok: false, error: { code, message } };
}
