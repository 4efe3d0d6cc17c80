import { injected } from "./network.ts";
import type { World } from "./world.ts";

/** As in wrangler.toml. */
const MAX_RETRIES = 5;
const METADATA_BYTES = 100;

/** The Queue binding, with its consumer and dead-letter queue. */
export class SimulatedQueue {
  readonly #world: World;
  readonly #consume: (batch) => Promise<void>;
  #sent = 0;

  constructor(world: World, consume: (batch) => Promise<void>) {
    this.#world = world;
    this.#consume = consume;
  }

  send(body: unknown, options = {}): Promise<void> {
    return this.sendBatch([{ body, ...options }]);
  }

  sendBatch(messages: { body: unknown; delaySeconds?: number }[]): Promise<void> {
    const world = this.#world;
    const sent = messages.map(({ body, delaySeconds = 0 }) => ({ json: JSON.stringify(body), delaySeconds }));
    const sizes = sent.map(({ json }) => Buffer.byteLength(json) + METADATA_BYTES);
    const total = sizes.reduce((sum, size) => sum + size, 0);
    world.meter.note("queueBatchMessages", sizes.length, "the queue");
    world.meter.note("queueMessageBytes", Math.max(...sizes), "the queue");
    world.meter.note("queueBatchBytes", total, "the queue");
    return world.network.call({ name: "the queue", actor: () => world.platform.actor }, () => {
      if (world.befalls("queueError")) throw injected("the queue refused the batch");
      for (const { json, delaySeconds } of sent) {
        if (world.befalls("queueLoss")) continue;
        const message = { id: `message-${++this.#sent}`, json, attempts: 1 };
        this.#deliver("kumi", message, delaySeconds);
        if (world.befalls("queueRepeat")) this.#deliver("kumi", message, world.luck.between(0, 20));
      }
    });
  }

  #deliver(queue: string, message: { id: string; json: string; attempts: number }, seconds: number): void {
    const world = this.#world;
    world.clock.after(seconds * 1000 + world.network.latency(), world.platform, () => {
      world.enter(world.worker, 1, async () => {
        const retryAfter = await this.#attempt(queue, message);
        if (retryAfter === null) return;
        if (message.attempts > MAX_RETRIES)
          this.#deliver("kumi-dead-letters", { ...message, attempts: 1 }, 0);
        else this.#deliver(queue, { ...message, attempts: message.attempts + 1 }, retryAfter);
      });
    });
  }

  /** The seconds until the message is tried again, or null if it is done with. */
  async #attempt(queue: string, { id, json, attempts }): Promise<number | null> {
    let retryAfter = null;
    const retry = ({ delaySeconds = 0 } = {}) => {
      retryAfter = delaySeconds;
    };
    const messages = [{ id, body: JSON.parse(json), attempts, ack() {}, retry }];
    await this.#consume({ queue, messages }).catch(() => retry());
    return retryAfter;
  }
}
