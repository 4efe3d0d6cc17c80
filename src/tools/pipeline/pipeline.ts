import { type Attempt, accessFor, decide } from "../../permissions/decide.ts";
import type { EventData } from "../../records/event-types.ts";
import type { DetachedCall } from "../../records/requests.ts";
import { CallSuspended } from "../../records/rpc/runners.ts";
import type { HookEvent } from "../../records/team-file/hooks.ts";
import type { CallTraits, ToolOutput, TrackedTool } from "../../records/tools.ts";
import { messageOf, Refusal, Unreachable, unwrap } from "../../util/errors.ts";
import { canonicalJson, type JsonObject } from "../../util/json.ts";
import { withJsonTextParsed } from "../../util/json-schema/json-text.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { clip, oneLine } from "../../util/text.ts";
import { hasOwnIntent, type PreparedCall, type ToolUseContext } from "../tool.ts";
import { type CallOrigin, type CallSite, fireHooks, toolUseContext } from "./call-site.ts";
import { failure, INTERRUPTED, OUTCOME_UNKNOWN, present, withContext } from "./results.ts";

/**
 * The one path of every call: route, validate, `pre_tool` hooks, permission on the final input, run,
 * `post_tool` or `on_error` hooks, one result. Only Unreachable and CallSuspended are thrown out of it.
 */

export interface CallResult extends ToolOutput {
  /** Whether the call reached its tool. */
  ran?: boolean;
}

interface ReadyCall extends Attempt, PreparedCall {
  intent: string | null;
  pinned?: JsonObject;
}

/** A call's `intent` is a sentence, for events and for whoever approves the call. */
const INTENT_CHARACTERS = 500;
/** How much of an input that a hook has changed is quoted to the model. */
const QUOTED_INPUT_CHARACTERS = 1000;

const SKIPPED =
  "Skipped: an earlier call of this response is waiting for a person, and this one may depend on it. Ask again once that is decided.";

type Admission = NonNullable<TrackedTool["admitted"]>;

/** A call in a response, with what its query knows of it. */
export interface AskedCall extends CallOrigin {
  /** Whether an earlier call of the response waits for a person. */
  followsHeld: boolean;
  admitted: Admission | null;
  admit(admission: Admission): void;
}

/** A call that the model has asked for. */
export function runCall(site: CallSite, origin: AskedCall, input: JsonObject): Promise<CallResult> {
  const { admitted } = origin;
  return withEvents(site, origin, input, () =>
    admitted ? resume(site, origin, admitted, input) : admit(site, origin, input),
  );
}

/** Asks the hooks and the rules, and then runs the call, holds it or refuses it. */
async function admit(site: CallSite, origin: AskedCall, input: JsonObject): Promise<CallResult> {
  const asked = prepareCall(site, origin.name, input);
  const hooks = await fireHooks(site, origin, "pre_tool", { tool_name: origin.name, input: asked.input });
  if (hooks.decision === "block")
    return withContext(failure(`Blocked by a hook: ${hooks.reason}`), hooks.context);
  const rewritten = hooks.input === asked.input ? null : hooks.input;
  const call = rewritten
    ? prepareCall(site, origin.name, rewritten, intentOf(rewritten) ?? asked.intent)
    : asked;

  const decision = decide(site.authority(), call);
  if (decision.behavior === "deny") return failure(`Denied. ${decision.reason}`);
  const admission = { rewritten: rewritten ? call.input : null };
  if (decision.behavior === "ask" || hooks.decision === "ask") {
    const held_because =
      decision.behavior === "ask" ? decision.reason : `A hook asks for approval: ${hooks.reason}`;
    origin.admit({ ...admission, held_because });
    return hold(site, origin, call, held_because);
  }
  const { effect } = call.traits;
  if (origin.followsHeld && effect !== "read" && effect !== "note") return failure(SKIPPED);
  if (effect !== "read") origin.admit(admission);
  const notes = rewritten
    ? [`A hook changed the input to ${clip(JSON.stringify(call.input), QUOTED_INPUT_CHARACTERS)}`]
    : [];
  return withContext(await execute(site, origin, call), [...notes, ...hooks.context]);
}

