import { newId } from "../../records/ids.ts";
import type { MemberProfile, MemberStatus } from "../../records/members.ts";
import { LEAD } from "../../records/names.ts";
import type { PlanGate } from "../../records/rpc/teammate.ts";
import type { ClaimPolicy } from "../../records/tasks.ts";
import { configuredMembers, memberConfig } from "../../records/team-file/config.ts";
import { Refusal } from "../../util/errors.ts";
import type { JobRow, MemberRow } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";

/** A place on a thread's roster. `row` is null for a configured member that has never been used. */
export interface Seat extends ClaimPolicy {
  thread: string;
  row: MemberRow | null;
}

/** The configured members in the file's order, then those added since. Subagents are not on it. */
export function roster(team: TeamStore, thread: string): Seat[] {
  const rows = new Map(team.members.where("thread = ?", thread).map((row) => [row.name, row]));
  const names = new Set([...configuredMembers(team.config).map((member) => member.name), ...rows.keys()]);
  return [...names].flatMap((name) => seatFrom(team, thread, name, rows.get(name) ?? null) ?? []);
}

export function findSeat(team: TeamStore, thread: string, name: string): Seat | null {
  return seatFrom(team, thread, name, findMember(team, thread, name) ?? null);
}

export function requireSeat(team: TeamStore, thread: string, name: string): Seat {
  const seat = findSeat(team, thread, name);
  if (seat) return seat;
  const names = roster(team, thread)
    .filter(isActive)
    .map((other) => other.name);
  throw new Refusal(
    "not_found",
    `The team has no member named ${name}. Its members are: ${names.join(", ")}.`,
  );
}

/** The row of a member that can be given something. */
export function requireActive(team: TeamStore, thread: string, name: string): MemberRow {
  const seat = requireSeat(team, thread, name);
  if (isActive(seat)) return enlist(team, seat);
  const remedy =
    seat.row?.stopped_by === "person"
      ? "was stopped by a person. Only POST /members can revive it."
      : "is shut down. The lead's spawn_teammate, or POST /members, revives it.";
  throw new Refusal("conflict", `${name} ${remedy}`);
}

/** The row of a member that has been used and can be given something, if there is one. */
export function findActive(team: TeamStore, thread: string, name: string | null): MemberRow | null {
  const seat = name === null ? null : findSeat(team, thread, name);
  return seat && isActive(seat) ? seat.row : null;
}

export function findMember(team: TeamStore, thread: string, name: string): MemberRow | undefined {
  return team.members.first("thread = ? AND name = ?", thread, name);
}

export function isActive(seat: Seat): boolean {
  return !seat.row?.stopped_by;
}

/** Whether a member may work: it is a subagent, or is on the roster and not shut down. */
export function isServing(team: TeamStore, member: MemberRow): boolean {
  if (member.subagent) return true;
  const seat = seatFrom(team, member.thread, member.name, member);
  return seat !== null && isActive(seat);
}

export function statusOf(row: MemberRow | null): MemberStatus {
  if (row?.stopped_by) return "shutdown";
  return row?.job_id ? "working" : "idle";
}

/** A seat's row, made now if this is its first use. */
export function enlist(team: TeamStore, seat: Pick<Seat, "thread" | "name" | "row">): MemberRow {
  seat.row ??=
    findMember(team, seat.thread, seat.name) ?? team.members.add(newMember(team, seat.thread, seat.name));
  return seat.row;
}

function newMember(team: TeamStore, thread: string, name: string): MemberRow {
  return {
    id: newId("mbr"),
    seq: team.sequence.next(),
    thread,
    name,
    added: null,
    makers: [],
    subagent: null,
    stopped_by: null,
    job_id: null,
    query_id: null,
    ended_query_id: null,
    activity: null,
    permit: null,
    journal_seq: 0,
    task_id: null,
    report: [],
    todos: [],
  };
}

export function lineageOf({ name, makers, subagent }: MemberRow): string[] {
  return subagent ? makers : [name, ...makers];
}

export function profileOf(
  team: TeamStore,
  thread: string,
  name: string,
  row: MemberRow | null,
): MemberProfile {
  const configured = memberConfig(team.config, name);
  return {
    name,
    thread,
    role: seatFrom(team, thread, name, row)?.role ?? "subagent",
    instructions: configured?.instructions ?? row?.added?.instructions ?? "",
    lineage: row ? lineageOf(row) : [name],
    subagent: row?.subagent ?? null,
  };
}

/**
 * Who must approve the member's plan, if anyone. It inherits its makers' gates, until its plan or theirs is approved
 * in this job.
 */
export function gateOf(team: TeamStore, member: MemberRow, job: JobRow): PlanGate {
  // A subagent cannot submit a plan, so its gate never opens.
  if (member.subagent?.read_only) return "human";
  let gate: PlanGate = null;
  for (const name of lineageOf(member)) {
    if (participantOf(job, name)?.is_plan_approved) break;
    const approver = memberConfig(team.config, name)?.plan_approval;
    // A lead that is itself behind a gate cannot open one for a member that it made.
    if (approver && (approver === "human" || name === LEAD)) return "human";
    gate ??= approver ?? null;
  }
  return gate;
}

/** A member's place in a job, if it has one. Only own properties count, since "constructor" is a valid name. */
export function participantOf(
  { participants }: JobRow,
  name: string,
): JobRow["participants"][string] | undefined {
  return Object.hasOwn(participants, name) ? participants[name] : undefined;
}

function seatFrom(team: TeamStore, thread: string, name: string, row: MemberRow | null): Seat | null {
  const configured = memberConfig(team.config, name);
  // A member that was removed from the team file keeps its row and history, but has no seat.
  if (!configured && !row?.added) return null;
  const role = configured?.role ?? row?.added?.role ?? name;
  return { thread, name, role, may_claim: [configured?.may_claim ?? []].flat(), row };
}
