import { mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { join } from "node:path";
import type { Ending, KumiMessage, Offer } from "../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../records/runners.ts";
import { messageOf } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";
import type { Connection } from "./connection.ts";
import type { Checkout, Copies } from "./copies.ts";
import { removeFolder } from "./folder.ts";
import { relayGit, withRealUrls, writeGitConfig } from "./git.ts";
import { RunApi, type Server } from "./kumi-api.ts";
import type { Machine } from "./machine.ts";
import { Capture } from "./output.ts";
import type { EgressProxy, ProxySession } from "./proxy.ts";
import type { Sandbox } from "./sandbox.ts";
import { scriptOf } from "./script.ts";
import { Shell } from "./shell.ts";
import { type CopyUser, type RunSummary, report, type WorkingCopy } from "./working-copy.ts";

const DISK_CHECK_MS = SECOND / 2;
const DISK_FULL = "The runner's disk is full.";

/** What all the runs of a runner share. */
export interface RunnerContext {
  server: Server;
  /** Where each run gets a folder that lasts only as long as it does. */
  scratch: string;
  machine: Machine;
  sandbox: Sandbox;
  proxy: EgressProxy;
  copies: Copies;
  connection: Pick<Connection, "send" | "backlog">;
}

/** What differs between a command and a process. */
export interface Task {
  readonly isCommand: boolean;
  /** The name of its HOME, which lasts as long as the copy does. */
  readonly home: string;
  /** The shell line that it runs. */
  readonly line: string;
  /** Called when the line starts. Returns what to call when it has ended. */
  onStart(run: Run, shell: Shell, copy: WorkingCopy): () => Promise<void> | void;
  /** Ends the shell, at once or after a chance to end by itself. */
  end(shell: Shell): void;
  receive?(message: Extract<KumiMessage, { type: "input" | "collect" }>): void;
}

/** One offer, from syncing its files to the moment that Kumi has stored its outcome. */
export class Run {
  readonly offer: Offer;
  readonly context: RunnerContext;
  readonly task: Task;
  readonly copyUser: CopyUser;
  readonly stdout = new Capture(RUNNER_LIMITS.stdoutBytes);
  readonly stderr = new Capture(RUNNER_LIMITS.stderrBytes);
  #shell: Shell | null = null;
  #stopped: Pick<Ending, "ending" | "fault"> | null = null;
  #gitRefusal: string | null = null;
  readonly #proxySession: ProxySession;

  constructor(context: RunnerContext, offer: Offer, task: Task) {
    this.context = context;
    this.offer = offer;
    this.task = task;
    const api = new RunApi(context.server, offer);
    this.copyUser = { api, localPaths: offer.local_paths };
    this.#proxySession = context.proxy.openSession({
      allowedHosts: offer.allowed_hosts,
      relayGit: async (...request) => {
        this.#gitRefusal = (await relayGit(api, ...request)) ?? this.#gitRefusal;
      },
    });
  }

  /** Syncs, runs and reports. A failure is reported too, so this rejects only if Kumi no longer wants the run. */
  async perform(): Promise<void> {
    const { copies, sandbox } = this.context;
    const { copy, view, read_only } = this.offer;
    const cleanups: (() => unknown)[] = [this.#proxySession.revoke];
    let exit: { code: number; copy: WorkingCopy } | null = null;
    try {
      if (!(await copies.makeRoom())) throw new Error(DISK_FULL);
      // Only a sandbox can keep a read-only command from writing where others would pick its changes up.
      const checkout = copies.checkOut(copy, read_only && !sandbox.isReal ? `${view}.read-only` : view);
      cleanups.push(checkout.release, () => checkout.copy.commands.delete(this.copyUser));
      const scratch = mkdtempSync(join(this.context.scratch, "run-"));
      cleanups.push(() =>
        sandbox.hasPrivateTmp ? rmSync(scratch, { recursive: true }) : removeFolder(scratch),
      );
      exit = { code: await this.#execute(checkout, scratch), copy: checkout.copy };
    } catch (error) {
      this.stop("stopped", `The runner could not start it. ${messageOf(error)}`);
    }
    try {
      this.#proxySession.revoke();
      await (exit ? this.report(exit.copy, exit.code) : report(this.copyUser.api, this.#summary(1)));
    } finally {
      for (const cleanup of cleanups) await cleanup();
    }
  }

  /** Stops the run. If it is stopped again, the first reason is the one reported. */
  stop(ending: Ending["ending"] = "stopped", fault: string | null = null): void {
    if (this.#stopped) return;
    this.#stopped = { ending, fault };
    if (this.#shell) this.task.end(this.#shell);
  }

  /** Sends what has changed, and how the run ended. A process that goes on has no exit code yet. */
  async report(copy: WorkingCopy, exitCode: number | null): Promise<void> {
    const { copies, sandbox } = this.context;
    if (this.#stopped?.fault === DISK_FULL || copies.isDiskFull) {
      this.stop("stopped", DISK_FULL);
      copies.drop(this.offer.copy);
      const loss = "None of its changes to files were stored, and what was installed on the runner is gone.";
      return copy.skip(this.copyUser, { ...this.#summary(exitCode), losses: [loss] }, true);
    }
    if (this.offer.read_only && sandbox.isReal)
      return copy.skip(this.copyUser, this.#summary(exitCode), false);
    return copy.push(this.copyUser, this.#summary(exitCode));
  }

  async #execute({ copy, directory }: Checkout, scratch: string): Promise<number> {
    const { sandbox, machine, copies } = this.context;
    const home = join(directory, this.task.home);
    const ownTmp = sandbox.hasPrivateTmp ? [] : [join(scratch, "tmp")];
    for (const folder of [home, ...ownTmp]) mkdirSync(folder, { recursive: true });
    const variables = {
      HOME: home,
      TMPDIR: ownTmp[0] ?? "/tmp",
      GIT_CONFIG_SYSTEM: writeGitConfig(scratch, this.offer),
    };
    const mounts = this.offer.read_only
      ? { writable: ownTmp, readable: [scratch, copy.root, home] }
      : { writable: [...ownTmp, copy.root, home], readable: [scratch] };
    const options = { env: machine.environment(), hasInput: !this.task.isCommand };
    const [pulled, started] = await Promise.allSettled([
      copy.pull(this.copyUser, this.task.isCommand),
      Shell.start(sandbox, mounts, options),
    ]);
    if (started.status === "rejected") throw started.reason;
    const shell = started.value;
    shell.child.stdout?.on("data", (chunk) => this.stdout.add(chunk));
    shell.child.stderr?.on("data", (chunk) => this.stderr.add(chunk));
    if (pulled.status === "rejected" || this.#stopped) {
      shell.kill();
      if (pulled.status === "rejected") throw pulled.reason;
      return shell.ended;
    }

    this.#shell = shell;
    const finish = this.task.onStart(this, shell, copy);
    const watchdog = setInterval(() => copies.isDiskFull && this.stop("stopped", DISK_FULL), DISK_CHECK_MS);
    try {
      const setting = { root: copy.root, variables, proxyUser: this.#proxySession.name };
      shell.run(scriptOf(this.offer, this.task.line, setting));
      return await shell.ended;
    } finally {
      this.#shell = null;
      clearInterval(watchdog);
      await finish();
    }
  }

  /** What to report: how it ended, if it has, and what has been refused since the last report. */
  #summary(exit_code: number | null): RunSummary {
    const notes = [this.#refusedHosts(), this.#gitRefusal].filter((note) => note !== null);
    this.#gitRefusal = null;
    this.#proxySession.refused.clear();
    if (exit_code === null) return { end: null, notes, losses: [] };
    const printed = { stdout: withRealUrls(String(this.stdout)), stderr: withRealUrls(String(this.stderr)) };
    return {
      end: { ending: "exited", fault: null, ...this.#stopped, exit_code, ...printed },
      notes,
      losses: [],
    };
  }

  #refusedHosts(): string | null {
    const hosts = [...this.#proxySession.refused].join(", ");
    if (hosts === "") return null;
    if (this.offer.read_only)
      return `It could not reach ${hosts}: there is no network while you are read-only.`;
    return `It could not reach ${hosts}. To allow a host, a person must list it by name under network.allow in the team file.`;
  }
}
