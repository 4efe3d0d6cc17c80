import type { Trigger, TriggerOutcome, WebhookCall } from "../records/triggers.ts";
import { webhookIdempotency } from "../records/triggers.ts";
import { keepWebhookValues } from "./deliver.ts";
import { fire, recentRuns } from "./firings.ts";
import { findJob } from "./jobs.ts";
import { acceptMessage, handleClick } from "./slack-inbound.ts";
import type { TeamStore } from "./store.ts";
import { openJobWithBackground } from "./triggered-job.ts";

/** Runs inside a transaction. */
export function handleTrigger(team: TeamStore, trigger: Trigger): TriggerOutcome {
  switch (trigger.type) {
    case "firing":
      return fire(team, trigger);
    case "list_runs":
      return trigger.schedule_ids.map((id) => recentRuns(team, id));
    case "webhook":
      return { job_id: openWebhookJob(team, trigger) };
    case "slack_message":
      acceptMessage(team, trigger);
      return null;
    case "slack_click":
      handleClick(team, trigger);
      return null;
  }
}

function openWebhookJob(
  team: TeamStore,
  { name, delivery_id, spec, values, background }: WebhookCall,
): string {
  const idempotency = delivery_id === null ? undefined : webhookIdempotency(name, delivery_id);
  const earlier = idempotency && findJob(team, idempotency);
  if (earlier) return earlier.id;
  const origin = { type: "webhook", name, delivery_id } as const;
  const job = openJobWithBackground(team, { spec, origin, idempotency }, [background]);
  keepWebhookValues(team, job.id, values);
  return job.id;
}
