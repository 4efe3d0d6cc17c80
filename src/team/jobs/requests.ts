import { newId } from "../../records/ids.ts";
import { HUMAN, LEAD, SYSTEM } from "../../records/names.ts";
import {
  type DetachedCall,
  isQuestionForUser,
  type RequestKind,
  type RequestRecord,
} from "../../records/requests.ts";
import type { Operation } from "../../records/rpc/teammate.ts";
import { Refusal } from "../../util/errors.ts";
import { canonicalJson, type JsonObject } from "../../util/json.ts";
import { OUTPUT_LIMITS, SECOND, TEAM_LIMITS } from "../../util/limits.ts";
import { clip, isoTime } from "../../util/text.ts";
import { join, notify, sendMail } from "../members/mail.ts";
import { findActive, findSeat, gateOf, isActive, requireActive } from "../members/roster.ts";
import type { MemberRow, RequestRow } from "../storage/rows.ts";
import { type Actor, type TeamStore, within } from "../storage/store.ts";
import { warn } from "./warnings.ts";

interface Settlement extends Partial<Pick<RequestRecord, "decided_by" | "reason" | "answer">> {
  status: Exclude<RequestRecord["status"], "pending">;
}

const WARNED_INPUT_CHARACTERS = 300;

const WAIT = "The outcome will come as mail: end your turn when you have nothing else to do.";

export function submitPlan(actor: Actor, plan: string): string {
  const { team, job, member } = actor;
  const lead = findSeat(team, job.thread, LEAD);
  const needsPerson =
    gateOf(team, member, job) === "human" || member.name === LEAD || !lead || !isActive(lead);
  const isEarlierPlan = ({ record }: RequestRow): boolean =>
    record.kind === "plan_approval" && record.from === member.name;
  cancelRequests(team, pendingIn(team, job.id).filter(isEarlierPlan));
  const { id, to } = open(actor, "plan_approval", needsPerson ? HUMAN : LEAD, { plan }).record;
  if (to === LEAD) tellAddressee(actor, LEAD, id, `${member.name} asks you to approve this plan:\n\n${plan}`);
  return `Submitted the plan to ${to === HUMAN ? "a person" : "the lead"}, as ${id}. ${WAIT}`;
}

export function requestShutdown(actor: Actor, name: string, reason: string): string {
  const { team, job, member } = actor;
  if (name === member.name)
    throw new Refusal("invalid_request", "You cannot ask yourself. Just end your turn: idling is free.");
  requireActive(team, job.thread, name);
  const { id } = open(actor, "shutdown", name, { reason }).record;
  tellAddressee(
    actor,
    name,
    id,
    `${member.name} asks you to shut down: ${reason}\nReject this if you have work that would be lost.`,
  );
  return `Asked ${name} to shut down, as ${id}. ${WAIT}`;
}

export function askHuman(
  actor: Actor,
  { question, ask, resume }: Extract<Operation, { type: "ask_human" }>,
): string {
  const about = resume && { tool: resume.call.tool, input: resume.call.input, follows: resume.follows };
  const request = open(actor, "question", HUMAN, { question, ...(ask && { ask }), ...about });
  request.call = resume?.call ?? null;
  if (isForEndUser(actor.team, request))
    return `The user is shown your question, as ${request.id}, so do not repeat it. Their answer will come as mail: end your turn, with no text, when you have nothing else to do.`;
  return `Asked ${ask === "operator" ? "an operator" : "a person"}, as ${request.id}. ${WAIT}`;
}

function isForEndUser(team: TeamStore, { record }: RequestRow): boolean {
  return isQuestionForUser(record) && team.jobTexts.require(record.job_id).spec.end_user !== undefined;
}

/** Holds a call for a person to decide. Identical pending calls of a job share one request, and so run once. */
export function holdCall(actor: Actor, call: DetachedCall): string {
  const { team, job, member } = actor;
  const essence = (held: DetachedCall | null): string => canonicalJson({ ...held, intent: null });
  const same = pendingIn(team, job.id).find(
    (request) => request.record.kind === "tool_approval" && essence(request.call) === essence(call),
  );
  const request = same ?? open(actor, "tool_approval", HUMAN, { ...call });
  request.call ??= call;
  if (!askersOf(request).includes(member.name)) request.shared_with.push(member.name);
  return `Held for a person's approval, as ${request.id}: it has not run. Do not call it again. To take it back, respond with approve: false. ${WAIT}`;
}

export function requireRequest(team: TeamStore, id: string): RequestRow {
  const request = team.requests.get(id);
  if (!request) throw new Refusal("not_found", `The team has no request ${clip(id, 100)}.`);
  return request;
}

export function expire(team: TeamStore, request: RequestRow | undefined): void {
  if (request?.record.status !== "pending") return;
  closeRequest(team, request, { status: "expired" });
  tellAskers(team, request);
}

/** Cancels requests without a word to their askers. */
export function cancelRequests(team: TeamStore, requests: RequestRow[]): void {
  for (const request of requests) closeRequest(team, request, { status: "cancelled" });
}

export function pendingIn(team: TeamStore, jobId: string): RequestRow[] {
  return team.requests.where("job_id = ? AND status = 'pending'", jobId);
}

export function pendingInThread(team: TeamStore, thread: string): RequestRow[] {
  return team.requests.where("thread = ? AND status = 'pending'", thread);
}

