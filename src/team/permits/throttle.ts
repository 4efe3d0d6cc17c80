import { LOOP_LIMITS, MINUTE } from "../../util/limits.ts";

/**
 * How many calls a team makes at once to a model that has answered 429. As with TCP's congestion window, refusals
 * narrow it and answers widen it. A refused call also keeps its slot until its `Retry-After` has passed, or the
 * next in line would take that slot only to be refused too.
 */
export interface Throttle {
  width: number;
  /** Refusals that come together count as one signal: until the first has been waited out, it stays this wide. */
  floor: { width: number; until: number };
  /** When each slot that a refused call keeps is free again. */
  resting_until: number[];
  refused_at: number;
}

/**
 * What an answer adds to the width, what a refusal takes from it, and the share that is left after many at once.
 * `bench/bursts.ts` shows the trade: a wider throttle draws more refusals, and a narrower one leaves a slow model idle.
 */
const WIDENING = 1 / 4;
const NARROWING = 2;
const KEPT_SHARE = 1 / 6;
/** A rate limit that has not been met for this long says nothing about the next burst. */
const REMEMBERED_MS = 10 * MINUTE;

export function isInForce(throttle: Throttle, now: number): boolean {
  return now - throttle.refused_at < REMEMBERED_MS;
}

export function restingSlots(throttle: Throttle, now: number): number[] {
  return throttle.resting_until.filter((time) => time > now);
}

/** How many calls may be in flight now. */
export function openSlots(throttle: Throttle, now: number): number {
  return Math.floor(throttle.width) - restingSlots(throttle, now).length;
}

/** `widest` is the width with no throttle. */
export function narrowed(
  throttle: Throttle | undefined,
  { now, retryAfterMs, widest }: { now: number; retryAfterMs: number; widest: number },
): Throttle {
  const width = Math.min(throttle?.width ?? widest, widest);
  const resting = throttle ? restingSlots(throttle, now) : [];
  const restMs = Math.min(Math.max(retryAfterMs, LOOP_LIMITS.firstRetryMs), LOOP_LIMITS.longestRetryMs);
  const until = Math.ceil(now + restMs);
  const floor =
    throttle && throttle.floor.until > now
      ? throttle.floor
      : { width: Math.max(1, width * KEPT_SHARE), until };
  return {
    width: Math.max(floor.width, width - NARROWING),
    floor,
    resting_until: [...resting, until],
    refused_at: now,
  };
}

/** Undefined once it is as wide as no throttle. */
export function widened(throttle: Throttle, widest: number): Throttle | undefined {
  const width = throttle.width + WIDENING;
  return width < widest ? { ...throttle, width } : undefined;
}
