import * as z from "zod";
import { hasPush } from "../../permissions/shell-words.ts";
import { dispatcherOf, syncOf } from "../../platform/dispatcher.ts";
import { servingPool } from "../../records/containers.ts";
import { MessageText, type TeamIdentity } from "../../records/ids.ts";
import { approvedPushes, type PinnedPush, type PushPin } from "../../records/pushes.ts";
import type { ShellRequest } from "../../records/rpc/workspace.ts";
import type { Secrets } from "../../records/secrets.ts";
import { poolOf } from "../../records/team-file/runner.ts";
import type { CallTraits, ToolOutput } from "../../records/tools.ts";
import type { GitRemote } from "../../records/workspace.ts";
import { Refusal } from "../../util/errors.ts";
import { defineTool, type Tool, type ToolHolder, type ToolUseContext } from "../tool.ts";
import {
  awaitRun,
  backgroundField,
  INTERPRETER_TIME,
  runInWorkspace,
  startInBackground,
  type TimeLimits,
} from "./execution.ts";
import { runnerTimeLimits, runOnRunner } from "./runner-shell.ts";
import { interpreterDescription, runnerDescription } from "./shell-description.ts";

function defineBash(description: string, limits: TimeLimits): Tool {
  return defineTool({
    name: "bash",
    description,
    input: z.strictObject({
      command: MessageText,
      background: backgroundField(limits),
    }),
    traits: ({ command }): CallTraits => ({
      effect: "shell",
      // A runner runs each call's line once. The interpreter cannot, and marks the call before it starts.
      repeatable: true,
      command,
      ...(hasPush(command) && { asks: "git push changes a repository outside the team." }),
    }),
    pin: ({ command }, context) => pinOf(context, command),
    run(input, context) {
      if (input.background && !context.detached) return startInBackground(context, "bash", input);
      const pool = poolOf(context.config, context.profile.lineage);
      return runShell(context, { command: input.command, tool: "bash", pool });
    },
  });
}

/** `bash` for a member with no runner and no git remotes. */
export const bashTool: Tool = defineBash(interpreterDescription([]), INTERPRETER_TIME);

/** `bash` as it is described to one member, if that differs from `bashTool`. */
export async function shellTools(holder: ToolHolder & { identity: TeamIdentity }): Promise<Tool[]> {
  const { env, identity, config, profile } = holder;
  const pool = poolOf(config, profile.lineage);
  if (pool === null) {
    return config.git.length > 0 ? [defineBash(interpreterDescription(config.git), INTERPRETER_TIME)] : [];
  }
  const serving = servingPool(pool, identity);
  const runners = (await dispatcherOf(env, identity).listRunners()).filter(
    (runner) => runner.pool === serving,
  );
  return [defineBash(runnerDescription(config, runners), runnerTimeLimits(config))];
}

/** Runs a line to its end, in the context's worktree and with its access: in a pool, or with null in the interpreter. */
export function runShell(
  context: ToolUseContext,
  { command, tool, pool }: { command: string; tool: string; pool: string | null },
): Promise<ToolOutput> {
  const approved = approvedPushes(context.pinned);
  const request = shellRequest(context, command);
  if (pool !== null) {
    const pushes = async (): Promise<PinnedPush[]> => approved ?? allowedPushes(context, command);
    return runOnRunner(context, { command, tool, pool, remotes: request.remotes, pushes });
  }
  const access = { ...context.access, approved_pushes: approved };
  return awaitRun(context, (run) => context.workspace.runShell({ ...run, ...request, access }));
}

/** What a person approves with a line that pushes. */
async function pinOf(context: ToolUseContext, command: string): Promise<PushPin | null> {
  if (!hasPush(command)) return null;
  const onRunner = poolOf(context.config, context.profile.lineage) !== null;
  const pin = await rehearse(context, command, onRunner);
  if (!onRunner || pin.pushes.every(({ action, commit }) => action === "delete" || commit !== null))
    return pin;
  throw new Refusal(
    "invalid_request",
    "Nothing was run. A push is approved for a commit that exists, so commit in one call and push in the next.",
  );
}

/** What a line that a rule allows may push: the refs that it names, with any commit, and no others. */
async function allowedPushes(context: ToolUseContext, command: string): Promise<PinnedPush[]> {
  if (!context.access.may_push) return [];
  const { pushes } = await rehearse(context, command, true);
  return pushes.map((push) => ({ ...push, commit: null, replaces: null }));
}

/** Finds what a line would push, by a dry run in the interpreter. */
function rehearse(context: ToolUseContext, command: string, on_runner: boolean): Promise<PushPin> {
  const request = { ...shellRequest(context, command), on_runner };
  return runInWorkspace(context, INTERPRETER_TIME.foregroundMs, (run) =>
    syncOf(context.env, context.identity).pinPushes({ ...run, ...request }),
  );
}

function shellRequest(
  { config, secrets, profile }: ToolUseContext,
  command: string,
): Pick<ShellRequest, "command" | "remotes" | "author"> {
  return { command, remotes: resolvedRemotes(config.git, secrets), author: profile.name };
}

/** Fills in the remotes' secrets. One whose secret is not set is left out, so that other commands still run. */
export function resolvedRemotes(remotes: GitRemote[], secrets: Secrets): GitRemote[] {
  return remotes.flatMap(({ url, token }) => {
    try {
      return [{ url: secrets.resolve(url), token: token && secrets.resolve(token) }];
    } catch (error) {
      if (error instanceof Refusal) return [];
      throw error;
    }
  });
}
