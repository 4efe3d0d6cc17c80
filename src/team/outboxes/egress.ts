import { KeptCrashing } from "../../platform/crash-counter.ts";
import { log } from "../../platform/log.ts";
import { RetryLater, type SendFailure, type Transport } from "../../platform/outbox.ts";
import { Declined, Undeliverable } from "../../platform/sending.ts";
import type { OutboxItem } from "../../records/rpc/teammate.ts";
import type { Secrets } from "../../records/secrets.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { messageOf, Refusal } from "../../util/errors.ts";
import { DAY, LOOP_LIMITS, MINUTE, OUTPUT_LIMITS, SECOND } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import { type Sender, sender } from "../channels/listener.ts";
import type { TeamPort } from "../channels/port.ts";
import { type TeamStore, within } from "../storage/store.ts";
import { cleanUp, isCleanup } from "./cleanup.ts";

/** How the items that channels enqueue leave a Team. Each is sent at least once, and holds no job open. */

export interface EgressItem {
  type: string;
  /** Set once it has a lane of its own: how long it had waited in its receiver's. */
  waited_ms?: number;
}

const GIVE_UP_MS = DAY;
/** A receiver that declines more than this many at once declines everything, so the rest wait in order. */
const MOST_SET_ASIDE = 10;

export function egressTransport(
  team: TeamStore,
  port: TeamPort,
  senders: Sender<object>[],
): Transport<EgressItem> {
  const senderOf = (item: EgressItem): Sender<object> =>
    senders.find(({ type }) => type === item.type) ?? removedSender(item.type);
  // Kept between items, so that only the secrets that have changed are decrypted again.
  let loaded: Secrets | undefined;
  const currentSecrets = async (): Promise<Secrets> => {
    loaded ??= await loadSecrets(team.env, team.identity);
    await loaded.refresh();
    return loaded;
  };
  return {
    async send(_, items) {
      for (const { item } of items)
        await (isCleanup(item)
          ? cleanUp(team, item)
          : send(team, senderOf(item), item, { port, secrets: await currentSecrets() }));
    },
    batchSize: 1,
    // More than a team has endpoints, so that those which hang leave room for the rest.
    concurrency: 50,
    retryMs: { least: SECOND, most: 15 * MINUTE },
    mostCrashes: LOOP_LIMITS.crashesInARow,
    abandon: (items, failure) =>
      team.isErasing.value ||
      items.every((stored) =>
        isCleanup(stored.item)
          ? failure.error instanceof KeptCrashing
          : leavesLane(team, senderOf(stored.item), stored, failure),
      ),
  };
}

async function send(
  team: TeamStore,
  sender: Sender<object>,
  item: EgressItem,
  { port, secrets }: { port: TeamPort; secrets: Secrets },
): Promise<void> {
  const { job_id } = sender.describe(item);
  // Nothing is sent on about a job or a team that has been deleted meanwhile.
  if (team.isErasing.value || (job_id !== undefined && !team.jobs.has("id = ?", job_id))) return;
  try {
    await sender.send(port, item, secrets);
  } catch (error) {
    throw redacted(error, secrets);
  }
}

/** Stands in for the sender of an item whose channel a deploy has removed. */
function removedSender(type: string): Sender<object> {
  return sender(type, {
    send: () => Promise.reject(new Undeliverable(`No channel of this deployment sends ${type} any more.`)),
    describe: () => ({ kind: type }),
  });
}

/** The same failure, with no secret in its message. A URL that the fetch guard refuses is a permanent failure. */
function redacted(error: unknown, secrets: Secrets): Error {
  const message = clip(secrets.redact(messageOf(error)), OUTPUT_LIMITS.eventCharacters);
  if (error instanceof RetryLater) return new RetryLater(message, error.afterMs);
  if (error instanceof Undeliverable) return new Undeliverable(message);
  if (error instanceof Declined) return new Declined(message);
  const isFinal = error instanceof Refusal && error.code === "forbidden";
  return isFinal ? new Undeliverable(message) : new Error(message);
}

/** Decides, after a failure, whether the item is given up, set aside, or stays at the head of its lane. */
function leavesLane(
  team: TeamStore,
  sender: Sender<object>,
  { seq, item }: OutboxItem<EgressItem>,
  { lane, error, waitedMs }: SendFailure,
): boolean {
  const { job_id, ...destination } = sender.describe(item);
  const failure = { ...destination, error: messageOf(error) };
  const isOver =
    error instanceof Undeliverable ||
    error instanceof KeptCrashing ||
    waitedMs + (item.waited_ms ?? 0) >= GIVE_UP_MS;
  if (isOver) {
    const job = team.jobs.get(job_id ?? "");
    team.emit("delivery.failed", job ? within(job) : {}, failure);
    log("delivery.failed", { ...team.identity, kind: failure.kind, job: job_id });
  }
  if (item.waited_ms !== undefined) return isOver;
  // Trying each waiting item in turn could take longer than new ones take to come.
  const dropped = sender.mostWaiting
    ? team.toOutside.trim(lane, sender.mostWaiting, Date.now() - GIVE_UP_MS)
    : 0;
  if (dropped > 0)
    team.emit("delivery.failed", {}, { kind: failure.kind, url: failure.url, dropped, error: failure.error });
  if (isOver || !(error instanceof Declined && sender.unordered)) return isOver;

  const prefix = `aside:${lane} `;
  if (team.toOutside.lanes.filter((name) => name.startsWith(prefix)).length >= MOST_SET_ASIDE) return false;
  team.toOutside.put(`${prefix}${seq}`, { ...item, waited_ms: waitedMs });
  return true;
}
