import { Refusal } from "../../util/errors.ts";
import { Semaphore } from "../../util/semaphore.ts";
import { duration } from "../../util/text.ts";

export interface Waiter {
  signal: AbortSignal;
  /** How long it waits for a turn before it is told what is in the way. */
  queueMs: number;
}

/** A semaphore for work that can be slow. A run that waits too long is told why, rather than timing out in silence. */
export class Limiter {
  readonly #semaphore: Semaphore;
  readonly #whyFull: string;

  constructor(count: number, whyFull: string) {
    this.#semaphore = new Semaphore(count);
    this.#whyFull = whyFull;
  }

  async use<T>(work: () => Promise<T>, { signal, queueMs }: Waiter): Promise<T> {
    const waiting = new AbortController();
    const message = `It did not start in ${duration(queueMs)}: ${this.#whyFull}. Try again when one has ended.`;
    const timer = setTimeout(() => waiting.abort(new Refusal("unavailable", message)), queueMs);
    try {
      return await this.#semaphore.use(work, AbortSignal.any([signal, waiting.signal]));
    } finally {
      clearTimeout(timer);
    }
  }
}
