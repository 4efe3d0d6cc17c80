import { Command, CommanderError, Option } from "commander";
import { addDeadLetterCommands } from "./commands/dead-letters.ts";
import { addDecisionCommands } from "./commands/decide.ts";
import { examples, repeated } from "./commands/define.ts";
import { addDeployCommand } from "./commands/deploy.ts";
import { addDevCommand } from "./commands/dev.ts";
import { addDoctorCommand } from "./commands/doctor.ts";
import { addEvalCommand } from "./commands/eval.ts";
import { addFileCommands } from "./commands/files.ts";
import { addInitCommand } from "./commands/init.ts";
import { addKeyCommands } from "./commands/keys.ts";
import { addMcpConfigCommand } from "./commands/mcp-config.ts";
import { addRecordCommand } from "./commands/record.ts";
import { addReplayCommand } from "./commands/replay.ts";
import { addJobCommands } from "./commands/run.ts";
import { addRunnerCommands } from "./commands/runner.ts";
import { addScheduleCommands } from "./commands/schedules.ts";
import { addSecretCommands } from "./commands/secrets.ts";
import { addTeamCommands } from "./commands/team.ts";
import { addTemplateCommands } from "./commands/template.ts";
import { addTenantCommands } from "./commands/tenants.ts";
import { addTestCommand } from "./commands/test.ts";
import { addVersionCommands } from "./commands/versions.ts";
import { addWatchCommands } from "./commands/watch.ts";
import { EXIT, explain } from "./errors.ts";
import { print, printable, tell } from "./output.ts";
import { VERSION } from "./package.ts";

/** The `kumi` command, with its global flags and every subcommand. */
export const program = new Command("kumi")
  .description("Persistent teams of Claude agents on Cloudflare Workers")
  .version(VERSION)
  .addOption(new Option("--url <url>", "a server to use instead of a local one").env("KUMI_URL"))
  .addOption(new Option("--key <key>", "a tenant's API key").env("KUMI_API_KEY"))
  .addOption(new Option("--admin-token <token>", "the server's ADMIN_TOKEN").env("KUMI_ADMIN_TOKEN"))
  .option("--tenant <id>", "act as this tenant, with the admin token")
  .addOption(new Option("--team <name>", "the team (default: named after the team file)").env("KUMI_TEAM"))
  .option("--state <folder>", "where a local server keeps everything (default: .kumi)")
  .option("--var <KEY:VALUE>", "a variable for a local server or a deploy; repeat for more", repeated)
  .option("--json", "print JSON")
  .configureHelp({ showGlobalOptions: true })
  .addHelpText("after", examples("kumi init", 'kumi run team.yaml "Run the sample job."', "kumi help run"))
  .exitOverride();

const GROUPS = {
  "Start here:": [addInitCommand, addJobCommands, addDevCommand],
  "Teams:": [
    addTeamCommands,
    addVersionCommands,
    addFileCommands,
    addSecretCommands,
    addScheduleCommands,
    addMcpConfigCommand,
  ],
  "Testing a team:": [addTestCommand, addRecordCommand, addReplayCommand, addEvalCommand],
  "Jobs:": [addWatchCommands, addDecisionCommands],
  "Running a server:": [
    addDeployCommand,
    addDoctorCommand,
    addRunnerCommands,
    addKeyCommands,
    addTenantCommands,
    addTemplateCommands,
    addDeadLetterCommands,
  ],
};
for (const [heading, members] of Object.entries(GROUPS)) {
  program.commandsGroup(heading);
  for (const addCommands of members) addCommands(program);
}
program.commandsGroup("Start here:").helpCommand(true);

/** Runs one command line. A failure is printed, and sets the exit code. */
export async function runCommand(args: string[]): Promise<void> {
  try {
    await program.parseAsync(args, { from: "user" });
  } catch (error) {
    // Commander has printed its own message, or the help.
    if (error instanceof CommanderError) {
      process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
      return;
    }
    const { message, exitCode } = explain(error);
    tell(process.env.KUMI_DEBUG && error instanceof Error ? String(error.stack) : printable(message));
    if (program.opts().json) print(JSON.stringify({ error: { message, exit_code: exitCode } }));
    process.exitCode = exitCode;
  }
}
