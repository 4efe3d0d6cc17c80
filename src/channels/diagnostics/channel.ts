import { json, type Route, tenantRoute } from "../../api/route.ts";
import { callPart } from "../../platform/calls.ts";
import type { Env } from "../../platform/env.ts";
import { logError } from "../../platform/log.ts";
import { CRON_LATE_AFTER_MS, Diagnostics, QueueProbe } from "../../records/diagnostics.ts";
import type { Channel } from "../channel.ts";

type Source = "cron" | "queue";

async function recordHeartbeat(env: Env, source: Source): Promise<void> {
  await env.DB.prepare("INSERT INTO heartbeats VALUES (?1, ?2) ON CONFLICT DO UPDATE SET at = max(at, ?2)")
    .bind(source, new Date().toISOString())
    .run();
}

async function readDiagnostics(env: Env): Promise<Diagnostics> {
  const query = env.DB.prepare("SELECT source, at FROM heartbeats");
  const heartbeats = new Map(await query.raw<[Source, string]>());
  const cronAt = heartbeats.get("cron") ?? null;
  return {
    cron_at: cronAt,
    cron_is_late: cronAt === null || Date.now() - Date.parse(cronAt) > CRON_LATE_AFTER_MS,
    queue_at: heartbeats.get("queue") ?? null,
    run_js: env.LOADER !== undefined,
  };
}

const routes: Route[] = [
  tenantRoute({
    method: "GET",
    path: "/diagnostics",
    summary: "Show when the Cron Trigger and the Queue last reached the Worker",
    replies: { 200: Diagnostics },
    handle: async ({ env }) => json(await readDiagnostics(env)),
  }),
  tenantRoute({
    method: "POST",
    path: "/diagnostics/queue-probe",
    summary: "Send a probe through the Queue",
    replies: { 202: QueueProbe },
    async handle({ env }) {
      const probe: QueueProbe = { sent_at: new Date().toISOString() };
      await callPart("The queue", () => env.QUEUE.send({ type: "probe" }));
      return json(probe, 202);
    },
  }),
];

/** Notes that the Cron Trigger and the Queue reach the Worker, since either can be missing without any error. */
export const diagnostics: Channel = {
  name: "diagnostics",
  routes,
  // A failure here must not end a tick that is also queueing schedules.
  onCron: (env) => recordHeartbeat(env, "cron").catch((error) => logError("heartbeat.failed", error)),
  consumers: { probe: (env) => recordHeartbeat(env, "queue") },
};
