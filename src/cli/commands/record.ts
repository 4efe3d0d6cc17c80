import { join } from "node:path";
import type { Command } from "commander";
import { KumiError, type TeamClient } from "../../client/index.ts";
import { plural } from "../../util/text.ts";
import { chooseTeam, withServer } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { readRecording } from "../evals/case.ts";
import { writeCase } from "../evals/write-case.ts";
import { folderName } from "../files.ts";
import { show, warn } from "../output.ts";
import { examples, flagsOf } from "./define.ts";

function explainMissing(error: unknown): never {
  if (!(error instanceof KumiError && error.code === "not_found")) throw error;
  const advice =
    "Check the id and --team. A job can be recorded only until limits.retention_days removes it.";
  throw new CliError(`${error.message} ${advice}`, EXIT.failed);
}

async function latestJobId(team: TeamClient): Promise<string> {
  const [latest] = (await team.jobs.list({ order: "desc", limit: 1 })).data;
  if (!latest)
    throw new CliError(`${team.name} has no job to record. Run one first, or check --team.`, EXIT.failed);
  return latest.id;
}

async function record(given: string | undefined, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ out?: string }>(command);
  await withServer(flags, async (connection) => {
    const team = await chooseTeam(connection, flags);
    const id = given ?? (await latestJobId(team));
    const { out = join("evals", id) } = flags;
    const recording = readRecording(
      await team.jobs.recording(id).catch(explainMissing),
      "The server's recording",
    );
    const caveats = [...recording.caveats, ...(await writeCase(connection, team, recording, out))];
    warn(caveats);
    const { steps, files } = recording;
    const text = [
      `Recorded ${plural(steps.length, "step")} and ${plural(files.length, "file")} in ${folderName(out)}.`,
      `  kumi replay ${out}    runs it again, offline`,
      `  kumi eval --cases ${out}    tries the live model on it. First say in its case.yaml what should happen`,
    ];
    show(flags, { out, steps: steps.length, files: files.length, caveats }, text.join("\n"));
  });
}

export function addRecordCommand(program: Command): void {
  program
    .command("record")
    .description("Turn a job that has ended into a case, to replay or evaluate")
    .argument("[job]", "an id from `kumi jobs` (default: the team's latest job)")
    .option("--out <folder>", "a new folder for the case (default: evals/JOB)")
    .addHelpText("after", examples("kumi record", "kumi record job_… --out evals/lost-parcel"))
    .action(record);
}
