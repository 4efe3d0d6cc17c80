import { newId } from "../../records/ids.ts";
import { isFinal, type JobError, JobSpec } from "../../records/jobs.ts";
import { LEAD, SYSTEM } from "../../records/names.ts";
import { Refusal } from "../../util/errors.ts";
import { canonicalJson } from "../../util/json.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { clip, plural } from "../../util/text.ts";
import { openTasksOf } from "../board/tasks.ts";
import { sendMail } from "../members/mail.ts";
import { findActive } from "../members/roster.ts";
import { addSubagent, removeSubagents } from "../members/subagents.ts";
import type { JobRow } from "../storage/rows.ts";
import { type Actor, type TeamStore, within } from "../storage/store.ts";
import { resultOf } from "./answers.ts";
import { failJob } from "./end.ts";
import { CORRECTION, graderMail, readVerdict, type Work } from "./grader.ts";
import { createJob } from "./jobs.ts";

/**
 * A job with an `outcome` completes only once a grader is satisfied. The grader is a subagent that code
 * starts, so its permits, cost, recovery and cancelling are those of any member.
 */

/** What the job would end with now. */
function workOf(team: TeamStore, job: JobRow): Work {
  return { result: resultOf(team, job) ?? "", output: team.jobTexts.require(job.id).finish?.output ?? null };
}

/** For a job with no work left. Starts a grader and returns true, unless the job may end as it is. */
export function startGrading(team: TeamStore, job: JobRow): boolean {
  const texts = team.jobTexts.require(job.id);
  const { spec, finish, grading } = texts;
  if (!spec.outcome) return false;
  const wouldComplete =
    !finish?.failed && !(spec.output_schema && !finish) && openTasksOf(team, job, 1).length === 0;
  const work = workOf(team, job);
  // A person can steer a job while it is graded, and a verdict holds only for the work that it saw.
  if (!wouldComplete || (grading?.is_satisfied && grading.work === canonicalJson(work))) return false;

  const round = (grading?.round ?? 0) + 1;
  texts.grading = { round, work: canonicalJson(work), is_satisfied: false, was_corrected: false };
  const call_id = `grading.${round}`;
  const grader = addSubagent(team, job, newId("grader").slice(0, 15), {
    maker: job.owner ?? LEAD,
    call_id,
    job_id: job.id,
    worktree: null,
    read_only: true,
    is_grader: true,
  });
  team.emit("subagent.started", within(job), { name: grader.name, call_id });
  sendMail(team, job, grader, { type: "message", from: SYSTEM, content: graderMail(spec.content, work) });
  return true;
}

/** Acts on a grader's ending. Returns why the ending is refused, which happens once, or else null. */
export function endGrading(actor: Actor, text: string, error: JobError | null): string | null {
  const { team, job, member } = actor;
  const { spec, grading } = team.jobTexts.require(job.id);
  if (!spec.outcome || !grading || !member.subagent)
    throw new Error("A grader ended that was never started.");
  const verdict = error ? null : readVerdict(text);
  if (!error && !verdict && !grading.was_corrected) {
    grading.was_corrected = true;
    return CORRECTION;
  }
  team.emit("subagent.ended", within(job), { name: member.name, call_id: member.subagent.call_id, error });
  removeSubagents(team, job.thread, (subagent) => subagent === member.subagent);
  if (!verdict) {
    const cause = error?.message ?? `It answered: ${clip(text, OUTPUT_LIMITS.eventCharacters)}`;
    failJob(team, job, {
      code: "grader_error",
      message: `The grader gave no verdict on the result. ${cause}`,
    });
    return null;
  }
  team.emit("job.graded", within(job), { round: grading.round, ...verdict });
  grading.is_satisfied = verdict.satisfied;
  if (!verdict.satisfied) sendBack(team, job, verdict.feedback, grading.round, spec.outcome.rounds);
  return null;
}

/** Gives the owner the feedback and another round, or fails the job if there is no round or owner left. */
function sendBack(team: TeamStore, job: JobRow, feedback: string, round: number, rounds: number): void {
  const owner = findActive(team, job.thread, job.owner);
  if (round >= rounds || !owner) {
    const message = `The grader was not satisfied after ${plural(round, "round")}: ${feedback}`;
    failJob(team, job, { code: "unsatisfied", message });
    return;
  }
  // What the owner gave to `finish` would otherwise outrank its next reply.
  const texts = team.jobTexts.require(job.id);
  texts.last_reply = workOf(team, job).result;
  texts.finish = null;
  job.was_reminded_to_finish = false;
  const content = `A grader has checked this job's result, and is not satisfied (round ${round} of ${rounds}). Its feedback:
${feedback}

Put that right, then give the whole result again, for whoever asked: it replaces the last one, and is graded in turn.`;
  sendMail(team, job, owner, { type: "message", from: SYSTEM, content });
}

/** Opens a job whose only work is to grade an ended one's result, once, against the files as they are now. */
export function gradeJob(team: TeamStore, graded: JobRow, rubric: string): JobRow {
  if (!isFinal(graded.status))
    throw new Refusal("conflict", "The job is still open. Grade it once it has ended.");
  const { spec, result, finish } = team.jobTexts.require(graded.id);
  const { content, context, thread, user } = spec;
  const fields = {
    content,
    context,
    thread,
    user,
    metadata: { grades: graded.id },
    outcome: { rubric, rounds: 1 },
  };
  const job = createJob(team, { spec: JobSpec.parse(fields), origin: { type: "api" } }, null);
  team.jobTexts.require(job.id).finish = { result, output: finish?.output ?? null, failed: false };
  return job;
}
