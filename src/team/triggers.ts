import type { Trigger, TriggerOutcome } from "../records/triggers.ts";
import type { TeamStore } from "./store.ts";

/** Runs inside a transaction. */
export function handleTrigger(_team: TeamStore, _trigger: Trigger): TriggerOutcome {
  return null;
}
