import { DEFAULT_CONCURRENT_CALLS } from "../../records/team-file/config.ts";
import type { MemberRow } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";
import { isInForce, narrowed, type Throttle, widened } from "./throttle.ts";

/** How many model calls a team may have in flight, and what the end of a call does to that. */

export function mostCallsAtOnce(team: TeamStore): number {
  return team.config.limits.concurrent_calls ?? DEFAULT_CONCURRENT_CALLS;
}

/**
 * A model's throttle, if one is in force. Each model has its own, so that a throttled one does not hold up its
 * fallback.
 */
export function throttleOn(team: TeamStore, model: string): Throttle | undefined {
  const throttle = team.throttles.value.find(([name]) => name === model)?.[1];
  return throttle && isInForce(throttle, Date.now()) ? throttle : undefined;
}

/** Gives up a member's slot, or its place in line. */
export function leaveLine(team: TeamStore, member: MemberRow): void {
  if (!member.call) return;
  team.calls.set(member, undefined);
  team.unsettled.line = true;
}

export function noteAnswer(team: TeamStore, model: string, usd: number): void {
  team.calls.latestUsd.set(model, usd);
  const throttle = throttleOn(team, model);
  if (throttle) setThrottle(team, model, widened(throttle, mostCallsAtOnce(team)));
}

/**
 * Narrows the throttle after a 429. The member keeps its ticket, so that its next try goes before the calls that
 * came after it.
 */
export function noteRefusal(team: TeamStore, member: MemberRow, retryAfterMs: number): void {
  if (!member.call) return;
  const { model } = member.call;
  const refusal = { now: Date.now(), retryAfterMs, widest: mostCallsAtOnce(team) };
  setThrottle(team, model, narrowed(throttleOn(team, model), refusal));
  team.calls.set(member, { ...member.call, stage: "refused" });
  team.unsettled.line = true;
}

function setThrottle(team: TeamStore, model: string, throttle: Throttle | undefined): void {
  const others = team.throttles.value.filter(
    ([name, other]) => name !== model && isInForce(other, Date.now()),
  );
  team.throttles.set(throttle ? [...others, [model, throttle]] : others);
}
