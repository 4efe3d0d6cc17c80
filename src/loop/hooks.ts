import type { Emit } from "../records/event-types.ts";
import type { HookConfig, HookEvent, HookKind, HookReply } from "../records/team-file/hooks.ts";
import { messageOf } from "../util/errors.ts";
import { matchesGlob } from "../util/globs.ts";
import type { JsonObject } from "../util/json.ts";
import { clip } from "../util/text.ts";

/**
 * The kinds of hook whose failure blocks the action by default. The others only observe, and must not stop a team by
 * being down.
 */
const GUARDS: HookKind[] = ["pre_tool", "task_completed"];
const SHOWN_CHARACTERS = 8000;

/** When a hook is asked, and what its failure counts as. */
export type Hook = Pick<HookConfig, "event" | "tool" | "on_failure">;

export interface HookHost {
  hooks: Hook[];
  /** The id of the call, or the query, that the event is about. */
  callId: string;
  /** Whether the call's input must be kept out of events. */
  isPrivate?: boolean | undefined;
  /** Throws if the hook is down, slow or answers nonsense. */
  ask(index: number, event: HookEvent): HookReply | Promise<HookReply>;
  emit: Emit;
}

/** What an event's hooks said, taken together. */
export interface HookVerdict {
  decision: "ask" | "block" | null;
  reason: string;
  /** The input as the hooks left it. */
  input: JsonObject | null;
  context: string[];
}

/** Calls the hooks for an event in order, each seeing the input as the last left it. A block ends the run. */
export async function runHooks(host: HookHost, event: HookEvent): Promise<HookVerdict> {
  const verdict: HookVerdict = { decision: null, reason: "", input: event.input, context: [] };
  for (const [index, hook] of host.hooks.entries()) {
    if (hook.event !== event.kind || !matchesGlob(hook.tool, event.tool_name ?? hook.tool)) continue;
    const reply = await askHook(host, hook, index, { ...event, input: verdict.input });
    const about = { hook: index, kind: event.kind, call_id: host.callId };
    const context = reply.context ? clip(reply.context, SHOWN_CHARACTERS) : null;
    const input = event.kind === "pre_tool" ? (reply.input ?? null) : null;
    if (context || input)
      host.emit("hook.replied", { ...about, context, input: host.isPrivate ? null : input });
    if (input) verdict.input = input;
    if (context) verdict.context.push(context);
    if (reply.decision !== "ask" && reply.decision !== "block") continue;
    verdict.decision = reply.decision;
    verdict.reason = clip(reply.reason ?? "It gave no reason.", SHOWN_CHARACTERS);
    host.emit("hook.decided", {
      ...about,
      decision: reply.decision,
      reason: verdict.reason,
    });
    if (reply.decision === "block") break;
  }
  return verdict;
}

async function askHook(host: HookHost, hook: Hook, index: number, event: HookEvent): Promise<HookReply> {
  try {
    return await host.ask(index, event);
  } catch (error) {
    const on_failure = hook.on_failure ?? (GUARDS.includes(hook.event) ? "block" : "allow");
    host.emit("hook.failed", {
      hook: index,
      kind: event.kind,
      call_id: host.callId,
      error: messageOf(error),
      on_failure,
    });
    if (on_failure === "allow") return {};
    return {
      decision: "block",
      reason: `The ${event.kind} hook failed, which counts as a block. ${messageOf(error)}`,
    };
  }
}
