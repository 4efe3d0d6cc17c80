import type { Env } from "../../platform/env.ts";
import { guardedFetch } from "../../platform/guarded-fetch.ts";
import { Declined, passingFailure, SEND_LIMITS, Undeliverable } from "../../platform/sending.ts";
import type { TeamEvent } from "../../records/events.ts";
import type { OutgoingWebhook } from "../../records/team-file/webhooks.ts";
import { sender } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { Refusal } from "../../util/errors.ts";
import { matchesAnyGlob } from "../../util/globs.ts";
import { standardHeaders } from "../signatures.ts";

/** Events that may wait for an endpoint that is failing. Older ones are dropped, and stay in the log. */
const MOST_WAITING = 10_000;
/** The statuses with which an endpoint refuses one event. That event is retried without holding up the others. */
const EVENT_DECLINED = [400, 409, 413, 422];
const GONE = 410;

interface EventDelivery {
  /** As the team file has it, with its secrets unresolved. */
  url: string;
  event: TeamEvent;
}

export const eventDelivery = sender<EventDelivery>("webhook", {
  async send(team, { url, event }, secrets) {
    const endpoint = endpointsFor(team, event).find((candidate) => candidate.url === url);
    // The team file no longer asks for this event.
    if (!endpoint) return;
    await postEvent(team.env, { url: secrets.resolve(url), secret: secrets.resolve(endpoint.secret) }, event);
  },
  describe: ({ url, event: { id, type, job_id } }) => ({
    kind: "webhook",
    job_id,
    url,
    event_id: id,
    event_type: type,
  }),
  unordered: true,
  mostWaiting: MOST_WAITING,
});

export function queueEvent(team: TeamPort, event: TeamEvent): void {
  const urls = new Set(endpointsFor(team, event).map(({ url }) => url));
  for (const url of urls) {
    if (!wouldLoop(event, url)) eventDelivery.enqueue(team, `webhook:${url}`, { url, event });
  }
}

function endpointsFor(team: TeamPort, { type }: TeamEvent): OutgoingWebhook[] {
  return team.config.webhooks.outgoing.filter(({ events }) => matchesAnyGlob(events, type));
}

/**
 * Whether sending this event could cause endless others. An endpoint is not told of its own failure, and none is told
 * that a `delivery.failed` could not be sent, or was dropped.
 */
function wouldLoop({ type, data }: TeamEvent, url: string): boolean {
  return type === "delivery.failed" && (data.url === url || data.event_type === type || "dropped" in data);
}

/** Posts a signed event. The event's id is the webhook's id, so a receiver can drop a repeat. */
async function postEvent(
  env: Env,
  endpoint: { url: string; secret: string },
  event: TeamEvent,
): Promise<void> {
  const body = JSON.stringify(event);
  let hops = 0;
  const response = await guardedFetch(env, endpoint.url, {
    ...SEND_LIMITS,
    method: "POST",
    headers: { "content-type": "application/json", ...standardHeaders(endpoint.secret, event.id, body) },
    body,
    // Most redirects turn a POST into a GET, whose 200 would pass for a delivery.
    refuse: () => (hops++ === 0 ? null : "Webhooks follow none. Put the final URL in the team file."),
  }).catch((error: unknown) => {
    // Once the endpoint's own URL has passed, a refusal is of its redirect, which its owner can mend.
    throw error instanceof Refusal && hops > 0 ? new Error(error.message) : error;
  });
  await response.body?.cancel();
  if (response.ok) return;
  const message = `The endpoint answered HTTP ${response.status}.`;
  if (response.status === GONE) throw new Undeliverable(message);
  if (EVENT_DECLINED.includes(response.status)) throw new Declined(message);
  throw passingFailure(message, response);
}
