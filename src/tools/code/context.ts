import type { Env } from "../../platform/env.ts";
import type { JsonObject } from "../../util/json.ts";
import { SECOND } from "../../util/limits.ts";
import { plural } from "../../util/text.ts";
import { unlessAborted } from "../../util/waiting.ts";
import type { CallContext } from "../pipeline/headers.ts";
import type { ToolUseContext } from "../tool.ts";

/** All that a tool or a hook in your own code is told. It holds no secret of the tenant, and none of Kumi's bindings. */
export interface CodeContext<Bindings> {
  /** Your Worker's own bindings and variables. */
  env: OwnBindings<Bindings>;
  tenant: string;
  team: string;
  thread: string;
  job: string;
  member: string;
  /** The job's `user`. Decide what a call may do from this and `metadata`, not from input that a model wrote. */
  user: string | null;
  metadata: JsonObject;
  /** Who approved the call, if it was held for a person. */
  approver: string | null;
  /** The same whenever this call is made again. */
  idempotencyKey: string;
  /** The W3C header to pass on, if the job is traced. */
  traceparent: string | null;
  /** Aborts when the job is cancelled, or the time is up. */
  signal: AbortSignal;
}

export type OwnBindings<Bindings> = Omit<Bindings, (typeof KUMI_BINDINGS)[number]>;

/** A user's code is not given these, since they reach other tenants' data or are the deployment's keys. */
const KUMI_BINDINGS = [
  "DB",
  "QUEUE",
  "TEAM",
  "TEAMMATE",
  "WORKSPACE",
  "WRITE_LIMITER",
  "LOADER",
  "ADMIN_TOKEN",
  "SECRETS_KEY",
  "SECRETS_KEY_PREVIOUS",
  "ANTHROPIC_API_KEY",
  "OTLP_HEADERS",
] as const satisfies (keyof Env)[];

export class TimedOut extends Error {}

/** Runs a user's function with its context, and stops waiting for it when the time is up or `signal` aborts. */
export async function callCode<T>(
  { env, signal: cancelled }: Pick<ToolUseContext, "env" | "signal">,
  call: CallContext,
  timeoutSeconds: number,
  work: (context: CodeContext<object>) => T | Promise<T>,
): Promise<T> {
  const deadline = new AbortController();
  const timer = setTimeout(
    () => deadline.abort(new TimedOut(`It did not finish within ${plural(timeoutSeconds, "second")}.`)),
    timeoutSeconds * SECOND,
  );
  const signal = AbortSignal.any([cancelled, deadline.signal]);
  const own = Object.entries(env).filter(([name]) => !KUMI_BINDINGS.some((taken) => taken === name));
  const { id, ...about } = call;
  const context = { ...about, env: Object.fromEntries(own), idempotencyKey: id, signal };
  return unlessAborted(signal, () => work(context)).finally(() => clearTimeout(timer));
}