/** The pending requests that a member has made. */
export function requestsOf(team: TeamStore, { name, thread }: MemberRow): RequestRow[] {
  return pendingInThread(team, thread).filter(({ record }) => record.from === name);
}

export function tellAskers(team: TeamStore, request: RequestRow, except?: string): void {
  const { id, thread, job_id, status } = request.record;
  const job = team.jobs.require(job_id);
  const content = outcomeText(team, request);
  for (const name of job.ended_at === null ? askersOf(request) : []) {
    const asker = findActive(team, thread, name);
    if (asker && name !== except)
      notify(team, job, asker, {
        source: "request",
        subject_id: id,
        failed: status !== "approved",
        from: SYSTEM,
        content,
      });
  }
}

function open({ team, job, member }: Actor, kind: RequestKind, to: string, payload: JsonObject): RequestRow {
  if (to === HUMAN && team.jobTexts.require(job.id).spec.unattended) {
    throw new Refusal(
      "forbidden",
      "This job is unattended: no person will answer. Do what you safely can, and say what is left.",
    );
  }
  if (team.requests.count("job_id = ? AND status = 'pending'", job.id) >= TEAM_LIMITS.pendingRequestsPerJob) {
    throw new Refusal(
      "rate_limited",
      `This job has ${TEAM_LIMITS.pendingRequestsPerJob} pending requests, which is the limit. Wait for some to be decided.`,
    );
  }
  const now = Date.now();
  const expiresAt = now + team.config.limits.request_ttl_seconds * SECOND;
  const record: RequestRecord = {
    id: newId("req"),
    kind,
    status: "pending",
    from: member.name,
    to,
    payload,
    decided_by: null,
    reason: null,
    answer: null,
    thread: job.thread,
    job_id: job.id,
    user: team.jobTexts.require(job.id).spec.user ?? null,
    created_at: isoTime(now),
    expires_at: isoTime(expiresAt),
  };
  const fresh = { call: null, shared_with: [], was_addressee_reminded: false };
  const request = team.requests.add({ id: record.id, seq: team.sequence.next(), record, ...fresh });
  team.timers.set("expiry", record.id, expiresAt);
  team.emit("request.created", within(job, member.name), record);
  return request;
}

function tellAddressee({ team, job, member }: Actor, name: string, id: string, text: string): void {
  const content = `${text}\n\nAnswer with respond, giving request_id ${id}.`;
  sendMail(team, job, requireActive(team, job.thread, name), { type: "request", from: member.name, content });
}

export function closeRequest(team: TeamStore, request: RequestRow, settlement: Settlement): void {
  const { record } = request;
  const { status, decided_by = null, reason = null, answer = null } = settlement;
  Object.assign(record, { status, decided_by, reason, answer });
  team.timers.cancel("expiry", request.id);
  team.unsettled.jobs.add(record.job_id);
  team.emit(
    `request.${status}`,
    { thread: record.thread, job_id: record.job_id, member: record.from },
    record,
  );
  if ((status === "rejected" || status === "expired") && record.kind !== "shutdown")
    noteSetback(team, request, status);
}

/** Warns the job, since its owner may go on to report a success. */
function noteSetback(team: TeamStore, request: RequestRow, code: "rejected" | "expired"): void {
  const { id, from, job_id, reason } = request.record;
  const job = team.jobs.require(job_id);
  const news = `${from}'s ${subjectOf(request, WARNED_INPUT_CHARACTERS)} (${id}) ${verdictOf(request.record)}${reason ? `: ${reason}` : "."}`;
  warn(team, job, code, news);
  for (const name of askersOf(request))
    join(job, name, null).setback = clip(news, OUTPUT_LIMITS.eventCharacters);
}

function outcomeText(team: TeamStore, request: RequestRow): string {
  const { id, kind, status, decided_by, reason, answer, payload } = request.record;
  if (answer !== null && status === "approved" && kind === "question") {
    const question = JSON.stringify(clip(String(payload.question), 300));
    // This mail comes from Kumi, so an outsider's words are quoted, and cannot pass for Kumi's or an operator's.
    if (isForEndUser(team, request))
      return `The user answered your question ${id}, ${question}, in these words: ${JSON.stringify(answer)}`;
    return `A person (${decided_by}) answered your question ${id}, ${question}:\n${answer}`;
  }
  const subject = subjectOf(request, OUTPUT_LIMITS.eventCharacters);
  const consequence = request.call ? " The call did not run." : "";
  return `Your ${subject} (${id}) ${verdictOf(request.record)}.${consequence}${reason ? `\nReason: ${reason}` : ""}`;
}

function subjectOf({ record: { kind, to }, call }: RequestRow, inputCharacters: number): string {
  const subjects = {
    tool_approval: `call of ${call?.tool} with ${clip(JSON.stringify(call?.input ?? {}), inputCharacters)}`,
    plan_approval: "plan",
    shutdown: `request that ${to} shut down`,
    question: "question",
  };
  return subjects[kind];
}

function verdictOf({ status, decided_by }: RequestRecord): string {
  if (status === "expired") return "expired without an answer";
  return `was ${status}${decided_by ? ` by ${decided_by}` : ""}`;
}

/** The members that wait for a request: the one that made it, and those that asked for the same call. */
export function askersOf({ record, shared_with }: RequestRow): string[] {
  return [record.from, ...shared_with];
}
