import { callPart } from "../../platform/calls.ts";
import { Database } from "../../platform/database.ts";
import { containerObjectOf, syncOf } from "../../platform/dispatcher.ts";
import type { Env } from "../../platform/env.ts";
import { Outbox } from "../../platform/outbox.ts";
import { Pump } from "../../platform/pump.ts";
import { type Migration, migrate, PLATFORM_TABLES_V1 } from "../../platform/schema.ts";
import { Sequence } from "../../platform/sequence.ts";
import { Signal } from "../../platform/signal.ts";
import { type Keyed, Table } from "../../platform/table.ts";
import { Timers } from "../../platform/timers.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { CommandOrder, CommandOutcome, RunSetting } from "../../records/rpc/runners.ts";
import type { Hello } from "../../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import { MINUTE, SECOND } from "../../util/limits.ts";

/** Append only: a released migration is never edited. */
export const DISPATCHER_MIGRATIONS: Migration[] = [
  `${PLATFORM_TABLES_V1}
  CREATE TABLE timers (kind TEXT, subject TEXT, due_at INTEGER NOT NULL, PRIMARY KEY (kind, subject)) WITHOUT ROWID;
  CREATE INDEX timers_by_due_at ON timers (due_at);

  CREATE TABLE runners (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, data TEXT NOT NULL);

  CREATE TABLE runs (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, data TEXT NOT NULL,
    stage TEXT NOT NULL, runner TEXT, team_id TEXT
  );
  CREATE INDEX runs_by_stage ON runs (stage, runner);

  CREATE TABLE releases (id TEXT PRIMARY KEY, at INTEGER NOT NULL) WITHOUT ROWID;
  CREATE INDEX releases_by_at ON releases (at);

  CREATE TABLE copies (
    team_id TEXT, copy TEXT, pool TEXT, runner TEXT NOT NULL, PRIMARY KEY (team_id, copy, pool)
  ) WITHOUT ROWID;

  CREATE TABLE containers (seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, data TEXT NOT NULL);`,
];

export interface RunnerRow extends Keyed {
  hello: Omit<Hello, "type" | "runs" | "copies">;
  key_id: string;
  /** The tag of its latest socket. */
  connection: string;
  connected_at: number;
  /** While it is disconnected, when its runs are given up as lost. */
  lost_at: number | null;
}

/**
 * A command or a process. `offered` has been sent to a runner, and can still go to another. `running` has been
 * claimed by one, and never can.
 */
export interface RunRow extends Keyed {
  stage: "queued" | "offered" | "running" | "ended";
  /** A process's arguments and variables are not here, because they may hold secrets. */
  order: (CommandOrder & { kind: "command" }) | (RunSetting & { kind: "process" });
  created_at: number;
  /** When its runner claimed it. */
  began_at: number | null;
  runner: string | null;
  token: string | null;
  is_stopping: boolean;
  /** Whether its caller has stopped waiting in memory, and so must be woken. */
  is_awaited: boolean;
  /** Whether nobody will ask for its outcome. */
  is_released: boolean;
  outcome: CommandOutcome | null;
}

/** A team that has used the `container` pool, by its id. */
export interface ContainerRow extends Keyed {
  identity: TeamIdentity;
  /** When it last had a run, or null while it is stopped. */
  used_at: number | null;
  /** Its time up to here has been charged to jobs. */
  paid_until?: number;
}

/** What a dispatcher hands over to other objects. Each is safe to repeat. */
type Notice =
  | { type: "wake"; member_id: string; call_id: string }
  | { type: "close_lease"; team_id: string; run_id: string }
  | { type: "start_container"; identity: TeamIdentity }
  | { type: "stop_container"; identity: TeamIdentity; for_good: boolean };

export type TimerKind = "run" | "runner" | "container";

/** All that a dispatcher stores. */
export class DispatcherStore {
  readonly env: Env;
  readonly db: Database;
  readonly sequence: Sequence;
  readonly runners: Table<RunnerRow>;
  readonly runs: Table<RunRow>;
  readonly containers: Table<ContainerRow>;
  readonly timers: Timers<TimerKind>;
  readonly notices: Outbox<Notice>;
  readonly pump: Pump;
  /** Notified after every commit. */
  readonly changed = new Signal();

  constructor(storage: DurableObjectStorage, env: Env, fire: (kind: TimerKind, subject: string) => void) {
    migrate(storage, DISPATCHER_MIGRATIONS);
    this.env = env;
    this.db = new Database(storage);
    this.sequence = new Sequence(this.db);
    this.runners = new Table(this.db, "runners", {});
    this.runs = new Table(this.db, "runs", {
      stage: (run) => run.stage,
      runner: (run) => run.runner,
      team_id: (run) => run.order.identity.team_id,
    });
    this.containers = new Table(this.db, "containers", {});
    this.timers = new Timers(this.db, (kind, subject) => {
      fire(kind, subject);
      this.changed.notify();
    });
    this.notices = new Outbox(this.db, this.sequence, "notices", {
      batchSize: 1,
      // A container takes minutes to start, and must not hold up the waking of members.
      concurrency: RUNNER_LIMITS.runnersPerTenant,
      retryMs: { least: SECOND / 2, most: MINUTE },
      // A container that is still wanted is asked for again at its next check.
      abandon: (items) => items.every(({ item }) => item.type === "start_container"),
      async send(_, items) {
        for (const { item } of items) await deliver(env, item);
      },
    });
    this.pump = new Pump(storage, [this.timers, this.notices]);
  }

  commit<T>(work: () => T): T {
    const result = this.db.transaction(work);
    this.pump.wakeAndStart([this.notices]);
    this.changed.notify();
    return result;
  }

  /** Waits a little for the notices to be delivered, since a deleted team's container must still be stopped. */
  async flushNotices(): Promise<void> {
    await this.notices.delivered(this.notices.lanes, RUNNER_LIMITS.claimMs);
  }

  /** The runs that have been offered to a runner or begun by it, and have not ended. */
  runsOn(runner: string): RunRow[] {
    return this.runs.where("stage IN ('offered', 'running') AND runner = ?", runner);
  }
}

function deliver(env: Env, notice: Notice): Promise<void> {
  if (notice.type === "close_lease") return syncOf(env, notice).closeLease(notice.run_id);
  if (notice.type === "start_container")
    return containerObjectOf(env, notice.identity).startContainer(notice.identity);
  if (notice.type === "stop_container") {
    return containerObjectOf(env, notice.identity).stopContainer(notice.identity, notice.for_good);
  }
  return callPart("A member", () => env.TEAMMATE.getByName(notice.member_id).wake(notice.call_id));
}
