import { commandsOf } from "../../permissions/shell-words.ts";
import { dispatcherOf } from "../../platform/dispatcher.ts";
import type { PinnedPush } from "../../records/pushes.ts";
import { CallSuspended, type CommandOrder } from "../../records/rpc/runners.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { sandboxOf } from "../../records/team-file/runner.ts";
import type { ToolOutput } from "../../records/tools.ts";
import type { GitRemote } from "../../records/workspace.ts";
import { Refusal, unwrap } from "../../util/errors.ts";
import { MINUTE } from "../../util/limits.ts";
import type { ToolUseContext } from "../tool.ts";
import { outcomeInWords, type TimeLimits } from "./execution.ts";
import { placeOf } from "./files.ts";

const NO_HISTORY =
  "The team's rules keep some files from you, and git's own files hold copies of them, so no .git folder is on the runner.";

/** A shell line to run in a pool of runners. */
interface RunnerLine {
  pool: string;
  command: string;
  /** The tool to name in the `tool.progress` events of its output. */
  tool: string;
  /** With their secrets resolved. Only their URLs go to the runner. */
  remotes: GitRemote[];
  /** Finds the only pushes that it may make. Asked once, since a push changes the answer. */
  pushes(): Promise<PinnedPush[]>;
}

export function runnerTimeLimits(config: TeamConfig): TimeLimits {
  const backgroundMs = sandboxOf(config).timeout_minutes * MINUTE;
  return { backgroundMs, foregroundMs: Math.min(backgroundMs, RUNNER_LIMITS.foregroundMs) };
}

/**
 * Runs a line on a runner. If it does not end within moments, this throws CallSuspended, and the call is made
 * again when there is news. The run has the call's id, so it happens once however often that is.
 */
export async function runOnRunner(context: ToolUseContext, line: RunnerLine): Promise<ToolOutput> {
  const { waiter, signal, config } = context;
  if (!waiter) throw new Refusal("forbidden", "Only a member's own call can run a command on a runner.");
  const dispatcher = dispatcherOf(context.env, context.identity);
  signal.throwIfAborted();
  waiter.expect();
  const known = waiter.has_run ? await dispatcher.awaitCommand(context.callId) : null;
  const state = known ?? unwrap(await dispatcher.runCommand(await orderOf(context, line, waiter.member_id)));
  if (state.stage !== "ended") throw new CallSuspended(state.stage === "queued" ? line.pool : null);
  if (state.outcome.usd !== undefined) context.charge("container", state.outcome.usd);

  const usesGit = commandsOf(line.command).some((command) => /^git\b/.test(command));
  const notes = [
    ...state.outcome.notes,
    ...(usesGit && context.access.no_read.length > 0 ? [NO_HISTORY] : []),
  ];
  return outcomeInWords({ ...state.outcome, notes }, runnerTimeLimits(config), context.detached);
}

async function orderOf(context: ToolUseContext, line: RunnerLine, member_id: string): Promise<CommandOrder> {
  const { identity, config, profile, job } = context;
  const limits = runnerTimeLimits(config);
  return {
    id: context.callId,
    identity: { tenant: identity.tenant, team: identity.team, team_id: identity.team_id },
    pool: line.pool,
    place: { ...placeOf(context), access: { ...context.access, approved_pushes: await line.pushes() } },
    sandbox: sandboxOf(config),
    allowed_hosts: config.network.allow,
    command: line.command,
    timeout_ms: context.detached ? limits.backgroundMs : limits.foregroundMs,
    remotes: config.git,
    remote_prefixes: line.remotes.flatMap(({ url }) => prefixOf(url)),
    caller: { member_id, name: profile.name, job_id: job.id, tool: line.tool },
  };
}

function prefixOf(address: string): string[] {
  const url = URL.parse(address);
  return url ? [url.origin + url.pathname] : [];
}
