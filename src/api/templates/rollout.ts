import type { Env } from "../../platform/env.ts";
import { log, logError } from "../../platform/log.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { type NewRollout, QueuedRolloutStep, type Rollout } from "../../records/templates.ts";
import {
  beginStep,
  createRollout,
  finishStep,
  listStalled,
  type RolloutPosition,
  type RolloutStep,
  readRollout,
  teamsOfStep,
} from "../../store/rollouts.ts";
import { unknownTenants } from "../../store/tenants.ts";
import { Refusal } from "../../util/errors.ts";
import { SECOND } from "../../util/limits.ts";
import { refusalOf } from "../../util/problems.ts";
import { clip } from "../../util/text.ts";
import { checkDraft } from "../apply/checks.ts";
import { commitConfig, retryIfStale } from "../apply/commit.ts";
import { notFound } from "../errors.ts";
import { nullIfNotFound, teamHandle } from "../objects.ts";
import { draftOf } from "./follow.ts";
import { TemplateResolver } from "./resolve.ts";

/**
 * A rollout is a row in D1 and a chain of messages on the Queue. Each message moves a few teams, records how far
 * it got, and sends the next. Every part is safe to repeat, and the Cron Trigger restarts a chain that was lost.
 */

/**
 * One step at a time leaves D1 free for other work. A team takes up to 11 queries, so even a batch of ten steps,
 * of ten templates, stays within an invocation's 1,000.
 */
const TEAMS_PER_STEP = 8;
/** A team that fails this often for no reason of its file's is listed, and the rollout goes on without it. */
const ATTEMPTS_PER_STEP = 4;
/** How long a rollout may stand still before its step is sent again: longer than a step and the Queue's pause. */
const STALLED_MS = 20 * SECOND;
/** The most that `sendBatch` takes. */
const RESUMED_PER_TICK = 100;
const FAILURE_CHARACTERS = 1000;

type Outcome = "updated" | "unchanged" | "skipped" | { team_id: string; message: string };

export async function startRollout(env: Env, template: string, wanted: NewRollout): Promise<Rollout> {
  await TemplateResolver.load(env, template, wanted.version);
  const unknown = await unknownTenants(env.DB, wanted.tenants ?? []);
  if (unknown.length > 0) {
    throw refusalOf(unknown.map((tenant) => ({ path: "tenants", message: `There is no tenant ${tenant}.` })));
  }
  const id = await createRollout(env.DB, template, wanted);
  const rollout = await readRollout(env.DB, template, id);
  if (!rollout) throw notFound("template", template);
  await queueSteps(env, [{ id, position: 0 }]);
  log("rollout.started", { id, template, version: wanted.version, total: rollout.total });
  return rollout;
}

/** Queues the next step of each rollout that has stalled. It runs at each tick of the Cron Trigger. */
export async function resumeRollouts(env: Env, now: number): Promise<void> {
  await queueSteps(env, await listStalled(env.DB, now - STALLED_MS, RESUMED_PER_TICK));
}

/** Moves one batch of teams, and queues the next step. If it throws, the Queue brings the same step again. */
export async function takeRolloutStep(env: Env, body: unknown): Promise<void> {
  const step = await beginStep(env.DB, QueuedRolloutStep.parse(body));
  if (!step) return;
  const [resolver, teams] = await Promise.all([
    TemplateResolver.load(env, step.template, step.version),
    teamsOfStep(env.DB, step, TEAMS_PER_STEP),
  ]);
  const moves = teams.map(({ position: _, ...team }) =>
    retryIfStale(() => moveTeam(env, step, resolver, team)).catch((error: unknown) =>
      failureOf(step, team, error),
    ),
  );
  // A retry must not begin while this attempt is still moving other teams.
  await Promise.allSettled(moves);
  const outcomes = await Promise.all(moves);

  const next = teams[TEAMS_PER_STEP - 1]?.position ?? null;
  const isRecorded = await finishStep(env.DB, step, {
    next,
    updated: outcomes.filter((outcome) => outcome === "updated").length,
    unchanged: outcomes.filter((outcome) => outcome === "unchanged").length,
    failures: outcomes.filter((outcome) => typeof outcome === "object"),
  });
  if (isRecorded && next !== null) await queueSteps(env, [{ id: step.id, position: next }]);
}

/** Gives one team the rollout's version. It asks the Team what it has, since after a crash D1 may be behind. */
async function moveTeam(
  env: Env,
  step: RolloutStep,
  resolver: TemplateResolver,
  identity: TeamIdentity,
): Promise<Outcome> {
  const current = await nullIfNotFound(
    teamHandle(env, identity.team_id).retrying((team) => team.readVersion()),
  );
  if (current?.template?.name !== step.template) return "skipped";
  const draft = draftOf(resolver, { ...current.template, version: step.version });
  await checkDraft(env, identity, draft);
  const outcome = await commitConfig(env, identity, {
    id: step.id,
    config: draft.config,
    template: draft.template,
    applied_by: step.id,
    if_version: current.version,
    fence: step.seq,
  });
  if (!outcome || outcome.overtaken) return "skipped";
  return outcome.changed ? "updated" : "unchanged";
}

/**
 * Lists a team as failed if its file was refused. Any other error may be temporary, so it is thrown, to have the step
 * retried, until the last attempt.
 */
function failureOf(step: RolloutStep, { tenant, team, team_id }: TeamIdentity, error: unknown): Outcome {
  const isFinal =
    error instanceof Refusal && ["invalid_request", "too_large", "forbidden"].includes(error.code);
  if (isFinal) return { team_id, message: clip(error.message, FAILURE_CHARACTERS) };
  if (step.attempts < ATTEMPTS_PER_STEP) throw error;
  logError("rollout.team_failed", error, { id: step.id, tenant, team });
  return {
    team_id,
    message: "The team did not answer, and may or may not have the version. Repeat the rollout.",
  };
}

/** Sends steps to the Queue. A failure is only logged, since `resumeRollouts` sends them again. */
async function queueSteps(env: Env, steps: RolloutPosition[]): Promise<void> {
  if (steps.length === 0) return;
  const messages = steps.map((step) => ({ body: { type: "rollout", ...step } satisfies QueuedRolloutStep }));
  await env.QUEUE.sendBatch(messages).catch((error: unknown) => logError("rollout.unqueued", error));
}
