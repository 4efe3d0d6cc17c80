import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { Writable } from "node:stream";
import { SECOND } from "../util/limits.ts";
import type { Mounts, Sandbox } from "./sandbox.ts";

/**
 * The shell reads its script from a pipe. So a script may be of any length, no secret shows in a list of
 * processes, and a team's variables are set only inside the sandbox, where LD_PRELOAD can do no harm.
 */
const READ_SCRIPT = `IFS= read -rd '' script <&3; exec 3<&-; eval "$script"`;

/** Node gives a child sockets, on which `echo > /dev/stderr` fails. These make them pipes. */
const THROUGH_PIPES = 'exec > >(exec cat 3<&-) 2> >(exec cat >&2 3<&-); exec bash -c "$1"';

/** Without a sandbox, a program left in the background can keep the output open. It is given this long. */
const LINGER_MS = SECOND;

const running = new Set<Shell>();

// A sandbox dies with the runner by itself. This is for commands that have none.
process.on("exit", () => {
  for (const shell of running) shell.kill();
});

/** One bash process in a sandbox. It starts at once, and waits for its script, so that starting overlaps with syncing. */
export class Shell {
  readonly child: ChildProcess;
  /** Its exit code, once it and all that it started have ended and its output has been read. */
  readonly ended: Promise<number>;

  static async start(
    sandbox: Sandbox,
    mounts: Mounts,
    options: { env: Record<string, string>; hasInput: boolean },
  ): Promise<Shell> {
    const line = await sandbox.wrap(READ_SCRIPT, mounts);
    const child = spawn("bash", ["-c", THROUGH_PIPES, "bash", line], {
      // A first-level bash that finds a socket as its input takes it for a remote login, and reads ~/.bashrc.
      env: { ...options.env, SHLVL: "2" },
      stdio: [options.hasInput ? "pipe" : "ignore", "pipe", "pipe", "pipe"],
      detached: true,
    });
    return new Shell(child, sandbox);
  }

  private constructor(child: ChildProcess, sandbox: Sandbox) {
    this.child = child;
    running.add(this);
    // A write to a process that has ended fails, and its exit says all that there is to say.
    for (const stream of child.stdio) stream?.on("error", () => {});
    this.ended = this.#end().finally(() => {
      running.delete(this);
      sandbox.release();
    });
    this.ended.catch(() => {});
  }

  run(script: string): void {
    const pipe = this.child.stdio[3];
    if (pipe instanceof Writable) pipe.end(`unset script; BASH_ARGV0=bash; ${script}\0`);
  }

  /** Ends every process that it has started. In a sandbox, even one that has left the process group dies with the first. */
  kill(): void {
    try {
      if (this.child.pid && running.has(this)) process.kill(-this.child.pid, "SIGKILL");
    } catch {
      // They have all ended already.
    }
  }

  async #end(): Promise<number> {
    const { child } = this;
    const closed = new Promise((resolve) => child.once("close", resolve));
    await once(child, "exit");
    const timer = setTimeout(() => {
      for (const stream of child.stdio) stream?.destroy();
    }, LINGER_MS);
    await closed;
    clearTimeout(timer);
    this.kill();
    return child.exitCode ?? 128 + constants.signals[child.signalCode ?? "SIGKILL"];
  }
}
