import type { RunOutcome, RunRequest } from "../../records/rpc/workspace.ts";
import { INTERPRETER_LIMITS } from "../../records/shell.ts";
import { RUN_LIMITS } from "../../records/workspace.ts";
import { Semaphore } from "../../util/semaphore.ts";
import { DiffBudget } from "../diff-budget.ts";
import { Filesystem } from "../filesystem.ts";
import { Guard } from "../guard.ts";
import type { Tree } from "../tree.ts";
import { Effort } from "./effort.ts";
import { Limiter, type Waiter } from "./limiter.ts";

/** What a shell line or a script works with. */
export interface Run extends Waiter {
  fs: Filesystem;
  /** When it aborts, the filesystem refuses everything, and the work must return what it has printed. */
  signal: AbortSignal;
  isBackground: boolean;
  diffs: DiffBudget;
  effort: Effort;
  /** Shared by every run of this workspace. */
  limiters: Limiters;
}

/** The limits on how many scripts, transfers and git commands run at once. */
class Limiters {
  readonly scripts = new Limiter(
    RUN_LIMITS.scriptsAtOnce,
    `the team is running ${RUN_LIMITS.scriptsAtOnce} scripts, which is the most at once`,
  );
  readonly backgroundScripts = new Limiter(
    INTERPRETER_LIMITS.backgroundScripts,
    `the team is running ${INTERPRETER_LIMITS.backgroundScripts} scripts in the background, which is the most at once`,
  );
  readonly transfers = new Limiter(
    INTERPRETER_LIMITS.transfersAtOnce,
    `the team has ${INTERPRETER_LIMITS.transfersAtOnce} clones, fetches or pushes waiting for their remotes, which is the most at once`,
  );
  /**
   * One git command works at a time, since two would lose each other's index, and each may fill memory.
   * A command steps aside while it waits for a remote, so nothing slow holds this.
   */
  readonly git = new Semaphore(1);
}

export type Printed = Pick<RunOutcome, "exit_code" | "stdout" | "stderr">;

/** The run as one of its commands sees it, which has a signal of its own under `timeout`. */
export function runOfCommand(run: Run, signal: AbortSignal | undefined): Run {
  return signal ? { ...run, signal: AbortSignal.any([run.signal, signal]) } : run;
}

/** Runs shell lines and scripts side by side, each until it ends, times out or is stopped. */
export class Executions {
  /** Each run's controller, with the id of its tree. */
  readonly #running = new Map<AbortController, number>();
  readonly #limiters = new Limiters();
  readonly gitLock = this.#limiters.git;

  async perform(tree: Tree, request: RunRequest, work: (run: Run) => Promise<Printed>): Promise<RunOutcome> {
    const controller = new AbortController();
    let ending: RunOutcome["ending"] = "exited";
    const stop = (): void => controller.abort(new Error("The run was stopped."));
    const timer = setTimeout(() => {
      if (!controller.signal.aborted) ending = "timed_out";
      stop();
    }, request.timeout_ms);
    request.untilStopped().then(stop, stop);
    this.#running.set(controller, tree.id);
    try {
      const guard = new Guard(request.access, controller.signal);
      const fs = new Filesystem(tree, guard, request);
      const effort = new Effort(stop);
      const printed = await work({
        fs,
        signal: controller.signal,
        queueMs: request.timeout_ms / 2,
        isBackground: request.timeout_ms > RUN_LIMITS.foregroundMs,
        diffs: new DiffBudget(INTERPRETER_LIMITS.diffComparisons),
        effort,
        limiters: this.#limiters,
      });
      if (controller.signal.aborted && ending === "exited" && !effort.isSpent) ending = "stopped";
      const notes = fs.reads.finish(printed.stdout).map((note) => `${note}\n`);
      return { ...printed, stderr: printed.stderr + notes.join(""), ending, denials: guard.denials };
    } finally {
      clearTimeout(timer);
      this.#running.delete(controller);
      stop();
    }
  }

  /** Stops the runs in one tree, or all of them. */
  stop(tree?: Tree): void {
    for (const [controller, id] of this.#running) {
      if (!tree || tree.id === id) controller.abort(new Error("The run's files are gone."));
    }
  }
}
