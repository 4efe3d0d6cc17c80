import { USABLE_WINDOW } from "../loop/compaction.ts";
import type { QueryParams } from "../loop/query.ts";
import type { Model } from "../model/catalog.ts";
import { newId } from "../records/ids.ts";
import type { Activity, Assignment, Permit } from "../records/rpc/teammate.ts";
import { modelSettings } from "../records/team-file/config.ts";
import type { HookEvent } from "../records/team-file/hooks.ts";
import type { SecretsAsRead } from "../store/secrets.ts";
import { type CallSite, fireHooks } from "../tools/pipeline/call-site.ts";
import { hasHooks } from "../tools/pipeline/hooks.ts";
import { LOOP_LIMITS } from "../util/limits.ts";
import { unlessAborted } from "../util/waiting.ts";
import type { Member } from "./member.ts";
import { openSite } from "./site.ts";
import type { Query } from "./state.ts";

export type GrantedPermit = Extract<Permit, { status: "granted" }> & { id: string };

/** Team has refused a permit: the job has ended, or the member is shut down. */
export class PermitDenied extends Error {
  readonly throughSeq: number;

  constructor(reason: string, throughSeq: number) {
    super(reason);
    this.throughSeq = throughSeq;
  }
}

/** The part of a query that lives in memory only. After a restart it is made again from what is stored. */
export class ActiveQuery {
  readonly member: Member;
  readonly query: Query;
  /** The memory version that the prompt was last brought up to date with. Null: not known. */
  briefedAt: number | null = null;
  /** Whether a model call is under way, whose usage will be recorded when it ends. */
  isCalling = false;
  /** Whether Team has sent an `invite` since a permit was last asked for. It can outrun the order to wait. */
  wasInvited = false;
  readonly #controller = new AbortController();
  #site: CallSite | null = null;
  #permitId: string | null = null;
  /** The secrets that came with the first permit, until the site is opened with them. */
  #handed: SecretsAsRead | null = null;

  constructor(member: Member, query: Query) {
    this.member = member;
    this.query = query;
  }

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get assignment(): Assignment {
    const assignment = this.member.assignment.value;
    if (!assignment || !this.query.is_assigned) throw new Error("A query went on without its assignment.");
    return assignment;
  }

  get params(): QueryParams {
    const { assignment, state } = this.member;
    const { fallback_model, effort = null, max_turns = Infinity } = this.#settings ?? {};
    const turns = Math.min(
      max_turns,
      assignment.value?.profile.subagent ? LOOP_LIMITS.subagentTurns : Infinity,
    );
    const fallbackWindow = fallback_model === undefined ? 0 : this.#modelNamed(fallback_model).contextTokens;
    return {
      effort,
      can_fall_back: state.live.tokens < fallbackWindow * USABLE_WINDOW,
      max_turns: turns === Infinity ? null : turns,
      was_rejected_before: state.rejections > 0,
    };
  }

  /** The model of the next call. */
  get model(): Model {
    const { model = "", fallback_model = model } = this.#settings ?? {};
    return this.#modelNamed(this.query.state.uses_fallback ? fallback_model : model);
  }

  get #settings(): ReturnType<typeof modelSettings> | null {
    const { config, profile } = this.member.assignment.value ?? {};
    return config && profile ? modelSettings(config, profile.subagent?.maker ?? profile.name) : null;
  }

  #modelNamed(name: string): Model {
    const { catalog, assignment } = this.member;
    return catalog.model(name, assignment.value?.config.providers);
  }

  /** Waits for `work`, unless the query is abandoned first. What follows it may then change state safely. */
  async unlessAbandoned<T>(work: Promise<T>): Promise<T> {
    // Once the query is abandoned, a failure of the work no longer matters.
    work.catch(() => {});
    const result = await unlessAborted(this.signal, () => work);
    this.signal.throwIfAborted();
    return result;
  }

  async site(): Promise<CallSite> {
    const { member, query, assignment, signal } = this;
    if (this.#site) {
      await this.unlessAbandoned(this.#site.secrets.refresh());
      return this.#site;
    }
    const context = () => member.state.context;
    const options = { assignment, signal, gate: () => query.gate, context, secrets: this.#handed };
    this.#handed = null;
    this.#site = await this.unlessAbandoned(openSite(member, options));
    return this.#site;
  }

  /** Runs the hooks of the query's start or end. Meanwhile `waiting_on` names them, and not the model. */
  async askHooks(
    kind: "query_start" | "stop",
    id: string,
    fields: Partial<HookEvent>,
  ): ReturnType<typeof fireHooks> {
    const site = await this.site();
    const isHooked = hasHooks(this.member.env, this.assignment.config, kind);
    if (isHooked) this.show({ kind: "tool", id, summary: `the ${kind} hook` });
    const verdict = await this.unlessAbandoned(fireHooks(site, { id, approver: null }, kind, fields));
    if (isHooked) this.show({ kind: "model", model: this.model.name });
    return verdict;
  }

  /** Tells Team what the member is waiting for. */
  show(activity: Activity): void {
    this.member.journal.record({ type: "activity", job_id: this.query.job_id, activity });
  }

  /**
   * Asks Team for a permit for one model call. Until that is spent, asking again is free. Null: the call is in
   * line, and the query waits to be invited.
   */
  async permit(): Promise<GrantedPermit | null> {
    const { member, query } = this;
    this.#permitId ??= newId("permit");
    this.wasInvited = false;
    const request = {
      id: this.#permitId,
      serial: member.sequence.next(),
      query_id: query.id,
      job_id: query.job_id,
      first: !query.is_assigned,
      version: Math.max(member.latestPermissions.value?.version ?? 0, member.assignment.value?.version ?? 0),
      context_tokens: member.state.live.tokens,
      model: query.is_assigned ? this.model.name : undefined,
    };
    // The call will need fresh secrets, so D1 is asked while Team is.
    void this.#site?.secrets.refresh();
    const permit = await this.unlessAbandoned(
      member.journal.exchange((team, journal) => team.permit(journal, request)),
    );
    if (permit.status === "denied") throw new PermitDenied(permit.reason, permit.through_seq);
    if (permit.status === "waiting") {
      query.is_waiting = !this.wasInvited;
      return null;
    }
    query.gate = permit.gate;
    const handed = permit.preload?.secrets;
    if (handed) this.#handed = { rows: handed.rows, read_at: Date.now() - handed.age_ms };
    if (permit.permissions) member.latestPermissions.set(permit.permissions);
    if (permit.assignment) this.#accept(permit.assignment);
    return { ...permit, id: request.id };
  }

  spendPermit(): void {
    this.#permitId = null;
  }

  /** Tells Team that the permit in hand, if any, was not used, so that it is not charged as a lost call. */
  returnPermit(): void {
    if (this.#permitId !== null)
      this.member.journal.record({ type: "permit_unused", permit_id: this.#permitId });
    this.#permitId = null;
  }

  abort(reason: string): void {
    this.#controller.abort(new Error(reason));
  }

  #accept(assignment: Assignment): void {
    const { member, query } = this;
    member.assignment.stage(assignment);
    query.is_assigned = true;
    if (assignment.profile.subagent) member.state.context.worktree = assignment.profile.subagent.worktree;
  }
}
