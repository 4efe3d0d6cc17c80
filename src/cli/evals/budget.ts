/** The dollars that all the runs of one eval share. */
export class SharedBudget {
  readonly limit: number;
  spent = 0;
  readonly #controller = new AbortController();

  constructor(limit: number) {
    this.limit = limit;
  }

  /** Aborts once the budget is spent, or the eval is given up. Calls that are then in flight are still billed. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  spend(usd: number): void {
    this.spent += usd;
    if (this.spent >= this.limit) this.close();
  }

  close(): void {
    this.#controller.abort();
  }
}
