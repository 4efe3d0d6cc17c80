import type { Command } from "commander";
import { setUp } from "../apply.ts";
import { withOwnServer } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { scratchState } from "../local/state.ts";
import { parseVar, withoutModel } from "../local/vars.ts";
import { printable, show, tell } from "../output.ts";
import { describeEnding } from "../progress.ts";
import { DEFAULT_TEAM_FILE, loadProject } from "../project.ts";
import { unmetExpectations } from "../script/expectations.ts";
import { loadScript } from "../script/load.ts";
import { runSample } from "../script/sample.ts";
import { examples, flagsOf } from "./define.ts";

async function test(file: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ script?: string; quiet?: boolean }>(command);
  const project = loadProject(file, flags.team);
  const script = flags.script ?? project.script;
  const { sample } = loadScript(script);
  if (!sample) {
    const where = script ?? "a script.yaml beside the team file";
    throw new CliError(`There is no sample to run. Add \`sample:\` to ${where}.`);
  }
  // .dev.vars is not read, so that a test is the same on every machine.
  const vars = withoutModel(Object.fromEntries((flags.var ?? []).map(parseVar)));
  const options = {
    state: flags.state ?? scratchState(),
    port: 0,
    vars,
    script,
    offline: true,
    worker: project.worker,
  };
  await withOwnServer(options, async (connection, { requests }) => {
    const team = await setUp(connection, project, { script });
    const outcome = await runSample(connection, project, sample, flags.quiet);
    const unmet = await unmetExpectations(sample.expect, outcome, { team, requests });
    const { job } = outcome;
    tell(`${printable(job.result ?? "")}\n${describeEnding(job, true)}`);
    const passed = unmet.length === 0;
    show(flags, { passed, unmet, job, requests }, passed ? "Passed." : ["Failed.", ...unmet].join("\n  "));
    tell("A script makes the model's choices, so this does not test your instructions. `kumi eval` does.");
    process.exitCode = passed ? EXIT.ok : EXIT.failed;
  });
}

export function addTestCommand(program: Command): void {
  program
    .command("test")
    .description("Run a script's sample offline, and check what it expects")
    .argument("[team-file]", "the team to test", DEFAULT_TEAM_FILE)
    .option("--script <file>", "the script (default: script.yaml beside the team file)")
    .option("-q, --quiet", "show no progress")
    .addHelpText("after", examples("kumi test", "kumi test team.yaml --script refund.script.yaml"))
    .action(test);
}
