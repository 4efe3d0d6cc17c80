import { rmSync } from "node:fs";
import { type Decision, type Job, KumiError, type StreamEvent, type TeamClient } from "../../client/index.ts";
import { LEAD } from "../../records/names.ts";
import { modelSettings, TeamConfig } from "../../records/team-file/config.ts";
import { poolsOf } from "../../records/team-file/runner.ts";
import { secretsUsedBy } from "../../records/team-file/secret-fields.ts";
import { SECOND } from "../../util/limits.ts";
import { ownFiles } from "../apply.ts";
import { attend } from "../attend.ts";
import type { Decider } from "../decisions.ts";
import type { Vars } from "../local/vars.ts";
import type { Project } from "../project.ts";
import { type Outcome, unmetExpectations } from "../script/expectations.ts";
import type { SharedBudget } from "./budget.ts";
import type { Case } from "./case.ts";
import { CaseWorld } from "./case-world.ts";
import { secretsFor, withRecordedTools } from "./harness.ts";
import { withThrowawayTeam } from "./throwaway.ts";

/** One try of one team on one case. */
export interface PlannedRun {
  case: Case;
  project: Project;
  /** Whether the team is the one of `--against`. */
  is_baseline: boolean;
  /** The team under test. Its lead's model grades both sides, so that a comparison of two models has one judge. */
  tested: TeamConfig;
  /** Counts from 1. */
  repeat: number;
  /** Its server's state folder. */
  state: string;
}

/** `error`: the model or the grader failed, which says nothing of the team. `skipped`: the budget was spent first. */
export type RunStatus = "passed" | "failed" | "error" | "skipped";

export interface Run {
  case: string;
  team_file: string;
  is_baseline: boolean;
  repeat: number;
  status: RunStatus;
  reasons: string[];
  /** Outside calls that the case has no answer for. They were not sent. */
  refused: string[];
  /** The job's own cost. The rubric's grading counts only toward the budget. */
  usd: number;
  model_calls: number;
  seconds: number;
  result: string | null;
  /** Where a run that did not pass is kept, for `kumi eval --open`. */
  state: string | null;
}

type Judgement = Pick<Run, "status" | "reasons">;

const OUT_OF_BUDGET: Judgement = { status: "skipped", reasons: ["The eval's budget was spent."] };

export async function runCase(planned: PlannedRun, vars: Vars, budget: SharedBudget): Promise<Run> {
  const { case: testCase, project, is_baseline, tested, repeat, state } = planned;
  const blank = { refused: [], usd: 0, model_calls: 0, seconds: 0, result: null, state: null };
  const identity = { case: testCase.name, team_file: project.file, is_baseline, repeat };
  if (budget.signal.aborted) return { ...identity, ...OUT_OF_BUDGET, ...blank };

  const { recording, files = ownFiles(project), job: spec } = testCase;
  const config = withRecordedTools(withRunnerHosts(project.config, testCase.runner_hosts), recording);
  const withBoth = { ...config, providers: [...(config.providers ?? []), ...(tested.providers ?? [])] };
  const secrets = secretsFor(withBoth, { ...testCase.secrets, ...modelSecrets(withBoth, vars) });
  const world = new CaseWorld(testCase, withBoth, secrets, vars);
  const forGrading = is_baseline ? withLeadsModel(config, tested) : null;
  const throwaway = {
    project,
    config,
    state,
    secrets,
    files,
    recording,
    thread: spec.thread,
    outside: world.outside,
  };
  const { job, judgement } = await withThrowawayTeam(
    { ...throwaway, vars: { ...vars, HARNESS: "eval" } },
    async (team) => {
      if (budget.signal.aborted) return { job: null, judgement: OUT_OF_BUDGET };
      const outcome = await followJob(team, await team.jobs.create(spec), testCase, budget);
      return {
        job: outcome.job,
        judgement: await judge(testCase, outcome, { team, world, budget, forGrading }),
      };
    },
  );
  const isKept = judgement.status === "failed" || judgement.status === "error";
  if (!isKept) rmSync(state, { recursive: true, force: true, maxRetries: 5 });
  if (!job) return { ...identity, ...judgement, ...blank };
  return {
    ...identity,
    ...judgement,
    refused: [...world.refused],
    usd: job.usage.usd,
    model_calls: job.usage.model_calls,
    seconds: ((job.ended_at ? Date.parse(job.ended_at) : Date.now()) - Date.parse(job.created_at)) / SECOND,
    result: job.result,
    state: isKept ? state : null,
  };
}

/** A runner's commands do not pass through the server, so they may reach only the hosts that the case names. */
function withRunnerHosts(config: TeamConfig, allow: string[]): TeamConfig {
  return poolsOf(config).length === 0 ? config : { ...config, network: { ...config.network, allow } };
}

