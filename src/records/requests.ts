import * as z from "zod";
import { JsonObject } from "../util/json.ts";
import { BoundedText, MessageText } from "./ids.ts";

export const RequestKind = z.enum(["tool_approval", "plan_approval", "shutdown", "question"]);
export type RequestKind = z.infer<typeof RequestKind>;

export const RequestStatus = z.enum(["pending", "approved", "rejected", "expired", "cancelled"]);
export type RequestStatus = z.infer<typeof RequestStatus>;

/** A tracked decision. It is settled once, by its addressee or a person. */
export const RequestRecord = z
  .object({
    id: z.string(),
    kind: RequestKind,
    status: RequestStatus,
    from: z.string(),
    to: z.string().describe('A member, or "human".'),
    payload: JsonObject.describe(
      "{tool, input, intent, pinned?}, {plan}, {reason} or {question, ask?}, by kind.",
    ),
    decided_by: z.string().nullable(),
    reason: z.string().nullable(),
    answer: z.string().nullable(),
    thread: z.string(),
    job_id: z.string(),
    user: z.string().nullish().describe("The job's user."),
    created_at: z.string(),
    expires_at: z.string(),
  })
  .meta({ id: "Request" });
export type RequestRecord = z.infer<typeof RequestRecord>;

/**
 * Whether whoever asked for the job may see and answer a request. All others are for an operator: approvals,
 * questions that a member meant for one, and an MCP server's questions, whose answer lets a call run.
 */
export function isQuestionForUser({ kind, payload }: RequestRecord): boolean {
  return kind === "question" && payload.ask !== "operator" && payload.tool === undefined;
}

export const Decision = z
  .strictObject({
    approve: z.boolean().optional(),
    reason: BoundedText.optional(),
    answer: MessageText.optional(),
  })
  .refine(
    (decision) => decision.approve !== undefined || decision.answer !== undefined,
    "Give approve (true or false), or an answer for a question.",
  );
export type Decision = z.infer<typeof Decision>;

/** A call that runs apart from the query that asked for it: after approval, or in the background. */
export interface DetachedCall {
  tool: string;
  input: JsonObject;
  intent: string | null;
  worktree: string | null;
  /** Where an outside call goes. If the team file moves the tool meanwhile, the call does not run. */
  destination: string | null;
  /** What the call was going to do when it was held, beyond its input. If that has changed, it does not run. */
  pinned?: JsonObject;
}

export const RuntimeTaskStatus = z.enum([
  "running",
  "completed",
  "failed",
  "killed",
  "timed_out",
  "interrupted",
]);
export type RuntimeTaskStatus = z.infer<typeof RuntimeTaskStatus>;
export type RuntimeTaskOutcome = Exclude<RuntimeTaskStatus, "running">;

/** One execution of a detached call. */
export const RuntimeTaskState = z
  .object({
    id: z.string(),
    task_id: z.string().nullable().describe("The task that its member held when it began."),
    status: RuntimeTaskStatus,
    preview: z.string(),
    tool: z.string(),
    member: z.string(),
    thread: z.string(),
    job_id: z.string(),
    request_id: z.string().nullable(),
    started_at: z.string(),
    ended_at: z.string().nullable(),
  })
  .meta({ id: "RuntimeTask" });
export type RuntimeTaskState = z.infer<typeof RuntimeTaskState>;

/** A request in a list across teams. A very long payload is cut to `{tool, truncated: true}`. */
export const PendingRequest = RequestRecord.extend({ tenant: z.string(), team: z.string() }).meta({
  id: "PendingRequest",
});
export type PendingRequest = z.infer<typeof PendingRequest>;
