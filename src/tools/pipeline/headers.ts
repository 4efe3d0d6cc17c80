import { Buffer } from "node:buffer";
import { traceparentOf } from "../../platform/trace-context.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { Assignment } from "../../records/rpc/teammate.ts";
import type { JsonObject } from "../../util/json.ts";

/** Which call this is, and whom it is for. Only code sets it, so a tool or hook can trust it. */
export interface CallContext {
  id: string;
  tenant: string;
  team: string;
  thread: string;
  job: string;
  member: string;
  user: string | null;
  metadata: JsonObject;
  approver: string | null;
  /** Set if the job is traced. */
  traceparent: string | null;
}

export function callContext(
  { tenant, team }: TeamIdentity,
  { profile, job }: Pick<Assignment, "profile" | "job">,
  { id, approver, span = id }: { id: string; approver: string | null; span?: string },
): CallContext {
  const member = profile.subagent?.maker ?? profile.name;
  return {
    id,
    tenant,
    team,
    thread: profile.thread,
    job: job.id,
    member,
    user: job.user,
    metadata: job.metadata,
    approver,
    traceparent: job.trace_id ? traceparentOf(job.trace_id, span) : null,
  };
}

/** A call's context as HTTP headers, for an outside service. */
export function contextHeaders({ id, traceparent, ...context }: CallContext): Record<string, string> {
  return {
    "idempotency-key": id,
    "kumi-context": Buffer.from(JSON.stringify(context)).toString("base64url"),
    ...(traceparent && { traceparent }),
  };
}

/** Later sets win, whatever the case of their names. */
export function mergeHeaders(...sets: Record<string, string>[]): Headers {
  const headers = new Headers();
  for (const [name, value] of sets.flatMap(Object.entries)) headers.set(name, value);
  return headers;
}
