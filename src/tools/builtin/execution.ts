import * as z from "zod";
import type { CommandOutcome } from "../../records/rpc/runners.ts";
import type { RunOutcome, RunRequest } from "../../records/rpc/workspace.ts";
import type { CallTraits, ToolOutput } from "../../records/tools.ts";
import { RUN_LIMITS } from "../../records/workspace.ts";
import { type Result, unwrap } from "../../util/errors.ts";
import type { JsonObject } from "../../util/json.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { duration, sliceText } from "../../util/text.ts";
import type { ToolUseContext } from "../tool.ts";
import { placeOf } from "./files.ts";

/** What `bash` and `run_js` share: going to the background, being stopped, and saying how it went. */

/** The most that is kept of stderr. Stdout is cut early enough to leave room for it, and as much again for notes. */
const STDERR_CHARACTERS = 100_000;

/** How long a run may take. */
export interface TimeLimits {
  foregroundMs: number;
  backgroundMs: number;
}

export const INTERPRETER_TIME: TimeLimits = RUN_LIMITS;

export function backgroundField({ foregroundMs, backgroundMs }: TimeLimits): z.ZodOptional<z.ZodBoolean> {
  return z
    .boolean()
    .optional()
    .describe(
      `Return an id at once, and allow ${duration(backgroundMs)} instead of ${duration(foregroundMs)}. The result comes as mail.`,
    );
}

export const Background = backgroundField(INTERPRETER_TIME);

/** Sending a run to the background is applied once by call id. The run itself is never repeated: see `awaitRun`. */
export function runTraits(background = false): CallTraits {
  return { effect: "shell", repeatable: background };
}

/** Hands the call to the runtime, which makes it again with `detached` set. */
export function startInBackground(context: ToolUseContext, tool: string, input: JsonObject): Promise<string> {
  const call = { tool, input, intent: context.intent, worktree: context.member.worktree, destination: null };
  return context.team.operate({ type: "start_run", call });
}

/** Runs a line or a script in the interpreter, which a crash would cut short. */
export async function awaitRun(
  context: ToolUseContext,
  start: (request: RunRequest) => Promise<Result<RunOutcome>>,
): Promise<ToolOutput> {
  context.signal.throwIfAborted();
  context.cannotRepeat();
  const limitMs = context.detached ? INTERPRETER_TIME.backgroundMs : INTERPRETER_TIME.foregroundMs;
  return outcomeInWords(await runInWorkspace(context, limitMs, start), INTERPRETER_TIME, context.detached);
}

/** Starts a run in the call's worktree and with its access, and stops the run if the call's signal aborts. */
export async function runInWorkspace<Answer>(
  context: ToolUseContext,
  timeout_ms: number,
  start: (request: RunRequest) => Promise<Result<Answer>>,
): Promise<Answer> {
  const stopped = Promise.withResolvers<void>();
  const stop = (): void => stopped.resolve();
  context.signal.addEventListener("abort", stop);
  try {
    return unwrap(await start({ ...placeOf(context), timeout_ms, untilStopped: () => stopped.promise }));
  } finally {
    context.signal.removeEventListener("abort", stop);
    stop();
  }
}

/** How a run ended. Only a runner's outcome has the fields of CommandOutcome. */
type Outcome = RunOutcome & Partial<CommandOutcome>;

export function outcomeInWords(outcome: Outcome, limits: TimeLimits, isDetached: boolean): ToolOutput {
  const { ending, exit_code, denials, losses = [], notes = [], outcome_unknown } = outcome;
  const wasBlocked = losses.length > 0 || denials.some(({ action }) => action !== "read");
  const unsaid = denials.map(({ message }) => message).filter((message) => !outcome.stderr.includes(message));
  const stderr = cut(outcome.stderr, STDERR_CHARACTERS);
  const stdout = cut(outcome.stdout, OUTPUT_LIMITS.storedCharacters - 2 * STDERR_CHARACTERS);
  const parts = [stdout, stderr && `[stderr]\n${stderr}`, ...unsaid, ...losses, ...notes];
  const body = parts.flatMap((part) => (part === "" ? [] : part.replace(/\n$/, ""))).join("\n");
  const state =
    ending === "timed_out" ? timeoutInWords(limits, isDetached) : stateInWords(outcome, wasBlocked);
  const silence = outcome.fault ? state : `${state} There was no output.`;
  return {
    text: body === "" ? silence : `${state}\n${body}`,
    is_error: ending !== "exited" || exit_code !== 0 || wasBlocked,
    timed_out: ending === "timed_out",
    ...(outcome_unknown && { outcome_unknown }),
  };
}

function timeoutInWords({ foregroundMs, backgroundMs }: TimeLimits, isDetached: boolean): string {
  const limitMs = isDetached ? backgroundMs : foregroundMs;
  const advice = limitMs < backgroundMs ? " Use background for longer work." : "";
  return `Failed: timed out at the limit of ${duration(limitMs)}. Its changes to files stay.${advice}`;
}

function stateInWords({ ending, exit_code, fault, losses = [] }: Outcome, wasBlocked: boolean): string {
  if (fault) return `Failed. ${fault}`;
  if (ending === "stopped") return "Failed: stopped before its end. Its changes to files stay.";
  if (exit_code !== 0) return `Failed with exit code ${exit_code}.`;
  if (losses.length > 0)
    return "Failed: not all of its changes to files were stored, though its exit code is 0.";
  return wasBlocked
    ? "Failed: part of it was denied, though its exit code is 0."
    : "Finished with exit code 0.";
}

function cut(text: string, characters: number): string {
  if (text.length <= characters) return text;
  return `${sliceText(text, 0, characters)}\n[Cut at the output limit: ${text.length - characters} more characters were dropped.]`;
}
