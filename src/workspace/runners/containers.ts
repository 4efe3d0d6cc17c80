import {
  CONTAINER_LIMITS,
  containerCost,
  containerPoolOf,
  isContainerPool,
} from "../../records/containers.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { RunSetting } from "../../records/rpc/runners.ts";
import type { DispatcherStore, RunRow } from "./store.ts";

/** Keeps each team's container up from its first run until it has been idle for a while. Call within a transaction. */
export class Containers {
  readonly #store: DispatcherStore;

  constructor(store: DispatcherStore) {
    this.#store = store;
  }

  /** Starts a team's container for a new run, if the run needs one and it is not up. */
  startFor({ pool, identity }: RunSetting): void {
    if (!isContainerPool(pool)) return;
    const { containers, sequence } = this.#store;
    const id = identity.team_id;
    const row = containers.get(id) ?? containers.add({ id, seq: sequence.next(), identity, used_at: null });
    if (row.used_at === null) this.#keepUp(identity);
    row.used_at = Date.now();
  }

  /**
   * Returns what an ended command owes for its container, from when it was ordered until the container would stop.
   * Time that an earlier command has paid for is not charged again.
   */
  charge({ order, created_at, began_at }: RunRow): number | undefined {
    const row = this.#store.containers.get(order.identity.team_id);
    if (!row || began_at === null || order.kind !== "command" || !isContainerPool(order.pool))
      return undefined;
    const from = Math.max(row.paid_until ?? 0, created_at);
    row.paid_until = Date.now() + CONTAINER_LIMITS.idleMs;
    return containerCost(row.paid_until - from);
  }

  /** Starts the container again if it has died during a run, or stops it if it has been idle. */
  check(teamId: string): void {
    const row = this.#store.containers.get(teamId);
    if (!row || row.used_at === null) return;
    const runs = this.#store.runs.where("team_id = ? AND stage != 'ended'", teamId);
    if (runs.some(({ order }) => isContainerPool(order.pool))) row.used_at = Date.now();
    if (Date.now() - row.used_at < CONTAINER_LIMITS.idleMs) {
      this.#keepUp(row.identity);
      return;
    }
    row.used_at = null;
    this.#stop(row.identity, false);
  }

  /** Stops a deleted team's container for good. */
  forget(teamId: string): void {
    const row = this.#store.containers.get(teamId);
    if (!row) return;
    this.#store.containers.delete(row);
    this.#store.timers.cancel("container", teamId);
    this.#stop(row.identity, true);
  }

  #keepUp(identity: TeamIdentity): void {
    const { notices, timers } = this.#store;
    notices.put(containerPoolOf(identity), { type: "start_container", identity });
    timers.set("container", identity.team_id, Date.now() + CONTAINER_LIMITS.checkMs);
  }

  /** Queues the stop, and marks the container's runner as gone at once, so that no run is offered to it meanwhile. */
  #stop(identity: TeamIdentity, for_good: boolean): void {
    const { notices, runners } = this.#store;
    const pool = containerPoolOf(identity);
    for (const runner of runners.where("true").filter(({ hello }) => hello.pool === pool)) {
      runner.lost_at ??= Date.now();
    }
    notices.put(pool, { type: "stop_container", identity, for_good });
  }
}
