// The checks of what Cloudflare has to deliver to the Worker.
import { setTimeout as sleep } from "node:timers/promises";
import type { Diagnostics, Kumi } from "../../client/index.ts";
import { CRON_LATE_AFTER_MS } from "../../records/diagnostics.ts";
import { SECOND } from "../../util/limits.ts";
import { duration } from "../../util/text.ts";
import { type Finding, fail, pass } from "./finding.ts";

const POLL_MS = 500;
/** A queue with no batch timeout delivers within seconds. */
const QUEUE_WAIT_MS = 30 * SECOND;

/** The first diagnostics that `isDone` accepts, or null if none does in time. */
async function poll(
  kumi: Kumi,
  ms: number,
  isDone: (seen: Diagnostics) => boolean,
): Promise<Diagnostics | null> {
  const deadline = Date.now() + ms;
  for (;;) {
    const seen = await kumi.diagnostics.get();
    if (isDone(seen)) return seen;
    if (Date.now() >= deadline) return null;
    await sleep(POLL_MS);
  }
}

export async function checkQueue(kumi: Kumi, waitMs = QUEUE_WAIT_MS): Promise<Finding> {
  const { sent_at } = await kumi.diagnostics.probeQueue();
  const delayOf = ({ queue_at }: Diagnostics): number => Date.parse(queue_at ?? "") - Date.parse(sent_at);
  const seen = await poll(kumi, waitMs, (latest) => delayOf(latest) >= 0);
  if (seen) return pass("queue", `A message arrived in ${delayOf(seen)} ms.`);
  const fix =
    "Run `kumi deploy` to attach the consumer. A Worker of your own must export Kumi's `queue` handler.";
  return fail(
    "queue",
    `A message did not arrive within ${duration(waitMs)}, so no lead will hear from its team. ${fix}`,
  );
}

export async function checkCron(kumi: Kumi, waitMs = CRON_LATE_AFTER_MS): Promise<Finding> {
  const seen = await poll(kumi, waitMs, ({ cron_is_late }) => !cron_is_late);
  if (seen) return pass("cron", `The last tick was at ${seen.cron_at}.`);
  const { cron_at } = await kumi.diagnostics.get();
  const last = cron_at ? `The last tick was at ${cron_at}` : "It has never fired";
  const fix =
    "A new trigger can take 15 minutes to start. After that, run `kumi deploy` again. A Worker of your own must export Kumi's `scheduled` handler.";
  return fail("cron", `${last}, so no schedule will run. ${fix}`);
}

export const NO_LOADER = fail(
  "run_js",
  'The Worker cannot run scripts. Add a worker_loaders entry with binding = "LOADER" to its wrangler config.',
);
