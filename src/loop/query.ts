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
  | "history_repair";

/** What is settled before a query starts, and does not change while it runs. */
export interface QueryParams {
  model: string;
  fallback_model: string | null;
  effort: "low" | "medium" | "high" | "xhigh" | "max" | null;
  max_turns: number | null;
  /** Whether the member's last query was rejected by the API too, which makes its history the suspect. */
  was_rejected_before: boolean;
}

/** The next step of a query. */
export type Phase =
  | { name: "call_model" }
  | { name: "run_tools" }
  | { name: "drop_thinking" }
  /** `overflow` cannot send the whole context again, and `broken` cannot send any of it. */
  | { name: "compact"; cause: "threshold" | "requested" | "overflow" | "broken" }
  /** The model has stopped; mail or a hook may yet keep the query going. */
  | { name: "stop" }
  /** The ending is put to Team, which may refuse it. `was_rejected`: the API would not take the request. */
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
  | { type: "model_failed"; failure: ModelFailure }
  | { type: "context_full" }
  | { type: "calls_remain" }
  | { type: "calls_answered"; wants_compaction: boolean }
  | { type: "history_changed" }
  | { type: "mail_waiting" }
  | { type: "ending_refused"; by: "hook" | "team" }
  | { type: "may_close" }
  | { type: "failed"; error: JobError }
  | { type: "closed" };
