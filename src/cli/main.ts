import { constants } from "node:os";
import { Command, CommanderError, Option } from "commander";
import { KumiError } from "../client/index.ts";
import { messageOf, Refusal } from "../records/errors.ts";
import { addAccessCommands } from "./commands/access.ts";
import { examples, repeated } from "./commands/define.ts";
import { addDeployCommand } from "./commands/deploy.ts";
import { addDevCommand } from "./commands/dev.ts";
import { addFileCommands } from "./commands/files.ts";
import { addJobCommands } from "./commands/run.ts";
import { addTeamCommands } from "./commands/team.ts";
import { addWatchCommands } from "./commands/watch.ts";
import { CliError, EXIT, systemCode } from "./errors.ts";
import { print, printable, tell } from "./output.ts";
import { VERSION } from "./package.ts";

const program = new Command("kumi")
  .description("Persistent teams of Claude agents on Cloudflare Workers")
  .version(VERSION)
  .addOption(new Option("--url <url>", "a server to use instead of a local one").env("KUMI_URL"))
  .addOption(new Option("--key <key>", "a tenant's API key").env("KUMI_API_KEY"))
  .addOption(new Option("--admin-token <token>", "the server's ADMIN_TOKEN").env("KUMI_ADMIN_TOKEN"))
  .option("--tenant <id>", "act as this tenant, with the admin token")
  .addOption(new Option("--team <name>", "the team (default: named after the team file)").env("KUMI_TEAM"))
  .option("--state <folder>", "where a local server keeps everything (default: .kumi)")
  .option("--var <KEY:VALUE>", "a variable for a local server; repeat for more", repeated)
  .option("--json", "print JSON")
  .configureHelp({ showGlobalOptions: true })
  .addHelpText("after", examples("kumi init", 'kumi run team.yaml "Run the sample job."', "kumi help run"))
  .exitOverride();

addTeamCommands(program);
addJobCommands(program);
addDevCommand(program);
addWatchCommands(program);
addFileCommands(program);
addAccessCommands(program);
addDeployCommand(program);

function explain(error: unknown): CliError {
  if (error instanceof CliError) return error;
  if (error instanceof Refusal) return new CliError(error.message);
  if (!(error instanceof KumiError))
    return new CliError(messageOf(error), systemCode(error) ? EXIT.usage : EXIT.failed);
  if (error.code === "unreachable" || error.code === "unexpected_response") {
    return new CliError(
      `${error.message} Check --url or KUMI_URL, and that the server is running.`,
      EXIT.connection,
    );
  }
  if (error.code === "unauthorized") {
    const advice = "Check --key or KUMI_API_KEY, or for admin commands --admin-token or KUMI_ADMIN_TOKEN.";
    return new CliError(`The server does not accept the key. ${advice}`, EXIT.connection);
  }
  if (error.status >= 500) {
    return new CliError(
      `${error.message} See the server's log: locally, server.log in the state folder.`,
      EXIT.failed,
    );
  }
  return new CliError(error.message, error.code === "invalid_request" ? EXIT.usage : EXIT.failed);
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
    return;
  }
  const { message, exitCode } = explain(error);
  tell(process.env.KUMI_DEBUG && error instanceof Error ? String(error.stack) : printable(message));
  if (program.opts().json) print(JSON.stringify({ error: { message, exit_code: exitCode } }));
  process.exitCode = exitCode;
}

// Exiting, unlike dying of the signal, runs the handlers that stop workerd and wrangler.
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) {
  process.on(signal, () => process.exit(128 + constants.signals[signal]));
}
process.on("disconnect", () => process.exit(EXIT.failed));
process.channel?.unref();
// As in `kumi tail | head`.
for (const stream of [process.stdout, process.stderr]) stream.on("error", () => process.exit());

await program.parseAsync().catch(fail);
