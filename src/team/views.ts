import type { TeamEvent } from "../records/events.ts";
import type { Job } from "../records/jobs.ts";
import type { MessageEnvelope } from "../records/mail.ts";
import type { TeamMember, Thread } from "../records/members.ts";
import { mapPage, numericCursor, type Page, type PageQuery, takePage } from "../records/page.ts";
import type { Filter, TeamStatus } from "../records/rpc/team.ts";
import type { MemberAddress } from "../records/rpc/teammate.ts";
import { INPUT_LIMITS, TEAM_LIMITS } from "../util/limits.ts";
import { clip, isoTime } from "../util/text.ts";
import { findSeat, profileOf, roster, type Seat, statusOf } from "./members/roster.ts";
import type { JobRow, ThreadRow } from "./storage/rows.ts";
import type { TeamStore } from "./storage/store.ts";
import { activityText, jobWaits, memberWaits } from "./waits.ts";

/** The stored records as the API shows them. */

export function jobView(team: TeamStore, job: JobRow): Job {
  const { id, status, thread, owner, error, usage, created_at, ended_at } = job;
  const { spec, origin, finish, result, warnings = [], retry_of = null } = team.jobTexts.require(id);
  return {
    id,
    status,
    thread,
    owner,
    user: spec.user ?? null,
    content: spec.content,
    result,
    output: ended_at === null ? null : (finish?.output ?? null),
    error,
    team_version: job.team_version ?? null,
    retry_of,
    warnings,
    cancelled_by: job.cancelled_by ?? null,
    waiting_on: jobWaits(team, job),
    usage,
    origin,
    metadata: spec.metadata,
    created_at: isoTime(created_at),
    ended_at: ended_at === null ? null : isoTime(ended_at),
  };
}

export function memberView(team: TeamStore, { name, thread, role, row }: Seat): TeamMember {
  return {
    name,
    thread,
    role,
    status: statusOf(row),
    job_id: row?.job_id ?? null,
    activity: row?.job_id ? activityText(row.activity) : null,
    unread: row ? team.unreadMail.count("member_id = ?", row.id) : 0,
    todos: row?.todos ?? [],
    waiting_on: row ? memberWaits(team, row) : [],
  };
}

/** A roster is short and partly unstored, so its cursor is a position in it. */
export function memberPage(team: TeamStore, thread: string, query: PageQuery): Page<TeamMember> {
  const { direction, start } = numericCursor(query);
  const all = [...roster(team, thread).entries()];
  const rest = direction === "ASC" ? all.slice(start + 1) : all.slice(0, start).reverse();
  return mapPage(
    takePage(rest, query.limit, ([position]) => position),
    ([, seat]) => memberView(team, seat),
  );
}

export function threadView(team: TeamStore, { id, created_at, last_active_at }: ThreadRow): Thread {
  const open_jobs = team.jobs.count("thread = ? AND ended_at IS NULL", id);
  return { key: id, created_at: isoTime(created_at), last_active_at: isoTime(last_active_at), open_jobs };
}

/**
 * The working members and open jobs. Jobs' contents are shortened, so that a full team's status still fits in one
 * answer.
 */
export function statusView(team: TeamStore, { thread }: Filter): TeamStatus {
  const isShown = (row: { thread: string }): boolean => thread === undefined || row.thread === thread;
  const working = team.members.where("job_id IS NOT NULL").filter(isShown);
  const characters = Math.floor(INPUT_LIMITS.pageBytes / TEAM_LIMITS.openJobs);
  const shortView = (job: JobRow): Job => {
    const view = jobView(team, job);
    // A slice of a string keeps the whole in memory, and a clone of it does not.
    return { ...view, content: structuredClone(clip(view.content, characters)) };
  };
  return {
    members: working
      .flatMap((row) => findSeat(team, row.thread, row.name) ?? [])
      .map((seat) => memberView(team, seat)),
    jobs: team.jobs.where("ended_at IS NULL").filter(isShown).map(shortView),
  };
}

export function eventPage(
  team: TeamStore,
  query: PageQuery & Filter & { after?: number; max_bytes?: number },
): Page<TeamEvent> {
  const job = query.job_id === undefined ? undefined : team.jobs.get(query.job_id);
  if (query.job_id !== undefined && !job) return { data: [], next_cursor: null };
  const after = Math.max(query.after ?? 0, (job?.first_event_seq ?? 1) - 1);
  return team.events.page(query, { after, through: job?.last_event_seq ?? team.events.lastSeq });
}

/** A member's unread mail. */
export function inboxPage(team: TeamStore, { row }: Seat, query: PageQuery): Page<MessageEnvelope> {
  return team.unreadMail.page(query, { member_id: row?.id ?? "" }, (mail) => mail.envelope);
}

/**
 * Where to find a member's object. One that has never been used has none, and is given the name of one that is
 * always empty.
 */
export function addressOf(team: TeamStore, { thread, name, row }: Seat): MemberAddress {
  const identity = { ...team.identity, member_id: row?.id ?? `${team.identity.team_id}.unused` };
  const is_alone = roster(team, thread).length === 1;
  return { ...team.versionedConfig, identity, profile: profileOf(team, thread, name, row), is_alone };
}
