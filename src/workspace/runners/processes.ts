import { CONTAINER_LIMITS, servingPool } from "../../records/containers.ts";
import { newId } from "../../records/ids.ts";
import type { CommandOutcome, ProcessEvent, ProcessRequest } from "../../records/rpc/runners.ts";
import type { Offer } from "../../records/runner-protocol.ts";
import { howToStartRunner, RUNNER_LIMITS } from "../../records/runners.ts";
import { Refusal } from "../../util/errors.ts";
import { sliceText } from "../../util/text.ts";
import type { Containers } from "./containers.ts";
import type { Runs } from "./runs.ts";
import type { DispatcherStore, RunRow } from "./store.ts";

/** A reader that has fallen this far behind is cut off, so that a process cannot fill the object's memory. */
const UNREAD_BYTES = 2 * RUNNER_LIMITS.lineBytes;

type Reader = ReadableStreamDefaultController<Uint8Array>;

/** The end of what a process wrote to stderr, which says why it ended. */
const EXIT_CHARACTERS = 4000;

function lineOf(event: ProcessEvent): Uint8Array {
  return new TextEncoder().encode(`${JSON.stringify(event)}\n`);
}

/** Long-lived programs on runners. Only the fact that one exists is stored; its lines pass through memory. */
export class Processes {
  readonly #store: DispatcherStore;
  readonly #runs: Runs;
  readonly #containers: Containers;
  readonly #readers = new Map<string, Set<Reader>>();
  /** How the latest processes ended, since one may do so before anybody has begun to read. */
  readonly #exits = new Map<string, ProcessEvent>();
  /** For each process that has been asked to report, the notes of its report, once that has come. */
  readonly #collections = new Map<string, { notes: string[] | null }>();

  constructor(store: DispatcherStore, runs: Runs, containers: Containers) {
    this.#store = store;
    this.#runs = runs;
    this.#containers = containers;
  }

  async start({ command, args, env, idle_ms, ...setting }: ProcessRequest): Promise<{ id: string }> {
    const store = this.#store;
    const { pool } = setting;
    const serving = servingPool(pool, setting.identity);
    const isServed = (): boolean => this.#runs.available().some(({ hello }) => hello.pool === serving);
    store.commit(() => this.#containers.startFor(setting));
    await store.changed.until(
      isServed,
      serving === pool ? RUNNER_LIMITS.processStartMs : CONTAINER_LIMITS.startMs,
    );
    const id = newId("process");
    store.commit(() => {
      const run = this.#runs.add(id, { ...setting, kind: "process" });
      const room = new Map(this.#runs.online().map((it) => [it, it.hello.jobs - store.runsOn(it.id).length]));
      const runner = this.#runs.runnerFor(run, room);
      if (!runner) {
        throw new Refusal(
          "unavailable",
          `No runner of the pool ${pool} is online. ${howToStartRunner(pool)}`,
        );
      }
      const limit = RUNNER_LIMITS.processesPerRunner;
      if (store.runsOn(runner.id).length - this.#runs.commandsOn(runner) >= limit) {
        throw new Refusal(
          "rate_limited",
          `Its runner has ${limit} processes, which is the limit. Try later.`,
        );
      }
      const task = { kind: "process", argv: [command, ...args], idle_ms } satisfies Offer["task"];
      this.#runs.offer(run, runner, { task, env, remotes: [], author: command });
    });
    await store.changed.until(() => store.runs.get(id)?.stage !== "offered", 2 * RUNNER_LIMITS.claimMs);
    if (store.runs.get(id)?.stage === "running" || this.#exits.has(id)) return { id };
    throw new Refusal("unavailable", `The runner of the pool ${pool} did not start it. Try again.`);
  }

  async write(id: string, line: string, sync: boolean): Promise<null> {
    this.#runs.tellRunner(await this.#whenConnected(id), { type: "input", run: id, line, sync });
    return null;
  }

  read(id: string): ReadableStream<Uint8Array> {
    const exit = this.#exits.get(id);
    if (exit) return new Blob([lineOf(exit)]).stream();
    this.#require(id);
    const readers = this.#readers.get(id) ?? new Set();
    this.#readers.set(id, readers);
    let reader: Reader;
    return new ReadableStream<Uint8Array>(
      {
        start(controller): void {
          reader = controller;
          readers.add(reader);
        },
        cancel: () => void readers.delete(reader),
      },
      new ByteLengthQueuingStrategy({ highWaterMark: UNREAD_BYTES }),
    );
  }

  async collect(id: string): Promise<string[]> {
    const run = await this.#whenConnected(id);
    const collection = this.#collections.get(id) ?? { notes: null };
    this.#collections.set(id, collection);
    this.#runs.tellRunner(run, { type: "collect", run: id });
    await this.#store.changed.until(() => collection.notes !== null, RUNNER_LIMITS.goneMs);
    return collection.notes ?? ["Any files that it changed have not been stored yet."];
  }

  stop(id: string): void {
    this.#store.commit(() => {
      const run = this.#store.runs.get(id);
      if (run?.order.kind === "process") this.#runs.stop(run);
    });
  }

  /** Passes an event to everyone who is reading now. */
  publish(id: string, event: ProcessEvent): void {
    const readers = this.#readers.get(id) ?? new Set();
    for (const reader of readers) {
      if ((reader.desiredSize ?? 0) > 0) {
        reader.enqueue(lineOf(event));
        continue;
      }
      reader.error(new Error("The process writes faster than it is read."));
      readers.delete(reader);
    }
  }

  /** Answers `collect`, once a process's changes have been stored. */
  collected(id: string, { losses, notes }: Pick<CommandOutcome, "losses" | "notes">): void {
    const collection = this.#collections.get(id);
    if (collection) collection.notes = [...losses, ...notes];
    this.#collections.delete(id);
    this.#store.changed.notify();
  }

  ended(id: string, outcome: CommandOutcome): void {
    const code = outcome.ending === "exited" ? outcome.exit_code : null;
    const exit = {
      exit: {
        code,
        stderr: outcome.fault ?? sliceText(outcome.stderr, outcome.stderr.length - EXIT_CHARACTERS),
      },
    };
    for (const [oldest] of this.#exits)
      if (this.#exits.size >= RUNNER_LIMITS.processesPerRunner) this.#exits.delete(oldest);
    this.#exits.set(id, exit);
    this.publish(id, exit);
    for (const reader of this.#readers.get(id) ?? []) reader.close();
    this.#readers.delete(id);
    this.collected(id, outcome);
  }

  /** Waits for a process's runner, which after a restart of Kumi needs a moment to connect. A line sent sooner is lost. */
  async #whenConnected(id: string): Promise<RunRow> {
    const isConnected = (): boolean => this.#runs.isConnected(this.#require(id));
    if (await this.#store.changed.until(isConnected, RUNNER_LIMITS.processStartMs)) return this.#require(id);
    this.stop(id);
    throw new Refusal("not_found", "The process's runner is gone.");
  }

  #require(id: string): RunRow {
    const run = this.#store.runs.get(id);
    if (run?.order.kind === "process" && run.stage === "running" && !run.is_stopping) return run;
    throw new Refusal("not_found", "The process has ended.");
  }
}
