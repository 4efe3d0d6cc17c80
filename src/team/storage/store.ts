import { Catalog } from "../../model/catalog.ts";
import { Database } from "../../platform/database.ts";
import type { Env } from "../../platform/env.ts";
import { Outbox, type Transport } from "../../platform/outbox.ts";
import { Sequence } from "../../platform/sequence.ts";
import { StoredValue } from "../../platform/stored-value.ts";
import { Table } from "../../platform/table.ts";
import { Timers } from "../../platform/timers.ts";
import type { EventBody, EventData, EventType } from "../../records/event-types.ts";
import type { TeamEvent, WatchMessage } from "../../records/events.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { MemberCommand, QueuedNotification } from "../../records/rpc/teammate.ts";
import type { TeamConfig, VersionedConfig } from "../../records/team-file/config.ts";
import { failed, type Result } from "../../util/errors.ts";
import { copiesFor } from "../copies.ts";
import { LiveEvents } from "../live.ts";
import type { EgressItem } from "../outboxes/egress.ts";
import {
  D1_LANE,
  d1Transport,
  memberTransport,
  queueTransport,
  type RecordWrite,
} from "../outboxes/transports.ts";
import type { Throttle } from "../permits/throttle.ts";
import { EventLog, type Subject } from "./event-log.ts";
import { InputCache } from "./input-cache.ts";
import { ModelCalls } from "./model-calls.ts";
import type {
  JobRow,
  JobTextRow,
  MemberRow,
  RequestRow,
  RunRow,
  TaskRow,
  ThreadRow,
  UnreadMailRow,
} from "./rows.ts";

export type TimerKind = "deadline" | "expiry" | "resend" | "usage" | "late_usage" | "line" | "retention";

export interface StoredConfig extends VersionedConfig {
  identity: TeamIdentity;
}

/** The deployment's channels, as a Team sees them. It knows none by name. */
export interface TeamChannels {
  egress: Transport<EgressItem>;
  /** Runs one of a channel's actions. */
  perform(trigger: { type: string }): unknown;
  onEvent(event: TeamEvent): void;
  onThreadDeleted(thread: string): void;
  onJobDeleted(jobId: string): void;
}

/** What a store calls that is built on top of it. */
interface Wiring {
  onTimer(kind: TimerKind, subject: string): void;
  openChannels(team: TeamStore): TeamChannels;
  broadcast(message: WatchMessage): void;
}

/** An active member, acting in an open job. */
export interface Actor {
  team: TeamStore;
  job: JobRow;
  member: MemberRow;
}

/** Where a task stands for scheduling. */
export type Stage = "blocked" | "ready" | "held" | "parked" | "closed";

export function stageOf({ record, is_parked }: TaskRow): Stage {
  if (record.status === "completed" || record.status === "cancelled") return "closed";
  if (record.status === "in_progress") return "held";
  if (is_parked) return "parked";
  return record.blocked_by.length > 0 ? "blocked" : "ready";
}

/** All that a Team stores. Team's decisions are functions over it, and never await. */
export class TeamStore {
  readonly env: Env;
  readonly db: Database;
  readonly catalog: Catalog;
  readonly sequence: Sequence;
  readonly timers: Timers<TimerKind>;
  readonly events: EventLog;
  readonly live: LiveEvents;
  readonly inputs = new InputCache(this);

  readonly storedConfig: StoredValue<StoredConfig | null>;
  readonly isErasing: StoredValue<boolean>;
  readonly memoryVersion: StoredValue<number>;
  readonly openTaskCount: StoredValue<number>;
  readonly throttles: StoredValue<[model: string, Throttle][]>;

  readonly threads: Table<ThreadRow>;
  readonly members: Table<MemberRow>;
  readonly jobs: Table<JobRow>;
  readonly jobTexts: Table<JobTextRow>;
  readonly unreadMail: Table<UnreadMailRow>;
  readonly tasks: Table<TaskRow>;
  readonly requests: Table<RequestRow>;
  readonly runs: Table<RunRow>;
  readonly calls: ModelCalls;

  readonly channels: TeamChannels;

  /** A lane for each member. */
  readonly toMembers: Outbox<MemberCommand>;
  readonly toQueue: Outbox<QueuedNotification>;
  readonly toD1: Outbox<RecordWrite>;
  readonly toOutside: Outbox<EgressItem>;

  /**
   * What `settle` must look at before the transaction ends: jobs that may have ended, threads with work to hand
   * out, and whether the line for model calls may have room.
   */
  readonly unsettled = { jobs: new Set<string>(), threads: new Set<string>(), line: false };

