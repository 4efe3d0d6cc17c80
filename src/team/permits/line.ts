import type { CallLimit } from "../../records/rpc/teammate.ts";
import { type Spent, spentSoFar } from "../jobs/spending.ts";
import type { MemberRow, ModelCall } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";
import { type Cap, capsOn } from "./caps.ts";
import { mostCallsAtOnce, throttleOn } from "./slots.ts";
import { openSlots, restingSlots } from "./throttle.ts";

/**
 * The line for model calls, which is first come, first served. A call is passed only by those that are not under
 * the limit which holds it. Nothing polls: whatever makes room invites the next call in the same transaction.
 */

/** A limit, as it bears on one call. */
interface Limit {
  name: CallLimit;
  /** Whether another call is under the same limit. */
  covers(other: ModelCall): boolean;
  /** Given the admitted calls that it covers. */
  hasRoom(rivals: ModelCall[]): boolean;
}

/** Puts a call in line, unless it has been invited. Returns the limit that it must wait for, or null if it may go. */
export function joinLine(
  team: TeamStore,
  member: MemberRow,
  call: ModelCall,
  spent: Spent,
): CallLimit | null {
  // A replay takes one step at a time, in the recorded order, and a wait would upset that.
  if (member.call?.stage === "invited" || team.env.HARNESS === "replay") return null;
  team.calls.set(member, call);
  return advanceLine(team, { id: member.id, spent });
}

/**
 * Invites each waiting call for which there is now room. An `asker` is waiting for its answer, so it is sent no
 * command: the result is the limit that holds it, or null.
 */
export function advanceLine(team: TeamStore, asker?: { id: string; spent: Spent }): CallLimit | null {
  team.unsettled.line = false;
  const { waiting } = team.calls;
  if (waiting.length === 0) return null;
  const { admitted } = team.calls;
  const spent = asker?.spent ?? spentSoFar(team);
  const full: Limit[] = [];
  let holdsAsker: CallLimit | null = null;
  for (const [id, call] of waiting) {
    const held = full.find((limit) => limit.covers(call));
    const limit = held ?? fullLimit(team, call, admitted, spent);
    if (!limit) {
      admitted.push(call);
      team.calls.set(team.members.require(id), { ...call, stage: "invited" });
      if (id !== asker?.id) team.toMembers.put(id, { type: "invite" });
      continue;
    }
    if (id === asker?.id) holdsAsker = limit.name;
    if (held) continue;
    full.push(limit);
    if (limit.name === "rate_limit") wakeWhenRested(team, call.model);
  }
  return holdsAsker;
}

/** The limit that leaves no room for a waiting call now. Undefined if it only waits for those ahead of it. */
export function limitHolding(team: TeamStore, call: ModelCall): CallLimit | undefined {
  return fullLimit(team, call, team.calls.admitted, spentSoFar(team))?.name;
}

function fullLimit(team: TeamStore, call: ModelCall, admitted: ModelCall[], spent: Spent): Limit | undefined {
  return limitsOn(team, call, spent).find(({ covers, hasRoom }) => !hasRoom(admitted.filter(covers)));
}

function limitsOn(team: TeamStore, call: ModelCall, spent: Spent): Limit[] {
  const throttle = throttleOn(team, call.model);
  return [
    {
      name: "rate_limit",
      covers: ({ model }) => model === call.model,
      hasRoom: (rivals) => !throttle || rivals.length < openSlots(throttle, Date.now()),
    },
    {
      name: "concurrent_calls",
      covers: () => true,
      hasRoom: (rivals) => rivals.length < mostCallsAtOnce(team),
    },
    ...capsOn(team, call, spent).map(
      (cap): Limit => ({
        name: cap.name,
        covers: cap.covers,
        hasRoom: (rivals) => fitsUnder(team, cap, call, rivals),
      }),
    ),
  ];
}

/**
 * Whether a call fits under a cap, with each admitted call's estimate reserved. A lone call always does, so calls
 * near a cap go one at a time.
 */
function fitsUnder(team: TeamStore, { usd, spent }: Cap, call: ModelCall, rivals: ModelCall[]): boolean {
  // Waiting cannot help once the cap is spent. The call goes on to be refused its permit.
  if (spent >= usd) return true;
  const reserve = (sum: number, { model, estimated_usd }: ModelCall): number =>
    sum + Math.max(estimated_usd, team.calls.latestUsd.get(model) ?? 0);
  return rivals.length === 0 || [...rivals, call].reduce(reserve, spent) <= usd;
}

/** Sets a timer for when the next resting slot is free. Nothing else makes room by time alone. */
function wakeWhenRested(team: TeamStore, model: string): void {
  const throttle = throttleOn(team, model);
  const times = throttle ? restingSlots(throttle, Date.now()) : [];
  if (times.length > 0) team.timers.setBy("line", "", Math.min(...times));
}
