import { deletePacked, pack, unpack } from "../platform/chunks.ts";
import type { Database } from "../platform/database.ts";
import { Slot } from "../platform/slot.ts";
import type { TeamEvent } from "../records/events.ts";
import { type JsonObject, newId, type TeamIdentity } from "../records/ids.ts";
import { numericCursor, type Page, type PageQuery, takePage } from "../records/page.ts";
import type { Filter } from "../records/team-api.ts";
import { isoTime } from "../records/text.ts";

/** What an event is about. */
export type Subject = Pick<TeamEvent, "thread" | "job_id" | "member">;

/** Events with a seq above `after`, and up to `through`. */
export interface Span {
  after: number;
  through: number;
}

/** A team's numbered log. */
export class EventLog {
  readonly #db: Database;
  /** The last seq as of the last deletion, so that a number is never given twice. */
  readonly #floor: Slot<number>;
  #lastSeq: number | null = null;

  constructor(db: Database) {
    this.#db = db;
    this.#floor = new Slot(db, "event_floor", () => 0);
    db.register(this);
  }

  get lastSeq(): number {
    const stored = (): number =>
      this.#db.first<{ seq: number | null }>("SELECT max(seq) AS seq FROM events")?.seq ?? 0;
    this.#lastSeq ??= Math.max(stored(), this.#floor.value);
    return this.#lastSeq;
  }

  append({ tenant, team }: TeamIdentity, type: string, subject: Subject, data: JsonObject): TeamEvent {
    const now = Date.now();
    const event = {
      id: newId("evt"),
      seq: this.lastSeq + 1,
      type,
      at: isoTime(now),
      tenant,
      team,
      ...subject,
      data,
    };
    this.#db.run(
      "INSERT INTO events (seq, at, thread, job_id, data) VALUES (?, ?, ?, ?, ?)",
      event.seq,
      now,
      subject.thread ?? null,
      subject.job_id ?? null,
      pack(this.#db, event),
    );
    this.#lastSeq = event.seq;
    return event;
  }

  page(query: PageQuery & Filter, span: Span): Page<TeamEvent> {
    const { direction, start } = numericCursor(query);
    const after = direction === "ASC" ? Math.max(span.after, start) : span.after;
    const through = direction === "ASC" ? span.through : Math.min(span.through, start - 1);
    const keys = this.#db.all<{ seq: number }>(
      `SELECT seq FROM events WHERE seq > ?1 AND seq <= ?2 AND (?3 IS NULL OR thread = ?3) AND (?4 IS NULL OR job_id = ?4)
       ORDER BY seq ${direction} LIMIT ${query.limit + 1}`,
      after,
      through,
      query.thread ?? null,
      query.job_id ?? null,
    );
    const rows = keys
      .values()
      .flatMap(({ seq }) => this.#db.all<{ data: string }>("SELECT data FROM events WHERE seq = ?", seq));
    return takePage(
      rows.map((row) => unpack<TeamEvent>(this.#db, row.data)),
      query.limit,
      (event) => event.seq,
    );
  }

  /** When the oldest event that belongs to no job was logged. */
  oldestWithoutJob(): number | null {
    return (
      this.#db.first<{ at: number | null }>("SELECT min(at) AS at FROM events WHERE job_id IS NULL")?.at ??
      null
    );
  }

  deleteWhere(condition: string, ...parameters: SqlStorageValue[]): void {
    this.#floor.set(this.lastSeq);
    deletePacked(this.#db, "events", condition, ...parameters);
  }

  discard(): void {
    this.#lastSeq = null;
  }
}
