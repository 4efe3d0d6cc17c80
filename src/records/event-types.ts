/** Every type of event that a team logs. Programs match on these, so none is ever renamed or removed. */
export const EVENT_TYPES = [
  "team.updated",

  "job.created",
  "job.replied",
  "job.needs_input",
  "job.completed",
  "job.incomplete",
  "job.failed",
  "job.cancelled",

  "member.spawned",
  "member.status",
  "member.declined",
  "subagent.started",
  "subagent.ended",

  "mail.sent",
  "mail.bounced",
  "notification.delivered",

  "model.completed",
  "query.continued",
  "context.compacted",
  "tool.started",
  "tool.finished",
  "hook.decided",
  "hook.failed",

  "task.created",
  "task.updated",
  "task.claimed",
  "task.released",
  "task.declined",
  "task.completed",
  "task.cancelled",

  "request.created",
  "request.approved",
  "request.rejected",
  "request.expired",
  "request.cancelled",

  "runtime_task.started",
  "runtime_task.completed",
  "runtime_task.failed",
  "runtime_task.killed",
  "runtime_task.timed_out",
  "runtime_task.interrupted",

  "worktree.created",
  "worktree.entered",
  "worktree.conflicted",
  "worktree.merged",
  "worktree.kept",
  "worktree.removed",

  "memory.saved",
  "memory.forgotten",
  "memory.proposed",
  "memory.rejected",

  "schedule.created",
  "schedule.updated",
  "schedule.deleted",
  "schedule.paused",
  "schedule.resumed",
  "schedule.fired",
  "schedule.skipped",

  "mcp.connected",
  "mcp.needs_auth",
  "mcp.failed",
  "mcp.tools_changed",
  "mcp.tool_left_out",
  "mcp.over_limit",

  "delivery.failed",
] as const;

export type EventType = (typeof EVENT_TYPES)[number];

/** What can follow `subject` and a dot: `EventOf<"hook">` is "decided" or "failed". */
export type EventOf<Subject extends string, Type = EventType> = Type extends `${Subject}.${infer What}`
  ? What
  : never;
