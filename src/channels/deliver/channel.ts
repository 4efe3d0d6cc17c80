import { endsJob } from "../../records/events.ts";
import type { Channel } from "../channel.ts";
import { checkPlannedJobs } from "./check.ts";
import { forgetWebhookValues, keepWebhookValues, queueDeliveries, webhookValuesOf } from "./deliveries.ts";
import { toolDelivery } from "./tool-delivery.ts";

/** A job's `deliver`: what code sends when the job ends, however it ends. */
export const deliver: Channel = {
  name: "deliver",
  senders: [toolDelivery],
  onEvent(team, event) {
    if (endsJob(event)) queueDeliveries(team, event.data);
    if (event.type === "job.created" && event.job_id && event.data.retry_of)
      keepWebhookValues(team, event.job_id, webhookValuesOf(team, event.data.retry_of));
  },
  onJobDeleted: forgetWebhookValues,
  check: (_env, _owner, config) => checkPlannedJobs(config),
};
