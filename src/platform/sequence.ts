import type { Database } from "./database.ts";
import { StoredValue } from "./stored-value.ts";

/** Numbers are reserved this many at a time, so that most cost no write. */
const RESERVED_AT_ONCE = 1000;

/** Numbers that rise for the whole life of an object, with gaps where it restarted. */
export class Sequence {
  readonly #ceiling: StoredValue<number>;
  #last: number | null = null;

  constructor(db: Database) {
    this.#ceiling = new StoredValue(db, "sequence", () => 0);
    db.register(this);
  }

  next(): number {
    this.#last = this.reserve() + 1;
    return this.#last;
  }

  /** Makes any write that the next number needs now, so that it can share a commit. Returns the last number. */
  reserve(): number {
    this.#last ??= this.#ceiling.value;
    if (this.#last >= this.#ceiling.value) this.#ceiling.set(this.#last + RESERVED_AT_ONCE);
    return this.#last;
  }

  discard(): void {
    this.#last = null;
  }
}
