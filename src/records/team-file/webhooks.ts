import * as z from "zod";
import { Name, uniqueNames } from "../ids.ts";
import { JobSpec, namesItsEndUser } from "../jobs.ts";
import { Credential, UrlTemplate } from "../secrets.ts";
import { Conditions } from "./conditions.ts";

const EventGlobs = z.array(z.string().min(1).max(200)).min(1).max(100);

export const IncomingWebhook = z
  .strictObject({
    name: Name,
    verify: z.enum(["github", "standard", "token"]),
    secret: Credential,
    events: EventGlobs.optional().describe(
      "Globs for GitHub's event, or else the body's `type`. Default: all.",
    ),
    when: Conditions.optional(),
    job: JobSpec.describe("`{{path}}` is filled from the body."),
  })
  .superRefine(namesItsEndUser);
export type IncomingWebhook = z.infer<typeof IncomingWebhook>;

export const OutgoingWebhook = z.strictObject({
  url: UrlTemplate,
  events: EventGlobs.default(["job.*"]),
  secret: Credential,
});
export type OutgoingWebhook = z.infer<typeof OutgoingWebhook>;

export const WebhooksConfig = z.strictObject({
  incoming: z.array(IncomingWebhook).max(100).superRefine(uniqueNames).default([]),
  // An event is stored once for each endpoint that wants it.
  outgoing: z.array(OutgoingWebhook).max(20).default([]),
});
