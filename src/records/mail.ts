import * as z from "zod";

/** Why a notification was sent, and the id of the thing that it is about. */
export const NotificationRecord = z.object({
  source: z.enum(["report", "runtime_task", "request", "subagent"]),
  subject_id: z.string(),
  failed: z.boolean(),
});
export type NotificationRecord = z.infer<typeof NotificationRecord>;

/** One piece of mail. Team sets every field but the content, so a sender cannot pose as another. */
export const MessageEnvelope = z
  .object({
    id: z.string(),
    seq: z.number().describe("Rises within a team, with gaps. An inbox is read in this order."),
    type: z.enum(["job", "message", "task", "request", "notification"]),
    from: z.string().describe('A member\'s name, "human", "system", "schedule:NAME" or "webhook:NAME".'),
    to: z.string(),
    job_id: z.string(),
    content: z.string(),
    attachments: z.array(z.string()),
    user: z.string().nullable().describe("Which person, when it is from one."),
    timestamp: z.number(),
    after: z.string().nullable().describe("Earlier mail of the same sender and job, to be read first."),
    asks_for: z
      .literal("answer")
      .optional()
      .describe("Set on the reminder that a job's owner gets at its end."),
    notification: NotificationRecord.nullable(),
  })
  .meta({ id: "MessageEnvelope" });
export type MessageEnvelope = z.infer<typeof MessageEnvelope>;

/** A piece of mail as an inbox lists it. */
export const UnreadMail = MessageEnvelope.extend({ timestamp: z.iso.datetime() }).meta({ id: "UnreadMail" });
export type UnreadMail = z.infer<typeof UnreadMail>;
