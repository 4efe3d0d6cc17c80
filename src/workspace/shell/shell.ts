import { Buffer } from "node:buffer";
import { Bash, type BashOptions, type Command, type ExecResult } from "just-bash/browser";
import type { Env } from "../../platform/env.ts";
import { messageOf } from "../../records/errors.ts";
import { KB, MB } from "../../records/limits.ts";
import { SHELL_COMMANDS } from "../../records/shell.ts";
import { RUN_LIMITS, type ShellRequest } from "../../records/workspace.ts";
import { FsError } from "../fs-error.ts";
import type { Guard } from "../guard.ts";
import type { Printed, Run } from "../runs.ts";
import { bundledCommands, bytesResult } from "./bundled-commands.ts";
import { explainFailures } from "./explanations.ts";
import { ownCommands } from "./own-commands.ts";
import { survivableRedirects } from "./redirects.ts";
import { PROGRAM_DIRECTORY, shellFs } from "./shell-fs.ts";

/** Commands between two turns of the event loop, in which other members' calls and a stop get through. */
const COMMANDS_A_TURN = 25;
const LONG_OUTPUT = 100 * KB;
const DENIED = 126;

const LIMITS: BashOptions["executionLimits"] = {
  maxCommandCount: RUN_LIMITS.commands,
  maxLoopIterations: RUN_LIMITS.iterations,
  maxAwkIterations: RUN_LIMITS.iterations,
  maxSedIterations: RUN_LIMITS.iterations,
  maxJqIterations: RUN_LIMITS.iterations,
  maxArrayElements: RUN_LIMITS.iterations,
  maxWorkUnits: 20 * RUN_LIMITS.iterations,
  maxTraversalWork: RUN_LIMITS.iterations,
  maxStringLength: RUN_LIMITS.stringBytes,
  maxOutputSize: RUN_LIMITS.stringBytes,
  maxLiveBytes: RUN_LIMITS.liveBytes,
  maxArchiveBytes: RUN_LIMITS.liveBytes,
  // A running total of what was read, not of what is held.
  maxInputBytes: 512 * MB,
  // The run's own timer comes first, and reports the timeout as such.
  maxExecutionTimeMs: 2 * RUN_LIMITS.backgroundMs,
  maxExtensionCleanupTimeMs: 1000,
};

/** Runs one line in a fresh shell, at the root of the run's tree. */
export async function runShell(env: Env, request: ShellRequest, run: Run): Promise<Printed> {
  const { guard } = run.fs;
  const commands = [...bundledCommands(run.fs), ...ownCommands(env, request, run)];
  const missing = new Set<string>();
  const bash = new Bash({
    fs: shellFs(run.fs, new Set(commands.map(({ name }) => name)), missing),
    cwd: "/",
    env: { PATH: PROGRAM_DIRECTORY, USER: request.author },
    customCommands: supervised(commands, guard),
    coverage: { hit: (feature) => checkBuiltin(feature, guard) },
    executionLimitProfile: "hardened",
    executionLimits: LIMITS,
    // It patches globals, which the other objects in this isolate share.
    defenseInDepth: false,
  });
  bash.registerTransformPlugin(survivableRedirects);
  try {
    const { stdout, stderr, exitCode } = await bash.exec(request.command, {
      signal: run.signal,
      rawScript: true,
    });
    return {
      exit_code: exitCode,
      stdout,
      stderr: explainFailures(stderr, [...missing], env.LOADER !== undefined),
    };
  } catch (error) {
    // A redirect that fails inside `eval`, or part-way through its write, leaves the interpreter as an exception.
    const consequence = "The line ended there, and its earlier output is lost.";
    return { exit_code: 1, stdout: "", stderr: `bash: ${messageOf(error)}\n${consequence}\n` };
  }
}

/** Every command starts here with its final words, whether from the line, a script, xargs or find. */
function supervised(commands: Command[], guard: Guard): Command[] {
  let started = 0;
  return commands.map(({ name, execute }) => ({
    name,
    async execute(args, context): Promise<ExecResult> {
      if (++started % COMMANDS_A_TURN === 0) await scheduler.wait(0);
      try {
        guard.checkCommand([name, ...args]);
      } catch (error) {
        if (!(error instanceof FsError)) throw error;
        return { stdout: "", stderr: `bash: ${error.message}\n`, exitCode: DENIED };
      }
      return compacted(await execute(args, context));
    },
  }));
}

/**
 * A slice keeps the whole of its source in memory, so the first line of a file would hold all 25 MB. And the
 * interpreter encodes text for a pipe one character at a time, which takes many times its size.
 */
function compacted(result: ExecResult): ExecResult {
  const isText = result.stdoutKind ? result.stdoutKind === "text" : result.stdoutEncoding !== "binary";
  if (isText && result.stdout.length > LONG_OUTPUT) return bytesResult(Buffer.from(result.stdout), result);
  return { ...result, stdout: structuredClone(result.stdout) };
}

/** The interpreter tells only a builtin's name, so a rule binds here if it holds for any arguments. */
function checkBuiltin(feature: string, guard: Guard): void {
  const prefix = "bash:builtin:";
  if (!feature.startsWith(prefix)) return;
  const name = feature.slice(prefix.length);
  if (!SHELL_COMMANDS.includes(name)) guard.checkCommand([name, "\0"]);
}
