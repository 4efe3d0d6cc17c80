import * as z from "zod";

export const ErrorCode = z.enum([
  "invalid_request",
  "unauthorized",
  "forbidden",
  "not_found",
  "conflict",
  "precondition_failed",
  "too_large",
  "rate_limited",
  "unavailable",
]);
export type ErrorCode = z.infer<typeof ErrorCode>;

/** One fault in an input. `path` reads like `members[0].name`. */
export interface Problem {
  path: string;
  message: string;
  line?: number;
  column?: number;
  /** The name of the secret, if the fault is that it is not set. */
  missing_secret?: string;
}

interface Failure {
  code: ErrorCode;
  message: string;
  details?: Problem[];
}

/** An expected "no". Its message names the cause and the fix, for a person or a model to read. */
export class Refusal extends Error {
  readonly code: ErrorCode;
  readonly details: Problem[] | undefined;

  constructor(code: ErrorCode, message: string, details?: Problem[]) {
    super(message);
    this.code = code;
    this.details = details;
  }
}

/** Exceptions lose their class between objects, so a refusal crosses as a value. */
export type Result<T> = { ok: true; value: T } | { ok: false; error: Failure };

/** A refusal as a Result. Any other error is thrown again. */
export function failed(error: unknown): Result<never> {
  if (!(error instanceof Refusal)) throw error;
  return { ok: false, error: { code: error.code, message: error.message, details: error.details } };
}

/** Runs `work`, and returns a refusal that it throws as a value. Other errors stay exceptions. */
export async function toResult<T>(work: () => T | Promise<T>): Promise<Result<T>> {
  try {
    return { ok: true, value: await work() };
  } catch (error) {
    return failed(error);
  }
}

export function unwrap<T>(result: Result<T>): T {
  if (result.ok) return result.value;
  throw new Refusal(result.error.code, result.error.message, result.error.details);
}

/** One of Kumi's own parts (an object, D1) did not answer. What was asked may or may not have happened. */
export class Unreachable extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
