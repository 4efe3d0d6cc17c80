import * as z from "zod";
import { Name } from "./ids.ts";
import { JobSpec } from "./jobs.ts";
import { Conditions } from "./match.ts";
import { UrlTemplate } from "./secrets.ts";
import { NewTask } from "./tasks.ts";

export const ScheduleConfig = z.strictObject({
  name: Name,
  cron: z.string().optional(),
  at: z.string().optional(),
  timezone: z.string().default("UTC"),
  overlap: z.enum(["skip", "queue"]).default("skip"),
  task_template: NewTask,
  job: JobSpec.partial().optional(),
});
export type ScheduleConfig = z.infer<typeof ScheduleConfig>;

export const IncomingWebhook = z.strictObject({
  name: Name,
  verify: z.enum(["github", "standard", "token"]),
  secret: z.string().min(1),
  events: z.array(z.string()).optional(),
  when: Conditions.optional(),
  job: JobSpec,
});
export type IncomingWebhook = z.infer<typeof IncomingWebhook>;

export const OutgoingWebhook = z.strictObject({
  url: UrlTemplate,
  events: z.array(z.string()).default(["job.*"]),
  secret: z.string().min(1),
});
export type OutgoingWebhook = z.infer<typeof OutgoingWebhook>;

export const WebhooksConfig = z.strictObject({
  incoming: z.array(IncomingWebhook).default([]),
  outgoing: z.array(OutgoingWebhook).default([]),
});

export const SlackConfig = z.strictObject({
  bot_token: z.string().min(1),
  signing_secret: z.string().min(1),
  approvers: z.array(z.string()).default([]),
  channels: z.array(z.string()).optional(),
  follow_ups: z.enum(["all", "mention"]).default("all"),
});
export type SlackConfig = z.infer<typeof SlackConfig>;

export type Trigger = { type: "none" };
export type TriggerOutcome = null;