/**
 * Goes on with a call that was admitted before a crash. It may have taken effect already, so the hooks are not asked
 * again, and if a new rule denies it, its outcome is reported as unknown.
 */
async function resume(
  site: CallSite,
  origin: CallOrigin,
  { rewritten, held_because }: Admission,
  input: JsonObject,
): Promise<CallResult> {
  const call = prepareCall(site, origin.name, rewritten ?? input);
  if (held_because !== undefined) return hold(site, origin, call, held_because);
  const isDenied = decide(site.authority(), call).behavior === "deny";
  return isDenied ? INTERRUPTED : execute(site, origin, call);
}

/** A call that was approved, or sent to the background. Exactly the stored input runs, unless a rule now denies it. */
export function runDetached(site: CallSite, origin: CallOrigin, stored: DetachedCall): Promise<CallResult> {
  const input = stored.intent === null ? stored.input : { intent: stored.intent, ...stored.input };
  return withEvents(site, origin, input, async () => {
    if (!site.tools.has(stored.tool))
      return failure(
        `Not run: a deploy or the team file has removed the tool ${stored.tool} since the call was made.`,
      );
    const call = prepareCall(site, stored.tool, stored.input, stored.intent);
    if (stored.destination !== null && stored.destination !== call.traits.destination) {
      return failure("Not run: the team file has changed where this tool goes since the call was made.");
    }
    const decision = decide(site.authority(), call);
    if (decision.behavior === "deny") return failure(`Denied. ${decision.reason}`);
    const { pinned } = stored;
    // Once a runner has the call, the call itself may have changed what was pinned.
    const now = origin.waiter?.began_at ? pinned : pinned && (await pinOf(site, origin, call));
    if (canonicalJson(now) === canonicalJson(pinned)) return execute(site, origin, { ...call, pinned });
    return failure(
      `Not run: what the call would do has changed since it was shown for approval. Approved: ${JSON.stringify(pinned)}. Now: ${JSON.stringify(now ?? null)}. If you still want it, call again.`,
    );
  });
}

/** A call's traits, or null if it would fail before it ran. */
export function traitsOf(site: CallSite, name: string, input: JsonObject): CallTraits | null {
  try {
    return prepareCall(site, name, input).traits;
  } catch {
    return null;
  }
}

/** Finds a call's tool and validates its input. Throws a Refusal if either fails. */
function prepareCall(
  site: CallSite,
  name: string,
  given: JsonObject,
  intent: string | null = intentOf(given),
): ReadyCall {
  const tool = site.tools.get(name);
  if (!tool) {
    throw new Refusal(
      "not_found",
      `You have no tool named ${name}. Yours are: ${[...site.tools.keys()].join(", ")}.`,
    );
  }
  const { intent: _, ...withoutIntent } = given;
  const input = withJsonTextParsed(tool.input_schema, hasOwnIntent(tool) ? given : withoutIntent);
  return {
    tool: name,
    input,
    intent,
    ...unwrap(tool.prepare(input, site.assignment.config)),
  };
}

function intentOf({ intent }: JsonObject): string | null {
  return typeof intent === "string" ? oneLine(intent, INTENT_CHARACTERS) : null;
}

async function hold(
  site: CallSite,
  origin: CallOrigin,
  call: ReadyCall,
  reason: string,
): Promise<CallResult> {
  const { job, profile } = site.assignment;
  if (job.unattended || profile.subagent) {
    const who = profile.subagent ? "a subagent cannot wait for approval" : "this job is unattended";
    return failure(`Denied, because ${who}. ${reason}`);
  }
  const { tool, input, intent, traits } = call;
  const held = {
    tool,
    input,
    intent,
    worktree: site.member().worktree,
    destination: traits.destination ?? null,
    pinned: await pinOf(site, origin, call),
  };
  // Team applies one operation for each id. Holding gets its own, so that the call's id stays free for its handler.
  const answer = await site.teamLink(`${origin.id}.hold`).operate({ type: "hold_call", call: held });
  return { text: `${answer} ${reason}`, held: true };
}

/** A call's pin, always taken with an approved call's access, so that approval alone does not change it. */
async function pinOf(site: CallSite, origin: CallOrigin, call: ReadyCall): Promise<JsonObject | undefined> {
  return site.secrets.redactJson(await call.pin?.(contextOf(site, origin, call, true))) ?? undefined;
}