  #hasStatusNews = false;

  constructor(storage: DurableObjectStorage, env: Env, { onTimer, openChannels, broadcast }: Wiring) {
    const db = new Database(storage);
    this.env = env;
    this.db = db;
    this.catalog = new Catalog(env.MODEL_PRICES);
    this.sequence = new Sequence(db);
    this.timers = new Timers(db, onTimer);
    this.events = new EventLog(db, () => this.identity);
    this.live = new LiveEvents(this, broadcast);

    this.storedConfig = new StoredValue(db, "charter", () => null);
    this.isErasing = new StoredValue(db, "is_erasing", () => false);
    this.memoryVersion = new StoredValue(db, "memory_version", () => 0);
    this.openTaskCount = new StoredValue(db, "open_task_count", () => 0);
    this.throttles = new StoredValue(db, "throttles", () => []);

    this.threads = new Table(db, "threads", { last_active_at: (thread) => thread.last_active_at });
    this.members = new Table(db, "members", {
      thread: (member) => member.thread,
      name: (member) => member.name,
      job_id: (member) => member.job_id,
    });
    this.jobs = new Table(db, "jobs", {
      thread: (job) => job.thread,
      status: (job) => job.status,
      user: (job) => job.user ?? null,
      ended_at: (job) => job.ended_at,
      idempotency_key: (job) => job.idempotency?.key ?? null,
    });
    this.jobTexts = new Table(db, "job_texts", {});
    this.unreadMail = new Table(db, "deliveries", {
      job_id: (mail) => mail.envelope.job_id,
      member_id: (mail) => mail.member_id,
      sender: (mail) => mail.envelope.from,
    });
    this.tasks = new Table(db, "tasks", { ...OF_A_JOB, key: (task) => task.record.key, stage: stageOf });
    this.requests = new Table<RequestRow>(db, "requests", {
      ...OF_A_JOB,
      status: (request) => request.record.status,
    });
    this.runs = new Table<RunRow>(db, "runs", { ...OF_A_JOB, status: (run) => run.record.status });
    this.calls = new ModelCalls(db, this.members);

    this.channels = openChannels(this);
    this.toMembers = new Outbox(db, this.sequence, "members", memberTransport(this));
    this.toQueue = new Outbox(db, this.sequence, "queue", queueTransport(this));
    this.toD1 = new Outbox(db, this.sequence, "d1", d1Transport(this));
    this.toOutside = new Outbox(db, this.sequence, "outside", this.channels.egress);
  }

  get identity(): TeamIdentity {
    return this.#storedConfig.identity;
  }

  get config(): TeamConfig {
    return this.#storedConfig.config;
  }

  get versionedConfig(): VersionedConfig {
    return { version: this.#storedConfig.version, config: this.config };
  }

  /** Logs an event, and tells the channels of it. */
  emit<Type extends EventType>(type: Type, subject: Subject, data: EventData[Type]): void {
    // The signature ties `data` to `type`, which TypeScript cannot carry over into a union.
    const event = this.events.append(subject, { type, data } as EventBody);
    const job = subject.job_id === undefined ? undefined : this.jobs.get(subject.job_id);
    if (job && job.ended_at !== null) job.last_event_seq = event.seq;
    this.#hasStatusNews ||= type.startsWith("job.") && job?.status !== "running";
    if (type.startsWith("memory.")) this.memoryVersion.set(event.seq);
    for (const copy of copiesFor(this, event)) this.toD1.put(D1_LANE, copy);
    this.channels.onEvent(event);
  }

  /** For work with no caller to refuse: a refusal undoes `work` alone, and comes back as a value. */
  attempt<T>(work: () => T): Result<T> {
    try {
      return { ok: true, value: this.db.transaction(work) };
    } catch (error) {
      return failed(error);
    }
  }

  /** Whether a job has ended or come to need input since this was last asked. */
  takeStatusNews(): boolean {
    const hasNews = this.#hasStatusNews;
    this.#hasStatusNews = false;
    return hasNews;
  }

  get #storedConfig(): StoredConfig {
    if (!this.storedConfig.value) throw new Error("A team was used before it was configured.");
    return this.storedConfig.value;
  }
}

const OF_A_JOB = {
  thread: ({ record }: { record: { thread: string } }): string => record.thread,
  job_id: ({ record }: { record: { job_id: string } }): string => record.job_id,
};

/** The subject of an event in a job. */
export function within(job: Pick<JobRow, "id" | "thread">, member?: string | null): Subject {
  return { thread: job.thread, job_id: job.id, member: member ?? undefined };
}
