import type { MessageEnvelope } from "../../records/mail.ts";
import { SYSTEM } from "../../records/names.ts";
import type { QueryEnding } from "../../records/rpc/teammate.ts";
import { isBlank } from "../../util/text.ts";
import { sendMail } from "../members/mail.ts";
import { findActive } from "../members/roster.ts";
import { overspent, payerOf } from "../permits/caps.ts";
import type { JobRow } from "../storage/rows.ts";
import { type TeamStore, within } from "../storage/store.ts";
import { spentSoFar } from "./spending.ts";
import { warn } from "./warnings.ts";

/** How the owner's words become its job's result, and what happens if it has none. */

const ANSWER_REMINDER =
  "This job is about to end, and you have not replied since your last mail. Whoever asked sees only your closing text, not what you wrote beside a tool call. Write your whole answer now, with no tool call, even if that repeats an earlier reply.";

/** The owner's closing text, which goes to the job's origin. */
export function reply(team: TeamStore, job: JobRow, text: string): void {
  if (isBlank(text)) return;
  const texts = team.jobTexts.require(job.id);
  const isConfirmation = job.was_asked_to_answer && text === texts.last_reply;
  job.is_answer_due = false;
  texts.last_reply = text;
  delete texts.unsent_text;
  if (!isConfirmation) team.emit("job.replied", within(job, job.owner), { text });
}

/** Keeps what an owner wrote before a blank closing turn, in case it never gives a reply. */
export function keepUnsentText(
  team: TeamStore,
  job: JobRow,
  { earlier_text, stale_text }: QueryEnding,
): void {
  const text = earlier_text ?? stale_text;
  if (text !== undefined)
    team.jobTexts.require(job.id).unsent_text = { text, is_current: earlier_text !== undefined };
}

/** Gives a job to a member, which then owes its answer. What an earlier owner said must not become the result. */
export function changeOwner(team: TeamStore, job: JobRow, owner: string): void {
  const texts = team.jobTexts.require(job.id);
  Object.assign(texts, { finish: null, last_reply: null });
  delete texts.unsent_text;
  Object.assign(job, {
    owner,
    is_answer_due: true,
    was_asked_to_answer: false,
    was_reminded_to_finish: false,
  });
}

/** Notes that an owner which has read mail owes a new answer. The mail that asks for that answer does not count. */
export function noteMailRead(team: TeamStore, { job_id, to, asks_for }: MessageEnvelope): void {
  const job = team.jobs.get(job_id);
  if (job?.owner !== to || job.ended_at !== null || asks_for) return;
  job.is_answer_due = true;
  const { unsent_text } = team.jobTexts.require(job_id);
  if (unsent_text) unsent_text.is_current = false;
}

/** For a job with no work left: asks its owner, once, if it owes an answer. Returns whether it asked. */
export function askForAnswer(team: TeamStore, job: JobRow): boolean {
  const owner = findActive(team, job.thread, job.owner);
  if (!owner || job.was_asked_to_answer || !owesAnswer(team, job)) return false;
  // A call that the budget refused would fail a job that has done its work. The tenant's cap is left out,
  // since settling cannot await D1.
  if (overspent(team, job, payerOf(team, job, null), spentSoFar(team))) return false;
  job.was_asked_to_answer = true;
  sendMail(team, job, owner, {
    type: "message",
    from: SYSTEM,
    asks_for: "answer",
    content: ANSWER_REMINDER,
  });
  return true;
}

/** For a job that ends with its answer still owed: sends the owner's last text, and warns unless that is current. */
export function answerWithLastText(team: TeamStore, job: JobRow): void {
  if (!owesAnswer(team, job)) return;
  const { unsent_text, last_reply } = team.jobTexts.require(job.id);
  if (unsent_text) reply(team, job, unsent_text.text);
  if (unsent_text?.is_current) return;
  const what =
    unsent_text || last_reply !== null
      ? "gave no answer after its last mail, so the result may be out of date"
      : "gave no answer";
  warn(team, job, "no_answer", `${job.owner} ${what}.`);
}

/**
 * Warns of each teammate that was asked and never reported. It woke nobody, so the owner's reply may be only "I have
 * asked ann".
 */
export function warnOfSilentMembers(team: TeamStore, job: JobRow): void {
  for (const [name, { owes_report, parent }] of Object.entries(job.participants)) {
    if (owes_report && name !== job.owner)
      warn(team, job, "no_answer", `${name} was asked by ${parent}, and ended without a report.`);
  }
}

/**
 * What `finish` recorded, or else the owner's last reply. A task's result outranks a reply from before the last
 * mail.
 */
export function resultOf(team: TeamStore, job: JobRow): string | null {
  const { finish, last_reply } = team.jobTexts.require(job.id);
  const fromTask = taskResultOf(team, job);
  return finish?.result ?? (job.is_answer_due ? (fromTask ?? last_reply) : (last_reply ?? fromTask));
}

function owesAnswer(team: TeamStore, job: JobRow): boolean {
  if (!job.is_answer_due || taskResultOf(team, job) !== null) return false;
  const { finish, spec } = team.jobTexts.require(job.id);
  // A job that asks for structured output has a reminder of its own.
  return spec.output_schema === undefined && !finish?.result && finish?.output == null;
}

function taskResultOf(team: TeamStore, { task_id }: JobRow): string | null {
  return task_id === null ? null : (team.tasks.get(task_id)?.record.result ?? null);
}
