import { newId } from "../../records/ids.ts";
import type { JobError } from "../../records/jobs.ts";
import type { SubagentContext } from "../../records/members.ts";
import type { MemberCommand, Operation } from "../../records/rpc/teammate.ts";
import { isBlank } from "../../util/text.ts";
import { chargeLostCall } from "../jobs/spending.ts";
import { leaveLine } from "../permits/slots.ts";
import type { JobRow, MemberRow } from "../storage/rows.ts";
import { type Actor, type TeamStore, within } from "../storage/store.ts";
import { closeMail, notify, sendMail } from "./mail.ts";
import { enlist, findActive, findMember, lineageOf } from "./roster.ts";

/** A subagent is a member with no seat on the roster, which lives for one query. */

/** The `subagent` tool. */
export function startSubagent(
  { team, job, member }: Actor,
  call_id: string,
  { prompt, worktree, tools, read_only }: Extract<Operation, { type: "start_subagent" }>,
): string {
  const context = { maker: member.name, call_id, job_id: job.id, worktree, tools, read_only };
  const subagent = addSubagent(team, job, newId("sub").slice(0, 12), context);
  team.emit("subagent.started", within(job, member.name), { name: subagent.name, call_id });
  sendMail(team, job, subagent, { type: "message", from: member.name, content: prompt });
  return `Started ${subagent.name}.`;
}

/** Adds a subagent's row. Its name is `maker/label`, and the slash keeps that apart from any member's. */
export function addSubagent(
  team: TeamStore,
  job: JobRow,
  label: string,
  context: SubagentContext,
): MemberRow {
  const maker = findMember(team, job.thread, context.maker);
  const subagent = enlist(team, { thread: job.thread, name: `${context.maker}/${label}`, row: null });
  subagent.makers = maker ? lineageOf(maker) : [context.maker];
  subagent.subagent = context;
  return subagent;
}

/** Sends a subagent's summary to its maker, as the result of the call that made it. */
export function endSubagent(
  { team, job, member }: Actor,
  context: SubagentContext,
  text: string,
  error: JobError | null,
): void {
  const summary = isBlank(text) ? "It gave no summary." : `Its summary:\n${text}`;
  const content = error
    ? `Failed: the subagent did not finish. ${error.message} ${summary}`
    : `The subagent finished. ${summary}`;
  const maker = findActive(team, job.thread, context.maker);
  const about = { source: "subagent", subject_id: context.call_id, failed: error !== null } as const;
  if (maker) notify(team, job, maker, { ...about, from: member.name, content });
  team.emit("subagent.ended", within(job, context.maker), {
    name: member.name,
    call_id: context.call_id,
    error,
  });
  retireSubagent(team, member, context);
}

export function removeSubagents(
  team: TeamStore,
  thread: string,
  matches: (context: SubagentContext) => boolean,
): void {
  for (const member of team.members.where("thread = ? AND instr(name, '/') > 0", thread)) {
    if (member.subagent && matches(member.subagent)) retireSubagent(team, member, member.subagent);
  }
}

/** Forgets a member, and has its object erase itself. */
export function eraseMember(team: TeamStore, member: MemberRow): void {
  forgetMember(team, member, { type: "erase" });
}

/** Has the objects of a job's ended subagents, or with null every job's, erase themselves. Returns their ids. */
export function eraseEndedSubagents(team: TeamStore, jobId: string | null): string[] {
  const query = "DELETE FROM ended_subagents WHERE job_id = ?1 RETURNING member_id";
  const ended =
    jobId === null
      ? team.db.all<{ member_id: string }>("DELETE FROM ended_subagents RETURNING member_id")
      : team.db.all<{ member_id: string }>(query, jobId);
  for (const { member_id } of ended) team.toMembers.put(member_id, { type: "erase" });
  return ended.map(({ member_id }) => member_id);
}

/**
 * Stops a subagent. Its object keeps its transcript for as long as the job is kept, so that the job can be recorded.
 */
function retireSubagent(team: TeamStore, member: MemberRow, { job_id }: SubagentContext): void {
  team.db.run(
    "INSERT INTO ended_subagents (job_id, name, member_id) VALUES (?, ?, ?)",
    job_id,
    member.name,
    member.id,
  );
  forgetMember(team, member, {
    type: "halt",
    through_seq: Number.MAX_SAFE_INTEGER,
    reason: "Your work has ended.",
  });
}

function forgetMember(team: TeamStore, member: MemberRow, lastCommand: MemberCommand): void {
  chargeLostCall(team, member);
  leaveLine(team, member);
  for (const mail of team.unreadMail.where("member_id = ?", member.id)) closeMail(team, mail);
  if (member.job_id !== null) team.unsettled.jobs.add(member.job_id);
  team.toQueue.clear(member.id);
  team.toMembers.clear(member.id);
  team.toMembers.put(member.id, lastCommand);
  team.members.delete(member);
}
