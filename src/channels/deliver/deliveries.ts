import { deletePacked, pack, unpack } from "../../platform/chunks.ts";
import type { Job } from "../../records/jobs.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { type JsonObject, valueAt } from "../../util/json.ts";
import { fillObject, fillText, type Lookup } from "../../util/placeholders.ts";
import { endingText } from "../slack/messages.ts";
import { postMarkdown } from "../slack/outbound.ts";
import { toolDelivery } from "./tool-delivery.ts";

/** Keeps what `deliver` needs of a webhook's body, to be filled in one pass with the job's outcome. */
export function keepWebhookValues(team: TeamPort, jobId: string, values: JsonObject): void {
  if (Object.keys(values).length === 0) return;
  team.sql.run("INSERT INTO webhook_values (job_id, data) VALUES (?, ?)", jobId, pack(team.sql, values));
}

export function queueDeliveries(team: TeamPort, job: Job): void {
  const deliver = team.openingOf(job.id)?.spec.deliver ?? [];
  if (deliver.length === 0) return;
  const lookup = lookupFor(job, webhookValuesOf(team, job.id));
  for (const [index, { on, slack_channel, tool, input = {} }] of deliver.entries()) {
    if (on && !on.some((status) => status === job.status)) continue;
    if (slack_channel !== undefined) {
      const place = { channel: fillText(slack_channel, lookup), job_id: job.id };
      postMarkdown(team, place, endingText(job, job.result));
    }
    if (tool !== undefined) {
      const call = { tool, input: fillObject(input, lookup), call_id: `${job.id}.deliver.${index}` };
      toolDelivery.enqueue(team, `tool:${tool}`, { job_id: job.id, ...call });
    }
  }
}

/**
 * The values of a delivery's placeholders. `status`, `result` and `error` are always the job's, so a webhook cannot
 * fake them. For any other path the webhook's body comes first, and then the job.
 */
function lookupFor({ id, status, result, error, output, warnings }: Job, fromBody: JsonObject): Lookup {
  const values = { ...fromBody, status, result, error: error && `${error.code}: ${error.message}` };
  const known = new Map<string, unknown>(Object.entries(values));
  const ofJob = { job_id: id, output, error, warnings: warnings.map(({ message }) => message).join("\n") };
  return (path) => (known.has(path) ? known.get(path) : valueAt(ofJob, path));
}

export function webhookValuesOf(team: TeamPort, jobId: string): JsonObject {
  const row = team.sql.first<{ data: string }>("SELECT data FROM webhook_values WHERE job_id = ?", jobId);
  return row ? unpack<JsonObject>(team.sql, row.data) : {};
}

export function forgetWebhookValues(team: TeamPort, jobId: string): void {
  deletePacked(team.sql, "webhook_values", "job_id = ?", jobId);
}
