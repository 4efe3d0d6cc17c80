import * as z from "zod";
import type { Result } from "../../util/errors.ts";
import type { EventData, EventType, LiveEventBody } from "../event-types.ts";
import type { TeamIdentity } from "../ids.ts";
import type { JobContext, JobError, JobWarning } from "../jobs.ts";
import { MessageEnvelope } from "../mail.ts";
import type { MemberProfile, SubagentLimits, TodoItem } from "../members.ts";
import type { Permissions } from "../permissions.ts";
import type { DetachedCall, RuntimeTaskOutcome } from "../requests.ts";
import type { Ground, NewTask, TaskChange } from "../tasks.ts";
import type { VersionedConfig } from "../team-file/config.ts";
import type { Usage } from "../usage.ts";
import type { Preload } from "./preload.ts";

/** How Team and its Teammates talk to each other. */

export interface MemberIdentity extends TeamIdentity {
  member_id: string;
}

export interface MemberAddress extends VersionedConfig {
  identity: MemberIdentity;
  profile: MemberProfile;
  is_alone?: boolean | undefined;
}

/** What a member needs to work on a job. */
export interface Assignment extends VersionedConfig {
  profile: MemberProfile;
  job: JobContext;
  /** Whether it was the only member on its thread's roster as its query began. */
  is_alone?: boolean | undefined;
}

/** Who must approve the member's plan before it may change anything in this job. */
export type PlanGate = "lead" | "human" | null;

export interface RunOrder {
  id: string;
  call: DetachedCall;
  approver: string | null;
  gate: PlanGate;
  assignment: Assignment;
}

/** From Team to a Teammate, in order. */
export type MemberCommand =
  | { type: "mail"; envelope: MessageEnvelope }
  | { type: "abort_job"; job_id: string; reason: string }
  | { type: "halt"; through_seq: number; reason: string }
  | { type: "permissions"; version: number; permissions: Permissions }
  /** There is now room for the model call that the member was told to wait with. */
  | { type: "invite" }
  | { type: "start_run"; order: RunOrder }
  | { type: "stop_run"; id: string }
  | { type: "erase" };

/** An item of an outbox. `seq` rises within a lane, so a receiver need only remember the last. */
export interface OutboxItem<Item> {
  seq: number;
  item: Item;
}

export const QueuedNotification = z.object({
  type: z.literal("notification"),
  tenant: z.string(),
  team_id: z.string(),
  member_id: z.string(),
  envelope: MessageEnvelope,
});
export type QueuedNotification = z.infer<typeof QueuedNotification>;

export interface TeammateApi {
  deliver(identity: MemberIdentity, commands: OutboxItem<MemberCommand>[]): Promise<void>;
  notify(envelope: MessageEnvelope): Promise<void>;
  /** Makes a suspended call again, since its run has news. */
  wake(callId: string): Promise<void>;
}

/** What a model call can have to wait for. */
export type CallLimit =
  "concurrent_calls" | "rate_limit" | "job_usd" | "user.daily_usd" | "daily_usd" | "monthly_usd";

/** What a working member is doing, for `waiting_on`. */
export type Activity =
  | { kind: "model"; model: string }
  | { kind: "tool"; id: string; summary: string }
  | { kind: "runner"; id: string; pool: string }
  | { kind: "limit"; limit: CallLimit }
  | { kind: "retry"; at: number; cause: string };

/** What `model.completed` says of a call besides its model and usage. */
export type CallDetails = Omit<EventData["model.completed"], "model" | "usage">;

/** Something that happened in a Teammate, for Team to record. */
export type JournalEntry =
  | { type: "event"; job_id: string; event: EventType; data: EventData[EventType] }
  | { type: "activity"; job_id: string; activity: Activity }
  /** `rate_limited_ms`: the call was refused for a rate limit, with this `Retry-After`, or 0 with none. */
  | { type: "permit_unused"; permit_id: string; rate_limited_ms?: number | undefined }
  | {
      type: "usage";
      permit_id: string;
      model: string;
      usage: Usage;
      data: CallDetails;
      /** The rest of the response's text, for watchers, and whether the response was thrown away. */
      text?: { offset: number; text: string; discarded: boolean } | undefined;
    }
  | ({ type: "warning"; job_id: string } & JobWarning)
  /** A call is about to take effect. If its job ends before its `tool.finished`, its outcome is unknown. */
  | { type: "call_begun"; job_id: string; call_id: string; tool: string }
  /** A cost other than a model call's. It is counted once for each `call_id`. */
  | { type: "charge"; job_id: string; call_id: string; item: string; usd: number }
  | { type: "notified"; id: string }
  | { type: "consumed"; ids: string[] }
  | { type: "todos"; todos: TodoItem[] }
  | { type: "said"; job_id: string; text: string }
  | { type: "query_dropped"; query_id: string; in_call: boolean }
  /** The pool in which a runtime task waits for a runner, or null once it has one. */
  | { type: "run_waiting"; id: string; pool: string | null }
  | { type: "run_ended"; id: string; status: RuntimeTaskOutcome; preview: string };

