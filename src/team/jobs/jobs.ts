import { log } from "../../platform/log.ts";
import { newId } from "../../records/ids.ts";
import { type JobContext, namelessEndUser, type Steering, senderOf } from "../../records/jobs.ts";
import { HUMAN, LEAD } from "../../records/names.ts";
import type { Idempotency, JobOpening } from "../../records/rpc/team.ts";
import type { Assignment, Operation } from "../../records/rpc/teammate.ts";
import { NO_USAGE } from "../../records/usage.ts";
import { Refusal } from "../../util/errors.ts";
import { OUTPUT_LIMITS, SECOND, TEAM_LIMITS } from "../../util/limits.ts";
import { refusalOf } from "../../util/problems.ts";
import { clip, numeral } from "../../util/text.ts";
import { sendMail } from "../members/mail.ts";
import { findMember, profileOf, requireActive } from "../members/roster.ts";
import type { JobRow, MemberRow } from "../storage/rows.ts";
import { type TeamStore, within } from "../storage/store.ts";
import { asGrader } from "./grader.ts";
import { openLayer } from "./layers.ts";
import { touchThread } from "./threads.ts";

/**
 * Opens a job and mails it to its owner, or returns the job that its idempotency key has opened. The owner
 * is also told `background`, which is no part of what was asked.
 */
export function openJob(team: TeamStore, opening: JobOpening, background: string[] = []): JobRow {
  const { spec, origin, idempotency } = opening;
  const earlier = idempotency && findJob(team, idempotency);
  if (earlier) return earlier;
  const name = spec.to ?? LEAD;
  if (name === LEAD) reviveLead(team, spec.thread);
  const owner = requireActive(team, spec.thread, name);
  const job = createJob(team, opening, name);
  if (background.length > 0) team.jobTexts.require(job.id).background = background;
  const { attachments, user } = spec;
  const content = [spec.content, ...background].join("\n\n");
  sendMail(team, job, owner, { type: "job", from: senderOf(origin), content, attachments, user });
  return job;
}

/** A job with nothing in it yet. Unless the caller adds something, it ends when this transaction settles. */
export function createJob(
  team: TeamStore,
  { spec, origin, idempotency, retry_of, traceparent }: JobOpening,
  owner: string | null,
): JobRow {
  const message = namelessEndUser(spec);
  if (message) throw refusalOf([{ path: "user", message }]);
  if (team.jobs.count("ended_at IS NULL") >= TEAM_LIMITS.openJobs) {
    throw new Refusal(
      "rate_limited",
      `The team has ${numeral(TEAM_LIMITS.openJobs)} open jobs, which is the limit. Wait for some to end, or cancel some.`,
    );
  }
  const now = Date.now();
  const key = { id: newId("job"), seq: team.sequence.next() };
  touchThread(team, spec.thread);
  team.jobTexts.add({
    ...key,
    spec: { ...spec, record: spec.record ?? team.config.record },
    origin,
    retry_of,
    traceparent,
    layer: openLayer(team, spec.thread),
    last_reply: null,
    finish: null,
    result: null,
    stranded: [],
  });
  const job = team.jobs.add({
    ...key,
    thread: spec.thread,
    status: "running",
    owner,
    task_id: null,
    has_tasks: false,
    error: null,
    budget: spec.budget,
    usage: NO_USAGE,
    calls_in_flight: 0,
    participants: {},
    was_reminded_to_finish: false,
    user: spec.user,
    team_version: team.versionedConfig.version,
    idempotency: idempotency ?? null,
    created_at: now,
    ended_at: null,
    first_event_seq: team.events.lastSeq + 1,
    last_event_seq: null,
  });
  if (spec.budget.seconds) team.timers.set("deadline", job.id, now + spec.budget.seconds * SECOND);
  team.unsettled.jobs.add(job.id);
  const content = clip(spec.content, OUTPUT_LIMITS.eventCharacters);
  team.emit("job.created", within(job, owner), { content, owner, user: spec.user ?? null, origin, retry_of });
  log("job.created", {
    tenant: team.identity.tenant,
    team: team.identity.team,
    job: job.id,
    origin: origin.type,
  });
  return job;
}

