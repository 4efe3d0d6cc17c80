import type { Effort } from "../model/catalog.ts";
import type { ModelFailure } from "../model/failures.ts";
import type { JobError } from "../records/jobs.ts";

/** Why a query goes on to another model call. */
export type TransitionReason =
  | "tool_result_continuation"
  | "next_turn"
  | "max_output_tokens_recovery"
  | "reactive_compact_retry"
  | "stop_hook_continuation"
  | "transport_retry"
  | "refusal_fallback"
  | "history_repair";

/** What a query's decisions depend on, besides its state. */
export interface QueryParams {
  effort: Effort | null;
  /** Whether there is a `fallback_model`, with a window that holds the context. */
  can_fall_back: boolean;
  max_turns: number | null;
  /** Whether the member's last query was rejected by the API too, which makes its history the suspect. */
  was_rejected_before: boolean;
}

/** Why a context is compacted. After `overflow` or `broken`, it cannot be sent again as it is. */
export type CompactionCause = "threshold" | "requested" | "overflow" | "broken";

/** Why a request for a summary gave none. `unusable`: there was a response, but no summary in it. */
export type SummaryFault = "too_long" | "rejected" | "unusable";

/** The API would not take a request, or the model refused it, and the history may be to blame. */
export interface Rejection {
  error: JobError;
  /** The blocks that the API named. */
  paths: string[];
}

/** The next step of a query. */
export type Phase =
  | { name: "call_model" }
  | { name: "run_tools" }
  | { name: "repair"; rejection: Rejection }
  /** Only a query that release 0.1.0 stored can be in this phase. */
  | { name: "drop_thinking" }
  | { name: "compact"; cause: CompactionCause; faults?: SummaryFault[] }
  /** The model has stopped; mail or a hook may yet keep the query going. */
  | { name: "stop" }
  /**
   * The member asks Team to accept its ending, and may be refused. `was_rejected`: the API would not take the
   * request.
   */
  | { name: "close"; error: JobError | null; was_rejected?: boolean };

/** A query's control state. It says what happens next, and holds none of the conversation. */
export interface QueryState {
  phase: Phase;
  transition: TransitionReason | null;
  turn_count: number;
  max_output_tokens_recovery_count: number;
  has_attempted_reactive_compact: boolean;
  history_repairs: number;
  stop_hook_active: boolean;
  uses_fallback: boolean;
  /** Set from a transient failure until the next response. */
  retry: { failures: number; since: number; at: number; cause: string } | null;
}

export const FIRST_STATE: QueryState = {
  phase: { name: "call_model" },
  transition: null,
  turn_count: 0,
  max_output_tokens_recovery_count: 0,
  has_attempted_reactive_compact: false,
  history_repairs: 0,
  stop_hook_active: false,
  uses_fallback: false,
  retry: null,
};

/** What a response amounts to. `unusable`: it was discarded, and none of its calls ran. */
export type Ending = "calls" | "stopped" | "paused" | "cut_off" | "unusable" | "overflow" | "refusal";

/** How a step came out. */
export type Outcome =
  | { type: "responded"; ending: Ending; detail?: string }
  /** `has_new_media`: the request held an image or PDF that no earlier one did. */
  | { type: "model_failed"; failure: ModelFailure; has_new_media?: boolean }
  /** Team has no room for the call yet. The step is taken again when it has. */
  | { type: "in_line" }
  | { type: "context_full" }
  | { type: "calls_remain" }
  | { type: "calls_answered"; wants_compaction: boolean }
  | { type: "history_changed" }
  | { type: "summary_needed"; cause: CompactionCause; faults: SummaryFault[] }
  | { type: "beyond_repair"; rejection: Rejection }
  | { type: "mail_waiting" }
  | { type: "ending_refused"; by: "hook" | "team" }
  | { type: "may_close" }
  | { type: "failed"; error: JobError }
  | { type: "closed" };