function contextOf(site: CallSite, origin: CallOrigin, call: ReadyCall, isApproved: boolean): ToolUseContext {
  const access = accessFor(site.authority(), call, isApproved);
  return toolUseContext(site, origin, { intent: call.intent, pinned: call.pinned ?? null, access });
}

async function execute(site: CallSite, origin: CallOrigin, call: ReadyCall): Promise<CallResult> {
  site.signal.throwIfAborted();
  const context = contextOf(site, origin, call, origin.approver !== null);
  const { repeatable, effect, destination } = call.traits;
  if (!repeatable) context.cannotRepeat();
  else if (effect === "change" && destination !== undefined) site.noteBegun(origin);
  const startedAt = origin.waiter?.began_at ?? Date.now();
  const raw = await runHandler(call, context);
  if (raw.deferred) return { ...raw, ran: true };
  const reviewed = await review(site, origin, raw, {
    tool_name: call.tool,
    input: call.input,
    duration_ms: Date.now() - startedAt,
  });
  return { ...reviewed, ran: true };
}

async function runHandler(call: ReadyCall, context: ToolUseContext): Promise<ToolOutput> {
  try {
    return await call.run(context);
  } catch (error) {
    return { ...failureOf(error), cause: error };
  }
}

/** Shows a call's output to the `post_tool` or `on_error` hooks. A deferred call's is shown when it comes. */
export async function review(
  site: CallSite,
  origin: Pick<CallOrigin, "id" | "approver">,
  raw: ToolOutput,
  event: Pick<HookEvent, "tool_name" | "input" | "duration_ms">,
): Promise<ToolOutput> {
  const output = { ...raw, text: site.secrets.redact(raw.text) };
  const hooks = output.is_error
    ? await fireHooks(site, origin, "on_error", {
        ...event,
        error: clip(output.text, OUTPUT_LIMITS.shownCharacters),
      })
    : await fireHooks(site, origin, "post_tool", { ...event, result: output.text });
  if (hooks.decision !== "block" || output.is_error) return withContext(output, hooks.context);
  const withheld = failure(`The call ran, but a hook withheld its result: ${hooks.reason}`);
  return withContext({ ...withheld, modifiers: output.modifiers, held: output.held }, hooks.context);
}

/** Logs `tool.started` and `tool.finished` around a call, and prepares its result for the model. */
async function withEvents(
  site: CallSite,
  origin: CallOrigin,
  input: JsonObject,
  work: () => Promise<CallResult>,
): Promise<CallResult> {
  const startedAt = origin.waiter?.began_at ?? Date.now();
  const tool = site.tools.get(origin.name);
  const about = { call_id: origin.id, tool: origin.name, route: tool?.route ?? null };
  const shown = (text: string, characters: number): string =>
    tool?.private ? "[private]" : clip(site.secrets.redact(text), characters);
  // A suspended call is made again each time that its member is woken.
  if (!origin.waiter?.began_at)
    site.emit("tool.started", {
      ...about,
      intent: intentOf(input),
      input: shown(JSON.stringify(input), OUTPUT_LIMITS.eventCharacters),
    });
  await site.secrets.refresh();
  const result: CallResult = await present(site, origin, await work().catch(failureOf));
  const { is_error = false, held = false, ran = false, outcome_unknown } = result;
  site.emit("tool.finished", {
    ...about,
    is_error,
    held,
    ran,
    outcome_unknown,
    result: shown(
      result.text,
      is_error ? OUTPUT_LIMITS.eventCharacters : OUTPUT_LIMITS.eventResultCharacters,
    ),
    duration_ms: Date.now() - startedAt,
  });
  return result;
}

/** The data of `tool.finished` for a call that began, and was never heard from. */
export function interruptedCall(id: string, tool: string): EventData["tool.finished"] {
  return { call_id: id, tool, is_error: true, held: false, outcome_unknown: true, result: OUTCOME_UNKNOWN };
}

function failureOf(error: unknown): ToolOutput {
  if (error instanceof Unreachable || error instanceof CallSuspended) throw error;
  return failure(`Failed: ${messageOf(error)}`);
}
