import { syncOf } from "../../platform/dispatcher.ts";
import type { Env } from "../../platform/env.ts";
import type { AdmittedRun, CommandOutcome, Lease, RunClaim } from "../../records/rpc/runners.ts";
import {
  CLOSED_FOR_GOOD,
  parseMessage,
  type Receipt,
  type Report,
  RunnerMessage,
} from "../../records/runner-protocol.ts";
import type { TreeAddress } from "../../records/workspace.ts";
import { Refusal, unwrap } from "../../util/errors.ts";
import { Commands } from "./commands.ts";
import { Containers } from "./containers.ts";
import { copyIdOf, copyOf } from "./offers.ts";
import { Presence } from "./presence.ts";
import { Processes } from "./processes.ts";
import { Runs } from "./runs.ts";
import { Sockets } from "./sockets.ts";
import { DispatcherStore, type RunRow, type TimerKind } from "./store.ts";

/** A close frame's reason holds 123 bytes. */
const REASON_CHARACTERS = 120;

/**
 * The part that a tenant's runners connect to. It decides which runner gets a run and how the run came out.
 * The files stay in each team's Workspace.
 */
export class Dispatcher {
  readonly store: DispatcherStore;
  readonly sockets: Sockets;
  readonly presence: Presence;
  readonly commands: Commands;
  readonly processes: Processes;
  readonly #runs: Runs;
  readonly #containers: Containers;

  constructor(state: DurableObjectState, env: Env) {
    this.store = new DispatcherStore(state.storage, env, (kind, subject) => this.#onTimer(kind, subject));
    this.sockets = new Sockets(state);
    this.#containers = new Containers(this.store);
    this.#runs = new Runs(this.store, this.sockets, this.#containers, ({ id, order }, outcome) => {
      if (order.kind === "command") this.commands.endStream(id);
      else this.processes.ended(id, outcome);
    });
    this.presence = new Presence(this.store, this.sockets, this.#runs);
    this.commands = new Commands(this.store, this.#runs, this.#containers);
    this.processes = new Processes(this.store, this.#runs, this.#containers);
  }

  /** Acts on a runner's message. One that breaks the protocol ends the connection, and changes nothing. */
  async receive(socket: WebSocket, text: unknown): Promise<void> {
    try {
      await this.#handle(socket, parseMessage(RunnerMessage, text));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      socket.close(CLOSED_FOR_GOOD, error.message.replace(/[^ -~]/g, "?").slice(0, REASON_CHARACTERS));
      this.disconnected(socket);
    }
  }

  disconnected(socket: WebSocket): void {
    this.#change(() => {
      const runner = this.presence.runnerAt(socket);
      if (runner) this.presence.disconnect(runner);
    });
  }

  /** Checks a runner's claim to a run, and begins the run if this is its first request. */
  admit(claim: RunClaim): AdmittedRun {
    return this.store.commit(() => {
      const run = this.#runs.byClaim(claim);
      if (run.stage === "ended") throw new Refusal("not_found", "The run has ended.");
      if (run.stage === "offered") this.#runs.begin(run);
      return { ...leaseOf(run), remotes: run.order.kind === "command" ? run.order.remotes : [] };
    });
  }

  /** Stores a run's changes, and then its outcome. The runner repeats a report until it is answered, so none is lost. */
  async report(claim: RunClaim, report: Report, bytes: Uint8Array): Promise<Receipt> {
    if (this.#runs.byClaim(claim).stage === "ended") return { is_exact: false };
    const lease = this.admit(claim);
    this.#runs.reporting.add(claim.id);
    try {
      const landed = unwrap(await syncOf(this.store.env, lease.identity).landChanges(lease, report, bytes));
      const { end } = report;
      const remarks = {
        losses: [...report.losses, ...landed.losses],
        notes: [...report.notes, ...landed.notes],
      };
      if (end) this.#end(claim.id, { ...end, ...remarks, denials: [] });
      else this.processes.collected(claim.id, remarks);
      return { is_exact: landed.is_exact };
    } finally {
      this.#runs.reporting.delete(claim.id);
    }
  }

  revokeKey(keyId: string): void {
    this.#change(() => this.presence.revoke(keyId));
  }

  /** Stops the runs in some worktrees of a team, or in all, and has runners remove their copies. */
  forget(teamId: string, worktrees?: TreeAddress[]): void {
    const { db, runs, runners } = this.store;
    const copies = worktrees?.map((worktree) => copyIdOf(teamId, worktree));
    const isGone = (copy: string): boolean => copies?.includes(copy) ?? true;
    this.#change(() => {
      if (!worktrees) this.#containers.forget(teamId);
      for (const run of runs.where("team_id = ?", teamId).filter(({ order }) => isGone(copyOf(order)))) {
        if (worktrees) this.#runs.stop(run);
        else this.#runs.discard(run);
      }
      const query = "SELECT copy, runner FROM copies WHERE team_id = ?";
      for (const { copy, runner: id } of db.all<{ copy: string; runner: string }>(query, teamId)) {
        if (!isGone(copy)) continue;
        db.run("DELETE FROM copies WHERE team_id = ? AND copy = ?", teamId, copy);
        const runner = runners.get(id);
        if (runner) this.sockets.send(runner, { type: "drop", copies: [copy] });
      }
    });
  }

  /** Stops all work, before the storage is erased. */
  halt(): void {
    this.sockets.close(undefined, CLOSED_FOR_GOOD, "The runner's tenant has been deleted.");
    this.store.pump.stop();
  }

  async #handle(socket: WebSocket, message: RunnerMessage): Promise<void> {
    const runner = this.presence.runnerAt(socket);
    if (message.type === "hello" && !runner)
      return this.#change(() => this.presence.connect(socket, message));
    if (message.type === "hello" || !runner) {
      throw new Refusal("invalid_request", "A runner says hello once, before anything else.");
    }
    if (message.type === "draining") return this.#change(() => this.presence.drain(runner.id));
    const run = this.store.runs.get(message.run);
    // Output can arrive after its run has ended, since the report travels apart from it.
    if (run?.runner !== runner.id || run.stage !== "running") return;
    if (message.type === "output") this.processes.publish(run.id, { line: message.line });
    else await this.commands.stream(run, message.text);
  }

  #end(id: string, outcome: CommandOutcome): void {
    this.#change(() => {
      const run = this.store.runs.get(id);
      if (run?.stage === "running") this.#runs.end(run, outcome);
    });
  }

  #onTimer(kind: TimerKind, subject: string): void {
    const run = kind === "run" ? this.store.runs.get(subject) : undefined;
    const runner = this.store.runners.get(run?.runner ?? subject);
    if (kind === "container") this.#containers.check(subject);
    else if (kind === "runner" && runner) this.presence.check(runner);
    else if (run?.stage === "offered" && runner) this.presence.disconnect(runner);
    else if (run) this.#runs.expire(run);
    this.#runs.dispatch();
  }

  /** Commits a change, and then offers queued commands, since any change may have made room for one. */
  #change(work: () => void): void {
    this.store.commit(() => {
      work();
      this.#runs.dispatch();
    });
  }
}

function leaseOf({ id, order }: RunRow): Lease {
  const { identity, place } = order;
  return { id, identity, place, command: order.kind === "command" ? order.command : null };
}
