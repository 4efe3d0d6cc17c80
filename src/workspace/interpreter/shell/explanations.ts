import { RUN_LIMITS } from "../../../records/workspace.ts";
import { byteSize, numeral } from "../../../util/text.ts";

/** What a line asked for that the interpreter cannot do. It is noted apart, since a pipe or `2>/dev/null` would hide it. */
export interface Shortfalls {
  /** The programs that it looked for in vain. */
  missing: Set<string>;
  /** The errors of the commands that were refused, rather than run wrongly. */
  refused: Set<string>;
}

/** just-bash's advice is for whoever configures it, and no use to a model. */
const USE_ANOTHER_BUILD = /command not available in browser environments\..*$/gm;
const RAISE_THE_LIMIT = /,? increase (with )?executionLimits\.\w+/gi;
const LIMIT_REACHED =
  /(limit|size) exceeded|too many (iterations|commands)|maximum .* exceeded|exceeded maximum/i;
/** How many shortfalls a result names, since a loop can cause thousands. */
const NAMED_SHORTFALLS = 5;
const RUNNER_ADVICE =
  "A runner has the real programs, on Linux: a person can give the team one with `runner: default` in the team file.";

export const OUT_OF_EFFORT = `bash: the shell stopped at a limit. A command did more work than this interpreter allows, so its output was dropped and the line ended there. Give it less input, shorter lines or a simpler pattern, or use a script. ${RUNNER_ADVICE}\n`;

/** Adds to the shell's errors what a model needs so as not to mistake what happened. */
export function explainFailures(stderr: string, { missing, refused }: Shortfalls, hasJs: boolean): string {
  const text = stderr.replace(USE_ANOTHER_BUILD, "command not found").replace(RAISE_THE_LIMIT, "");
  const notes = [...refused].slice(0, NAMED_SHORTFALLS).filter((message) => !text.includes(message));
  if (refused.size > 0) notes.push("This shell is an interpreter, and cannot do that. Write it another way.");
  if (missing.size > 0) notes.push(noProcesses([...missing], hasJs));
  if (missing.size + refused.size > 0) notes.push(RUNNER_ADVICE);
  if (LIMIT_REACHED.test(text)) notes.push(limitsInWords());
  return text + notes.map((note) => `${note}\n`).join("");
}

function noProcesses(missing: string[], hasJs: boolean): string {
  const instead = hasJs ? " To run JavaScript or its tests, use `js FILE` or the run_js tool." : "";
  return `There is no ${missing.slice(0, NAMED_SHORTFALLS).join(" or ")} here. This shell is an interpreter with no processes, and nothing can be installed: the bash tool's description lists what exists.${instead} Do not report results of anything that did not run.`;
}

function limitsInWords(): string {
  const { commands, iterations, stringBytes } = RUN_LIMITS;
  return `The shell stopped at a limit. One call may run ${numeral(commands)} commands, each over ${numeral(iterations)} records, and hold ${byteSize(stringBytes)} in one value or output. Do the work in smaller pieces.`;
}
