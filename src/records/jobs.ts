import * as z from "zod";
import { isTimeZone } from "../util/cron.ts";
import { JsonObject } from "../util/json.ts";
import { JsonSchema } from "../util/json-schema.ts";
import { INPUT_LIMITS } from "../util/limits.ts";
import { byteLength, byteSize } from "../util/text.ts";
import { BoundedText, MessageText, Name, ThreadKey } from "./ids.ts";
import { HUMAN, MAIN_THREAD } from "./names.ts";
import { Usage } from "./usage.ts";

export const FinalStatus = z.enum(["completed", "incomplete", "failed", "cancelled"]);
export type FinalStatus = z.infer<typeof FinalStatus>;

export const JobStatus = z.enum(["running", "needs_input", ...FinalStatus.options]);
export type JobStatus = z.infer<typeof JobStatus>;

export function isFinal(status: JobStatus): status is FinalStatus {
  return status !== "running" && status !== "needs_input";
}

export const JobError = z.object({
  code: z.enum([
    "budget_exceeded",
    "model_error",
    "refusal",
    "max_turns",
    "invalid_output",
    "gave_up",
    "owner_stopped",
    "crash_loop",
    "repeating",
    "unsatisfied",
    "grader_error",
  ]),
  message: z.string(),
});
export type JobError = z.infer<typeof JobError>;

/** Something that went wrong on the way, which code reports whatever the model says. */
export const JobWarning = z.object({
  code: z.enum([
    "no_answer",
    "rejected",
    "expired",
    "task_lost",
    "task_declined",
    "member_failed",
    "outcome_unknown",
    "context_lost",
  ]),
  message: z.string(),
});
export type JobWarning = z.infer<typeof JobWarning>;

export const TimeZone = z
  .string()
  .refine(isTimeZone, "This time zone is unknown. Give an IANA name, such as Asia/Tokyo.");

export const Budget = z.strictObject({
  usd: z.number().positive().optional(),
  model_calls: z.number().int().positive().optional(),
  seconds: z.number().positive().max(31_536_000).optional(),
});
export type Budget = z.infer<typeof Budget>;

/** Where code sends a job's outcome: a Slack channel, or a tool with its input. */
export const Delivery = z
  .strictObject({
    slack_channel: z.string().min(1).max(200).optional(),
    tool: z.string().min(1).max(128).optional(),
    input: JsonObject.optional(),
    on: z.array(FinalStatus).min(1).optional().describe("The statuses to deliver. Default: all."),
  })
  .refine(
    (delivery) => (delivery.slack_channel === undefined) !== (delivery.tool === undefined),
    "Give either slack_channel, or tool and input.",
  );
export type Delivery = z.infer<typeof Delivery>;

const Metadata = JsonObject.refine(
  (value) => byteLength(JSON.stringify(value)) <= INPUT_LIMITS.metadataBytes,
  {
    error: `Metadata holds at most ${byteSize(INPUT_LIMITS.metadataBytes)}, because it is sent in a header. Put more in the content or a file.`,
    params: { code: "too_large" },
  },
);

/** Marks a job as asked for by someone outside the team's own people, such as a visitor with a token. */
const EndUser = z.strictObject({
  daily_usd: z
    .number()
    .positive()
    .optional()
    .describe("The job stops once its user has cost the team this much in a UTC day."),
});
type EndUser = z.infer<typeof EndUser>;

const Attachments = z.array(z.string().min(1).max(1024)).max(INPUT_LIMITS.attachments);

/** A piece of work, as the API, schedules and webhooks all describe it. */
export const JobSpec = z
  .strictObject({
    content: MessageText,
    attachments: Attachments.default([]),
    thread: ThreadKey.default(MAIN_THREAD),
    to: Name.optional().describe("The member that owns the job. Default: lead."),
    user: z.string().min(1).max(200).optional(),
    end_user: EndUser.optional().describe(
      "The user is not trusted, so the job can change only that user's memory, and cannot use schedules.",
    ),
    context: BoundedText.optional().describe(
      "Facts from your own code, shown to every member apart from the user's words.",
    ),
    timezone: TimeZone.optional().describe(
      "The zone in which members are told the time. Default: the team's.",
    ),
    metadata: Metadata.default({}),
    budget: Budget.default({}).describe("Can only lower the team's limits."),
    output_schema: JsonSchema.optional(),
    outcome: z
      .strictObject({ rubric: MessageText, rounds: z.number().int().min(1).max(10).default(3) })
      .optional()
      .describe("A grader must be satisfied before the job completes."),
    record: z
      .boolean()
      .optional()
      .describe("Keeps the files and memory as they are when work starts, for `kumi record`."),
    unattended: z.boolean().default(false),
    deliver: z.array(Delivery).max(10).default([]),
  })
  .meta({ id: "JobSpec" });
