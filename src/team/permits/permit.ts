import { estimateOfCall } from "../../model/cost.ts";
import { type MemoryOwner, ownersFor } from "../../records/memory.ts";
import type { Preload } from "../../records/rpc/preload.ts";
import type { Permit, PermitRequest } from "../../records/rpc/teammate.ts";
import { modelSettings } from "../../records/team-file/config.ts";
import type { Allowance } from "../../store/team-inputs.ts";
import { factsFor } from "../facts.ts";
import { failJob } from "../jobs/end.ts";
import { assignmentOf } from "../jobs/jobs.ts";
import { chargeLostCall, spentSoFar } from "../jobs/spending.ts";
import { goIdle } from "../members/idle.ts";
import { gateOf, isServing, lineageOf, roster } from "../members/roster.ts";
import type { JobRow, MemberRow, ModelCall } from "../storage/rows.ts";
import { type Actor, type TeamStore, within } from "../storage/store.ts";
import { deploymentKeyRefusal, monthlyCapOn, overspent, payerOf } from "./caps.ts";
import { joinLine } from "./line.ts";

export interface PermitContext {
  allowance: Allowance;
  watched: boolean;
  /** For a member that is starting a query. */
  preload?: ((owners: MemoryOwner[]) => Preload | undefined) | undefined;
}

/**
 * Answers a member that wants to call the model. Every call needs a permit, so this is where budgets, cancels and
 * stops take effect. For Team, a query opens with its first request for one.
 */
export function permit(
  team: TeamStore,
  member: MemberRow | undefined,
  request: PermitRequest,
  { allowance, watched, preload }: PermitContext,
): Permit {
  if (!member || !isServing(team, member)) return deny(team, "You were shut down.");
  // This denial drops no mail, since the member may have been revived and sent more. A command drops what is stale.
  if (member.ended_query_id === request.query_id)
    return { status: "denied", reason: "That work has ended.", through_seq: 0 };
  // A request from before a crash can arrive late. Nobody would use its permit, or give its slot back.
  if (request.serial < (member.permit_serial ?? 0)) return { status: "waiting" };
  member.permit_serial = request.serial;
  const isRepeat = member.permit?.id === request.id;
  if (!isRepeat) chargeLostCall(team, member);
  const job = team.jobs.get(request.job_id);
  if (job?.ended_at !== null) return denyEnded(team, request.job_id, job);

  const actor = { team, job, member };
  const call = callFor(actor, request, allowance);
  const spent = spentSoFar(team);
  const problem = isRepeat ? null : overspent(team, job, call, spent);
  if (problem) {
    failJob(team, job, { code: "budget_exceeded", message: problem });
    return denyEnded(team, job.id, job);
  }
  startQuery(actor, request.query_id);
  if (!isRepeat) {
    const limit = joinLine(team, member, call, spent);
    if (limit) {
      member.activity = { kind: "limit", limit };
      return { status: "waiting" };
    }
    member.permit = {
      id: request.id,
      job_id: job.id,
      model: call.model,
      context_tokens: request.context_tokens,
    };
    team.calls.set(member, { ...call, stage: "calling" });
    job.calls_in_flight++;
  }
  member.activity = { kind: "model", model: call.model };
  const { version, config } = team.versionedConfig;
  const isBehind = !request.first && request.version < version;
  return {
    status: "granted",
    assignment: request.first
      ? { ...assignmentOf(team, member, job), is_alone: roster(team, job.thread).length === 1 }
      : null,
    permissions: isBehind ? { version, permissions: config.permissions } : null,
    gate: gateOf(team, member, job),
    facts: factsFor(actor),
    watched,
    preload: preload?.(
      ownersFor(lineageOf(member)[0] ?? member.name, team.jobTexts.require(job.id).spec.user ?? null),
    ),
    deployment_key_refusal: deploymentKeyRefusal(allowance, spent),
  };
}

function deny(team: TeamStore, reason: string): Permit {
  return { status: "denied", reason, through_seq: team.sequence.next() };
}

function denyEnded(team: TeamStore, jobId: string, job: JobRow | undefined): Permit {
  return deny(team, `Job ${jobId} has ended. ${job?.error?.message ?? ""}`.trim());
}

function callFor({ team, job, member }: Actor, request: PermitRequest, allowance: Allowance): ModelCall {
  const { config } = team;
  const model = request.model ?? modelSettings(config, member.subagent?.maker ?? member.name).model;
  return {
    stage: "waiting",
    ticket: member.call?.ticket ?? team.sequence.next(),
    model,
    estimated_usd: estimateOfCall(team.catalog.model(model, config.providers), request.context_tokens),
    ...payerOf(team, job, monthlyCapOn(team, model, allowance)),
  };
}

function startQuery({ team, job, member }: Actor, queryId: string): void {
  if (member.query_id === queryId) return;
  if (member.job_id !== null) goIdle(team, member);
  Object.assign(member, { job_id: job.id, query_id: queryId });
  team.unsettled.jobs.add(job.id);
  if (!member.subagent) team.emit("member.status", within(job, member.name), { status: "working" });
}
