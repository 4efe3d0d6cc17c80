/** Lets code in one object wait for a change that other code in it makes. */
export class Signal {
  readonly #waiters = new Set<() => void>();

  notify(): void {
    for (const waiter of [...this.#waiters]) waiter();
  }

  /** Resolves at the next `notify`, or after `timeoutMs`. Leaves no timer behind. */
  wait(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        clearTimeout(timer);
        this.#waiters.delete(done);
        resolve();
      };
      const timer = setTimeout(done, Math.max(0, timeoutMs));
      this.#waiters.add(done);
    });
  }

  /** Waits until `condition` holds, for at most `timeoutMs`. Returns whether it does. */
  async until(condition: () => boolean, timeoutMs: number): Promise<boolean> {
    const endAt = Date.now() + timeoutMs;
    while (!condition()) {
      if (Date.now() >= endAt) return false;
      await this.wait(endAt - Date.now());
    }
    return true;
  }
}
