import * as z from "zod";
import { JsonObject } from "../util/json.ts";
import { Job, JobError, JobOrigin, JobWarning, Wait } from "./jobs.ts";
import { MessageEnvelope, NotificationRecord } from "./mail.ts";
import { MemberStatus } from "./members.ts";
import { RequestRecord, RuntimeTaskState } from "./requests.ts";
import { Ground, TaskRecord } from "./tasks.ts";
import { HookKind } from "./team-file/hooks.ts";
import { CapabilityRoute } from "./tools.ts";
import { Usage } from "./usage.ts";
import { WorktreeRecord } from "./workspace.ts";

const text = z.string();
const count = z.number();

const Mail = MessageEnvelope.pick({ id: true, from: true, to: true });
const Subagent = z.object({ name: text, call_id: text });
const Call = z.object({ call_id: text, tool: text, route: CapabilityRoute.nullish() });
const Hook = z.object({
  hook: count.describe("Its index in the team file."),
  kind: HookKind,
  call_id: text.optional(),
});
const Task = TaskRecord.pick({
  id: true,
  key: true,
  title: true,
  status: true,
  owner: true,
  dependencies: true,
});
const ClosedTask = Task.extend({ result: text.nullable() });
const ClosedWorktree = WorktreeRecord.extend({ paths: z.array(text) });
const Memory = z.object({
  scope: text,
  key: text,
  member: text.nullish(),
  user: text.nullish(),
  candidate_id: text.optional(),
  decided_by: text.optional(),
});
const Named = z.object({ name: text });
const Firing = Named.extend({ schedule_id: text, due_at: text, manual: z.boolean() });
const ServerStatus = z.object({ server: text, status: text, last_error: text.nullable(), tools: count });

/**
 * Every type of event that a team logs, with the shape of its `data`. Programs match on these, so a type or
 * a field is never renamed or removed.
 */
