import { HUMAN } from "../../records/names.ts";
import type { Decision } from "../../records/requests.ts";
import type { Operation } from "../../records/rpc/teammate.ts";
import { Refusal } from "../../util/errors.ts";
import { shutDown } from "../members/lifecycle.ts";
import { join } from "../members/mail.ts";
import { requireActive } from "../members/roster.ts";
import type { RequestRow } from "../storage/rows.ts";
import type { Actor, TeamStore } from "../storage/store.ts";
import { askersOf, closeRequest, tellAskers } from "./requests.ts";
import { startRun } from "./runtime-tasks.ts";

/** How a pending request is decided, and what follows from an approval. */

/** The `respond` tool. */
export function respond(
  { team, job, member }: Actor,
  answer: Extract<Operation, { type: "respond" }>,
): string {
  const request = team.requests.get(answer.request_id);
  if (request?.record.thread !== job.thread)
    throw new Refusal("not_found", `There is no request ${answer.request_id}.`);
  const isAsker = askersOf(request).includes(member.name);
  if (isAsker && !answer.approve) return withdraw(team, request, member.name, answer.reason);
  if (request.record.to !== member.name) {
    const addressee = request.record.to === HUMAN ? "a person" : request.record.to;
    throw new Refusal("forbidden", `Only ${addressee} can decide ${request.id}.`);
  }
  decide(team, request, { approve: answer.approve, reason: answer.reason ?? undefined }, member.name);
  return `${answer.approve ? "Approved" : "Rejected"} ${request.id}. ${request.record.from} has been told.`;
}

/** Withdraws a request. One that several members share stands until the member that made it withdraws it. */
function withdraw(team: TeamStore, request: RequestRow, name: string, reason: string | null): string {
  const { id, from, status } = request.record;
  if (status !== "pending")
    throw new Refusal("conflict", `${id} cannot be withdrawn: it is already ${status}.`);
  if (name !== from) {
    request.shared_with = request.shared_with.filter((other) => other !== name);
    return `You no longer wait for ${id}. It is still pending, since ${from} asked for the same call.`;
  }
  closeRequest(team, request, { status: "cancelled", decided_by: name, reason });
  tellAskers(team, request, name);
  return `Withdrew ${id}.${request.call ? " The call will not run." : ""}`;
}

/** Settles a pending request. The caller has checked that `by` may. */
export function decide(
  team: TeamStore,
  request: RequestRow,
  { approve, reason, answer }: Decision,
  by: string,
): void {
  const { kind, status, expires_at } = request.record;
  if (status !== "pending" || Date.parse(expires_at) <= Date.now()) {
    throw new Refusal("conflict", `The request is already ${status === "pending" ? "expired" : status}.`);
  }
  if (kind === "question" && answer === undefined && approve !== false) {
    throw new Refusal(
      "invalid_request",
      "answer: This request is a question. Give an answer, or approve: false to decline it.",
    );
  }
  if (kind !== "question" && approve === undefined) {
    throw new Refusal(
      "invalid_request",
      "approve: This request is not a question. Give approve: true or false.",
    );
  }
  closeRequest(team, request, {
    status: approve === false ? "rejected" : "approved",
    decided_by: by,
    reason,
    answer,
  });
  if (approve === false || (kind === "question" && !request.call)) tellAskers(team, request);
  else carryOut(team, request, by);
}

function carryOut(team: TeamStore, request: RequestRow, by: string): void {
  const { kind, from, to, thread, job_id } = request.record;
  const job = team.jobs.require(job_id);
  if (request.call) {
    startRun({ team, job, member: requireActive(team, thread, from) }, request.call, {
      request,
      approver: by,
    });
    return;
  }
  if (kind === "plan_approval") join(job, from, null).is_plan_approved = true;
  tellAskers(team, request);
  if (kind === "shutdown") shutDown(team, requireActive(team, thread, to), "agreement", job_id);
}
