import { unescape as percentDecode } from "node:querystring";
import type { Env } from "../../platform/env.ts";
import { guardedFetch } from "../../platform/guarded-fetch.ts";
import { log, logError } from "../../platform/log.ts";
import { httpFailure, SEND_LIMITS } from "../../platform/sending.ts";
import { parseTraceparent, traceIdOf } from "../../platform/trace-context.ts";
import { endsJob } from "../../records/events.ts";
import type { Secrets } from "../../records/secrets.ts";
import { sender } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { mergeHeaders } from "../../tools/pipeline/headers.ts";
import type { JsonObject } from "../../util/json.ts";
import type { Channel } from "../channel.ts";
import { exportRequest } from "./otlp.ts";
import { JobSpans } from "./spans.ts";

/** Jobs whose traces may wait for a collector that is down or slow. Older ones are dropped. */
const MOST_WAITING = 1000;

interface TraceExport {
  job_id: string;
  to: "team" | "deployment";
}

/** Sends one job's trace. The spans are made only now, from the job's events, so tracing adds nothing to a step. */
const traceExport = sender<TraceExport>("trace", {
  async send(team, { job_id, to }, secrets) {
    const job = team.job(job_id);
    const collector = to === "team" ? teamCollector(team, secrets) : deploymentCollector(team.env);
    if (!job || !collector) return;
    const { traceId, spanId } = traceOf(team, job_id);
    const spans = new JobSpans(job, collector.content);
    for (let cursor: string | undefined | null; cursor !== null; ) {
      const page = team.eventsOf(job_id, cursor);
      cursor = page.next_cursor;
      const batch = page.data.flatMap((event) => spans.read(event));
      if (cursor === null) batch.push(...spans.finish(team.identity.team, spanId));
      if (batch.length === 0) continue;
      const sending = post(collector, exportRequest(team.identity, traceId, batch));
      await (to === "team" ? sending : sending.catch(hideFromTenant));
    }
  },
  describe: ({ job_id }) => ({ kind: "traces", job_id }),
  mostWaiting: MOST_WAITING,
});

/** Sends each job that ends, as one trace, to the team's collector and to the deployment's. */
export const traces: Channel = {
  name: "traces",
  senders: [traceExport],
  onEvent(team, event) {
    const { job_id } = event;
    if (job_id === undefined || !(event.type === "job.created" || endsJob(event))) return;
    const wanted = { team: team.config.telemetry, deployment: team.env.OTLP_URL };
    for (const to of (["team", "deployment"] as const).filter((name) => wanted[name])) {
      if (event.type === "job.created") team.trace(job_id, traceOf(team, job_id).traceId);
      else enqueueTrace(team, { job_id, to });
    }
  },
};

/**
 * Queues a trace and trims the lane. `mostWaiting` does that only when a send fails, and a slow collector never fails.
 */
function enqueueTrace(team: TeamPort, item: TraceExport): void {
  const lane = `traces:${item.to}`;
  traceExport.enqueue(team, lane, item);
  if (team.trimLane(lane, MOST_WAITING) > 0) log("trace.dropped", { ...team.identity, to: item.to });
}

/**
 * Rethrows an error with its message replaced, since the team's events must not name the deployment's collector. It
 * keeps its class, which decides the retry.
 */
function hideFromTenant(error: unknown): never {
  logError("trace.failed", error);
  if (error instanceof Error) error.message = "The deployment's collector did not take the trace.";
  throw error;
}

interface Collector {
  url: string;
  headers: Record<string, string>;
  content: boolean;
  guard: Pick<Env, "ALLOW_PRIVATE_URLS">;
}

function teamCollector({ env, config }: TeamPort, secrets: Secrets): Collector | null {
  if (!config.telemetry) return null;
  const { url, headers, content } = config.telemetry.otlp;
  return { url: secrets.resolve(url), headers: secrets.resolveAll(headers), content, guard: env };
}

/**
 * The deployment's collector, which is never sent content. The operator chose its URL, so that may be a private one.
 */
function deploymentCollector({ OTLP_URL: url, OTLP_HEADERS = "" }: Env): Collector | null {
  const pairs = [...OTLP_HEADERS.matchAll(/([^=,\s]+)\s*=([^,]*)/g)];
  const headers = Object.fromEntries(
    pairs.map(([, name, value = ""]) => [name, percentDecode(value.trim())]),
  );
  return url ? { url, headers, content: false, guard: { ALLOW_PRIVATE_URLS: "true" } } : null;
}

/** The caller's trace and span, if the job came with a `traceparent`, or else a trace of its own. */
function traceOf(team: TeamPort, jobId: string): { traceId: string; spanId?: string } {
  return parseTraceparent(team.openingOf(jobId)?.traceparent) ?? { traceId: traceIdOf(jobId) };
}

async function post({ url, headers, guard }: Collector, request: JsonObject): Promise<void> {
  const response = await guardedFetch(guard, url, {
    ...SEND_LIMITS,
    method: "POST",
    headers: mergeHeaders(headers, { "content-type": "application/json" }),
    body: JSON.stringify(request),
  });
  await response.body?.cancel();
  if (!response.ok) throw httpFailure("The collector", response);
}
