import type { Sql } from "../../platform/database.ts";
import type { Env } from "../../platform/env.ts";
import type { EventData, EventType } from "../../records/event-types.ts";
import type { TeamEvent } from "../../records/events.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { Job, JobStatus, Steering } from "../../records/jobs.ts";
import { LEAD } from "../../records/names.ts";
import type { Page } from "../../records/page.ts";
import type { Decision, RequestRecord } from "../../records/requests.ts";
import type { Idempotency, JobOpening, Person } from "../../records/rpc/team.ts";
import type { Assignment } from "../../records/rpc/teammate.ts";
import type { NewTask } from "../../records/tasks.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import type { Layer } from "../../records/workspace.ts";
import type { Result } from "../../util/errors.ts";
import { INPUT_LIMITS, MB } from "../../util/limits.ts";
import { openTaskJob } from "../board/edits.ts";
import { spentByUser } from "../copies.ts";
import { decide } from "../jobs/decisions.ts";
import { findJob, jobContext, openJob, requireJob, steerJob } from "../jobs/jobs.ts";
import { openLayer } from "../jobs/layers.ts";
import { pendingIn, requireRequest } from "../jobs/requests.ts";
import { openJobsIn, touchThread } from "../jobs/threads.ts";
import { findMember, profileOf } from "../members/roster.ts";
import { discardFiles, keepFilesFor } from "../outboxes/cleanup.ts";
import { settle } from "../settle.ts";
import type { JobRow } from "../storage/rows.ts";
import { type TeamStore, within } from "../storage/store.ts";
import { eventPage, jobView } from "../views.ts";

/**
 * All that a channel may do inside a Team. Nothing here awaits: actions and event listeners run inside the
 * Team's transaction, so what they store commits with the change that caused it, or not at all.
 */
export interface TeamPort {
  readonly env: Env;
  readonly identity: TeamIdentity;
  readonly config: TeamConfig;
  /** For the channel's own tables. */
  readonly sql: Sql;
  /** The `seq` of the newest event. */
  readonly lastEventSeq: number;

  /** Opens a job, or returns the one that its idempotency key has opened. Only its owner is told `background`. */
  openJob(opening: JobOpening, background?: string[]): Job;
  /** Opens a job for one task. Whoever takes the task owns the job. */
  openTaskJob(opening: JobOpening, task: NewTask): Job;
  steer(jobId: string, steering: Steering & { user?: string }): void;
  /** Settles a pending request. The channel has checked that `by` may. */
  decide(requestId: string, decision: Decision, by: Person): void;

  /** Null once the job has been erased. */
  job(id: string): Job | null;
  /** Cheaper than `job`. */
  statusOf(jobId: string): JobStatus | null;
  /** What a job was opened with. */
  openingOf(jobId: string): JobOpening | null;
  findJob(idempotency: Idempotency): Job | null;
  openJobsIn(thread: string): Job[];
  /** A page of a job's events, oldest first. */
  eventsOf(jobId: string, cursor?: string): Page<TeamEvent>;
  request(id: string): RequestRecord;
  pendingRequests(jobId: string): RequestRecord[];
  /** What the jobs of one user have cost the team in this UTC day, in dollars. */
  spentByUser(user: string): number;
  /** The job and its owner, as a tool that is called on the owner's behalf sees them. */
  ownerOf(jobId: string): Pick<Assignment, "profile" | "job">;

  /** Has the job's calls to the outside carry a `traceparent` of this trace. */
  trace(jobId: string, traceId: string): void;
  /** Marks a thread as in use, so that retention counts from now. */
  touchThread(thread: string): void;
  /** The `layer` to write a thread's files with. None if the team's workspace is shared. */
  openLayer(thread: string): Layer | undefined;
  /**
   * Notes that workspace files came with a job, and go when it does. With no job, they are deleted now, from `layer`
   * too.
   */
  keepFiles(jobId: string | null, paths: string[], layer?: Layer): void;
  emit<Type extends EventType>(type: Type, jobId: string | null, data: EventData[Type]): void;

  /** Stores an item, to be sent after the commit. Each lane keeps its order. See `sender`. */
  enqueue(lane: string, item: { type: string }): void;
  /** Drops all but the newest `keep` of the items that wait in a lane, and returns how many it dropped. */
  trimLane(lane: string, keep: number): number;
  /** Drops what a lane has not sent. */
  clearLane(lane: string): void;

  /**
   * Runs `work`. If it throws a Refusal, only its own changes are undone, and the refusal is returned. Not for
   * `onEvent`.
   */
  attempt<T>(work: () => T): Result<T>;
  /** For a sender, which runs outside any transaction. It does nothing once the team is being erased. */
  transaction(work: () => void): void;
}

export function portOf(team: TeamStore): TeamPort {
  const view = (job: JobRow | null | undefined): Job | null => (job ? jobView(team, job) : null);
  return {
    env: team.env,
    sql: team.db,
    get identity() {
      return team.identity;
    },
    get config() {
      return team.config;
    },
    get lastEventSeq() {
      return team.events.lastSeq;
    },

    openJob: (opening, background) => jobView(team, openJob(team, opening, background)),
    openTaskJob(opening, task) {
      return jobView(team, team.jobs.require(openTaskJob(team, opening, task).record.job_id));
    },
    steer: (jobId, steering) => steerJob(team, requireJob(team, jobId), steering),
    decide: (requestId, decision, by) => decide(team, requireRequest(team, requestId), decision, by),

    job: (id) => view(team.jobs.get(id)),
    statusOf: (jobId) => team.jobs.get(jobId)?.status ?? null,
    openingOf(jobId) {
      const texts = team.jobTexts.get(jobId);
      return texts ? { spec: texts.spec, origin: texts.origin, traceparent: texts.traceparent } : null;
    },
    findJob: (idempotency) => view(findJob(team, idempotency)),
    openJobsIn: (thread) => openJobsIn(team, thread).map((job) => jobView(team, job)),
    eventsOf: (job_id, cursor) =>
      eventPage(team, { job_id, cursor, order: "asc", limit: INPUT_LIMITS.pageSize, max_bytes: MB }),
    request: (id) => requireRequest(team, id).record,
    pendingRequests: (jobId) => pendingIn(team, jobId).map(({ record }) => record),
    spentByUser: (user) => spentByUser(team, user),
    ownerOf(jobId) {
      const job = requireJob(team, jobId);
      const name = job.owner ?? LEAD;
      const profile = profileOf(team, job.thread, name, findMember(team, job.thread, name) ?? null);
      return { profile, job: jobContext(team, job) };
    },

    trace(jobId, traceId) {
      team.jobTexts.require(jobId).trace_id = traceId;
    },
    touchThread: (thread) => touchThread(team, thread),
    openLayer: (thread) => openLayer(team, thread),
    keepFiles: (jobId, paths, layer) =>
      jobId === null ? discardFiles(team, paths, layer) : keepFilesFor(team, requireJob(team, jobId), paths),
    emit: (type, jobId, data) => team.emit(type, jobId === null ? {} : within(requireJob(team, jobId)), data),

    enqueue: (lane, item) => team.toOutside.put(lane, item),
    trimLane: (lane, keep) => team.toOutside.trim(lane, keep, 0),
    clearLane: (lane) => team.toOutside.clear(lane),

    attempt: (work) => team.attempt(work),
    transaction(work) {
      if (team.isErasing.value) return;
      team.db.transaction(() => {
        work();
        settle(team);
      });
    },
  };
}
