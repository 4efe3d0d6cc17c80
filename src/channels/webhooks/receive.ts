import type { JobSpec } from "../../records/jobs.ts";
import { teamAction } from "../../team/channels/listener.ts";
import type { JsonObject } from "../../util/json.ts";
import { keepWebhookValues } from "../deliver/deliveries.ts";

/** A verified webhook, with its template filled. */
export interface WebhookCall {
  name: string;
  delivery_id: string | null;
  /** Its `deliver` is still a template. */
  spec: JobSpec;
  /** What `deliver` needs of the body, by path. */
  values: JsonObject;
  /** The body, as the job's owner is shown it. */
  background: string;
  /** What was saved in the workspace for this call. */
  files: string[];
}

/**
 * The idempotency key of a delivery. It has no fingerprint, since the same id is the same delivery whatever its body.
 */
export function webhookIdempotency(name: string, deliveryId: string): { key: string; fingerprint: string } {
  return { key: `webhook:${name}:${deliveryId}`, fingerprint: "" };
}

export const receiveWebhook = teamAction("webhook", (team, call: WebhookCall): { job_id: string } => {
  const { name, delivery_id, spec, values, background, files } = call;
  const idempotency = delivery_id === null ? undefined : webhookIdempotency(name, delivery_id);
  const earlier = idempotency && team.findJob(idempotency);
  const origin = { type: "webhook", name, delivery_id } as const;
  const job = earlier ?? team.openJob({ spec, origin, idempotency }, [background]);
  if (!earlier) keepWebhookValues(team, job.id, values);
  team.keepFiles(job.id, files);
  return { job_id: job.id };
});
