import { Buffer } from "node:buffer";
import type { Command, ExecResult, ResolvedCommandContext } from "just-bash/browser";
import { KB } from "../../../util/limits.ts";
import { FsError } from "../../fs-error.ts";
import type { Guard } from "../../guard.ts";
import type { Run } from "../executions.ts";
import { bytesResult, isText } from "./commands/invocation.ts";

/** The most commands between two pauses. */
const COMMANDS_A_TURN = 25;
const LONG_OUTPUT = 100 * KB;
const DENIED = 126;

/**
 * Wraps each command, so that it obeys the rules, the run's limits and a stop. The wrapper sees a command's words
 * after expansion, whether the line, a script, xargs or find started it.
 */
export function supervised(commands: Command[], { fs, signal, effort }: Run): Command[] {
  let started = 0;
  return commands.map(({ name, execute }) => ({
    name,
    async execute(args, context): Promise<ExecResult> {
      if (++started % COMMANDS_A_TURN === 0 || effort.needsPause) await effort.pause();
      let result: ExecResult = { stdout: "", stderr: "", exitCode: 1 };
      try {
        fs.guard.checkRunning();
        result = denial(fs.guard, [name, ...args]) ?? (await execute(args, context));
      } catch (error) {
        if (!signal.aborted) throw error;
      }
      // A command whose patterns failed part-way may have taken that for "no match".
      if (effort.isSpent) result = { stdout: "", stderr: "", exitCode: 2 };
      if (signal.aborted) endLine(context, result);
      return compacted(result);
    },
  }));
}

function denial(guard: Guard, words: string[]): ExecResult | null {
  try {
    guard.checkCommand(words);
    return null;
  } catch (error) {
    if (!(error instanceof FsError)) throw error;
    return { stdout: "", stderr: `bash: ${error.message}\n`, exitCode: DENIED };
  }
}

/**
 * The interpreter throws a line's output away when its signal aborts, but keeps it when a limit is reached. So
 * a stopped line uses up its budget, and the error that unwinds it carries what its last command printed.
 */
function endLine({ executionScope }: ResolvedCommandContext, last: ExecResult): void {
  try {
    executionScope?.consumeWork(Number.MAX_SAFE_INTEGER);
  } catch (error) {
    if (!(error instanceof Error)) throw error;
    const stdout = isText(last) ? last.stdout : Buffer.from(last.stdout, "latin1").toString();
    throw Object.assign(error, { stdout, stderr: last.stderr });
  }
}

/**
 * Copies a command's output into the form that takes least memory. A slice of a string keeps all of its source alive,
 * and just-bash encodes text for a pipe one character at a time, which takes many times its size.
 */
function compacted(result: ExecResult): ExecResult {
  if (isText(result) && result.stdout.length > LONG_OUTPUT)
    return bytesResult(Buffer.from(result.stdout), result);
  return { ...result, stdout: structuredClone(result.stdout) };
}
