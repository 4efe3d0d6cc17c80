import * as z from "zod";
import type { JsonObject } from "../util/json.ts";
import type { PlanState } from "./members.ts";
import type { MediaBlock } from "./messages.ts";

/** Where a tool's name leads. */
export const CapabilityRoute = z.object({
  source: z.enum(["native", "http", "code", "plugin", "mcp"]),
  target: z.string(),
});
export type CapabilityRoute = z.infer<typeof CapabilityRoute>;

/** What the pipeline must know about one call to run it safely. */
export interface CallTraits {
  /**
   * - `read`: changes nothing.
   * - `note`: changes only the member's own notes or context.
   * - `talk`: mail, requests and outcomes, which a member may use while it is read-only.
   * - `shell`: may change files. While the member is read-only it runs on a read-only filesystem.
   * - `change`: refused while the member is read-only.
   */
  effect: "read" | "note" | "talk" | "shell" | "change";
  /** Whether it may run again after a crash: it only reads, is idempotent, or is applied once by call id. */
  repeatable: boolean;
  /** Whether it may run beside its neighbours. Default: only reads. */
  concurrent?: boolean;
  /** Why it needs a person's approval unless a rule allows it. */
  asks?: string;
  /** Why it is denied whatever the rules say. */
  denied?: string;
  /** The clean workspace path that it names, for `path` rules. */
  path?: string;
  /** The shell line that it runs, for `content` rules. */
  command?: string;
  /** Where an outside call goes, with secrets unresolved. Shown to whoever approves it. */
  destination?: string;
}

export const READS: CallTraits = { effect: "read", repeatable: true };
export const NOTES: CallTraits = { effect: "note", repeatable: true };
export const TALKS: CallTraits = { effect: "talk", repeatable: true };
/** A change to Kumi's own records. It may run again, because their stores ignore a call id that they have seen. */
export const CHANGES_ONCE: CallTraits = { effect: "change", repeatable: true };

/** What tools remember about their member between calls. */
export interface MemberContext {
  plan: PlanState;
  /** Null in the main worktree. */
  worktree: string | null;
  loaded_skills: string[];
}

/** A change to the MemberContext. Queued on its call, and applied in the order that calls were asked. */
export type ContextModifier =
  | { type: "set_plan"; plan: PlanState }
  | { type: "set_worktree"; worktree: string | null }
  /** Applies only if the member is still in it, since a call that waited for approval ends later. */
  | { type: "leave_worktree"; worktree: string }
  | { type: "skill_loaded"; name: string }
  | { type: "compact"; focus: string | null };

/** What a handler returns. The pipeline redacts the text, and stores it whole if it is long. */
export interface ToolOutput {
  text: string;
  is_error?: boolean;
  /** Marks an error as a timeout, which is its own status for a runtime task. */
  timed_out?: boolean;
  /** Marks an error after which the call may have taken effect. The job gets a warning. */
  outcome_unknown?: boolean;
  /** The error behind a failure that may pass, for a caller that is code and retries: see `platform/sending.ts`. */
  cause?: unknown;
  /** How much of the text the model sees at once, for a result that is useless in part, such as a skill. */
  shown_characters?: number;
  media?: MediaBlock[];
  modifiers?: ContextModifier[];
  /** The call waits for a person, so later calls of its response must not assume that it ran. */
  held?: boolean;
  /** The real result comes later, as a notification that names this call. */
  deferred?: boolean;
}

/** A call's result, ready for the history. */
export interface ToolResultEnvelope {
  tool_use_id: string;
  text: string;
  media: MediaBlock[];
  is_error: boolean;
}

/** One call of a response, from the moment that it is stored until its result is. */
export interface TrackedTool {
  id: string;
  tool_use_id: string;
  name: string;
  /** `running` is stored only for a call that must not run twice. `held` waits for a person. */
  status: "queued" | "running" | "deferred" | "held" | "done";
  /** Set once a changing call has passed its hooks and permissions, with its input if a hook rewrote that. */
  admitted: { rewritten: JsonObject | null; held_because?: string } | null;
  result: ToolResultEnvelope | null;
  context_modifiers: ContextModifier[];
}

/** A tracked call with its input, which is read from the assistant's message. */
export interface ToolCall {
  tracked: TrackedTool;
  input: JsonObject;
}

/** Adjacent calls that start together. */
export interface ToolExecutionBatch {
  is_concurrency_safe: boolean;
  calls: ToolCall[];
}