export const EVENT_DATA = {
  "team.updated": z.object({ version: count }),

  "job.created": z.object({
    content: text,
    owner: text.nullable(),
    user: text.nullable(),
    origin: JobOrigin,
    retry_of: text.optional(),
  }),
  "job.replied": z.object({ text }),
  "job.needs_input": z.object({ waiting_on: z.array(Wait) }),
  "job.graded": z.object({ round: count, satisfied: z.boolean(), feedback: text }),
  "job.completed": Job,
  "job.incomplete": Job,
  "job.failed": Job,
  "job.cancelled": Job,

  "chat.received": z.object({ message_id: text, user: text.nullable() }),

  "warning.raised": JobWarning,

  "member.spawned": z.object({ name: text, role: text.optional(), revived: z.boolean() }),
  "member.status": z.object({ status: MemberStatus, by: z.enum(["agreement", "person"]).optional() }),
  "member.declined": z.object({ ground: Ground, reason: text }),
  "subagent.started": Subagent,
  "subagent.ended": Subagent.extend({ error: JobError.nullable() }),

  "mail.sent": Mail.extend({
    type: MessageEnvelope.shape.type,
    content: text,
    attachments: z.array(text).optional(),
  }),
  "mail.bounced": Mail,
  "notification.delivered": Mail.extend({ ...NotificationRecord.partial().shape, content: text }),

  "model.completed": z.object({
    model: text,
    usage: Usage,
    purpose: text.optional(),
    message_seq: count.optional().describe("The response's place in its member's messages."),
    stop_reason: text.nullish(),
    duration_ms: count.optional(),
    estimated: z.boolean().optional().describe("The call was lost, so its usage is an estimate."),
  }),
  "query.continued": z.object({
    reason: text,
    turn: count,
    retry_at: text.optional(),
    cause: text.optional(),
  }),
  "context.compacted": z.object({
    cause: text,
    summarized: z.boolean(),
    tokens_before: count,
    first_seq: count,
  }),
  "tool.started": Call.extend({ intent: text.nullable(), input: text.describe("The start of its JSON.") }),
  "tool.finished": Call.extend({
    is_error: z.boolean(),
    held: z.boolean(),
    ran: z.boolean().optional().describe("It reached its tool: it was not denied, blocked, held or invalid."),
    outcome_unknown: z.boolean().optional().describe("It may have taken effect, though it failed."),
    result: text,
    duration_ms: count.optional(),
  }),
  "hook.decided": Hook.extend({ decision: z.enum(["ask", "block"]), reason: text.nullable() }),
  "hook.replied": Hook.extend({ context: text.nullable(), input: JsonObject.nullable() }),
  "hook.failed": Hook.extend({ error: text, on_failure: z.enum(["block", "allow"]) }),

  "task.created": Task,
  "task.updated": Task,
  "task.claimed": Task,
  "task.released": Task.extend({ reason: text }),
  "task.declined": Task.extend(TaskRecord.shape.declines.element.shape),
  "task.completed": ClosedTask,
  "task.cancelled": ClosedTask,

  "request.created": RequestRecord,
  "request.approved": RequestRecord,
  "request.rejected": RequestRecord,
  "request.expired": RequestRecord,
  "request.cancelled": RequestRecord,

  "runtime_task.started": RuntimeTaskState,
  "runtime_task.completed": RuntimeTaskState,
  "runtime_task.failed": RuntimeTaskState,
  "runtime_task.killed": RuntimeTaskState,
  "runtime_task.timed_out": RuntimeTaskState,
  "runtime_task.interrupted": RuntimeTaskState,

  "worktree.created": WorktreeRecord,
  "worktree.entered": WorktreeRecord,
  "worktree.conflicted": ClosedWorktree,
  "worktree.merged": ClosedWorktree,
  "worktree.kept": ClosedWorktree,
  "worktree.removed": ClosedWorktree,

  "memory.saved": Memory,
  "memory.forgotten": Memory,
  "memory.proposed": Memory,
  "memory.rejected": Memory,

  "schedule.created": Named,
  "schedule.updated": Named,
  "schedule.deleted": Named,
  "schedule.paused": Named,
  "schedule.resumed": Named,
  "schedule.fired": Firing,
  "schedule.skipped": Firing.extend({ reason: text }),

  "mcp.connected": ServerStatus,
  "mcp.needs_auth": ServerStatus,
  "mcp.failed": ServerStatus,
  "mcp.tools_changed": z.object({ server: text, tools: count }),
  "mcp.tool_left_out": z.object({ server: text, tool: text, reason: text }),
  "mcp.over_limit": z.object({ server: text, left_out: count, reason: text }),

  "delivery.failed": z.object({
    kind: text.describe("webhook, tool, slack, or the name of another channel."),
    error: text,
    url: text.optional(),
    tool: text.optional(),
    channel: text.optional(),
    event_id: text.optional(),
    event_type: text.optional(),
    dropped: count.optional().describe("How many waiting events were dropped at once."),
  }),
};

/** The events that are streamed to watchers, and never stored. */
const LIVE_EVENT_DATA = {
  "text.delta": z.object({
    text,
    message_id: text.optional().describe("The same for all the text of one model response."),
    offset: count.optional().describe("How many UTF-16 units of the message come before this text."),
  }),
  "text.end": z.object({
    message_id: text,
    discarded: z.boolean().describe("The response failed or was refused, so its text should be withdrawn."),
  }),
  "tool.progress": z.object({ call_id: text, tool: text, text }),
};

export type EventType = keyof typeof EVENT_DATA;
export type EventData = { [Type in EventType]: z.infer<(typeof EVENT_DATA)[Type]> };
type LiveEventType = keyof typeof LIVE_EVENT_DATA;
export type LiveEventData = { [Type in LiveEventType]: z.infer<(typeof LIVE_EVENT_DATA)[Type]> };

/** An event's type with its data, so that checking the one narrows the other. */
export type EventBody<Type extends EventType = EventType> = {
  [One in Type]: { type: One; data: EventData[One] };
}[Type];

export type LiveEventBody = {
  [One in LiveEventType]: { type: One; data: LiveEventData[One] };
}[LiveEventType];

/** Logs an event. */
export type Emit = <Type extends EventType>(type: Type, data: EventData[Type]) => void;

/** What can follow `subject` and a dot: `EventOf<"subagent">` is "started" or "ended". */
export type EventOf<Subject extends string, Type = EventType> = Type extends `${Subject}.${infer What}`
  ? What
  : never;
