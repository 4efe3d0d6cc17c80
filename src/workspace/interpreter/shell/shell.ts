import { Bash, type BashOptions, type ExecResult } from "just-bash/browser";
import type { Env } from "../../../platform/env.ts";
import type { ShellRequest } from "../../../records/rpc/workspace.ts";
import { INTERPRETER_LIMITS, SHELL_COMMANDS } from "../../../records/shell.ts";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { messageOf } from "../../../util/errors.ts";
import { MB } from "../../../util/limits.ts";
import type { Guard } from "../../guard.ts";
import type { Printed, Run } from "../executions.ts";
import type { Rehearsal } from "../git/line.ts";
import { bundledCommands } from "./bundled-commands.ts";
import { explainFailures, OUT_OF_EFFORT } from "./explanations.ts";
import { ownCommands } from "./own-commands.ts";
import { withMatching } from "./regex-engine.ts";
import { PROGRAM_DIRECTORY, shellFs } from "./shell-fs.ts";
import { standInsFor, withoutProgramPaths } from "./stand-ins.ts";
import { supervised } from "./supervision.ts";
import { syntaxCorrections, UnsupportedSyntax } from "./syntax.ts";

const LIMITS: BashOptions["executionLimits"] = {
  maxCommandCount: RUN_LIMITS.commands,
  maxLoopIterations: RUN_LIMITS.iterations,
  // Kumi rewrites each awk program, which makes it many times longer than the one given.
  maxAwkParserTokens: 25 * INTERPRETER_LIMITS.programCharacters,
  maxAwkParserOperations: 100 * INTERPRETER_LIMITS.programCharacters,
  maxAwkParserDepth: 256,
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

/** What one step of an awk, sed or jq program costs, in the steps of `Effort`. */
const PROGRAM_STEPS = 10;

/** Runs one line in a fresh shell, at the root of the run's tree. */
export async function runShell(
  env: Env,
  request: ShellRequest,
  run: Run,
  rehearsal?: Rehearsal,
): Promise<Printed> {
  const { effort } = run;
  const line = { remotes: request.remotes, author: request.author, made: new Set<string>(), rehearsal };
  const shortfalls = { missing: new Set<string>(), refused: new Set<string>() };
  const commands = [...bundledCommands(run, shortfalls), ...ownCommands(env, line, run)];
  if (rehearsal?.onRunner) commands.push(...standInsFor(request.command, commands));
  const bash = new Bash({
    fs: shellFs(run, new Set(commands.map(({ name }) => name)), shortfalls),
    cwd: "/",
    env: { PATH: PROGRAM_DIRECTORY, USER: request.author },
    customCommands: supervised(commands, run),
    sleep: (ms) => scheduler.wait(rehearsal ? 0 : ms, { signal: run.signal }).catch(() => {}),
    coverage: {
      hit: (feature) =>
        feature.startsWith("bash:") ? checkBuiltin(feature, run.fs.guard) : effort.spend(PROGRAM_STEPS),
    },
    executionLimitProfile: "hardened",
    executionLimits: LIMITS,
    // It patches globals, which the other objects in this isolate share.
    defenseInDepth: false,
  });
  bash.registerTransformPlugin(syntaxCorrections);
  if (rehearsal?.onRunner) bash.registerTransformPlugin(withoutProgramPaths);
  try {
    const start = (): Promise<ExecResult> => bash.exec(request.command, { rawScript: true });
    const { stdout, stderr, exitCode } = await withMatching({ effort, isPosix: false }, start);
    if (effort.isSpent) return { exit_code: 2, stdout, stderr: OUT_OF_EFFORT };
    return {
      // A refusal inside a pipe would otherwise pass for an empty result.
      exit_code: exitCode || (shortfalls.refused.size > 0 ? 2 : 0),
      stdout,
      stderr: explainFailures(stderr, shortfalls, env.LOADER !== undefined),
    };
  } catch (error) {
    if (effort.isSpent) return { exit_code: 2, stdout: "", stderr: OUT_OF_EFFORT };
    if (run.signal.aborted) return { exit_code: 1, stdout: "", stderr: "" };
    if (error instanceof UnsupportedSyntax)
      return { exit_code: 2, stdout: "", stderr: `bash: ${error.message}\n` };
    // A redirect that fails inside `eval`, or part-way through its write, leaves the interpreter as an exception.
    const consequence = "The line ended there, and its earlier output is lost.";
    return { exit_code: 1, stdout: "", stderr: `bash: ${messageOf(error)}\n${consequence}\n` };
  }
}

/** Checks a builtin against the rules. just-bash reports only its name, so only a rule for all arguments can match. */
function checkBuiltin(feature: string, guard: Guard): void {
  const prefix = "bash:builtin:";
  if (!feature.startsWith(prefix)) return;
  const name = feature.slice(prefix.length);
  if (!SHELL_COMMANDS.includes(name)) guard.checkCommand([name, "\0"]);
}
