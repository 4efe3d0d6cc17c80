import * as z from "zod";
import type { Env } from "../platform/env.ts";
import { logError } from "../platform/log.ts";
import { QueuedNotification } from "../records/rpc/teammate.ts";
import { recordDeadLetters } from "../store/dead-letters.ts";
import { takeRolloutStep } from "./templates/rollout.ts";

const RETRY_DELAY_SECONDS = 2;

const Typed = z.object({ type: z.string() });

/** Handlers of the Queue's messages, by the `type` in their body. Each parses the body itself. */
export type QueueConsumers = Record<string, (env: Env, body: unknown) => Promise<void>>;

export const CORE_CONSUMERS: QueueConsumers = {
  rollout: takeRolloutStep,
  async notification(env, body) {
    const { member_id, envelope } = QueuedNotification.parse(body);
    await env.TEAMMATE.getByName(member_id).notify(envelope);
  },
};

/** The Queue's consumer. Each message is acknowledged by itself, so that one failure does not repeat the batch. */
export async function consumeBatch(
  env: Env,
  batch: MessageBatch,
  channelConsumers: QueueConsumers,
): Promise<void> {
  if (batch.queue.endsWith("-dead-letters")) return recordDeadLetters(env, batch);
  const consumers = new Map(Object.entries({ ...channelConsumers, ...CORE_CONSUMERS }));
  const consume = async (message: Message): Promise<void> => {
    try {
      const { type } = Typed.parse(message.body);
      const consumer = consumers.get(type);
      if (!consumer) throw new Error(`Nothing consumes messages of the type ${type}.`);
      await consumer(env, message.body);
      message.ack();
    } catch (error) {
      logError("queue.failed", error, { attempts: message.attempts });
      message.retry({ delaySeconds: RETRY_DELAY_SECONDS * message.attempts });
    }
  };
  await Promise.all(batch.messages.map(consume));
}
