import { DatabaseSync, type StatementSync } from "node:sqlite";
import { bytesIn, type Meter } from "./meter.ts";

const matcher = new DatabaseSync(":memory:");

/** An in-memory SQLite that takes and gives values as Cloudflare's does, and meters each statement. */
export class Sqlite {
  readonly db = new DatabaseSync(":memory:");
  readonly #statements = new Map<string, StatementSync>();
  readonly #meter: Meter;

  constructor(meter: Meter) {
    this.#meter = meter;
    // A pattern may be built in SQL, so it is measured where it is matched.
    const match = (name: string, ...values) => {
      meter.note("likePatternBytes", bytesIn(values[0]), name);
      return matcher.prepare(`SELECT ${name}(${values.map(() => "?")}) AS it`).get(...values).it;
    };
    const options = { deterministic: true };
    this.db.function("glob", options, (pattern, text) => match("glob", pattern, text));
    this.db.function("like", options, (pattern, text) => match("like", pattern, text));
    this.db.function("like", options, (pattern, text, mark) => match("like", pattern, text, mark));
  }

  query(sql: string, parameters: unknown[] = []): Record<string, unknown>[] {
    this.#meter.note("sqlParameters", parameters.length, sql);
    this.#meter.note("sqlStatementBytes", sql.length, sql);
    if (isWrite(sql)) this.#meter.note("rowBytes", bytesIn(parameters), sql);
    const statement = this.#statements.get(sql) ?? this.db.prepare(sql);
    if (statement.sourceSQL.trim().length < sql.trim().length) {
      this.db.exec(sql);
      return [];
    }
    this.#statements.set(sql, statement);
    return statement.all(...parameters.map(toSqlite)).map(fromSqlite);
  }

  value(sql: string): unknown {
    return Object.values(this.query(sql)[0])[0];
  }

  /** SQL that makes the same database again. Indexes and triggers come last, so that loading fires none. */
  dump(): string {
    const schema = this.query("SELECT type, name, sql FROM sqlite_master WHERE sql NOT NULL ORDER BY rowid");
    const names = this.tables();
    const tables = schema.filter(({ name }) => names.includes(name));
    const counters = schema.some(({ name }) => name === "sqlite_sequence");
    return [
      ...tables.flatMap(({ name, sql }) => [sql, ...this.#inserts(name)]),
      ...(counters ? ["DELETE FROM sqlite_sequence", ...this.#inserts("sqlite_sequence")] : []),
      ...schema.filter(({ type }) => type !== "table").map(({ sql }) => sql),
    ]
      .map((statement) => `${statement};\n`)
      .join("");
  }

  #inserts(table: string): string[] {
    const columns = this.query("SELECT name FROM pragma_table_info(?)", [table]);
    const values = columns.map(({ name }) => `quote("${name}")`).join(" || ',' || ");
    return this.query(`SELECT ${values} AS row FROM ${table}`).map(
      ({ row }) => `INSERT INTO ${table} VALUES(${row})`,
    );
  }

  tables(): string[] {
    const sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type IN ('table', 'virtual')";
    const names = this.query(sql).map(({ name }) => String(name));
    return names.filter((name) => !name.startsWith("sqlite_")).sort();
  }
}

export function isWrite(sql: string): boolean {
  return /^\s*(INSERT|UPDATE|DELETE|REPLACE|CREATE|ALTER|DROP|WITH\b.*\b(INSERT|UPDATE|DELETE))\b/is.test(
    sql.replace(/^(\s*--.*\n)+/, ""),
  );
}

function toSqlite(value: unknown) {
  if (typeof value === "boolean") return Number(value);
  return value instanceof ArrayBuffer ? new Uint8Array(value) : value;
}

function fromSqlite(row: Record<string, unknown>): Record<string, unknown> {
  const plain = { ...row };
  for (const name in plain) {
    if (plain[name] instanceof Uint8Array) plain[name] = plain[name].slice().buffer;
  }
  return plain;
}
