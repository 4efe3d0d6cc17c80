import type { Keyed } from "../../platform/table.ts";
import type { JobError, JobOrigin, JobSpec, JobStatus, JobWarning, Wait } from "../../records/jobs.ts";
import type { MessageEnvelope } from "../../records/mail.ts";
import type { SubagentContext, TodoItem } from "../../records/members.ts";
import type { DetachedCall, RequestRecord, RuntimeTaskState } from "../../records/requests.ts";
import type { Idempotency } from "../../records/rpc/team.ts";
import type { Activity } from "../../records/rpc/teammate.ts";
import type { TaskRecord } from "../../records/tasks.ts";
import type { Usage } from "../../records/usage.ts";

/**
 * The records that a Team stores. What the API shows of each is in `records/`. An optional field is absent while it
 * does not apply, and in rows from a release that did not store it.
 */

/** Its `id` is the thread's key. */
export interface ThreadRow extends Keyed {
  created_at: number;
  last_active_at: number;
  /** Whether the workspace may hold a layer of its files, which must then be erased with it. */
  has_layer?: boolean;
}

/** A member that has been used. A configured one has no row until then. Its `id` names its Teammate object. */
export interface MemberRow extends Keyed {
  thread: string;
  name: string;
  /** Set for one that was spawned, or added by a person. The team file takes precedence. */
  added: { role: string; instructions: string } | null;
  /** Who spawned or revived it, and who made them. */
  makers: string[];
  subagent: SubagentContext | null;
  /** `person`: only a person can revive it. */
  stopped_by: "agreement" | "person" | null;
  /** The job and query that it is working in. */
  job_id: string | null;
  query_id: string | null;
  ended_query_id: string | null;
  activity: Activity | null;
  /** The model call that it has a permit for, until its usage arrives. */
  permit: { id: string; job_id: string; model: string; context_tokens: number } | null;
  /** The serial number of its latest request for a permit. */
  permit_serial?: number;
  /** Change it only through `ModelCalls`. */
  call?: ModelCall | undefined;
  /** The last batch of its journal that was applied. */
  journal_seq: number;
  task_id: string | null;
  /** What became of its tasks in this query, for its report. */
  report: string[];
  /** The tasks whose completion `report` tells of. */
  completed_tasks?: string[];
  todos: TodoItem[];
}

/** A model call that a working member is making, or wants to make. */
export interface ModelCall {
  /**
   * `invited`: room is kept for it until its member asks again. `refused`: it met a rate limit, and its member
   * will try again with the same ticket.
   */
  readonly stage: "waiting" | "invited" | "calling" | "refused";
  /** Its place in line. */
  readonly ticket: number;
  readonly job_id: string;
  readonly model: string;
  readonly estimated_usd: number;
  readonly user?: string | undefined;
  readonly user_daily_usd?: number | undefined;
  /** The tenant's cap, if it covers the call, as D1 last gave it. The line moves without awaiting D1. */
  readonly monthly: { cap_usd: number; spent_by_others_usd: number } | null;
}

/** A member's place in one job. */
export interface Participant {
  /** Who brought it in, and so gets its reports. Null: the owner does. */
  parent: string | null;
  /** Whom it has given work or questions. */
  mailed: string[];
  has_created_tasks: boolean;
  is_plan_approved: boolean;
  /**
   * A teammate's message brought it in, or it was sent a report that was owed, and it has neither reported nor mailed
   * a teammate since.
   */
  owes_report?: boolean;
  /** The last rejection or expiry of its requests, which explains a task that it then loses. */
  setback?: string;
}

/** A job's control state. It is written at every step, so its texts are kept apart. */
export interface JobRow extends Keyed {
  thread: string;
  status: JobStatus;
  owner: string | null;
  /** The task that it was opened for, whose holder owns it. */
  task_id: string | null;
  has_tasks: boolean;
  error: JobError | null;
  budget: JobSpec["budget"];
  usage: Usage;
  calls_in_flight: number;
  participants: Record<string, Participant>;
  was_reminded_to_finish: boolean;
  /** The calls that may be taking effect now, by id, each as a warning would name it. */
  open_calls?: Record<string, string>;
  /** Its owner has read mail since its last reply. */
  is_answer_due?: boolean;
  was_asked_to_answer?: boolean;
  has_held_reports?: boolean;
  cancelled_by?: string;
  team_version?: number;
  /** A copy of the spec's, for its column. The migration that added the column filled it for older jobs. */
  user?: string | undefined;
  idempotency: Idempotency | null;
  created_at: number;
  ended_at: number | null;
  /** The span of the log that holds its events, which spares the log an index. */
  first_event_seq: number;
  last_event_seq: number | null;
}

/** A job's content. It shares the job's `id` and `seq`. */
export interface JobTextRow extends Keyed {
  spec: JobSpec;
  origin: JobOrigin;
  last_reply: string | null;
  finish: { result: string | null; output: unknown; failed: boolean } | null;
  result: string | null;
  /** What its owner last wrote outside a reply. `is_current`: it has read no mail since. */
  unsent_text?: { text: string; is_current: boolean };
  /** What only its owner was told when it opened, kept for a retry. */
  background?: string[];
  retry_of?: string | undefined;
  traceparent?: string | undefined;
  trace_id?: string;
  /** The layer of files that it works in, fixed when it opens. Without one, it works in the team's files. */
  layer?: number | undefined;
  /** The fingerprint of each steering message that came with an idempotency key. */
  steering_keys?: Record<string, string>;
  warnings?: JobWarning[];
  /** Reports that wait for the successors of the tasks that they tell of. */
  held_reports?: { from: string; content: string; task_ids: string[] }[] | undefined;
  grading?: { round: number; work: string; is_satisfied: boolean; was_corrected: boolean };
  /** Why the tasks that an incomplete job left could not be done. */
  stranded: Wait[];
}

/** Mail that its recipient has not read yet. It shares the envelope's `id` and `seq`. */
export interface UnreadMailRow extends Keyed {
  member_id: string;
  envelope: MessageEnvelope;
  /** For a notification: the times that it has been queued. Null once its recipient has stored it. */
  times_queued: number | null;
}

export interface TaskRow extends Keyed {
  record: TaskRecord;
  /** Rises at each change, so that D1 never goes back. */
  version: number;
  /** The lineage of whoever wrote its check. */
  author: string[];
  /** The owner that it was made with, for a retry of its job. */
  first_owner?: string | null;
  /** Members that declined or lost it. */
  excluded: string[];
  /** Its job ended without it. Only a person's edit restarts it. */
  is_parked: boolean;
  /** Times that its holder has stopped without finishing it. */
  endings: number;
  was_holder_reminded: boolean;
  /** The rows that it has in `offers`. */
  offered_to: string[];
}

export interface RequestRow extends Keyed {
  record: RequestRecord;
  call: DetachedCall | null;
  /** Other members that asked for the identical call. */
  shared_with: string[];
  was_addressee_reminded: boolean;
}

export interface RunRow extends Keyed {
  record: RuntimeTaskState;
  /** The pool in which it waits for a runner. */
  awaited_pool?: string | null;
  shared_with: string[];
}
