import * as z from "zod";
import { DAY, HOUR, SECOND } from "../util/limits.ts";
import { ThreadKey } from "./ids.ts";
import { type Job, type JobOrigin, JobSpec } from "./jobs.ts";

/** End users' tokens, and the conversation that a token opens, in the shapes of the AI SDK's `useChat`. */

export const TOKEN_LIMITS = {
  defaultSeconds: HOUR / SECOND,
  /** A token can be revoked only by deleting its key, so one that has leaked must expire. */
  mostSeconds: (30 * DAY) / SECOND,
  /** As much as one job may cost by default, and a tenth of a team's default day. */
  defaultDailyUsd: 5,
  /** More than a person can send, with room for reloads. */
  requestsPerMinute: 60,
} as const;

export const NewToken = z.strictObject({
  user: JobSpec.shape.user.unwrap().describe("Your id for the person who will hold it."),
  thread: ThreadKey.optional().describe("Default: a thread of that user's own."),
  expires_in: z
    .number()
    .positive()
    .max(TOKEN_LIMITS.mostSeconds)
    .default(TOKEN_LIMITS.defaultSeconds)
    .describe("In seconds."),
  context: JobSpec.shape.context,
  daily_usd: z
    .number()
    .positive()
    .default(TOKEN_LIMITS.defaultDailyUsd)
    .describe("What its user may cost the team in a UTC day."),
});
export type NewToken = z.infer<typeof NewToken>;

export const MintedToken = z
  .object({ token: z.string(), thread: z.string(), expires_at: z.string(), warnings: z.array(z.string()) })
  .meta({ id: "Token" });
export type MintedToken = z.infer<typeof MintedToken>;

/** What a token stands for. All of it was set by whoever minted it, and none by whoever holds it. */
export interface UserToken {
  user: string;
  thread: string;
  context: string | null;
  daily_usd: number;
}

const CHAT = "chat";
export const CHAT_ORIGIN: JobOrigin = { type: "channel", channel: CHAT, data: {} };

export function isChat(origin: JobOrigin): boolean {
  return origin.type === "channel" && origin.channel === CHAT;
}

/** Whether this user opened a job by chatting in this thread. A token can act on no other job. */
export function isChatJobOf({ user, thread }: Pick<Job, "user" | "thread">, job: Job): boolean {
  return isChat(job.origin) && job.thread === thread && job.user === user;
}

export const ReplyStatus = z.enum([
  "working",
  "waiting_for_approval",
  "waiting_for_answer",
  "done",
  "failed",
  "cancelled",
]);
export type ReplyStatus = z.infer<typeof ReplyStatus>;

const StatusPart = z.object({
  type: z.literal("data-status"),
  id: z.literal("status"),
  data: z.object({
    status: ReplyStatus,
    text: z.string().describe("The status in a few English words."),
    question_ids: z.array(z.string()).describe("The questions that the user's next message answers."),
  }),
});
export type StatusPart = z.infer<typeof StatusPart>;

export const ChatMessage = z
  .object({
    id: z.string(),
    role: z.enum(["user", "assistant"]),
    metadata: z.object({ job_id: z.string() }),
    parts: z.array(
      z.discriminatedUnion("type", [
        z.object({ type: z.literal("text"), text: z.string() }),
        z.object({
          type: z.literal("data-file"),
          data: z.object({ filename: z.string(), mediaType: z.string() }),
        }),
        StatusPart,
      ]),
    ),
  })
  .meta({ id: "ChatMessage" });
export type ChatMessage = z.infer<typeof ChatMessage>;
