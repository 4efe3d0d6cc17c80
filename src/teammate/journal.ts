import type { Database } from "../platform/database.ts";
import { Outbox } from "../platform/outbox.ts";
import type { AlarmTask } from "../platform/pump.ts";
import type { Sequence } from "../platform/sequence.ts";
import type { JournalEntry, OutboxItem, PendingJournal, TeamForMembers } from "../records/rpc/teammate.ts";
import { messageOf, Unreachable } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";

const LANE = "team";
/** A quick step's entries travel with the request for its next permit. Only a slow one needs a call of its own. */
const LINGER_MS = 20;

/** Team did not answer. The member has no way to go on or to fail, so it keeps trying. */
export class TeamUnreachable extends Unreachable {}

export interface JournalHost {
  memberId(): string;
  team(): TeamForMembers;
  commit(): void;
  wake(): void;
}

/** A teammate's one ordered outbox. An entry is stored by the same commit as the change that it tells of. */
export class Journal implements AlarmTask {
  readonly #host: JournalHost;
  readonly #outbox: Outbox<JournalEntry[]>;
  #unwritten: JournalEntry[] = [];
  #writeBy: number | null = null;
  /** Deleted with the next write, since a commit of their own would hold up the model call that follows a permit. */
  #acknowledged: OutboxItem<JournalEntry[]>[] = [];
  /** Whether an exchange is carrying, or has carried, all that the outbox holds. It then needs no call of its own. */
  #isCarried = false;

  constructor(db: Database, sequence: Sequence, host: JournalHost) {
    this.#host = host;
    this.#outbox = new Outbox(db, sequence, "journal", {
      send: (_, batches) => host.team().record(this.#carrying(batches)),
      batchSize: 100,
      concurrency: 1,
      retryMs: { least: SECOND / 4, most: 10 * SECOND },
      lingerMs: LINGER_MS,
    });
    db.register(this);
  }

  record(entry: JournalEntry): void {
    this.#unwritten.push(entry);
    if (this.#writeBy !== null) return;
    this.#writeBy = Date.now() + LINGER_MS;
    this.#host.wake();
  }

  /** Commits, then calls Team with every entry that it has not acknowledged, so that it decides on current facts. */
  async exchange<T>(call: (team: TeamForMembers, journal: PendingJournal) => Promise<T>): Promise<T> {
    this.#host.commit();
    for (;;) {
      this.forgetAcknowledged();
      const { items, hasMore } = this.#outbox.peek(LANE);
      this.#isCarried = !hasMore;
      if (!hasMore) return this.#carry(items, call);
      await this.#carry(items, (team, journal) => team.record(journal));
    }
  }

  /** Sends what is lingering, and waits a while for Team to acknowledge it. */
  async hurry(): Promise<void> {
    if (this.#writeBy !== null) this.#host.commit();
    this.forgetAcknowledged();
    if (this.#outbox.isEmpty) return;
    this.#outbox.hurry(LANE);
    this.#host.wake();
    await this.#outbox.delivered([LANE], SECOND);
  }

  /** Calls Team without sending the journal, for what does not depend on its entries. */
  async ask<T>(call: (team: TeamForMembers) => Promise<T>): Promise<T> {
    try {
      return await call(this.#host.team());
    } catch (error) {
      throw new TeamUnreachable(`The team did not answer: ${messageOf(error)}`, { cause: error });
    }
  }

  /** Stores the recorded entries as one batch. Call within `commit`. */
  write(): void {
    if (this.#unwritten.length === 0) return;
    this.forgetAcknowledged();
    this.#outbox.put(LANE, this.#unwritten);
    this.discard();
  }

  /** Deletes the entries that an exchange has delivered. Any others are then sent by themselves. */
  forgetAcknowledged(): void {
    if (this.#acknowledged.length > 0) this.#outbox.acknowledge(LANE, this.#acknowledged);
    this.#acknowledged = [];
    this.#isCarried = false;
  }

  discard(): void {
    this.#unwritten = [];
    this.#writeBy = null;
  }

  dueAt(): number | null {
    const times = [this.#writeBy, this.#isCarried ? null : this.#outbox.dueAt()].filter(
      (time) => time !== null,
    );
    return times.length > 0 ? Math.min(...times) : null;
  }

  start(now: number): Promise<void>[] {
    if (this.#writeBy !== null) this.#host.commit();
    this.forgetAcknowledged();
    return this.#outbox.start(now);
  }

  async #carry<T>(
    items: OutboxItem<JournalEntry[]>[],
    call: (team: TeamForMembers, journal: PendingJournal) => Promise<T>,
  ): Promise<T> {
    try {
      const answer = await this.ask((team) => call(team, this.#carrying(items)));
      this.#acknowledged = items;
      return answer;
    } catch (error) {
      this.#isCarried = false;
      this.#host.wake();
      throw error;
    }
  }

  #carrying(batches: OutboxItem<JournalEntry[]>[]): PendingJournal {
    return { member_id: this.#host.memberId(), batches };
  }
}
