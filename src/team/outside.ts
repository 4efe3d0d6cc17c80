import type { Carrier } from "../platform/outbox.ts";
import type { TeamEvent } from "../records/events.ts";
import type { TeamStore } from "./store.ts";

export type OutsideDelivery = null;

export function outsideCarrier(_team: TeamStore): Carrier<OutsideDelivery> {
  return { send: async () => {}, batchSize: 1, concurrency: 4, retryMs: { least: 1000, most: 1000 } };
}

/** Called for each event, inside the transaction that logs it. */
export function sendOutside(_team: TeamStore, _event: TeamEvent): void {}

/** Called when a thread is deleted, or removed by retention. */
export function forgetThreadOutside(_team: TeamStore, _thread: string): void {}
