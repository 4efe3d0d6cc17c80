import { existsSync } from "node:fs";
import type { Command } from "commander";
import type { Kumi, TeamRecord } from "../../client/index.ts";
import { TeamConfig } from "../../records/team-file/config.ts";
import { plural } from "../../util/text.ts";
import { type Connection, type Globals, refuseTemporaryServer, withServer } from "../connection.ts";
import { confirm } from "../decisions.ts";
import { type Finding, fail, orFailure } from "../doctor/finding.ts";
import {
  checkModel,
  chooseModel,
  MOST_USD,
  type ModelChoice,
  skipModelChecks,
} from "../doctor/model-checks.ts";
import { checkCron, checkQueue, NO_LOADER } from "../doctor/platform-checks.ts";
import { checkMcp, checkRunners, checkSlack } from "../doctor/team-checks.ts";
import { EXIT } from "../errors.ts";
import { dollars, print, printable, tell } from "../output.ts";
import { DEFAULT_TEAM_FILE, loadProject } from "../project.ts";
import { examples, flagsOf } from "./define.ts";

/** Each team's servers are contacted, so a tenant with more teams than this names one with --team. */
const TEAMS_CHECKED = 20;
/** Fits most checks' names. Lines are printed as they come, so the widest is not known. */
const NAME_COLUMN = 10;

interface DoctorFlags extends Globals {
  yes?: boolean;
  model?: string;
}

type Pending = Promise<Finding | Finding[]>;

async function teamsToCheck(kumi: Kumi, { team }: Globals): Promise<TeamRecord[]> {
  if (team) return [await kumi.team(team).get()];
  const { data, next_cursor } = await kumi.teams.list({ limit: TEAMS_CHECKED });
  if (next_cursor) tell(`Checking the first ${TEAMS_CHECKED} teams. Name any other with --team.`);
  return Promise.all(data.map(({ name }) => kumi.team(name).get()));
}

/** Asks before anything is spent. The checks are wrapped in an object so that they run on beside the others. */
async function startModelChecks(
  connection: Connection,
  choice: ModelChoice,
  { yes, hasRunJs }: { yes?: boolean; hasRunJs: boolean },
): Promise<{ findings: Pending | Finding[] }> {
  if (connection.scripted && choice.providers?.length === 0) {
    const noKey = fail(
      "model",
      "No key is set, so the scripted model answers. Put ANTHROPIC_API_KEY in .dev.vars.",
    );
    return { findings: [noKey, ...skipModelChecks(1, hasRunJs, "It needs a model that answers.")] };
  }
  tell(
    `Two small jobs will run on ${choice.model}. They cost a few cents, and at most ${dollars(MOST_USD)}.`,
  );
  const consent = yes || (await confirm("Run them?"));
  if (consent) return { findings: orFailure("model", checkModel(connection.kumi(), choice, hasRunJs)) };
  if (consent === null) process.exitCode = EXIT.needsInput;
  return { findings: skipModelChecks(0, hasRunJs, "It costs money. Answer y, or pass --yes.") };
}

/** A local server fires its cron on the minute. Asking for a tick now saves that wait. */
async function tickIfLocal({ url, isLocal }: Connection): Promise<void> {
  if (isLocal) await (await fetch(`${url}/cdn-cgi/local/scheduled`)).arrayBuffer();
}

async function startRunners({ ensureRunners }: Connection, teams: TeamRecord[]): Promise<void> {
  for (const { config } of teams) await ensureRunners?.(config);
}

/** Prints the findings in order, each as soon as it and those before it are known. */
async function report(checks: (Pending | Finding[])[], { json }: Globals): Promise<void> {
  const findings: Finding[] = [];
  // The exit code is a failure until every check has passed, so that a report that a closed pipe cuts short is no success.
  const codeIfPassed = process.exitCode;
  process.exitCode = EXIT.failed;
  for (const check of checks) {
    for (const finding of [await check].flat()) {
      findings.push(finding);
      const status = finding.status === "fail" ? "FAIL" : finding.status;
      if (!json) print(printable(`${status}  ${finding.check.padEnd(NAME_COLUMN)}  ${finding.message}`));
    }
  }
  const failures = findings.filter(({ status }) => status === "fail").length;
  if (json) print(JSON.stringify({ passed: failures === 0, checks: findings }));
  tell(failures === 0 ? "Nothing failed." : `${plural(failures, "check")} failed.`);
  if (failures === 0) process.exitCode = codeIfPassed;
}

async function doctor(_own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<DoctorFlags>(command);
  const hasFile = !flags.team && existsSync(DEFAULT_TEAM_FILE);
  const project = hasFile
    ? loadProject(DEFAULT_TEAM_FILE, undefined, { isRemote: Boolean(flags.url) })
    : undefined;
  const work = async (connection: Connection): Promise<void> => {
    refuseTemporaryServer(connection);
    const kumi = connection.kumi();
    const [{ run_js: hasRunJs }, teams] = await Promise.all([
      kumi.diagnostics.get(),
      teamsToCheck(kumi, flags),
    ]);
    // A file that follows a template names no model, so the team that was applied from it is read.
    const own = project?.template ? teams.find(({ name }) => name === project.name) : project;
    const config = own?.config ?? (teams.length === 1 ? teams[0]?.config : undefined) ?? TeamConfig.parse({});
    tell(`Checking ${connection.url}, with ${plural(teams.length, "team")}.`);
    const model = await startModelChecks(connection, chooseModel(config, flags.model), {
      ...flags,
      hasRunJs,
    });
    await report(
      [
        model.findings,
        hasRunJs ? [] : [NO_LOADER],
        orFailure("queue", checkQueue(kumi)),
        orFailure(
          "cron",
          tickIfLocal(connection).then(() => checkCron(kumi)),
        ),
        orFailure(
          "runners",
          startRunners(connection, teams).then(() => checkRunners(kumi, teams)),
        ),
        orFailure("slack", checkSlack(kumi, teams)),
        orFailure("mcp", checkMcp(kumi, teams)),
      ],
      flags,
    );
  };
  await withServer(flags, work, project);
}

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("Check a server against the real model, Queue, cron, runners, Slack and MCP servers")
    .option("-y, --yes", "run the checks that cost a few cents without asking")
    .option("--model <name>", "the model to try (default: that of the team's lead)")
    .addHelpText("after", examples("kumi doctor", "kumi doctor --url https://kumi.example.workers.dev --yes"))
    .action(doctor);
}
