import type { Env } from "../platform/env.ts";
import { type GuardedRequest, guardedFetch } from "../platform/guarded-fetch.ts";
import { RetryLater } from "../platform/outbox.ts";
import { Refusal } from "../records/errors.ts";
import type { TeamEvent } from "../records/events.ts";
import { HOUR, MB, SECOND } from "../records/limits.ts";
import { standardHeaders } from "./signatures.ts";

/** What sending to the outside has in common, and the sending of an outgoing webhook. */

/** Standard Webhooks advises 15 to 30 seconds. */
export const SEND_LIMITS = { timeoutMs: 15 * SECOND, maxBytes: 4 * MB } satisfies Partial<GuardedRequest>;

/** A receiver that asks for more patience than this is asked again anyway. */
const LONGEST_RETRY_AFTER_MS = HOUR;
/** From an endpoint, these say "not this event". */
const EVENT_DECLINED = [400, 409, 413, 422];
const GONE = 410;
/** From an API, these pass once a token is renewed, or a conflict is over. */
const CALL_DECLINED = [401, 403, 409];
const TRY_AGAIN = [408, 425, 429];

/** A failure that another attempt would only repeat. */
export class Undeliverable extends Error {}

/** The receiver is up, and would not take this one delivery. It is retried without holding up the others. */
export class Declined extends Error {}

/** The error for an answer that is worth retrying. It honours Retry-After, in seconds or as a date. */
export function passingFailure(message: string, { headers }: Response): Error {
  const header = headers.get("retry-after") ?? "";
  const waitMs = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - Date.now();
  return waitMs > 0 ? new RetryLater(message, Math.min(waitMs, LONGEST_RETRY_AFTER_MS)) : new Error(message);
}

/** The error for an API's answer that is not a 2xx. A fault in the request itself is not retried. */
export function httpFailure(receiver: string, response: Response): Error {
  const { status, headers } = response;
  const message = `${receiver} answered HTTP ${status}.`;
  const mayPass = status >= 500 || TRY_AGAIN.includes(status) || headers.has("retry-after");
  if (mayPass) return passingFailure(message, response);
  return CALL_DECLINED.includes(status) ? new Declined(message) : new Undeliverable(message);
}

/** `endpoint` has its secrets resolved. The event's id is the webhook's, so every attempt has the same one. */
export async function postEvent(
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
