import type { Command, ExecResult } from "just-bash/browser";
import { SHELL_COMMANDS } from "../../../records/shell.ts";
import { Refusal } from "../../../util/errors.ts";
import { FsError } from "../../fs-error.ts";
import { UnknownOption } from "../arguments.ts";
import type { Run } from "../executions.ts";
import { awk } from "./commands/awk/awk.ts";
import { CORRECTIONS } from "./commands/corrections.ts";
import { cut } from "./commands/cut.ts";
import { date } from "./commands/date.ts";
import { find } from "./commands/find.ts";
import { grep } from "./commands/grep.ts";
import { type Invocation, Unsupported } from "./commands/invocation.ts";
import { sed } from "./commands/sed.ts";
import { sort } from "./commands/sort.ts";
import { xargs } from "./commands/xargs.ts";
import type { Shortfalls } from "./explanations.ts";
import { exceededInputLimit } from "./input-limits.ts";
import { withMatching } from "./regex-engine.ts";

/** What runs in place of just-bash's own command, where that would be wrong on everyday lines. */
const REPLACEMENTS: Record<string, (invocation: Invocation) => Promise<ExecResult>> = {
  ...CORRECTIONS,
  awk,
  cut,
  date,
  egrep: (invocation) => grep({ ...invocation, args: ["-E", ...invocation.args] }),
  fgrep: (invocation) => grep({ ...invocation, args: ["-F", ...invocation.args] }),
  find,
  grep,
  sed,
  sort,
  xargs,
};

/** The commands that take the longest match. grep chooses for itself, by its options. */
const POSIX_PATTERNS = ["awk", "sed"];

const STARTS_OTHERS = ["find", "timeout", "xargs"];
/** The variables that every shell starts with. */
const ALWAYS_SET = ["HOME", "OLDPWD", "PATH", "PWD", "USER"];

/** Wraps each of just-bash's own commands, so that it can be limited, corrected or replaced. */
export function bundledCommands({ fs, diffs, effort }: Run, shortfalls: Shortfalls): Command[] {
  return SHELL_COMMANDS.map((name) => ({
    name,
    async execute(
      args,
      { cwd, env, stdin, fs: shellFs, origCommand: original, exec, signal, exportedEnv },
    ): Promise<ExecResult> {
      if (!original || !exec) throw new Error(`The interpreter has no ${name}.`);
      const start: Invocation["start"] = (words, input) =>
        exec("command", { cwd, args: words, stdin: input, stdinKind: "bytes", signal });
      const invocation = {
        args,
        cwd,
        env,
        stdin: String(stdin),
        fs,
        shellFs,
        diffs,
        effort,
        shortfalls,
        original,
        start,
      };
      effort.allowFor(invocation.stdin.length);
      try {
        const limit = exceededInputLimit(name, invocation);
        if (limit)
          throw new Unsupported(
            `input limit exceeded (${limit}), so nothing was done. A script can take more.`,
          );
        if (STARTS_OTHERS.includes(name)) checkInherited(args, exportedEnv ?? {});
        const work = (): Promise<ExecResult> => REPLACEMENTS[name]?.(invocation) ?? original(args);
        return recounted(await withMatching({ effort, isPosix: POSIX_PATTERNS.includes(name) }, work));
      } catch (error) {
        if (!(error instanceof Unsupported || error instanceof Refusal)) throw error;
        const message = `${name}: ${error.message}`;
        if (isShortfall(name, error)) shortfalls.refused.add(message);
        return { stdout: "", stderr: `${message}\n`, exitCode: name === "date" ? 1 : 2 };
      }
    },
  }));
}

/** Refuses words that name an exported variable. A shell that another command starts would take it to be empty. */
function checkInherited(args: string[], exported: Record<string, string>): void {
  const named = args.flatMap((arg) => arg.match(/(?<=\$\{?)\w+/g) ?? []);
  const lost = named.find((name) => Object.hasOwn(exported, name) && !ALWAYS_SET.includes(name));
  if (lost)
    throw new Unsupported(`the command that it starts would not get $${lost}. Pass that as an argument.`);
}

/** Lowers just-bash's count of output that a correction has shortened. It fails a line whose count is too high. */
function recounted(result: ExecResult): ExecResult {
  const counted = result.internalOutputAccounting;
  if (!counted) return result;
  const stdout = Math.min(counted.stdout, result.stdout.length);
  return { ...result, internalOutputAccounting: { ...counted, stdout } };
}

/** Whether the real program might have done it. Scripts try BSD's options of `date` on purpose, and GNU's lacks them too. */
function isShortfall(name: string, error: Error): boolean {
  if (error instanceof UnknownOption) return name !== "date";
  return error instanceof Unsupported || (error instanceof FsError && error.errno === "EFBIG");
}
