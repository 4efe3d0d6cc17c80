import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { Semaphore } from "../../util/semaphore.ts";
import { isoTime } from "../../util/text.ts";
import { type Globals, withOwnServer } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { SharedBudget } from "../evals/budget.ts";
import { loadCases } from "../evals/case.ts";
import { junitOf } from "../evals/junit.ts";
import { ProgressBar } from "../evals/progress-bar.ts";
import { reportOf, reportText } from "../evals/report.ts";
import { type PlannedRun, type Run, runCase } from "../evals/run.ts";
import { loadThrowawayProject } from "../evals/throwaway.ts";
import { DEFAULT_STATE, makeStateFolder, StateFolder } from "../local/state.ts";
import { hasModel, readVars, type Vars } from "../local/vars.ts";
import { print, show, tell } from "../output.ts";
import { DEFAULT_TEAM_FILE, usesProvider } from "../project.ts";
import { countUpTo, examples, flagsOf } from "./define.ts";

const DEFAULT_BUDGET_USD = 10;
/** Each run has a server of its own, which takes about 200 MB. */
const DEFAULT_PARALLEL = 4;
/** The limit on --repeat and --parallel. Every run is planned in memory before the first one starts. */
const LARGEST_COUNT = 1000;

interface EvalFlags extends Globals {
  cases?: string;
  repeat: number;
  against?: string;
  budget: number;
  parallel: number;
  junit?: string;
  open?: string;
}

function dollarAmount(text: string): number {
  const usd = Number(text.replace(/^\$/, ""));
  if (!(usd > 0 && Number.isFinite(usd))) throw new InvalidArgumentError("Give a number of dollars above 0.");
  return usd;
}

/** Every case is tried once before any is repeated, and a pair's runs are neighbours, so a partial table is still fair. */
function plan(file: string, flags: EvalFlags, vars: Vars): PlannedRun[] {
  const team = loadThrowawayProject(file, flags.team);
  // A team's name is in its prompts, so the baseline must not differ in that.
  const projects =
    flags.against === undefined ? [team] : [team, loadThrowawayProject(flags.against, team.name)];
  const besideTeam = join(dirname(team.file), "evals");
  const cases = loadCases(flags.cases ?? (existsSync(besideTeam) ? besideTeam : "evals"));
  if (!hasModel(vars) && !projects.every(({ config }) => usesProvider(config))) {
    throw new CliError(
      "An eval needs a live model. Put ANTHROPIC_API_KEY=… in .dev.vars, or give the team a provider. `kumi replay` and `kumi test` need neither.",
    );
  }
  const folder = join(flags.state ?? DEFAULT_STATE, "evals", isoTime(Date.now()).replace(/\D/g, ""));
  return Array.from({ length: flags.repeat }, (_, index) => index + 1).flatMap((repeat) =>
    cases.flatMap((testCase) =>
      projects.map((project) => {
        const is_baseline = project !== team;
        const state = join(folder, `${testCase.name}.${repeat}${is_baseline ? ".baseline" : ""}`);
        return { case: testCase, project, is_baseline, tested: team.config, repeat, state };
      }),
    ),
  );
}

/** If one run cannot be made at all, the others are stopped, and their servers awaited, before its error is thrown. */
async function runAll(
  planned: PlannedRun[],
  vars: Vars,
  budget: SharedBudget,
  parallel: number,
): Promise<Run[]> {
  const [slots, progress] = [new Semaphore(parallel), new ProgressBar(planned.length, budget)];
  const attempts = planned.map((run) =>
    slots.use(async () => {
      try {
        const result = await runCase(run, vars, budget);
        progress.add(result);
        return result;
      } catch (error) {
        budget.close();
        progress.close();
        throw error;
      }
    }),
  );
  await Promise.allSettled(attempts);
  progress.close();
  return Promise.all(attempts);
}

/** Serves a kept run with no model and no network, so that looking at it can cost and send nothing. */
async function open(state: string): Promise<void> {
  if (!existsSync(new StateFolder(state).storage)) {
    throw new CliError(`${state} holds no run. Give a folder that \`kumi eval\` named.`);
  }
  const outside = async (): Promise<Response> => new Response("A kept run has no network.", { status: 404 });
  await withOwnServer(
    { state, port: 0, vars: {}, outside, cron: false },
    async (connection, { url, key }) => {
      const kumi = connection.kumi();
      const name = (await kumi.teams.list()).data[0]?.name ?? "";
      const [job] = (await kumi.team(name).jobs.list({ limit: 1 })).data;
      print(`${url}/#${new URLSearchParams({ key, team: name, view: "jobs", id: job?.id ?? "" })}`);
      tell("Serving that run until you press Ctrl-C.");
      await new Promise(() => {});
    },
  );
}

async function evaluate(file: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<EvalFlags>(command);
  if (flags.open !== undefined) return open(flags.open);
  const vars = readVars(flags.var ?? []);
  const planned = plan(file, flags, vars);
  makeStateFolder(flags.state ?? DEFAULT_STATE);
  if (flags.junit !== undefined) {
    // A path that cannot be written is found before anything is spent.
    mkdirSync(dirname(flags.junit), { recursive: true });
    writeFileSync(flags.junit, "");
  }
  const budget = new SharedBudget(flags.budget);
  const report = reportOf(await runAll(planned, vars, budget, flags.parallel), budget);
  if (flags.junit !== undefined) writeFileSync(flags.junit, junitOf(report));
  show(flags, report, reportText(report));
  process.exitCode = report.passed ? EXIT.ok : EXIT.failed;
}

export function addEvalCommand(program: Command): void {
  program
    .command("eval")
    .description("Try a team on its cases with the live model, and nothing else that is real")
    .argument("[team-file]", "the team to try", DEFAULT_TEAM_FILE)
    .option("--cases <folder>", "a folder of cases, or one case (default: evals)")
    .option("--repeat <n>", "runs of each case", countUpTo(LARGEST_COUNT), 1)
    .option("--against <team-file>", "compare with this team, on the same cases")
    .option("--budget <usd>", "the most to spend on all runs together", dollarAmount, DEFAULT_BUDGET_USD)
    .option("--parallel <n>", "runs at once", countUpTo(LARGEST_COUNT), DEFAULT_PARALLEL)
    .option("--junit <file>", "also write the results as JUnit XML")
    .option("--open <folder>", "instead, show a run that did not pass in the dashboard")
    .addHelpText(
      "after",
      examples("kumi eval", "kumi eval --against evals/lost-parcel/team.yaml --repeat 5 --budget 3"),
    )
    .action(evaluate);
}
