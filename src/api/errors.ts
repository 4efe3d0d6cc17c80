import * as z from "zod";
import { type LogFields, logError } from "../platform/log.ts";
import { ErrorCode, messageOf, Refusal, Unreachable } from "../util/errors.ts";
import { clip } from "../util/text.ts";
import { isObjectFailure } from "./objects.ts";

const STATUS: Record<ErrorCode, number> = {
  invalid_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  precondition_failed: 412,
  too_large: 413,
  rate_limited: 429,
  unavailable: 503,
};

const HEADERS: Partial<Record<ErrorCode, Record<string, string>>> = {
  unauthorized: { "www-authenticate": "Bearer" },
  // The limiter counts by the minute, and does not say when its window ends.
  rate_limited: { "retry-after": "60" },
  unavailable: { "retry-after": "1" },
};

/** Matches D1's temporary failures, which differ from a faulty query only in their wording. */
const D1_OUTAGE = /^D1_.*(connection lost|was updated|to be reset|transient issue|overloaded)/is;
export const INTERNAL_ERROR = "Internal error.";
const QUOTED_NAME_CHARACTERS = 100;

const Detail = z.object({
  path: z.string(),
  message: z.string(),
  line: z.number().optional(),
  column: z.number().optional(),
  missing_secret: z.string().optional(),
});

export const ErrorReply = z
  .object({
    error: z.object({
      code: z.enum([...ErrorCode.options, "internal"]),
      message: z.string(),
      details: z.array(Detail).optional(),
    }),
  })
  .meta({ id: "Error" });

export function notFound(kind: string, name: string): Refusal {
  return new Refusal("not_found", `There is no ${kind} "${clip(name, QUOTED_NAME_CHARACTERS)}".`);
}

export function errorResponse(error: unknown, fields: LogFields): Response {
  const refusal = refusalFor(error, fields);
  if (!refusal)
    return Response.json({ error: { code: "internal", message: INTERNAL_ERROR } }, { status: 500 });
  const { code, message, details } = refusal;
  return Response.json(
    { error: { code, message, details } },
    { status: STATUS[code], headers: HEADERS[code] },
  );
}

/** What a caller may be told of an error. Anything but a refusal is logged, and for a bug there is only null. */
export function refusalFor(error: unknown, fields: LogFields): Refusal | null {
  if (error instanceof Refusal) return error;
  if (error instanceof Unreachable || isObjectFailure(error) || D1_OUTAGE.test(messageOf(error))) {
    logError("api.unavailable", error instanceof Unreachable ? (error.cause ?? error) : error, fields);
    const message =
      "A part of Kumi did not answer, and the request may or may not have taken effect. Try again.";
    return new Refusal("unavailable", message);
  }
  logError("api.failed", error, fields);
  return null;
}