/** A call that is waiting for a question's answer, which starts it as a runtime task instead of coming as mail. */
export interface Resumption {
  call: DetachedCall;
  /** The question before this one in the same call. */
  follows: string | null;
}

/** Something that a member asks Team to decide. */
export type Operation =
  | { type: "spawn"; name: string; role: string; prompt: string }
  | { type: "send"; to: string; content: string }
  | { type: "team_status" }
  | { type: "finish"; result: string | null; output: unknown; failed: boolean }
  | ({ type: "start_subagent"; prompt: string; worktree: string | null } & SubagentLimits)
  | { type: "task_create"; task: NewTask }
  | { type: "task_update"; id: string | null; change: TaskChange }
  | { type: "task_claim"; id: string }
  | { type: "task_list" }
  | { type: "decline"; task_id: string | null; ground: Ground; reason: string }
  | { type: "submit_plan"; plan: string }
  | { type: "request_shutdown"; member: string; reason: string }
  | { type: "respond"; request_id: string; approve: boolean; reason: string | null }
  | { type: "ask_human"; question: string; ask?: "user" | "operator"; resume?: Resumption }
  | { type: "hold_call"; call: DetachedCall }
  | { type: "start_run"; call: DetachedCall }
  | { type: "runtime_task"; id: string; action: "status" | "stop" }
  | {
      type: "end_query";
      query_id: string;
      text: string;
      error: JobError | null;
      /** Its last text before the closing turn and since it last read mail, such as beside its last tool call. */
      earlier_text?: string | undefined;
      /** Its last text of this query from before that mail. */
      stale_text?: string | undefined;
    };

export interface OperationRequest {
  /** The same id gets the same verdict, and is applied once. */
  id: string;
  job_id: string;
  operation: Operation;
}

/** Team's answer to an operation, in words for the model. */
export type Verdict = Result<string>;

export interface PermitRequest {
  /** Asking again with the same id is free. A new id while one is out means that its call was lost. */
  id: string;
  /** Rises with each request of the member. */
  serial: number;
  query_id: string;
  job_id: string;
  /** Whether the member still needs its Assignment. */
  first: boolean;
  /** The config version whose permissions the member holds. */
  version: number;
  /** The size of the member's context, from which the call's cost is estimated. */
  context_tokens: number;
  /** The model that the call will use. Absent until the member has its Assignment. */
  model?: string | undefined;
}

/** What code knows for certain, and tells a member whenever it changes. */
export interface TeamFacts {
  roster: string;
  board: string;
  requests: string;
  /** Rises whenever the team's memory changes. */
  memory_version: number;
}

/** Permission for one model call, an order to wait for an `invite`, or the news that the query is over. */
export type Permit =
  | {
      status: "granted";
      assignment: Assignment | null;
      permissions: { version: number; permissions: Permissions } | null;
      gate: PlanGate;
      facts: TeamFacts;
      watched: boolean;
      /** With the assignment, if Team's copy is current. */
      preload?: Preload | undefined;
      /** Why the deployment's Anthropic key may not be used for this call, if its cap is spent. */
      deployment_key_refusal?: string | undefined;
    }
  | { status: "waiting" }
  | { status: "denied"; reason: string; through_seq: number };

/** Journal batches that Team has not acknowledged. Every request carries them, so Team applies them in order. */
export interface PendingJournal {
  member_id: string;
  batches: OutboxItem<JournalEntry[]>[];
}

/** A task that its holder wants to complete, with what must pass first. */
export interface TaskToComplete {
  id: string;
  title: string;
  check: string | null;
  /** The lineage of the check's author, whose rights it runs with. Empty for a person. */
  author: string[];
}

export type LiveUpdate = LiveEventBody & { job_id: string };

/** What a Teammate asks of its Team. */
export interface TeamForMembers {
  record(journal: PendingJournal): Promise<void>;
  operate(journal: PendingJournal, request: OperationRequest): Promise<Verdict>;
  permit(journal: PendingJournal, request: PermitRequest): Promise<Permit>;
  taskId(jobId: string, reference: string): Promise<Result<string>>;
  taskToComplete(memberId: string, jobId: string, id: string | null): Promise<TaskToComplete | null>;
  storeOutput(jobId: string, id: string, text: string): Promise<void>;
  readOutput(memberId: string, id: string, offset: number): Promise<Result<string>>;
  /** Returns whether anyone is watching. */
  stream(memberId: string, update: LiveUpdate): Promise<boolean>;
}

export type QueryEnding = Extract<Operation, { type: "end_query" }>;