export type JobSpec = z.infer<typeof JobSpec>;

/** What is wrong with a spec that has `end_user` and no `user`, by whose name its memory and daily cap are found. */
export function namelessEndUser({ end_user, user }: Pick<JobSpec, "end_user" | "user">): string | null {
  return end_user && user === undefined ? "This is required with end_user. Add it." : null;
}

/** A refinement for whatever holds a `job` to open later, so that it is refused when it is saved. */
export function namesItsEndUser(
  { job }: { job: Pick<JobSpec, "end_user" | "user"> },
  context: z.RefinementCtx,
): void {
  const message = namelessEndUser(job);
  if (message) context.addIssue({ code: "custom", path: ["job", "user"], message });
}

export const JobOrigin = z.discriminatedUnion("type", [
  z.object({ type: z.literal("api") }),
  z.object({ type: z.literal("task"), task_id: z.string() }),
  z.object({ type: z.literal("schedule"), name: z.string(), schedule_id: z.string(), due_at: z.string() }),
  z.object({ type: z.literal("webhook"), name: z.string(), delivery_id: z.string().nullable() }),
  z.object({ type: z.literal("slack"), channel: z.string(), thread_ts: z.string(), ts: z.string() }),
  z
    .object({ type: z.literal("channel"), channel: z.string(), data: JsonObject })
    .describe("A channel of your own, with what it needs to reply."),
]);
export type JobOrigin = z.infer<typeof JobOrigin>;

/** One thing that a job or member waits for, with a sentence that says what would move it. */
export const Wait = z.object({
  kind: z.enum([
    "model",
    "tool",
    "retry",
    "mail",
    "job",
    "request",
    "runtime_task",
    "task",
    "dependency",
    "subagent",
    "runner",
    "limit",
  ]),
  id: z.string(),
  summary: z.string(),
  text: z.string().optional().describe("The same for a person, with no ids or routes, where that differs."),
});
export type Wait = z.infer<typeof Wait>;

export const Job = z
  .object({
    id: z.string(),
    status: JobStatus,
    thread: z.string(),
    owner: z.string().nullable().describe("Null until somebody takes the task that opened the job."),
    user: z.string().nullable(),
    content: z.string(),
    result: z.string().nullable(),
    output: z.unknown(),
    error: JobError.nullable(),
    team_version: z
      .number()
      .nullable()
      .describe("The version of the team file when the job opened. Null for a job of release 0.1.0."),
    retry_of: z.string().nullable().describe("The job that this one is a retry of."),
    warnings: z.array(JobWarning),
    cancelled_by: z.string().nullable().describe("The name of the key that cancelled it."),
    waiting_on: z.array(Wait),
    usage: Usage,
    origin: JobOrigin,
    metadata: JsonObject,
    created_at: z.string(),
    ended_at: z.string().nullable(),
  })
  .meta({ id: "Job" });
export type Job = z.infer<typeof Job>;

export const Steering = z.strictObject({
  content: MessageText,
  to: Name.optional(),
  attachments: Attachments.optional(),
});
export type Steering = z.infer<typeof Steering>;

/** What a member knows of the job that it serves. */
export interface JobContext {
  id: string;
  owner: string | null;
  user: string | null;
  end_user?: EndUser | undefined;
  content: string;
  context?: string | undefined;
  /** Default: UTC. */
  timezone?: string | undefined;
  metadata: JsonObject;
  origin: JobOrigin;
  output_schema: JsonObject | null;
  unattended: boolean;
  record?: boolean | undefined;
  /** Set if the job is traced. Its calls to the outside then carry a `traceparent`. */
  trace_id?: string | undefined;
  /** Under `workspace: per_thread`, the layer that holds its thread's own files. */
  layer?: number | undefined;
  created_at: number;
}

/** Whom a job's first mail is from. An origin with a name is a machine, such as `schedule:digest`. */
export function senderOf(origin: JobOrigin): string {
  return "name" in origin ? `${origin.type}:${origin.name}` : HUMAN;
}
