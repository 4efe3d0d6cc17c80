import { servingPool } from "../../records/containers.ts";
import { newId } from "../../records/ids.ts";
import type { CommandOutcome, RunClaim } from "../../records/rpc/runners.ts";
import type { KumiMessage } from "../../records/runner-protocol.ts";
import { howToStartRunner, RUNNER_LIMITS } from "../../records/runners.ts";
import { Refusal } from "../../util/errors.ts";
import { duration, numeral } from "../../util/text.ts";
import type { Containers } from "./containers.ts";
import { copyOf, offerOf, type Work, workOf } from "./offers.ts";
import type { Sockets } from "./sockets.ts";
import type { DispatcherStore, RunnerRow, RunRow } from "./store.ts";

const UNKNOWN =
  "Its outcome is unknown. It was not run again. Changes to files that it had not sent are lost, and it may have had effects elsewhere, so check before you repeat it.";

/** The outcome of a run that its runner never reported. */
function withoutReport(fault: string, outcome_unknown = false): CommandOutcome {
  return {
    ending: "stopped",
    exit_code: 1,
    stdout: "",
    stderr: "",
    denials: [],
    losses: [],
    notes: [],
    fault,
    outcome_unknown,
  };
}

/** The life of a run: queued, offered to a runner, claimed by it, ended. Call each change within a transaction. */
export class Runs {
  /** The runs that have a report being stored now. They must not be given up as lost meanwhile. */
  readonly reporting = new Set<string>();
  readonly #store: DispatcherStore;
  readonly #sockets: Sockets;
  readonly #containers: Containers;
  readonly #onEnd: (run: RunRow, outcome: CommandOutcome) => void;

  constructor(
    store: DispatcherStore,
    sockets: Sockets,
    containers: Containers,
    onEnd: (run: RunRow, outcome: CommandOutcome) => void,
  ) {
    this.#store = store;
    this.#sockets = sockets;
    this.#containers = containers;
    this.#onEnd = onEnd;
  }

  add(id: string, order: RunRow["order"]): RunRow {
    const { runs, sequence, timers } = this.#store;
    if (runs.count("true") >= RUNNER_LIMITS.openRuns) {
      const limit = numeral(RUNNER_LIMITS.openRuns);
      throw new Refusal("rate_limited", `${limit} runs are open on this tenant's runners. Try again later.`);
    }
    const created_at = Date.now();
    timers.set("run", id, created_at + RUNNER_LIMITS.queuedMs);
    const flags = { is_stopping: false, is_awaited: false, is_released: false };
    const fresh = {
      stage: "queued",
      began_at: null,
      runner: null,
      token: null,
      outcome: null,
      ...flags,
    } as const;
    return runs.add({ id, seq: sequence.next(), order, created_at, ...fresh });
  }

  /** Offers each queued command, oldest first, to a runner that has room for it. */
  dispatch(): void {
    const queued = this.#store.runs.where("stage = 'queued'");
    if (queued.length === 0) return;
    const room = new Map(
      this.available().map((runner) => [runner, runner.hello.jobs - this.commandsOn(runner)]),
    );
    for (const run of queued) {
      const work = workOf(run);
      const runner = this.runnerFor(run, room);
      const free = (runner && room.get(runner)) ?? 0;
      if (!work || !runner || free <= 0) continue;
      room.set(runner, free - 1);
      this.offer(run, runner, work);
    }
  }

