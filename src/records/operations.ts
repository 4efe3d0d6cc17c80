/** What the admin routes report of the queue's dead letters, and of a rotation of the secrets' key. */
import * as z from "zod";

export const DeadLetter = z
  .object({
    id: z.string(),
    type: z.string().nullable(),
    tenant: z.string().nullable(),
    team_id: z.string().nullable(),
    body: z.unknown(),
    created_at: z.string(),
  })
  .meta({ id: "DeadLetter" });
export type DeadLetter = z.infer<typeof DeadLetter>;

export const Rotation = z
  .object({
    rotated: z.number().describe("Values that this call encrypted again."),
    remaining: z.number().describe("Values still under SECRETS_KEY_PREVIOUS. Call again until it is 0."),
    unreadable: z.number().describe("Values that neither key opens. They must be set again."),
  })
  .meta({ id: "Rotation" });
export type Rotation = z.infer<typeof Rotation>;
