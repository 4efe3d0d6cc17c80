import { JobSpec } from "../../records/jobs.ts";
import type { NewMember } from "../../records/members.ts";
import { LEAD, SYSTEM } from "../../records/names.ts";
import type { Operation } from "../../records/rpc/teammate.ts";
import { Refusal } from "../../util/errors.ts";
import { clip } from "../../util/text.ts";
import { loseClaim } from "../board/claims.ts";
import { failJob } from "../jobs/end.ts";
import { openJob } from "../jobs/jobs.ts";
import { cancelRequests, pendingInThread, requestsOf, tellAskers } from "../jobs/requests.ts";
import { runsOf, stopRun } from "../jobs/runtime-tasks.ts";
import { openJobsIn, recheckThread, touchThread } from "../jobs/threads.ts";
import type { Subject } from "../storage/event-log.ts";
import type { MemberRow, UnreadMailRow } from "../storage/rows.ts";
import { type Actor, type TeamStore, within } from "../storage/store.ts";
import { goIdle } from "./idle.ts";
import { closeMail, delegate, notify, report } from "./mail.ts";
import { enlist, findActive, findSeat, isActive, lineageOf, roster } from "./roster.ts";
import { removeSubagents } from "./subagents.ts";

/** How members join a thread's roster, and leave it. */

const BOUNCED_CHARACTERS = 500;

/** Each reason why a member leaves, with how it is put to the others and to the member. */
const DEPARTURES = {
  agreement: { toOthers: "shut down", toMember: "You shut down." },
  person: { toOthers: "was stopped by a person", toMember: "You were stopped by a person." },
  removal: { toOthers: "was removed from the team file", toMember: "You were removed from the team file." },
};

/** The `spawn_teammate` tool. */
export function spawn(
  { team, job, member: maker }: Actor,
  { name, role, prompt }: Extract<Operation, { type: "spawn" }>,
): string {
  if (maker.name !== LEAD) throw new Refusal("forbidden", "Only the lead can spawn a teammate.");
  const seat = findSeat(team, job.thread, name);
  if (seat && isActive(seat))
    throw new Refusal("conflict", `${name} is already on the team. Give it work with send_message.`);
  if (seat?.row?.stopped_by === "person")
    throw new Refusal("forbidden", `A person stopped ${name}, and only a person can revive it.`);
  const member = admit(team, { ...within(job, name), thread: job.thread }, { name, role }, lineageOf(maker));
  delegate(team, job, member, { from: maker.name, content: prompt });
  return `${seat ? "Revived" : "Spawned"} ${name}, and gave it your prompt. Its report will come as mail: end your turn to wait for it.`;
}

/** POST /members. Returns whether the member is new. */
export function addMember(team: TeamStore, thread: string, input: NewMember): boolean {
  const seat = findSeat(team, thread, input.name);
  if (seat && isActive(seat))
    throw new Refusal("conflict", `${input.name} is already an active member of this thread.`);
  touchThread(team, thread);
  admit(team, { thread, member: input.name }, input, []);
  if (input.prompt !== undefined) {
    openJob(team, {
      spec: JobSpec.parse({ content: input.prompt, thread, to: input.name }),
      origin: { type: "api" },
    });
  }
  return seat === null;
}

function admit(
  team: TeamStore,
  subject: Subject & { thread: string },
  { name, role, instructions }: NewMember,
  makers: string[],
): MemberRow {
  const { thread } = subject;
  const seats = roster(team, thread);
  const limit = team.config.limits.members;
  if (seats.filter(isActive).length >= limit) {
    throw new Refusal(
      "conflict",
      `The thread has ${limit} members, which is its limit (limits.members). Use one of those, or shut one down.`,
    );
  }
  const seat = seats.find((other) => other.name === name);
  const member = enlist(team, seat ?? { thread, name, row: null });
  if (!seat || member.added) {
    member.added = {
      role: role ?? member.added?.role ?? name,
      instructions: instructions ?? member.added?.instructions ?? "",
    };
  }
  Object.assign(member, { makers, stopped_by: null });
  team.unsettled.threads.add(thread);
  team.emit("member.spawned", subject, {
    name,
    role: member.added?.role ?? seat?.role,
    revived: seat !== undefined,
  });
  return member;
}

