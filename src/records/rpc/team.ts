import * as z from "zod";
import type { Result } from "../../util/errors.ts";
import type { EventBody } from "../event-types.ts";
import type { TeamEvent } from "../events.ts";
import type { TeamIdentity } from "../ids.ts";
import { Job, type JobOrigin, type JobSpec, type JobStatus, type Steering } from "../jobs.ts";
import type { MessageEnvelope } from "../mail.ts";
import { type NewMember, TeamMember, type Thread } from "../members.ts";
import type { MemberPrompt, Message } from "../messages.ts";
import type { Page, PageQuery } from "../page.ts";
import type {
  Decision,
  RequestRecord,
  RequestStatus,
  RuntimeTaskState,
  RuntimeTaskStatus,
} from "../requests.ts";
import type { NewTask, TaskEdit, TaskRecord } from "../tasks.ts";
import type { VersionedConfig } from "../team-file/config.ts";
import type { ConfigChange, ConfigOutcome, TeamVersion } from "../versions.ts";
import type { Layer } from "../workspace.ts";
import type { JobArchive } from "./recording.ts";
import type { MemberAddress } from "./teammate.ts";

export const TeamStatus = z
  .object({ members: z.array(TeamMember), jobs: z.array(Job) })
  .meta({ id: "Status" });
export type TeamStatus = z.infer<typeof TeamStatus>;

/** The same key gives the same job. With another fingerprint it is a conflict. */
export interface Idempotency {
  key: string;
  fingerprint: string;
}

export interface JobOpening {
  spec: JobSpec;
  origin: JobOrigin;
  idempotency?: Idempotency;
  retry_of?: string;
  /** The caller's W3C header, which makes the job a part of its trace. */
  traceparent?: string | undefined;
  /** The team's revision, if this request has just read it from D1. It spares Team a query of its own. */
  revision?: string | null | undefined;
}

export interface Filter {
  thread?: string;
  job_id?: string;
}

/** Someone outside who decides or acts: a key's name, or a channel's user. */
export type Person = string;

/** What the Worker asks of a Team object. Before `applyConfig` and after `erase`, all answer `not_found`. */
export interface TeamApi {
  /** The version rises only if the file differs. Returns once working members know of new deny rules. */
  applyConfig(identity: TeamIdentity, change: ConfigChange): Promise<Result<ConfigOutcome>>;
  /** Without a number, the version in force. */
  readVersion(version?: number): Promise<Result<TeamVersion>>;
  listVersions(query: PageQuery): Promise<Result<Page<TeamVersion>>>;
  readConfig(): Promise<Result<VersionedConfig>>;
  /** Erases the team, its members, its workspace and its D1 rows. Once begun, it finishes by itself. */
  erase(): Promise<Result<null>>;
  /** Returns once D1 holds the team's tasks and usage so far, so that a reader sees its own writes. */
  flushRecords(): Promise<Result<null>>;
  status(filter: Filter): Promise<Result<TeamStatus>>;

  openJob(opening: JobOpening): Promise<Result<Job>>;
  /** The job that an idempotency key has opened, if any. */
  findJob(idempotency: Idempotency): Promise<Result<Job | null>>;
  /** Waits up to `waitSeconds` for the job to end or need input. */
  readJob(id: string, waitSeconds: number): Promise<Result<Job>>;
  listJobs(query: PageQuery & Filter & { status?: JobStatus; user?: string }): Promise<Result<Page<Job>>>;
  steerJob(id: string, steering: Steering, idempotency?: Idempotency): Promise<Result<Job>>;
  retryJob(id: string, idempotency?: Idempotency): Promise<Result<Job>>;
  /** What a recording of an ended job is built from. */
  readArchive(id: string): Promise<Result<JobArchive>>;
  /** Opens a job that grades an ended one. */
  gradeJob(id: string, rubric: string): Promise<Result<Job>>;
  /** Cancelling a job that has ended changes nothing, and returns it. */
  cancelJob(id: string, by: Person): Promise<Result<Job>>;

  /** Runs the channel's action that `type` names. The other fields are its input. */
  trigger(trigger: { type: string }): Promise<Result<unknown>>;

  /** For a stream, `fetch` with a WebSocket upgrade gives WatchMessages. */
  listEvents(
    query: PageQuery & Filter & { after?: number; max_bytes?: number },
  ): Promise<Result<Page<TeamEvent>>>;
  /** Logs an event. One of type `memory.*` also makes working members read their memory again. */
  announce(event: EventBody): Promise<Result<null>>;

  listThreads(query: PageQuery): Promise<Result<Page<Thread>>>;
  deleteThread(key: string): Promise<Result<null>>;
  /** The layer in which to read a thread's files. None if it sees the team's files as they are. */
  layerOf(thread: string): Promise<Result<Layer | undefined>>;
  /** The layer in which to write a thread's files, which starts the thread. None if the workspace is shared. */
  openLayer(thread: string): Promise<Result<Layer | undefined>>;

  listMembers(thread: string, query: PageQuery): Promise<Result<Page<TeamMember>>>;
  readMember(thread: string, name: string): Promise<Result<TeamMember>>;
  /** Adds a member, or revives one that was shut down. `job_id` is the job that a `prompt` opened. */
  addMember(thread: string, member: NewMember): Promise<Result<{ member: TeamMember; created: boolean }>>;
  stopMember(thread: string, name: string, by: Person): Promise<Result<TeamMember>>;
  listInbox(thread: string, name: string, query: PageQuery): Promise<Result<Page<MessageEnvelope>>>;
  /** For the reads that a member answers itself: see MemberReads. */
  locateMember(thread: string, name: string): Promise<Result<MemberAddress>>;

  /** Tasks are read from D1, after `flushRecords`. */
  createTask(thread: string, task: NewTask): Promise<Result<TaskRecord>>;
  editTask(id: string, edit: TaskEdit): Promise<Result<TaskRecord>>;

  listRequests(query: PageQuery & Filter & { status?: RequestStatus }): Promise<Result<Page<RequestRecord>>>;
  readRequest(id: string): Promise<Result<RequestRecord>>;
  decideRequest(id: string, decision: Decision, by: Person): Promise<Result<RequestRecord>>;

  listRuntimeTasks(
    query: PageQuery & Filter & { status?: RuntimeTaskStatus },
  ): Promise<Result<Page<RuntimeTaskState>>>;
  readRuntimeTask(id: string): Promise<Result<RuntimeTaskState>>;
  readRuntimeTaskOutput(id: string): Promise<Result<string>>;
}

/** What the Worker asks of a Teammate object, named by `MemberAddress.member_id`. */
export interface MemberReads {
  listMessages(query: PageQuery): Promise<Result<Page<Message>>>;
  /** The prompt in use, or the one that the member would start with. */
  readPrompt(address: MemberAddress): Promise<Result<MemberPrompt>>;
  /**
   * A journal waits a moment for more entries before it is sent. This sends it now, so that Team knows what the
   * member has read.
   */
  flushJournal(): Promise<Result<null>>;
}
