import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Command } from "commander";
import type { Recording } from "../../records/recording.ts";
import { plural } from "../../util/text.ts";
import { EXIT } from "../errors.ts";
import { CASE, caseFiles, loadCase, loadRecording } from "../evals/case.ts";
import { secretsFor } from "../evals/harness.ts";
import { loadThrowawayProject, withThrowawayTeam } from "../evals/throwaway.ts";
import { scratchState } from "../local/state.ts";
import { printable, show, tell, warn } from "../output.ts";
import { DEFAULT_TEAM_FILE } from "../project.ts";
import type { Difference } from "../replay/difference.ts";
import { Replay } from "../replay/replay.ts";
import { examples, flagsOf } from "./define.ts";

/** The model's requests never leave the harness, but Kumi makes none without a key. */
const VARS = { HARNESS: "replay", ANTHROPIC_API_KEY: "replay" } as const;

function describeDifference({ member, turn, about, expected, got }: Difference): string {
  const indented = (text: string): string => text.trimEnd().replaceAll("\n", "\n            ");
  return [
    `The first difference is with ${member}${turn > 0 ? `, at turn ${turn}` : ""}: ${about}.`,
    `  expected: ${indented(expected)}`,
    `  got:      ${indented(got)}`,
  ].join("\n");
}

function describeSameness({ steps }: Recording): string {
  const turns = steps.filter((step) => step.type === "turn");
  const members = new Set(turns.map(({ member }) => member));
  return `It went as recorded: ${plural(turns.length, "turn")} of ${plural(members.size, "member")}.`;
}

async function replay(folder: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ teamFile?: string; runCommands?: boolean }>(command);
  const recording = loadRecording(folder);
  const project = loadThrowawayProject(
    flags.teamFile ?? join(folder, DEFAULT_TEAM_FILE),
    recording.team.name,
  );
  const given = existsSync(join(folder, CASE.file)) ? loadCase(folder).secrets : {};
  const player = new Replay(recording, { runsCommands: flags.runCommands });
  const config = player.adapt(project.config);
  const { difference, notes } = await withThrowawayTeam(
    {
      project,
      config,
      recording,
      state: flags.state ?? scratchState(),
      vars: VARS,
      outside: player.outside,
      secrets: secretsFor(config, given),
      files: caseFiles(folder) ?? [],
      thread: recording.job.spec.thread,
    },
    (team) => player.run(team),
  );
  const caveats = difference ? recording.caveats : [];
  const text = difference ? describeDifference(difference) : describeSameness(recording);
  show(flags, { passed: !difference, difference, notes, caveats }, printable(text));
  warn([...notes, ...caveats]);
  tell(
    "A replay repeats the model's responses, so it tests wiring, rules and tools, not prompts. `kumi eval` tests those.",
  );
  process.exitCode = difference ? EXIT.failed : EXIT.ok;
}

export function addReplayCommand(program: Command): void {
  program
    .command("replay")
    .description("Run a recorded job again, offline and free, and show the first difference")
    .argument("<folder>", "a case that `kumi record` wrote")
    .option("--team-file <file>", "the team to replay it on (default: the one that it ran on)")
    .option("--run-commands", "really run the commands that ran on a runner")
    .addHelpText("after", examples("kumi replay evals/lost-parcel --team-file team.yaml"))
    .action(replay);
}
