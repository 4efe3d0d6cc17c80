/** Something that holds rows in memory, and must follow the transaction around it. */
export interface Cache {
  /** Writes out what it has put off. */
  flush?(): void;
  /** The outermost transaction has committed. */
  release?(): void;
  /** A transaction was rolled back, so nothing in memory can be trusted. */
  discard(): void;
}

type Row = Record<string, SqlStorageValue>;

/** Plain queries, without control of transactions. */
export type Sql = Pick<Database, "run" | "all" | "first">;

/**
 * An object's SQLite, with transactions that nest. Registered caches are written before a commit, and dropped on a
 * rollback.
 */
export class Database {
  readonly #storage: DurableObjectStorage;
  readonly #caches: Cache[] = [];
  #depth = 0;

  constructor(storage: DurableObjectStorage) {
    this.#storage = storage;
  }

  get inTransaction(): boolean {
    return this.#depth > 0;
  }

  register(cache: Cache): void {
    this.#caches.push(cache);
  }

  run(query: string, ...parameters: SqlStorageValue[]): void {
    this.#storage.sql.exec(query, ...parameters);
  }

  all<T extends Row>(query: string, ...parameters: SqlStorageValue[]): T[] {
    return this.#storage.sql.exec<T>(query, ...parameters).toArray();
  }

  first<T extends Row>(query: string, ...parameters: SqlStorageValue[]): T | undefined {
    return this.all<T>(query, ...parameters)[0];
  }

  /** Resolves once all writes so far are on disk. */
  sync(): Promise<void> {
    return this.#storage.sync();
  }

  /** Runs `work` atomically. If it throws, none of it happened; an outer transaction may catch that and go on. */
  transaction<T>(work: () => T): T {
    this.#flush();
    this.#depth++;
    try {
      return this.#storage.transactionSync(() => {
        const result = work();
        this.#flush();
        return result;
      });
    } catch (error) {
      for (const cache of this.#caches) cache.discard();
      throw error;
    } finally {
      if (--this.#depth === 0) for (const cache of this.#caches) cache.release?.();
    }
  }

  #flush(): void {
    for (const cache of this.#caches) cache.flush?.();
  }
}
