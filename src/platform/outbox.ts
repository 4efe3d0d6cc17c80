import type { OutboxItem } from "../records/rpc/teammate.ts";
import { KB, MB } from "../util/limits.ts";
import { deletePacked, pack, unpackJson } from "./chunks.ts";
import { CrashCounter } from "./crash-counter.ts";
import type { Database } from "./database.ts";
import { logError } from "./log.ts";
import type { AlarmTask } from "./pump.ts";
import type { Sequence } from "./sequence.ts";
import { Signal } from "./signal.ts";

/** A batch ends once it is this large, well inside the 32 MiB of a call between objects. */
const BATCH_CHARACTERS = 2 * MB;
/** Items up to this size are read with the list of their batch. */
const SMALL_ITEM_CHARACTERS = 16 * KB;

/** How one kind of item travels. */
export interface Transport<Item> {
  /** Resolves once the receiver has stored all the items. If it throws, they are sent again. */
  send(lane: string, items: OutboxItem<Item>[]): Promise<void>;
  /** Items in one `send`. */
  batchSize: number;
  /** Lanes that send at the same time. */
  concurrency: number;
  /** The wait after a failure is half the time that the item has been waiting, kept between these. */
  retryMs: { least: number; most: number };
  /** How long to wait for more items, so that they are sent in one batch. */
  lingerMs?: number;
  /** If the object dies this many times in a row while it sends a batch, the batch fails with `KeptCrashing`. */
  mostCrashes?: number;
  /** Called on each failure, inside a transaction. Return true to drop the batch instead of retrying it. */
  abandon?(items: OutboxItem<Item>[], failure: SendFailure): boolean;
}

export interface SendFailure {
  lane: string;
  error: unknown;
  /** How long the batch's first item has been in the outbox. */
  waitedMs: number;
}

/** Thrown by a transport whose receiver has said when to come back. */
export class RetryLater extends Error {
  readonly afterMs: number;

  constructor(message: string, afterMs: number) {
    super(message);
    this.afterMs = afterMs;
  }
}

interface Lane {
  dueAt: number;
  isSending: boolean;
  /** It is being sent although earlier attempts have crashed. */
  isOnTrial?: boolean;
}

/**
 * What an object still has to hand over. An item is stored in the transaction that caused it, and sent
 * until it is acknowledged. Each lane keeps its order, and a stuck lane delays no other.
 */
export class Outbox<Item> implements AlarmTask {
  readonly #db: Database;
  readonly #sequence: Sequence;
  readonly #name: string;
  readonly #transport: Transport<Item>;
  readonly #lanes = new Map<string, Lane>();
  readonly #progress = new Signal();
  readonly #crashes: CrashCounter | null;
  #sending = 0;

  constructor(db: Database, sequence: Sequence, name: string, transport: Transport<Item>) {
    this.#db = db;
    this.#sequence = sequence;
    this.#name = name;
    this.#transport = transport;
    this.#crashes = transport.mostCrashes ? new CrashCounter(db, name, transport.mostCrashes) : null;
    for (let lane = this.#laneAfter(""); lane !== undefined; lane = this.#laneAfter(lane)) {
      this.#lanes.set(lane, { dueAt: 0, isSending: false });
    }
  }

  get isEmpty(): boolean {
    return this.#lanes.size === 0;
  }