/**
 * Shuts a member down. It keeps its history. A person's stop outranks an agreed one. `askedIn` is the job in which an
 * agreed one was asked for.
 */
export function shutDown(
  team: TeamStore,
  member: MemberRow,
  by: "agreement" | "person",
  askedIn?: string,
): void {
  const wasActive = member.stopped_by === null;
  if (member.stopped_by !== "person") member.stopped_by = by;
  if (!wasActive) return;
  team.emit("member.status", { thread: member.thread, member: member.name }, { status: "shutdown", by });
  relieve(team, member, by, askedIn);
}

/** Takes all work from a member that is no longer active, and tells those who were counting on it. */
export function relieve(
  team: TeamStore,
  member: MemberRow,
  cause: keyof typeof DEPARTURES,
  askedIn?: string,
): void {
  const { name, thread } = member;
  const news = `${name} ${DEPARTURES[cause].toOthers}`;
  for (const job of openJobsIn(team, thread).filter(({ owner }) => owner === name)) {
    failJob(team, job, {
      code: "owner_stopped",
      message: `Its owner ${news}. Revive it with POST /members, or address the job to another.`,
    });
  }
  const cutShort = jobsInHand(team, member).filter((jobId) => jobId !== askedIn);
  removeSubagents(team, thread, (subagent) => subagent.maker === name);
  dropRequests(team, member);
  for (const run of runsOf(team, member)) stopRun(team, run, `${news}.`);
  reportUnfinished(team, member, news, cutShort);
  for (const mail of team.unreadMail.where("member_id = ?", member.id)) bounce(team, mail, news);
  team.toMembers.put(member.id, {
    type: "halt",
    through_seq: team.sequence.next(),
    reason: DEPARTURES[cause].toMember,
  });
  recheckThread(team, thread);
}

/** The jobs that a member is in a query for, or will return to when its request or run ends. */
function jobsInHand(team: TeamStore, member: MemberRow): string[] {
  const awaited = [...requestsOf(team, member), ...runsOf(team, member)].map(({ record }) => record.job_id);
  return member.job_id === null ? awaited : [member.job_id, ...awaited];
}

function dropRequests(team: TeamStore, { name, thread }: MemberRow): void {
  const pending = pendingInThread(team, thread);
  const involved = pending.filter(({ record }) => record.from === name || record.to === name);
  cancelRequests(team, involved);
  for (const request of involved) tellAskers(team, request);
}

/**
 * Reports what a leaving member did not finish. `cutShort` leaves out the job in which an agreed shutdown was asked
 * for, since whoever asked is told anyway.
 */
function reportUnfinished(team: TeamStore, member: MemberRow, news: string, cutShort: string[]): void {
  const lines = new Map(cutShort.map((jobId) => [jobId, [`${news} before it had finished.`]]));
  if (member.job_id !== null)
    lines.set(member.job_id, [...(lines.get(member.job_id) ?? []), ...member.report]);
  if (member.task_id !== null) {
    const { job_id } = team.tasks.require(member.task_id).record;
    lines.set(job_id, [...(lines.get(job_id) ?? []), loseClaim(team, member, news)]);
  }
  if (member.job_id !== null) goIdle(team, member);
  for (const [jobId, texts] of lines) {
    if (texts.length > 0) report(team, team.jobs.require(jobId), member.name, texts.join("\n\n"), true);
  }
}

/** Unread mail goes back to its sender. A report goes on to the owner. */
function bounce(team: TeamStore, mail: UnreadMailRow, news: string): void {
  const { id, type, from, to, job_id, content, notification } = mail.envelope;
  const job = team.jobs.require(job_id);
  closeMail(team, mail);
  team.emit("mail.bounced", within(job, to), { id, from, to });
  const owner = findActive(team, job.thread, job.owner);
  if (notification?.source === "report" && owner)
    notify(team, job, owner, { ...notification, from, content });
  const sender = type === "message" ? findActive(team, job.thread, from) : null;
  const text = `Your message was not read, because ${news}. It began: ${clip(content, BOUNCED_CHARACTERS)}`;
  if (sender)
    notify(team, job, sender, {
      source: "report",
      subject_id: id,
      failed: true,
      from: SYSTEM,
      content: text,
    });
}
