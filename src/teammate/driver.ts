import { type QueryHost, step } from "../loop/loop.ts";
import { FIRST_STATE, type Phase } from "../loop/query.ts";
import type { Transition } from "../loop/transitions.ts";
import { logError } from "../platform/log.ts";
import type { AlarmTask } from "../platform/pump.ts";
import { newId } from "../records/ids.ts";
import { messageOf, Unreachable } from "../util/errors.ts";
import { LOOP_LIMITS, SECOND } from "../util/limits.ts";
import { clip } from "../util/text.ts";
import { ActiveQuery, PermitDenied } from "./active-query.ts";
import { onCue } from "./harness.ts";
import { TeamUnreachable } from "./journal.ts";
import type { Member } from "./member.ts";
import type { Query } from "./state.ts";
import { compact } from "./steps/compact.ts";
import { checkStop, close, recordEnding } from "./steps/ending.ts";
import { callModel } from "./steps/model.ts";
import { repair } from "./steps/repair.ts";
import { runToolsUnlessRepeating } from "./steps/repeats.ts";
import { answerCalls } from "./steps/tools.ts";

/** The pause before a step that threw is tried again grows between these. */
const PAUSE_MS = { least: SECOND / 10, most: 10 * SECOND };

/** Runs a member's queries, one step at a time, and takes them up again after a crash. */
export class Driver implements AlarmTask {
  readonly #member: Member;
  #active: ActiveQuery | null = null;
  #isStepping = false;
  #trouble: { since: number; retryAt: number } | null = null;

  constructor(member: Member) {
    this.#member = member;
    member.db.register(this);
  }

  dueAt(): number | null {
    if (this.#isStepping) return null;
    const { query } = this.#member.state;
    if (query ? query.is_waiting : this.#member.inbox.nextJob() === undefined) return null;
    return Math.max(query?.state.retry?.at ?? 0, this.#trouble?.retryAt ?? 0);
  }

  start(): Promise<void>[] {
    if (!this.#active) this.#member.commit(() => this.#takeUp());
    return this.#active ? [this.#step(this.#active)] : [];
  }

  /** Ends the query, if it serves `jobId` or that is null, leaving the history valid. Call within `commit`. */
  abandon(jobId: string | null, reason: string): void {
    const member = this.#member;
    const { query } = member.state;
    if (!query || (jobId !== null && query.job_id !== jobId)) return;
    const active = this.#active ?? new ActiveQuery(member, query);
    const { phase } = query.state;
    active.abort(reason);
    active.returnPermit();
    answerCalls(member, query, reason);
    if (phase.name === "close") recordEnding(active, phase);
    else if (query.has_started) member.tell(query.job_id, `${reason} Do not resume that work unasked.`);
    member.journal.record({ type: "query_dropped", query_id: query.id, in_call: active.isCalling });
    this.#end();
  }

  /** Has a query that waits in line ask for its permit again. Call within `commit`. */
  invite(): void {
    const { query } = this.#member.state;
    if (query) query.is_waiting = false;
    if (this.#active) this.#active.wasInvited = true;
  }

  /** Begins a query for the oldest mail, if the member is idle. Call within `commit`. */
  beginIfIdle(): void {
    const member = this.#member;
    if (member.state.query || this.#isStepping) return;
    member.state.query = this.#newQuery();
    this.#active = member.state.query && new ActiveQuery(member, member.state.query);
  }

  /** Resumes the stored query, which counts as a crash since it was not in memory, or else begins one. */
  #takeUp(): void {
    const member = this.#member;
    const { query } = member.state;
    if (query) {
      this.#countCrash(query, "Kumi restarted");
      this.#active = new ActiveQuery(member, query);
    }
    this.beginIfIdle();
  }

  /**
   * Drops the query in memory after a failed commit. The state has been read again, so it is no longer the stored
   * one.
   */
  discard(): void {
    this.#active?.abort("Kumi met an internal error.");
    this.#active = null;
  }

  #newQuery(): Query | null {
    const member = this.#member;
    const job_id = member.inbox.nextJob();
    if (job_id === undefined) return null;
    member.inbox.prune(job_id);
    // The request for the first permit takes a number, and should not wait for a commit of its own.
    member.sequence.reserve();
    return {
      id: newId("query"),
      job_id,
      state: FIRST_STATE,
      is_assigned: false,
      has_started: false,
      gate: null,
      calls: [],
      is_waiting: false,
      closing_text: "",
      unfinished_text: "",
      compaction_focus: null,
      crashes: 0,
    };
  }

  async #step(active: ActiveQuery): Promise<void> {
    this.#isStepping = true;
    try {
      const next = await onCue(active, () => step(active.query.state, hostOf(active)));
      active.signal.throwIfAborted();
      this.#member.commit(() => this.#apply(active, next));
      this.#trouble = null;
    } catch (error) {
      this.#member.commit(() => this.#recover(active, error));
    } finally {
      this.#isStepping = false;
    }
  }

  #apply(active: ActiveQuery, { state, reason }: Transition): void {
    const { member, query } = active;
    if (!state) {
      this.#end();
      return;
    }
    query.state = state;
    query.crashes = 0;
    if (reason === null) return;
    const { retry } = state;
    const wait =
      reason === "transport_retry" && retry
        ? { retry_at: new Date(retry.at).toISOString(), cause: retry.cause }
        : null;
    const rejected = state.phase.name === "repair" ? { cause: state.phase.rejection.error.message } : null;
    member.emit(query.job_id, "query.continued", { reason, turn: state.turn_count, ...wait, ...rejected });
    if (wait && retry) active.show({ kind: "retry", at: retry.at, cause: retry.cause });
  }

  #recover(active: ActiveQuery, error: unknown): void {
    const { member, query } = active;
    // It was abandoned, and whatever went wrong no longer matters.
    if (member.state.query?.id !== query.id) return;
    if (error instanceof PermitDenied) {
      this.abandon(query.job_id, error.message);
      member.inbox.drop(query.job_id, error.throughSeq);
      return;
    }
    logError("step.failed", error, { ...member.logFields, phase: query.state.phase.name });
    const now = Date.now();
    const since = this.#trouble?.since ?? now;
    this.#trouble = { since, retryAt: now + Math.min(PAUSE_MS.most, Math.max(PAUSE_MS.least, now - since)) };
    if (!(error instanceof Unreachable)) this.#countCrash(query, messageOf(error));
    else if (!(error instanceof TeamUnreachable) && now - since > LOOP_LIMITS.unreachableMs)
      giveUp(query, error.message);
  }

  #countCrash(query: Query, cause: string): void {
    query.crashes++;
    if (query.crashes < LOOP_LIMITS.crashesInARow) return;
    giveUp(
      query,
      `The same step died ${query.crashes} times running (${clip(cause, 200)}). Try the work in smaller pieces.`,
    );
  }

  #end(): void {
    this.#member.trial.revert();
    this.#member.state.query = null;
    this.#member.transcript.unload();
    this.#active = null;
    this.#trouble = null;
  }
}

function giveUp(query: Query, message: string): void {
  if (query.state.phase.name === "close") return;
  const phase: Phase = { name: "close", error: { code: "crash_loop", message } };
  query.state = { ...query.state, phase, retry: null };
}

function hostOf(active: ActiveQuery): QueryHost {
  return {
    callModel: () => callModel(active),
    runTools: () => runToolsUnlessRepeating(active),
    repair: (phase) => repair(active, phase),
    compact: (phase) => compact(active, phase),
    checkStop: () => checkStop(active),
    close: (phase) => close(active, phase),
    params: () => active.params,
    now: Date.now,
    random: Math.random,
  };
}
