import { HOUR, MB, SECOND } from "../util/limits.ts";
import type { GuardedRequest } from "./guarded-fetch.ts";
import { RetryLater } from "./outbox.ts";

/** What all sending to the outside shares: its limits, and the kinds of failure. */

/** Bounds on one delivery. Standard Webhooks advises a timeout of 15 to 30 seconds. */
export const SEND_LIMITS = { timeoutMs: 15 * SECOND, maxBytes: 4 * MB } satisfies Partial<GuardedRequest>;

/** A Retry-After that is longer than this is cut short to it. */
const LONGEST_RETRY_AFTER_MS = HOUR;
/**
 * Statuses with which an API refuses one call, and may take it later, once a token is renewed or a conflict is over.
 */
const CALL_DECLINED = [401, 403, 409];
const TRY_AGAIN = [408, 425, 429];

/** A failure that another attempt would only repeat. */
export class Undeliverable extends Error {}

/** The receiver is up, and would not take this one delivery. It is retried without holding up the others. */
export class Declined extends Error {}

/** The wait that a Retry-After header asks for, in seconds or as a date. Undefined if it asks for none. */
export function retryAfterMs(headers: Headers | undefined): number | undefined {
  const value = headers?.get("retry-after") ?? "";
  const ms = Number.isNaN(Number(value)) ? Date.parse(value) - Date.now() : Number(value) * SECOND;
  return ms > 0 ? ms : undefined;
}

/** The error for an answer that is worth retrying. It honours Retry-After. */
export function passingFailure(message: string, { headers }: Response): Error {
  const waitMs = retryAfterMs(headers);
  return waitMs ? new RetryLater(message, Math.min(waitMs, LONGEST_RETRY_AFTER_MS)) : new Error(message);
}

/** The error for an API's answer that is not a 2xx. A fault in the request itself is not retried. */
export function httpFailure(receiver: string, response: Response): Error {
  const { status, headers } = response;
  const message = `${receiver} answered HTTP ${status}.`;
  const mayPass = status >= 500 || TRY_AGAIN.includes(status) || headers.has("retry-after");
  if (mayPass) return passingFailure(message, response);
  return CALL_DECLINED.includes(status) ? new Declined(message) : new Undeliverable(message);
}
