import { MB } from "../../records/limits.ts";
import { RUN_LIMITS } from "../../records/workspace.ts";

const NOT_FOUND = /: command not (found|available in browser environments\..*)$/gm;
/** The interpreter's advice is for whoever configures it, and no use to a model. */
const RAISE_THE_LIMIT = /,? increase (with )?executionLimits\.\w+/gi;
const LIMIT_REACHED =
  /(limit|size) exceeded|too many (iterations|commands)|maximum .* exceeded|exceeded maximum/i;

/** Adds to the shell's errors what a model needs so as not to mistake what happened. */
export function explainFailures(stderr: string, hasJs: boolean): string {
  const text = stderr.replace(NOT_FOUND, ": command not found").replace(RAISE_THE_LIMIT, "");
  const notes = [];
  if (text.includes(": command not found")) notes.push(noProcesses(hasJs));
  if (LIMIT_REACHED.test(text)) notes.push(limitsInWords());
  return text + notes.map((note) => `${note}\n`).join("");
}

function noProcesses(hasJs: boolean): string {
  const instead = hasJs
    ? "To run JavaScript or its tests, use `js FILE` or the run_js tool."
    : "Code cannot be run in this deployment.";
  return `That command did not run. This shell is an interpreter with no processes, so there is no npm, node, python, make or curl, and nothing can be installed. ${instead} \`help\` and the bash tool's description list what exists. Do not report results of anything that did not run.`;
}

function limitsInWords(): string {
  const { commands, loopIterations, stringBytes } = RUN_LIMITS;
  return `The shell stopped at a limit. One call may run ${commands} commands and ${loopIterations} turns of a loop, and hold ${stringBytes / MB} MB in one value or output. Do the work in smaller pieces.`;
}