  put(lane: string, item: Item): void {
    const now = Date.now();
    this.#db.run(
      "INSERT INTO outbox (name, lane, seq, created_at, data) VALUES (?, ?, ?, ?, ?)",
      this.#name,
      lane,
      this.#sequence.next(),
      now,
      pack(this.#db, item),
    );
    if (!this.#lanes.has(lane))
      this.#lanes.set(lane, { dueAt: now + (this.#transport.lingerMs ?? 0), isSending: false });
  }

  /** The next batch of a lane, and whether more follows it. */
  peek(lane: string): { items: OutboxItem<Item>[]; hasMore: boolean; since: number } {
    const rows = this.#db.all<{ seq: number; created_at: number; data: string | null }>(
      `SELECT seq, created_at, iif(length(data) <= ${SMALL_ITEM_CHARACTERS}, data, NULL) AS data
       FROM outbox WHERE name = ? AND lane = ? ORDER BY seq LIMIT ${this.#transport.batchSize + 1}`,
      this.#name,
      lane,
    );
    const items: OutboxItem<Item>[] = [];
    let size = 0;
    for (const { seq, data } of rows.slice(0, this.#transport.batchSize)) {
      const json = unpackJson(this.#db, data ?? this.#read(lane, seq));
      items.push({ seq, item: JSON.parse(json) });
      size += json.length;
      if (size > BATCH_CHARACTERS) break;
    }
    return { items, hasMore: items.length < rows.length, since: rows[0]?.created_at ?? Date.now() };
  }

  /** Forgets items that the receiver has stored. */
  acknowledge(lane: string, items: OutboxItem<Item>[]): void {
    const last = items.at(-1)?.seq;
    if (last !== undefined)
      deletePacked(this.#db, "outbox", "name = ? AND lane = ? AND seq <= ?", this.#name, lane, last);
    if (!this.#holds(lane, Number.MAX_SAFE_INTEGER) && !this.#lanes.get(lane)?.isSending)
      this.#lanes.delete(lane);
    this.#progress.notify();
  }

  /** Cuts a lane's wait short. */
  hurry(name: string): void {
    const lane = this.#lanes.get(name);
    if (lane) lane.dueAt = 0;
  }

  /** Drops what a lane has not sent. */
  clear(lane: string): void {
    deletePacked(this.#db, "outbox", "name = ? AND lane = ?", this.#name, lane);
  }

  /**
   * Drops, from behind the head of a lane, the items queued before `expiredAt` and all but the newest `keep`.
   * Returns how many.
   */
  trim(lane: string, keep: number, expiredAt: number): number {
    const inLane = "name = ?1 AND lane = ?2";
    const behind = `${inLane} AND seq > (SELECT min(seq) FROM outbox WHERE ${inLane})`;
    const excess = `${behind} AND (created_at < ?3
      OR seq <= (SELECT seq FROM outbox WHERE ${behind} ORDER BY seq DESC LIMIT 1 OFFSET ${keep}))`;
    return deletePacked(this.#db, "outbox", excess, this.#name, lane, expiredAt);
  }

  /** The lanes that have something to send. */
  get lanes(): string[] {
    return [...this.#lanes.keys()];
  }

  /** Waits until all that these lanes hold now has been acknowledged. Returns false if time runs out. */
  delivered(lanes: string[], timeoutMs: number): Promise<boolean> {
    const query = "SELECT max(seq) AS seq FROM outbox WHERE name = ? AND lane = ?";
    const marks = lanes.map((lane) => ({
      lane,
      seq: this.#db.first<{ seq: number }>(query, this.#name, lane)?.seq,
    }));
    return this.#progress.until(
      () => marks.every(({ lane, seq }) => !seq || !this.#holds(lane, seq)),
      timeoutMs,
    );
  }

  dueAt(): number | null {
    if (this.#sending >= this.#transport.concurrency) return null;
    let earliest: number | null = null;
    for (const [name, lane] of this.#lanes) {
      if (this.#mayStart(name, lane)) earliest = Math.min(earliest ?? Infinity, lane.dueAt);
    }
    return earliest;
  }

  start(now: number, isChosen: (lane: string) => boolean = () => true): Promise<void>[] {
    const due = [...this.#lanes].filter(
      ([name, lane]) => !lane.isSending && lane.dueAt <= now && isChosen(name),
    );
    due.sort(([, a], [, b]) => a.dueAt - b.dueAt);
    return due
      .slice(0, this.#transport.concurrency - this.#sending)
      .flatMap(([name, lane]) => (this.#mayStart(name, lane) ? [this.#send(name, lane)] : []));
  }

  #mayStart(name: string, lane: Lane): boolean {
    if (lane.isSending) return false;
    return (
      !this.#crashes?.isSuspect(name) ||
      !this.#lanes.values().some((other) => other.isSending && other.isOnTrial)
    );
  }

  async #send(name: string, lane: Lane): Promise<void> {
    const { items, since } = this.peek(name);
    let isDone = true;
    lane.isSending = true;
    lane.isOnTrial = this.#crashes?.isSuspect(name);
    this.#sending++;
    try {
      const send = (): Promise<void> => this.#transport.send(name, items);
      if (items.length > 0) await (this.#crashes?.attempt(name, send) ?? send());
      lane.dueAt = Date.now();
    } catch (error) {
      const waitedMs = Date.now() - since;
      logError("outbox.send_failed", error, { outbox: this.#name, waited_ms: waitedMs });
      isDone = this.#db.transaction(
        () => this.#transport.abandon?.(items, { lane: name, error, waitedMs }) ?? false,
      );
      if (!isDone) lane.dueAt = Date.now() + this.#retryDelay(error, waitedMs);
    } finally {
      lane.isSending = false;
      this.#sending--;
    }
    if (isDone) this.acknowledge(name, items);
  }

  /**
   * The wait before the next try. It follows from the item's age, so that it needs no stored counter to survive a
   * restart.
   */
  #retryDelay(error: unknown, waitedMs: number): number {
    const { least, most } = this.#transport.retryMs;
    const backoff = Math.min(most, Math.max(least, waitedMs / 2));
    return error instanceof RetryLater ? Math.max(least, error.afterMs) : backoff;
  }

  /** Reads one large item. They are read one at a time, since a backlog of them does not fit in memory. */
  #read(lane: string, seq: number): string {
    const query = "SELECT data FROM outbox WHERE name = ? AND lane = ? AND seq = ?";
    return this.#db.first<{ data: string }>(query, this.#name, lane, seq)?.data ?? "null";
  }

  #holds(lane: string, throughSeq: number): boolean {
    const query = "SELECT 1 FROM outbox WHERE name = ? AND lane = ? AND seq <= ? LIMIT 1";
    return this.#db.first(query, this.#name, lane, throughSeq) !== undefined;
  }

  #laneAfter(lane: string): string | undefined {
    const query = "SELECT lane FROM outbox WHERE name = ? AND lane > ? ORDER BY lane LIMIT 1";
    return this.#db.first<{ lane: string }>(query, this.#name, lane)?.lane;
  }
}
