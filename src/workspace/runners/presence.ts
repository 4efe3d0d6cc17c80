import { CLOSED_FOR_GOOD, type Hello } from "../../records/runner-protocol.ts";
import { RUNNER_LIMITS, type RunnerRecord } from "../../records/runners.ts";
import { duration, isoTime } from "../../util/text.ts";
import type { Runs } from "./runs.ts";
import { SILENT_MS, type Sockets } from "./sockets.ts";
import type { DispatcherStore, RunnerRow } from "./store.ts";

/** Which runners are there: their coming and going, and what that does to their runs. Call within a transaction. */
export class Presence {
  readonly #store: DispatcherStore;
  readonly #sockets: Sockets;
  readonly #runs: Runs;

  constructor(store: DispatcherStore, sockets: Sockets, runs: Runs) {
    this.#store = store;
    this.#sockets = sockets;
    this.#runs = runs;
  }

  /** The runner that said hello on a socket, unless it has connected again since. */
  runnerAt(socket: WebSocket): RunnerRow | undefined {
    const { connection } = this.#sockets.tagsOf(socket);
    return this.#store.runners.where("true").find((runner) => runner.connection === connection);
  }

  connect(socket: WebSocket, { type: _, runs, copies, ...hello }: Hello): void {
    const { runners, sequence } = this.#store;
    const arrival = { ...this.#sockets.tagsOf(socket), hello, connected_at: Date.now(), lost_at: null };
    const known = runners.get(hello.id);
    if (!known && !this.#makeRoom()) {
      socket.close(CLOSED_FOR_GOOD, `A tenant has at most ${RUNNER_LIMITS.runnersPerTenant} runners.`);
      return;
    }
    if (known)
      this.#sockets.close(known.connection, CLOSED_FOR_GOOD, "Another runner has connected with this id.");
    const runner = known
      ? Object.assign(known, arrival)
      : runners.add({ id: hello.id, seq: sequence.next(), ...arrival });
    this.#sockets.send(runner, { type: "welcome" });
    this.#reconcileRuns(runner, new Set(runs));
    this.#reconcileCopies(runner, copies);
  }

  /** Gives a runner no more runs, and takes back its open offers, which a draining runner ignores. */
  drain(id: string): void {
    this.#store.runners.require(id).hello.is_draining = true;
    for (const run of this.#store.runsOn(id)) {
      if (run.stage === "offered") this.#runs.lose(run, "Its runner is stopping.");
    }
  }

  /** Marks a runner as offline. It has until `lostAt` to come back to the runs that it has begun. */
  disconnect(runner: RunnerRow, lostAt: number = Date.now() + RUNNER_LIMITS.goneMs): void {
    this.#sockets.closeAsDead(runner);
    runner.lost_at = Math.min(runner.lost_at ?? Infinity, lostAt);
    for (const run of this.#store.runsOn(runner.id)) {
      if (run.stage === "offered") this.#runs.lose(run, "Its runner was disconnected.");
      else this.#store.timers.setBy("runner", runner.id, runner.lost_at);
    }
  }

  /**
   * Checks that a runner which has runs is still there. The time that it has to come back counts from when its absence is
   * noticed, because it may be Kumi that was away.
   */
  check(runner: RunnerRow): void {
    const runs = this.#store.runsOn(runner.id);
    if (runs.length === 0) return;
    const now = Date.now();
    const heardAt = this.#sockets.heardAt(runner);
    if (runner.lost_at === null && heardAt === null) this.disconnect(runner);
    else if (runner.lost_at === null && !this.#sockets.isAlive(runner)) {
      this.disconnect(runner, now + RUNNER_LIMITS.goneMs - SILENT_MS);
    } else if (runner.lost_at !== null && runner.lost_at <= now) {
      const cause = `Its runner has been gone for ${duration(RUNNER_LIMITS.goneMs)}.`;
      for (const run of runs) this.#runs.lose(run, cause);
    }
    const lostAt = runner.lost_at ?? now;
    this.#store.timers.set("runner", runner.id, lostAt > now ? lostAt : now + SILENT_MS);
  }

  revoke(keyId: string): void {
    this.#sockets.close(keyId, CLOSED_FOR_GOOD, "The runner's key has been deleted.");
    for (const runner of this.#store.runners.where("true").filter(({ key_id }) => key_id === keyId)) {
      for (const run of this.#store.runsOn(runner.id)) this.#runs.lose(run, "Its runner's key was deleted.");
      this.disconnect(runner);
    }
  }

  list(): RunnerRecord[] {
    const online = new Set(this.#runs.online().map(({ id }) => id));
    return this.#store.runners.where("true").map((runner) => {
      const { is_draining: _, ...described } = runner.hello;
      const status = online.has(runner.id) ? "online" : "offline";
      const running = this.#runs.commandsOn(runner);
      return { ...described, status, running, connected_at: isoTime(runner.connected_at) };
    });
  }

  /** Gives up the runs that a runner no longer has, and stops those that it should not, as messages may have been lost. */
  #reconcileRuns(runner: RunnerRow, held: Set<string>): void {
    for (const run of this.#store.runsOn(runner.id)) {
      if (!held.has(run.id)) this.#runs.lose(run, "Its runner was restarted.");
      else if (!run.is_stopping) held.delete(run.id);
    }
    for (const run of held) this.#sockets.send(runner, { type: "stop", run });
  }

  #reconcileCopies(runner: RunnerRow, held: string[]): void {
    const rows = this.#store.db.all<{ copy: string }>("SELECT copy FROM copies WHERE runner = ?", runner.id);
    const wanted = new Set(rows.map(({ copy }) => copy));
    const copies = held.filter((copy) => !wanted.has(copy));
    if (copies.length > 0) this.#sockets.send(runner, { type: "drop", copies });
  }

  /** Returns whether one more runner fits, after forgetting the one that has been offline for longest if need be. */
  #makeRoom(): boolean {
    const { runners, db } = this.#store;
    const all = runners.where("true").sort((a, b) => a.connected_at - b.connected_at);
    if (all.length < RUNNER_LIMITS.runnersPerTenant) return true;
    const idle = all.find((it) => !this.#sockets.isAlive(it) && this.#store.runsOn(it.id).length === 0);
    if (!idle) return false;
    runners.delete(idle);
    db.run("DELETE FROM copies WHERE runner = ?", idle.id);
    return true;
  }
}
