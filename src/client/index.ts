export type { ChatMessage, MintedToken, ReplyStatus } from "../records/chat.ts";
export type { Diagnostics, QueueProbe, SlackCheck } from "../records/diagnostics.ts";
export type { EventData, EventType } from "../records/event-types.ts";
export type { LiveEvent, TeamEvent } from "../records/events.ts";
export type { Identity } from "../records/identity.ts";
export type { Job, JobStatus, JobWarning, Wait } from "../records/jobs.ts";
export type { UnreadMail } from "../records/mail.ts";
export type { ConnectionState } from "../records/mcp.ts";
export type { TeamMember, Thread } from "../records/members.ts";
export type { MemoryEntry, MemoryWrite, MemoryWriteCandidate } from "../records/memory.ts";
export type { MemberPrompt, Message } from "../records/messages.ts";
export type { DeadLetter, Rotation } from "../records/operations.ts";
export type { Page } from "../records/page.ts";
export type { Recording } from "../records/recording.ts";
export type { Decision, PendingRequest, RequestRecord, RuntimeTaskState } from "../records/requests.ts";
export type { TeamStatus } from "../records/rpc/team.ts";
export type { RunnerRecord } from "../records/runners.ts";
export type { Schedule, ScheduleRun } from "../records/schedules.ts";
export type { TaskRecord } from "../records/tasks.ts";
export type { TeamConfig } from "../records/team-file/config.ts";
export type { AppliedTeam, TeamRecord, TeamSummary } from "../records/teams.ts";
export type {
  FollowerFile,
  NewRollout,
  PublishedTemplate,
  Rollout,
  RolloutSummary,
  TeamFailure,
  Template,
  TemplateSummary,
  TemplateVersion,
} from "../records/templates.ts";
export type { ApiKey, SecretRecord, Tenant } from "../records/tenants.ts";
export type { Usage, UsageTotal } from "../records/usage.ts";
export type { TeamVersion, TemplateUse } from "../records/versions.ts";
export type { FileRecord, WorktreeRecord } from "../records/workspace.ts";
export type { Problem } from "../util/errors.ts";
export type {
  RetryOptions,
  /** @deprecated Use `RetryOptions`. This is its name in release 0.1.0. */
  RetryOptions as Patience,
} from "./backoff.ts";
export type { BundleFiles } from "./collections.ts";
export { KumiError, type KumiErrorCode } from "./errors.ts";
export type { StreamEvent, StreamOptions } from "./events.ts";
export { type ClientOptions, listAll, type PageOptions, type Preconditions } from "./http.ts";
export { type CreateOptions, endsJob, type NewJob } from "./jobs.ts";
export { Kumi } from "./kumi.ts";
export type { TeamClient } from "./team.ts";
export type { TemplateClient } from "./templates.ts";