/** Revives a lead that agreed to shut down, for a new job. One that a person stopped stays stopped. */
export function reviveLead(team: TeamStore, thread: string): void {
  const lead = findMember(team, thread, LEAD);
  if (lead?.stopped_by !== "agreement") return;
  lead.stopped_by = null;
  team.emit("member.status", { thread, member: LEAD }, { status: "idle" });
}

export function findJob(team: TeamStore, { key, fingerprint }: Idempotency): JobRow | null {
  const job = team.jobs.first("idempotency_key = ?", key);
  if (!job || job.idempotency?.fingerprint === fingerprint) return job ?? null;
  throw new Refusal(
    "conflict",
    `This Idempotency-Key opened ${job.id} with a different body. Use a new key for a new job.`,
  );
}

export function requireJob(team: TeamStore, id: string): JobRow {
  const job = team.jobs.get(id);
  if (!job) throw new Refusal("not_found", `The team has no job ${clip(id, 100)}.`);
  return job;
}

/** Notes a steering message's idempotency key. Returns whether the same message has come before. */
export function isRepeatedSteering(team: TeamStore, job: JobRow, { key, fingerprint }: Idempotency): boolean {
  const texts = team.jobTexts.require(job.id);
  const earlier = texts.steering_keys?.[key];
  if (earlier !== undefined && earlier !== fingerprint)
    throw new Refusal(
      "conflict",
      "This Idempotency-Key came with a different message. Use a new key for a new one.",
    );
  texts.steering_keys = { ...texts.steering_keys, [key]: fingerprint };
  return earlier !== undefined;
}

/** Passes a person's further words to a job that is still open. */
export function steerJob(
  team: TeamStore,
  job: JobRow,
  { content, to, user, attachments }: Steering & { user?: string },
): void {
  if (job.ended_at !== null)
    throw new Refusal("conflict", `The job has ended as ${job.status}. Open a new one in its thread.`);
  const name = to ?? job.owner;
  if (name === null)
    throw new Refusal("conflict", "Nobody has taken this job's task yet. Edit the task, or give `to`.");
  const letter = { type: "message", from: HUMAN, content, attachments } as const;
  const sender = user ?? team.jobTexts.require(job.id).spec.user;
  sendMail(team, job, requireActive(team, job.thread, name), { ...letter, user: sender });
}

/** The `finish` tool. */
export function finish(
  team: TeamStore,
  job: JobRow,
  member: MemberRow,
  { result, output, failed }: Extract<Operation, { type: "finish" }>,
): string {
  if (member.name !== job.owner) {
    throw new Refusal(
      "forbidden",
      `Only ${job.owner}, who owns this job, can finish it. Your closing text is your report.`,
    );
  }
  team.jobTexts.require(job.id).finish = { result, output, failed };
  return `Recorded the job's ${failed ? "failure" : "outcome"}. It ends once it has no work left. End your turn.`;
}

export function jobContext(team: TeamStore, { id, owner, created_at }: JobRow): JobContext {
  const { spec, origin, trace_id, layer } = team.jobTexts.require(id);
  const { content, context, metadata, unattended, record, user = null, output_schema = null } = spec;
  const timezone = spec.timezone ?? team.config.timezone;
  return {
    id,
    owner,
    user,
    end_user: spec.end_user,
    content,
    context,
    timezone,
    metadata,
    origin,
    output_schema,
    unattended,
    record,
    trace_id,
    layer,
    created_at,
  };
}

export function assignmentOf(team: TeamStore, member: MemberRow, job: JobRow): Assignment {
  const profile = profileOf(team, member.thread, member.name, member);
  const assignment = { ...team.versionedConfig, profile, job: jobContext(team, job) };
  const rubric = member.subagent?.is_grader && team.jobTexts.require(job.id).spec.outcome?.rubric;
  return rubric ? asGrader(assignment, rubric) : assignment;
}
