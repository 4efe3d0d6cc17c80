import { text } from "node:stream/consumers";
import type { Command } from "commander";
import type { Job, NewJob, TeamClient } from "../../client/index.ts";
import { isBlank, plural } from "../../util/text.ts";
import { ownFiles, setUp } from "../apply.ts";
import { attend } from "../attend.ts";
import {
  type Connection,
  chooseTeam,
  connect,
  type Globals,
  localOptions,
  refuseTemporaryServer,
  withOwnServer,
  withServer,
} from "../connection.ts";
import { TerminalDecider } from "../decisions.ts";
import { CliError, EXIT } from "../errors.ts";
import { scratchState } from "../local/state.ts";
import { show, tell } from "../output.ts";
import { describeEnding } from "../progress.ts";
import { loadProject, usesProvider } from "../project.ts";
import { filesToUpload } from "../transfer.ts";
import { amount, examples, flagsOf, repeated } from "./define.ts";

interface JobFlags extends Globals {
  thread?: string;
  to?: string;
  user?: string;
  attach?: string[];
  budget?: number;
  unattended?: boolean;
  quiet?: boolean;
  script?: string;
}

async function jobFrom(prompt: string, flags: JobFlags): Promise<NewJob> {
  const content = prompt === "-" ? await text(process.stdin) : prompt;
  if (isBlank(content)) throw new CliError("The prompt is blank. Say what the team should do.");
  const { thread, to, user, attach, budget, unattended } = flags;
  return { content, thread, to, user, attachments: attach, budget: { usd: budget }, unattended };
}

/** What becomes of a job that is still open when the command ends. `next` is what a person can then do. */
function describeFate({ endsWith }: Connection, { script, state }: JobFlags, next: string): string {
  if (endsWith !== "this") return `stays open. ${next}`;
  const isThrownAway = script !== undefined && state === undefined;
  return isThrownAway
    ? "is thrown away, as --script keeps nothing without --state."
    : `is paused until you run \`kumi dev\`. ${next}`;
}

/** Whether no real model answered. A server that was started without the team's whole file still calls its providers. */
async function isScripted(
  { scripted, endsWith }: Connection,
  team: TeamClient,
  { script }: JobFlags,
): Promise<boolean> {
  if (!scripted || endsWith !== "this" || script !== undefined) return scripted;
  return !usesProvider((await team.get()).config);
}

/** Shows a job's progress, asks for its approvals, prints its result and sets the exit code. */
export async function followToEnd(
  connection: Connection,
  team: TeamClient,
  { id }: Pick<Job, "id">,
  flags: JobFlags,
): Promise<void> {
  const fate = (next: string): string => describeFate(connection, flags, next);
  const onInterrupt = (): void => tell(`\nJob ${id} ${fate(`To end it: kumi cancel ${id}`)}`);
  // This has to run before the listeners that exit.
  process.prependListener("SIGINT", onInterrupt);
  const job = await attend(team, id, { decider: new TerminalDecider(), quiet: flags.quiet }).finally(() =>
    process.off("SIGINT", onInterrupt),
  );

  const ending = describeEnding(job, await isScripted(connection, team, flags));
  const hasOutput = job.output !== null && job.output !== undefined;
  const result = hasOutput ? JSON.stringify(job.output, null, 2) : job.result;
  if (flags.json || result) show(flags, job, result ?? "");
  tell(ending);
  if (job.status === "needs_input") {
    const next = "See `kumi status`, then `kumi approve`, `reject` or `answer`.";
    tell(`Job ${id} waits for a person, and ${fate(next)}`);
    process.exitCode = EXIT.needsInput;
  } else {
    process.exitCode = job.status === "completed" ? EXIT.ok : EXIT.failed;
  }
}

async function run(file: string, prompt: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<JobFlags & { files?: string[] | false }>(command);
  const project = loadProject(file, flags.team, { isRemote: Boolean(flags.url) });
  const files = flags.files === undefined ? ownFiles(project) : filesToUpload(flags.files || []);
  const spec = await jobFrom(prompt, flags);
  const script = flags.script ?? project.script;
  const work = async (connection: Connection): Promise<void> => {
    refuseTemporaryServer(connection);
    const team = await setUp(connection, project, { script, files });
    const where = connection.scripted ? "the scripted model" : connection.url;
    if (!flags.quiet) tell(`Running ${project.name} with ${plural(files.length, "file")} on ${where}.`);
    await followToEnd(connection, team, await team.jobs.create(spec, { retryForMs: 0 }), flags);
  };
  if (flags.script === undefined) return withServer(flags, work, project);
  await withOwnServer({ ...localOptions(flags, project), state: flags.state ?? scratchState() }, work);
}

async function send(prompt: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<JobFlags & { wait?: boolean; job?: string }>(command);
  const spec = await jobFrom(prompt, flags);
  const connection = await connect(flags);
  const team = await chooseTeam(connection, flags);
  const job = flags.job
    ? await team.jobs.steer(flags.job, { content: spec.content, to: spec.to })
    : await team.jobs.create(spec, { retryForMs: 0 });
  if (flags.wait) return followToEnd(connection, team, job, flags);
  show(flags, job, job.id);
}

async function retry(id: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<JobFlags & { wait?: boolean }>(command);
  await withServer(flags, async (connection) => {
    refuseTemporaryServer(connection);
    const team = await chooseTeam(connection, flags);
    await connection.ensureRunners?.((await team.get()).config);
    const job = await team.jobs.retry(id, { retryForMs: 0 });
    // A server that this command started would stop before the job had run.
    if (flags.wait || connection.endsWith === "this") return followToEnd(connection, team, job, flags);
    show(flags, job, job.id);
  });
}

function withJobFlags(command: Command): Command {
  return command
    .argument("<prompt>", "what to do, or - to read it from stdin")
    .option("--thread <key>", "the thread to run in (default: main)")
    .option("--to <member>", "the member that owns the job (default: lead)")
    .option("--user <id>", "whom the job is for")
    .option("--attach <path>", "a workspace file to show the model; repeat for more", repeated)
    .option("--budget <dollars>", "the most that the job may cost", amount)
    .option("--unattended", "deny whatever needs approval, instead of asking")
    .option("-q, --quiet", "show no progress");
}

export function addJobCommands(program: Command): void {
  withJobFlags(program.command("run").argument("<team-file>"))
    .description("Apply a team, run one job, and print its result")
    .showHelpAfterError('Write it as: kumi run team.yaml "The prompt, in quotes."')
    .option("--files <paths...>", "files or folders to upload (default: files/ beside the team file)")
    .option("--no-files", "upload nothing")
    .option("--script <file>", "run on the scripted model, on a server that is then thrown away")
    .addHelpText(
      "after",
      examples(
        'kumi run team.yaml "Run the sample job."',
        'kumi run team.yaml "Find the outliers." --files data/*.csv --budget 0.50 > answer.md',
      ),
    )
    .action(run);

  withJobFlags(program.command("send"))
    .description("Open a job on a running server, and print its id")
    .option("--wait", "follow the job, and print its result")
    .addOption(program.createOption("--job <id>", "steer this open job instead").conflicts("wait"))
    .addHelpText(
      "after",
      examples('kumi send "Check the backlog." --wait', 'kumi send --job job_… "Only this week."'),
    )
    .action(send);

  program
    .command("retry <job-id>")
    .description("Open a new job with the spec of one that has ended, and print its id")
    .option("--wait", "follow the job, and print its result (always, if no server is running)")
    .option("-q, --quiet", "show no progress")
    .addHelpText("after", examples("kumi retry job_… --wait"))
    .action(retry);
}
