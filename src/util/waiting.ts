/** The result of `work`, or null after `ms`. The work goes on, and no timer is left to keep an object awake. */
export async function orAfter<T>(ms: number, work: Promise<T>): Promise<T | null> {
  const { promise: tooLate, resolve } = Promise.withResolvers<null>();
  const timer = setTimeout(() => resolve(null), ms);
  return Promise.race([work, tooLate]).finally(() => clearTimeout(timer));
}

/**
 * The result of `start()`, unless `signal` aborts first. It then throws the signal's reason, and the work goes on.
 * If the signal has aborted already, nothing is started.
 */
export async function unlessAborted<T>(signal: AbortSignal, start: () => T | Promise<T>): Promise<T> {
  signal.throwIfAborted();
  const { promise: aborted, reject } = Promise.withResolvers<never>();
  const giveUp = (): void => reject(signal.reason);
  signal.addEventListener("abort", giveUp);
  try {
    return await Promise.race([aborted, start()]);
  } finally {
    signal.removeEventListener("abort", giveUp);
  }
}