/** `config`, with every member on the model of the lead of `other`. */
function withLeadsModel(config: TeamConfig, other: TeamConfig): TeamConfig {
  const { model, effort, fallback_model } = modelSettings(other, LEAD);
  const settings = { model, effort, fallback_model };
  const members = config.members.map((member) => ({ ...member, ...settings }));
  return { ...config, ...settings, providers: other.providers, members };
}

/** The only real secrets in an eval are the keys of a team's own model providers, which come from the variables. */
function modelSecrets(config: TeamConfig, vars: Vars): Record<string, string> {
  const names = secretsUsedBy(TeamConfig.shape.providers, config.providers);
  return Object.fromEntries(Object.entries(vars).filter(([name]) => names.includes(name)));
}

/** Makes the case's decisions and sends its steering until the job ends or is left waiting, and cancels it if the budget runs out. */
async function followJob(
  team: TeamClient,
  { id }: Job,
  { decisions, steering }: Pick<Case, "decisions" | "steering">,
  budget: SharedBudget,
): Promise<Outcome> {
  const events: StreamEvent[] = [];
  const acts: Promise<unknown>[] = [];
  // The job may end first, which is no fault.
  const act = (work: Promise<unknown>): void =>
    void acts.push(work.catch((error) => (error instanceof KumiError ? null : Promise.reject(error))));
  const cancel = (): void => act(team.jobs.cancel(id));
  let modelCalls = 0;
  const steer = (): void => {
    for (const { after_model_calls, ...words } of steering) {
      if (after_model_calls === modelCalls) act(team.jobs.steer(id, words));
    }
  };
  const onEvent = (event: StreamEvent): void => {
    events.push(event);
    if (event.type !== "model.completed") return;
    modelCalls++;
    budget.spend(event.data.usage.usd);
    steer();
  };
  budget.signal.addEventListener("abort", cancel);
  try {
    if (budget.signal.aborted) cancel();
    steer();
    const job = await attend(team, id, { decider: caseDecider(decisions), quiet: true, onEvent });
    await Promise.all(acts);
    return { job, events };
  } finally {
    budget.signal.removeEventListener("abort", cancel);
  }
}

/** A live model may ask in another order than the case has, so each request gets the first decision of its kind. */
function caseDecider(decisions: Decision[]): Decider {
  const left = [...decisions];
  return {
    async decide({ kind }) {
      const fits = ({ approve, answer }: Decision): boolean =>
        kind === "question" ? answer !== undefined || approve === false : answer === undefined;
      const index = left.findIndex(fits);
      return index < 0 ? null : (left.splice(index, 1)[0] ?? null);
    },
  };
}

interface JudgeOptions {
  team: TeamClient;
  world: CaseWorld;
  budget: SharedBudget;
  /** The team file to apply before the rubric is graded, if that is not the one that ran. */
  forGrading: TeamConfig | null;
}

/** The checks in code come first, since they are free. Only a run that passes them is graded. */
async function judge(
  { expect, rubric }: Case,
  outcome: Outcome,
  { team, world, budget, forGrading }: JudgeOptions,
): Promise<Judgement> {
  const mishap = mishapOf(outcome.job);
  if (mishap) return mishap;
  const unmet = await unmetExpectations(expect, outcome, { team, requests: world.services.requests });
  if (unmet.length > 0) return { status: "failed", reasons: unmet };
  if (rubric === undefined) return { status: "passed", reasons: [] };
  if (budget.signal.aborted) return OUT_OF_BUDGET;

  // A job that waits for a person is graded as it stands.
  await team.jobs.cancel(outcome.job.id);
  if (forGrading) await team.apply(forGrading);
  const opened = await team.jobs.grade(outcome.job.id, rubric);
  const grading = await followJob(team, opened, { decisions: [], steering: [] }, budget);
  const verdict = grading.events.find((event) => event.type === "job.graded")?.data;
  if (!verdict) {
    const reasons = [`The grader failed. ${grading.job.error?.message}`];
    return mishapOf(grading.job) ?? { status: "error", reasons };
  }
  return verdict.satisfied
    ? { status: "passed", reasons: [] }
    : { status: "failed", reasons: [`Rubric: ${verdict.feedback}`] };
}

/** Judges an ending that says nothing about the team, or returns null. Only a spent budget cancels an eval's job. */
function mishapOf({ status, error }: Job): Judgement | null {
  if (status === "cancelled") return OUT_OF_BUDGET;
  const isMishap = error?.code === "model_error" || error?.code === "grader_error";
  return isMishap ? { status: "error", reasons: [error.message] } : null;
}
