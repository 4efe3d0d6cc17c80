import { INTERPRETER_LIMITS } from "../../records/shell.ts";

/** Once a run has done this share of the base limit, it pauses before its next command, to let other work through. */
const PAUSE_AFTER_SHARE = 0.1;

/**
 * Counts the work that a run does without a pause, and ends the run at a limit. Matching a pattern or running an awk
 * program holds the object's only thread, and a Worker's clock stands still meanwhile, so no timer could end it.
 */
export class Effort {
  #steps = 0;
  #excess = 0;
  #limit: number = INTERPRETER_LIMITS.steps;
  readonly #endRun: () => void;

  constructor(endRun: () => void) {
    this.#endRun = endRun;
  }

  /** Raises the limit for input that has been read, since everyday work grows in step with it. */
  allowFor(bytes: number): void {
    const { stepsPerByte, mostSteps } = INTERPRETER_LIMITS;
    if (!this.isSpent) this.#limit = Math.min(this.#limit + bytes * stepsPerByte, mostSteps);
  }

  /**
   * Throws once the limit is passed. The interpreter may swallow the error, so the run is ended as well.
   * `excess` is work that no input earns room for, so that a hopeless search of a large file ends early.
   */
  spend(steps: number, excess = 0): void {
    this.#steps += steps;
    this.#excess += excess;
    if (!this.isSpent) return;
    this.#endRun();
    throw SPENT;
  }

  get isSpent(): boolean {
    return this.#steps > this.#limit || this.#excess > INTERPRETER_LIMITS.steps;
  }

  get needsPause(): boolean {
    return this.#steps > INTERPRETER_LIMITS.steps * PAUSE_AFTER_SHARE;
  }

  /** Gives the event loop a turn, in which other members' calls, a stop and the run's timer get through. */
  async pause(): Promise<void> {
    await scheduler.wait(0);
    if (!this.isSpent) [this.#steps, this.#excess, this.#limit] = [0, 0, INTERPRETER_LIMITS.steps];
  }
}

/** Made once, since a command that swallows it may be thrown it again for each line of its input. */
const SPENT = new Error("work limit exceeded");
