import type { Database } from "./database.ts";
import { StoredValue } from "./stored-value.ts";

/**
 * From this many crashes on, a lane is tried alone among such lanes, so that it cannot take the others down with it.
 */
const SUSPECTED_AFTER = 2;

/** The sending of an item has killed its object too often, and is not tried again. */
export class KeptCrashing extends Error {}

/** Counts, for each lane of an outbox, the sends in a row that began and never ended, because the object died. */
export class CrashCounter {
  readonly #db: Database;
  readonly #begun: StoredValue<Record<string, number>>;
  readonly #limit: number;

  constructor(db: Database, outbox: string, limit: number) {
    this.#db = db;
    this.#begun = new StoredValue(db, `outbox_attempts:${outbox}`, () => ({}));
    this.#limit = limit;
  }

  isSuspect(lane: string): boolean {
    return this.#countOf(lane) >= SUSPECTED_AFTER;
  }

  async attempt(lane: string, send: () => Promise<void>): Promise<void> {
    const crashes = this.#countOf(lane);
    try {
      if (crashes >= this.#limit)
        throw new KeptCrashing(`Kumi stopped ${crashes} times in a row while it sent this.`);
      this.#begun.set({ ...this.#begun.value, [lane]: crashes + 1 });
      // The count must be on disk before the send begins, or a send that kills the object would undo it.
      await this.#db.sync();
      await send();
    } finally {
      const { [lane]: _, ...others } = this.#begun.value;
      this.#begun.set(others);
    }
  }

  #countOf(lane: string): number {
    return Object.hasOwn(this.#begun.value, lane) ? (this.#begun.value[lane] ?? 0) : 0;
  }
}
