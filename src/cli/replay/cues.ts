import type { Cue, Position } from "../../records/rpc/harness.ts";
import { duration } from "../../util/text.ts";

interface MemberState {
  /** What the member last reported. */
  position: Position;
  /** Set while it waits for a cue. */
  give: ((cue: Cue | null) => void) | null;
}

/** Holds each member before its next step, and lets them go one at a time. Members are known by their live names. */
export class Cues {
  readonly #members = new Map<string, MemberState>();
  readonly #listeners = new Set<(position: Position) => void>();
  readonly #endedQueries = new Set<string>();
  readonly #timeoutMs: number;
  #isClosed = false;

  constructor(timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
  }

  /** Takes a member's report of its position. Resolves with a cue when it may go on, or with null if it must not wait. */
  hear(position: Position): Promise<Cue | null> {
    // The request that a query abandoned can be overtaken by the report of its end.
    if (this.#endedQueries.has(position.query_id)) return Promise.resolve(null);
    if (position.is_over) this.#endedQueries.add(position.query_id);
    const { promise, resolve } = Promise.withResolvers<Cue | null>();
    const waits = position.phase !== null && !this.#isClosed;
    const state = this.#members.get(position.member);
    // And that report can be overtaken by the next query's first request.
    if (!(position.is_over && state?.give && state.position.query_id !== position.query_id)) {
      state?.give?.(null);
      this.#members.set(position.member, { position, give: waits ? resolve : null });
    }
    if (!waits) resolve(null);
    for (const listener of [...this.#listeners]) listener(position);
    return promise;
  }

  /** The member's latest report if that `fits`, or else the first to come that does. */
  async awaitPosition(member: string, fits: (position: Position) => boolean): Promise<Position> {
    const latest = this.#members.get(member)?.position;
    return latest && fits(latest) ? latest : this.#nextReport(member, fits);
  }

  /** Lets a waiting member take its step, and gives its report from after that. */
  async step({ member, query_id }: Position, cue: Cue): Promise<Position> {
    const state = this.#members.get(member);
    // Its query was abandoned after it had asked.
    if (!state?.give || state.position.query_id !== query_id) {
      return { member, query_id, phase: null, is_over: true, calls: [] };
    }
    const report = this.#nextReport(member, (next) => next.query_id === query_id);
    state.give(cue);
    state.give = null;
    return report;
  }

  close(): void {
    this.#isClosed = true;
    for (const { give } of this.#members.values()) give?.(null);
  }

  /** The member's next report that `fits`. If none comes, that is a fault of Kumi's and no difference, so this throws. */
  #nextReport(member: string, fits: (position: Position) => boolean): Promise<Position> {
    const { promise, resolve, reject } = Promise.withResolvers<Position>();
    const stalled = `The replay has stalled: nothing was heard from ${member} for ${duration(this.#timeoutMs)}.`;
    const timer = setTimeout(() => reject(new Error(stalled)), this.#timeoutMs);
    const listener = (position: Position): void => {
      if (position.member !== member || !fits(position)) return;
      clearTimeout(timer);
      this.#listeners.delete(listener);
      resolve(position);
    };
    this.#listeners.add(listener);
    return promise;
  }
}