  online(): RunnerRow[] {
    const runners = this.#store.runners.where("true");
    return runners.filter((runner) => !runner.hello.is_draining && this.#sockets.isAlive(runner));
  }

  /**
   * Like `online`, but first closes the sockets that have gone silent. Such a runner then connects again if it is
   * alive, and its hello starts the dispatch that a late heartbeat would not.
   */
  available(): RunnerRow[] {
    for (const runner of this.#store.runners.where("true")) {
      if (!this.#sockets.isAlive(runner)) this.#sockets.closeAsDead(runner);
    }
    return this.online();
  }

  commandsOn(runner: RunnerRow): number {
    return this.#store.runsOn(runner.id).filter(({ order }) => order.kind === "command").length;
  }

  /** Chooses the runner that has the worktree's copy and its installs, even if it is full, or else the one with most room. */
  runnerFor({ order }: RunRow, room: Map<RunnerRow, number>): RunnerRow | undefined {
    const query = "SELECT runner FROM copies WHERE team_id = ? AND copy = ? AND pool = ?";
    const { team_id } = order.identity;
    const serving = servingPool(order.pool, order.identity);
    const holder = this.#store.db.first<{ runner: string }>(query, team_id, copyOf(order), order.pool);
    const pool = [...room].filter(([runner]) => runner.hello.pool === serving).sort(([, a], [, b]) => b - a);
    return (pool.find(([runner]) => runner.id === holder?.runner) ?? pool[0])?.[0];
  }

  offer(run: RunRow, runner: RunnerRow, work: Work): void {
    const { db, timers } = this.#store;
    const token = newId(newId("token"));
    Object.assign(run, { stage: "offered", runner: runner.id, token } satisfies Partial<RunRow>);
    db.run(
      "INSERT INTO copies VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE SET runner = ?4 WHERE runner != ?4",
      run.order.identity.team_id,
      copyOf(run.order),
      run.order.pool,
      runner.id,
    );
    timers.set("run", run.id, Date.now() + RUNNER_LIMITS.claimMs);
    timers.setBy("runner", runner.id, Date.now() + RUNNER_LIMITS.goneMs / 2);
    this.#sockets.send(runner, offerOf(run, token, work));
  }

  /** The run that a runner names, which may have ended. */
  byClaim({ id, token }: RunClaim): RunRow {
    const run = this.#store.runs.get(id);
    if (run?.token === token) return run;
    throw new Refusal(
      "not_found",
      "This runner has no such run. It may have been stopped, or given up as lost.",
    );
  }

  /** Marks a run as claimed by its runner. From here on it is never offered to another. */
  begin(run: RunRow): void {
    const { timers } = this.#store;
    run.stage = "running";
    run.began_at = Date.now();
    if (run.order.kind === "process") timers.cancel("run", run.id);
    else timers.set("run", run.id, Date.now() + run.order.timeout_ms + RUNNER_LIMITS.syncMs);
    this.#wakeCaller(run);
  }

  /** Stops a run. One that has begun ends only when its runner reports, so that its changes so far are kept. */
  stop(run: RunRow): void {
    if (run.stage === "ended") return;
    this.tellRunner(run, { type: "stop", run: run.id });
    if (run.stage === "running") run.is_stopping = true;
    else this.#endUnreported(run, "It was stopped before it began.");
  }

  /** Stops a deleted team's run, and keeps nothing of it. Its runner's report will be refused. */
  discard(run: RunRow): void {
    this.tellRunner(run, { type: "stop", run: run.id });
    run.is_released = true;
    this.end(run, withoutReport("Its team was deleted."));
  }

  /** Ends a run whose runner is gone. A command that had not begun goes back to the queue instead. */
  lose(run: RunRow, cause: string): void {
    if (this.reporting.has(run.id)) return;
    this.tellRunner(run, { type: "stop", run: run.id });
    if (run.stage === "running" || run.order.kind === "process") {
      this.#endUnreported(run, `${cause} ${UNKNOWN}`);
      return;
    }
    Object.assign(run, { stage: "queued", runner: null, token: null } satisfies Partial<RunRow>);
    this.#store.timers.set("run", run.id, run.created_at + RUNNER_LIMITS.queuedMs);
  }

  /** Ends a run that has stayed queued or running for too long. */
  expire(run: RunRow): void {
    const { pool } = run.order;
    if (run.stage === "queued") {
      const cause = `No runner of the pool ${pool} was free for ${duration(RUNNER_LIMITS.queuedMs)}, so it did not run.`;
      this.#endUnreported(run, `${cause} ${howToStartRunner(pool)}`);
      return;
    }
    this.#store.timers.set("run", run.id, Date.now() + RUNNER_LIMITS.goneMs);
    this.lose(run, "Its runner did not report in time.");
  }

  end(run: RunRow, outcome: CommandOutcome): void {
    const usd = this.#containers.charge(run);
    Object.assign(run, { stage: "ended", outcome: { ...outcome, usd } } satisfies Partial<RunRow>);
    this.#store.timers.cancel("run", run.id);
    this.#wakeCaller(run);
    if (run.is_released || run.order.kind === "process") this.#store.runs.delete(run);
    this.#onEnd(run, outcome);
  }

  tellRunner(run: RunRow, message: KumiMessage): void {
    const runner = this.#runnerOf(run);
    if (runner) this.#sockets.send(runner, message);
  }

  isConnected(run: RunRow): boolean {
    const runner = this.#runnerOf(run);
    return runner !== undefined && this.#sockets.isAlive(runner);
  }

  #runnerOf({ runner }: RunRow): RunnerRow | undefined {
    return runner === null ? undefined : this.#store.runners.get(runner);
  }

  /** Ends a run with no report. Its token is cleared, so that anything the runner sends for it later is refused. */
  #endUnreported(run: RunRow, fault: string): void {
    const { team_id } = run.order.identity;
    if (run.stage === "running")
      this.#store.notices.put(team_id, { type: "close_lease", team_id, run_id: run.id });
    run.token = null;
    this.end(run, withoutReport(fault, run.stage === "running"));
  }

  #wakeCaller({ id, order, is_awaited, is_released }: RunRow): void {
    if (order.kind !== "command" || !is_awaited || is_released) return;
    const { member_id } = order.caller;
    this.#store.notices.put(member_id, { type: "wake", member_id, call_id: id });
  }
}
