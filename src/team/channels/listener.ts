import { ExtensionPoint } from "../../platform/extension-point.ts";
import type { EventData } from "../../records/event-types.ts";
import type { TeamEvent } from "../../records/events.ts";
import type { TeamApi } from "../../records/rpc/team.ts";
import type { Secrets } from "../../records/secrets.ts";
import type { Result } from "../../util/errors.ts";
import type { TeamPort } from "./port.ts";

/** The part of a channel that runs inside each Team. */
export interface TeamListener {
  name: string;
  /** SQL for its own tables in each Team's SQLite. Append only: each entry runs once for a team. */
  migrations?: string[];
  /** What its routes can ask a Team to do. */
  actions?: TeamAction<never, unknown>[];
  /** How each type of item that it enqueues is sent. */
  senders?: Sender<never>[];
  /** Hears every event, inside the transaction that logs it. If it throws, that is logged and the team goes on. */
  onEvent?(team: TeamPort, event: TeamEvent): void;
  /** Removes what it has stored for a thread, which was deleted or has passed its retention. */
  onThreadDeleted?(team: TeamPort, thread: string): void;
  /** The same for a job. */
  onJobDeleted?(team: TeamPort, jobId: string): void;
}

export const teamListeners = new ExtensionPoint<TeamListener[]>([]);

/** Work that a channel's route has a Team do, in one transaction. */
export interface TeamAction<Input, Output> {
  type: string;
  run(team: TeamPort, input: Input): Output;
  /** A call for a team's handle: `await team.once(action.with(input))`. */
  with(input: Input): (team: TeamApi) => Promise<Result<Output>>;
}

/** `type` names the action between objects, so it is unique among all channels. `run` may throw a Refusal. */
export function teamAction<Input extends object, Output>(
  type: string,
  run: (team: TeamPort, input: Input) => Output,
): TeamAction<Input, Output> {
  // A call between objects loses the link between an action's type and its output's.
  return {
    type,
    run,
    with: (input) => (team) => team.trigger({ ...input, type }) as Promise<Result<Output>>,
  };
}

/** Where an item was going, for `delivery.failed`. */
export type Destination = Partial<Omit<EventData["delivery.failed"], "error" | "dropped">> & {
  kind: string;
  /** If the job is erased with its thread meanwhile, the item is dropped. */
  job_id?: string | undefined;
};

interface SenderSpec<Item> {
  /**
   * Sends one item, at least once. Any error is retried for a day, except that `Undeliverable` gives the item
   * up at once, `RetryLater` names the wait, and `Declined` lets later items pass it.
   */
  send(team: TeamPort, item: Item, secrets: Secrets): Promise<void>;
  describe(item: Item): Destination;
  /** Set if the items of a lane need not arrive in order, so that a declined one may be set aside. */
  unordered?: boolean;
  /** While a lane is failing, it keeps this many items, and none older than a day. Default: all. */
  mostWaiting?: number;
}

export interface Sender<Item> extends SenderSpec<Item> {
  type: string;
  enqueue(team: TeamPort, lane: string, item: Item): void;
}

/** `type` is stored with each item, so it is unique among all channels, and never changes. */
export function sender<Item extends object>(type: string, spec: SenderSpec<Item>): Sender<Item> {
  return { ...spec, type, enqueue: (team, lane, item) => team.enqueue(lane, { ...item, type }) };
}
