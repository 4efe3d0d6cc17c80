import { existsSync, mkdirSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { newId } from "../records/ids.ts";
import type { Hello, KumiMessage, Offer } from "../records/runner-protocol.ts";
import { messageOf } from "../util/errors.ts";
import { commandTask } from "./command.ts";
import { Connection } from "./connection.ts";
import { Copies, type DiskLimits } from "./copies.ts";
import type { Server } from "./kumi-api.ts";
import { Machine } from "./machine.ts";
import { processTask } from "./process.ts";
import { EgressProxy } from "./proxy.ts";
import { Run, type RunnerContext } from "./run.ts";
import { noSandbox, openSandbox } from "./sandbox.ts";

export interface RunnerOptions extends Server {
  pool: string;
  /** Holds the working copies. No other runner may be using it. */
  directory: string;
  /** Commands at once. */
  jobs: number;
  sandbox: boolean;
  /** Further paths that commands may read. */
  readable: string[];
  disk: DiskLimits;
  /** Called each time that Kumi has taken the runner on. */
  onOnline(id: string): void;
  log(line: string): void;
}

/** The program that runs a pool's commands: it dials Kumi, and performs each run that it is offered. */
export class Runner {
  readonly #options: RunnerOptions;
  readonly #id: string;
  readonly #context: RunnerContext;
  readonly #connection: Connection;
  /** By token, since a run that was taken back may be offered again while its first offer is still ending. */
  readonly #runs = new Map<string, Run>();
  #isDraining = false;

  /** Throws SandboxUnavailable if a sandbox is wanted, and does not work. */
  static async open(options: RunnerOptions): Promise<Runner> {
    mkdirSync(options.directory, { recursive: true, mode: 0o700 });
    const directory = realpathSync(options.directory);
    const scratch = join(directory, "runs");
    rmSync(scratch, { recursive: true, force: true });
    mkdirSync(scratch);
    const [machine, proxy] = [new Machine(), new EgressProxy()];
    const setting = { directory, machine, proxyPort: await proxy.listen(), readable: options.readable };
    try {
      const sandbox = options.sandbox ? await openSandbox(setting) : noSandbox(setting);
      const copies = new Copies(directory, options.disk);
      return new Runner(options, idIn(directory), {
        server: options,
        scratch,
        machine,
        sandbox,
        proxy,
        copies,
      });
    } catch (error) {
      proxy.close();
      throw error;
    }
  }

  private constructor(options: RunnerOptions, id: string, parts: Omit<RunnerContext, "connection">) {
    this.#options = options;
    this.#id = id;
    this.#connection = new Connection(options, {
      hello: () => this.#hello(),
      receive: (message) => this.#receive(message),
      log: options.log,
    });
    this.#context = { ...parts, connection: this.#connection };
  }

  /** Serves until it has drained. Rejects with Refused if Kumi will not have it, as when its key is deleted. */
  async serve(): Promise<void> {
    try {
      await this.#connection.keepOpen();
    } finally {
      for (const run of this.#runs.values()) run.stop();
      this.#context.proxy.close();
      await this.#context.sandbox.close();
    }
  }

  /** Takes no more runs, and lets `serve` end once Kumi has the outcomes of the commands that are running. */
  drain(): void {
    this.#isDraining = true;
    this.#connection.send({ type: "draining" });
    for (const run of this.#runs.values()) if (!run.task.isCommand) run.stop();
    this.#closeIfDrained();
  }

  get running(): number {
    return this.#runs.size;
  }

  #hello(): Hello {
    const { machine, sandbox, copies } = this.#context;
    return {
      type: "hello",
      id: this.#id,
      pool: this.#options.pool,
      jobs: this.#options.jobs,
      sandbox: sandbox.isReal,
      platform: machine.platform,
      programs: machine.programs(),
      runs: [...this.#runs.values()].map(({ offer }) => offer.run),
      copies: copies.ids(),
      is_draining: this.#isDraining,
    };
  }

  #receive(message: KumiMessage): void {
    if (message.type === "welcome") this.#options.onOnline(this.#id);
    else if (message.type === "offer") void this.#accept(message);
    else if (message.type === "drop") for (const id of message.copies) this.#context.copies.drop(id);
    else {
      for (const run of this.#runs.values().filter(({ offer }) => offer.run === message.run)) {
        if (message.type === "stop") run.stop();
        else run.task.receive?.(message);
      }
    }
  }

  async #accept(offer: Offer): Promise<void> {
    if (this.#isDraining || this.#runs.has(offer.token)) return;
    const task = offer.task.kind === "command" ? commandTask(offer.task) : processTask(offer.task);
    const run = new Run(this.#context, offer, task);
    this.#runs.set(offer.token, run);
    try {
      await run.perform();
    } catch (error) {
      this.#options.log(`The outcome of ${offer.run} was not stored: ${messageOf(error)}`);
    }
    this.#runs.delete(offer.token);
    this.#closeIfDrained();
  }

  #closeIfDrained(): void {
    if (this.#isDraining && this.#runs.size === 0) this.#connection.close();
  }
}

/** A runner's id is kept with its copies, because it is by that id that a worktree comes back to them. */
function idIn(directory: string): string {
  const file = join(directory, "id");
  const stored = existsSync(file) ? readFileSync(file, "utf8").trim() : "";
  if (stored !== "") return stored;
  const id = newId("runner");
  writeFileSync(file, id);
  return id;
}
