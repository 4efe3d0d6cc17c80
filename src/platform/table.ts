import { mapPage, numericCursor, type Page, type PageQuery, takePage } from "../records/page.ts";
import { deletePacked, pack, release, unpack } from "./chunks.ts";
import type { Database } from "./database.ts";

export interface Keyed {
  id: string;
  /** From the object's Sequence: the order of creation. */
  seq: number;
}

/** The fields that SQL filters on. Each is copied from the record into a column of that name. */
export type Columns<T> = Record<string, (record: T) => SqlStorageValue>;

interface Entry<T> {
  record: T;
  /** The row as it stands in storage, or null for a new record. */
  stored: { columns: SqlStorageValue[]; data: string } | null;
}

/**
 * A table of JSON records, with the columns `seq`, `id`, `data` and those given.
 *
 * Within a transaction a record is one object however it is found, and is written once however often
 * it is saved. Rows written are what storage is billed by.
 */
export class Table<T extends Keyed> {
  readonly #db: Database;
  readonly #name: string;
  readonly #columns: Columns<T>;
  readonly #entries = new Map<string, Entry<T>>();
  readonly #unwritten = new Set<Entry<T>>();

  constructor(db: Database, name: string, columns: Columns<T>) {
    this.#db = db;
    this.#name = name;
    this.#columns = columns;
    db.register(this);
  }

  get(id: string): T | undefined {
    return this.#entries.get(id)?.record ?? this.#read("id = ?", [id])[0];
  }

  /** For an id that another record holds, where absence is a bug. */
  require(id: string): T {
    const record = this.get(id);
    if (!record) throw new Error(`${this.#name} has no record ${id}`);
    return record;
  }

  /** Matching records, oldest first. */
  where(condition: string, ...parameters: SqlStorageValue[]): T[] {
    return this.oldest(-1, condition, ...parameters);
  }

  oldest(limit: number, condition: string, ...parameters: SqlStorageValue[]): T[] {
    this.flush();
    return this.#read(`${condition} ORDER BY seq LIMIT ${limit}`, parameters);
  }

  first(condition: string, ...parameters: SqlStorageValue[]): T | undefined {
    return this.oldest(1, condition, ...parameters)[0];
  }

  last(condition: string, ...parameters: SqlStorageValue[]): T | undefined {
    this.flush();
    return this.#read(`${condition} ORDER BY seq DESC LIMIT 1`, parameters)[0];
  }

  has(condition: string, ...parameters: SqlStorageValue[]): boolean {
    this.flush();
    return (
      this.#db.first(`SELECT 1 FROM ${this.#name} WHERE ${condition} LIMIT 1`, ...parameters) !== undefined
    );
  }

  count(condition: string, ...parameters: SqlStorageValue[]): number {
    this.flush();
    const query = `SELECT count(*) AS count FROM ${this.#name} WHERE ${condition}`;
    return this.#db.first<{ count: number }>(query, ...parameters)?.count ?? 0;
  }

  /** One page of the records whose columns equal `filter`, as `show` presents them. Undefined matches all. */
  page<View>(
    query: PageQuery,
    filter: Record<string, string | undefined>,
    show: (record: T) => View,
  ): Page<View> {
    const { after, direction, start } = numericCursor(query);
    const given = Object.entries(filter).filter((entry): entry is [string, string] => entry[1] !== undefined);
    const conditions = [`seq ${after} ?`, ...given.map(([column]) => `${column} = ?`)].join(" AND ");
    const keys = this.#db.all<{ id: string; seq: number }>(
      `SELECT id, seq FROM ${this.#name} WHERE ${conditions} ORDER BY seq ${direction} LIMIT ${query.limit + 1}`,
      start,
      ...given.map(([, value]) => value),
    );
    const rows = keys.values().map(({ id, seq }) => ({ seq, view: show(this.require(id)) }));
    const page = takePage(rows, query.limit, (row) => row.seq);
    return mapPage(page, (row) => row.view);
  }

  /** Adds a record, or marks one that was read in this transaction as changed. */
  save(record: T): T {
    if (!this.#db.inTransaction)
      throw new Error(`A record of ${this.#name} was saved outside a transaction.`);
    const entry = this.#entries.get(record.id) ?? { record, stored: null };
    if (entry.record !== record) throw new Error(`A stale record of ${this.#name} was saved.`);
    this.#entries.set(record.id, entry);
    this.#unwritten.add(entry);
    return record;
  }

  delete(record: T): void {
    this.flush();
    this.#entries.delete(record.id);
    deletePacked(this.#db, this.#name, "seq = ?", record.seq);
  }

  deleteWhere(condition: string, ...parameters: SqlStorageValue[]): void {
    this.flush();
    const query = `SELECT id FROM ${this.#name} WHERE ${condition}`;
    for (const { id } of this.#db.all<{ id: string }>(query, ...parameters)) this.#entries.delete(id);
    deletePacked(this.#db, this.#name, condition, ...parameters);
  }

  flush(): void {
    for (const entry of this.#unwritten) this.#write(entry);
    this.#unwritten.clear();
  }

  release(): void {
    this.#entries.clear();
  }

  discard(): void {
    this.#entries.clear();
    this.#unwritten.clear();
  }

  #read(clause: string, parameters: SqlStorageValue[]): T[] {
    const query = `SELECT id, data FROM ${this.#name} WHERE ${clause}`;
    return this.#db.all<{ id: string; data: string }>(query, ...parameters).map(({ id, data }) => {
      const known = this.#entries.get(id);
      if (known) return known.record;
      const record = unpack<T>(this.#db, data);
      if (this.#db.inTransaction)
        this.#entries.set(id, { record, stored: { columns: this.#valuesOf(record), data } });
      return record;
    });
  }

  #valuesOf(record: T): SqlStorageValue[] {
    return Object.values(this.#columns).map((column) => column(record));
  }

  #write(entry: Entry<T>): void {
    const { record, stored } = entry;
    const names = Object.keys(this.#columns);
    const columns = this.#valuesOf(record);
    const data = pack(this.#db, record);
    entry.stored = { columns, data };
    if (stored === null) {
      const all = ["seq", "id", "data", ...names];
      const query = `INSERT INTO ${this.#name} (${all.join(", ")}) VALUES (${all.map(() => "?").join(", ")})`;
      this.#db.run(query, record.seq, record.id, data, ...columns);
      return;
    }
    // Setting a column rewrites its indexes, even to the same value.
    const changed = (_: unknown, index: number): boolean => columns[index] !== stored.columns[index];
    const assignments = ["data", ...names.filter(changed)].map((name) => `${name} = ?`).join(", ");
    release(this.#db, stored.data);
    this.#db.run(
      `UPDATE ${this.#name} SET ${assignments} WHERE seq = ?`,
      data,
      ...columns.filter(changed),
      record.seq,
    );
  }
}
