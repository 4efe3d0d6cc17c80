import { text } from "node:stream/consumers";
import type { Command } from "commander";
import type { NewJob, TeamClient } from "../../client/index.ts";
import { isBlank, plural } from "../../records/text.ts";
import { attend, report } from "../attend.ts";
import {
  type Connection,
  chooseTeam,
  connect,
  scratchState,
  withOwnServer,
  withServer,
} from "../connection.ts";
import { TerminalDecider } from "../decisions.ts";
import { CliError, EXIT } from "../errors.ts";
import type { LocalFile } from "../files.ts";
import { readVars, type Vars } from "../local/vars.ts";
import { paint, printable, show, tell } from "../output.ts";
import { describeEnding } from "../progress.ts";
import { applyProject, DEFAULT_TEAM_FILE, loadProject, type Project } from "../project.ts";
import { loadScript } from "../script/load.ts";
import { lendSecrets, runSample, unmetExpectations, unmetRequests } from "../script/sample.ts";
import { filesToUpload, uploadFiles } from "../transfer.ts";
import { amount, examples, flagsOf, repeated } from "./define.ts";

interface JobFlags {
  thread?: string;
  to?: string;
  user?: string;
  attach?: string[];
  budget?: number;
  unattended?: boolean;
  quiet?: boolean;
  json?: boolean;
}

export function withoutModel({ ANTHROPIC_API_KEY: _key, ANTHROPIC_BASE_URL: _url, ...others }: Vars): Vars {
  return others;
}

function ownFiles({ filesFolder }: Project): LocalFile[] {
  return filesToUpload(filesFolder ? [filesFolder] : []);
}

/** Applies the team and uploads its files. */
export async function setUp(
  connection: Connection,
  project: Project,
  { script, files = ownFiles(project) }: { script?: string; files?: LocalFile[] },
): Promise<TeamClient> {
  const kumi = connection.kumi();
  if (connection.scripted) await lendSecrets(kumi, loadScript(script).sample);
  const { warnings } = await applyProject(kumi, project).catch((error) => {
    const lacksSecret = error instanceof CliError && error.message.includes("kumi secret set");
    if (!lacksSecret || !connection.scripted) throw error;
    throw new CliError(
      `${error.message}\nFor a scripted run, give it a made-up value in the script's sample.secrets.`,
    );
  });
  for (const warning of warnings) tell(paint("yellow", printable(warning)));
  const team = kumi.team(project.name);
  await uploadFiles(team, files);
  return team;
}

async function jobFrom(prompt: string, flags: JobFlags): Promise<NewJob> {
  const content = prompt === "-" ? await text(process.stdin) : prompt;
  if (isBlank(content)) throw new CliError("The prompt is blank. Say what the team should do.");
  const { thread, to, user, attach, budget, unattended } = flags;
  return { content, thread, to, user, attachments: attach, budget: { usd: budget }, unattended };
}

async function runToEnd(
  connection: Connection,
  team: TeamClient,
  spec: NewJob,
  flags: JobFlags,
): Promise<void> {
  const { id } = await team.jobs.create(spec, { retryForMs: 0 });
  const fate = connection.endsWith === "this" ? "resumes with `kumi dev`" : "goes on";
  // Ahead of the listeners that exit.
  process.prependListener("SIGINT", () => tell(`\nJob ${id} ${fate}. To end it: kumi cancel ${id}`));
  const job = await attend(team, id, { decider: new TerminalDecider(), quiet: flags.quiet });
  report(job, { json: flags.json, scripted: connection.scripted });
  if (job.status === "needs_input" && connection.endsWith === "this")
    tell("Start the server again first, with `kumi dev`.");
}

async function run(file: string, prompt: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<JobFlags & { files?: string[] | false; script?: string }>(command);
  const project = loadProject(file, flags.team);
  const files = flags.files === undefined ? ownFiles(project) : filesToUpload(flags.files || []);
  const spec = await jobFrom(prompt, flags);
  const script = flags.script ?? project.script;
  const work = async (connection: Connection): Promise<void> => {
    if (connection.endsWith === "another") {
      const advice =
        "Another kumi command is running here. Wait for it, or start `kumi dev` for both to share.";
      throw new CliError(advice, EXIT.connection);
    }
    const team = await setUp(connection, project, { script, files });
    const where = connection.scripted ? "the scripted model" : connection.url;
    if (!flags.quiet) tell(`Running ${project.name} with ${plural(files.length, "file")} on ${where}.`);
    await runToEnd(connection, team, spec, flags);
  };
  if (flags.script === undefined) return withServer(flags, work, script);
  const vars = withoutModel(readVars(flags.var ?? []));
  await withOwnServer({ state: flags.state ?? scratchState(), port: 0, vars, script }, work);
}

async function send(prompt: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<JobFlags & { wait?: boolean; job?: string }>(command);
  const spec = await jobFrom(prompt, flags);
  const connection = await connect(flags);
  const team = await chooseTeam(connection, flags);
  if (flags.wait) return runToEnd(connection, team, spec, flags);
  const job = flags.job
    ? await team.jobs.steer(flags.job, { content: spec.content, to: spec.to })
    : await team.jobs.create(spec, { retryForMs: 0 });
  show(flags, job, job.id);
}

async function test(file: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ script?: string; quiet?: boolean }>(command);
  const project = loadProject(file, flags.team);
  const script = flags.script ?? project.script;
  const { sample } = loadScript(script);
  if (!sample)
    throw new CliError(
      `There is no sample to run. Add \`sample:\` to ${script ?? "a script.yaml beside the team file"}.`,
    );
  const options = { state: flags.state ?? scratchState(), port: 0, vars: {}, script, offline: true };
  await withOwnServer(options, async (connection, { requests }) => {
    const team = await setUp(connection, project, { script });
    const outcome = await runSample(connection, project, sample, flags.quiet);
    const unmet = [
      ...(await unmetExpectations(team, sample, outcome)),
      ...(await unmetRequests(requests, sample)),
    ];
    const { job } = outcome;
    tell(`${printable(job.result ?? "")}\n${describeEnding(job, true)}`);
    const verdict =
      unmet.length === 0 ? "Passed." : `Failed.\n${unmet.map((line) => `  ${line}`).join("\n")}`;
    show(flags, { passed: unmet.length === 0, unmet, job, requests }, verdict);
    process.exitCode = unmet.length === 0 ? EXIT.ok : EXIT.failed;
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
    .command("test")
    .description("Run a script's sample offline, and check what it expects")
    .argument("[team-file]", "the team to test", DEFAULT_TEAM_FILE)
    .option("--script <file>", "the script (default: script.yaml beside the team file)")
    .option("-q, --quiet", "show no progress")
    .addHelpText("after", examples("kumi test", "kumi test team.yaml --script refund.script.yaml"))
    .action(test);
}
