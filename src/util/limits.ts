/** Units, and the limits that several folders share. A feature's own limits are beside its records. */

export const KB = 1024;
export const MB = 1024 * KB;
export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/** What a caller may send. */
export const INPUT_LIMITS = {
  bodyBytes: MB,
  webhookBodyBytes: 5 * MB,
  /** A file, skill or plugin. Calls between objects carry 32 MiB. */
  uploadBytes: 25 * MB,
  /** Deeper JSON can exhaust the stack of whatever walks it. */
  jsonDepth: 64,
  messageBytes: 256 * KB,
  /** Metadata travels in the Kumi-Context header, and servers cap headers near 16 KB. */
  metadataBytes: 8 * KB,
  threadKeyCharacters: 200,
  attachments: 20,
  pageSize: 1000,
  defaultPageSize: 100,
  /** A page ends early once it is this large, so that a list of big records fits in memory. */
  pageBytes: 8 * MB,
  waitSeconds: 300,
} as const;

/** What one team may hold open. */
export const TEAM_LIMITS = {
  openJobs: 1000,
  openTasks: 10_000,
  /** Keeps a task's briefing, which quotes each dependency's result, readable. */
  dependenciesPerTask: 200,
  /** Each needs a person's attention; a member that asks for more is looping. */
  pendingRequestsPerJob: 100,
  runtimeTasksPerMember: 10,
  /** The tenant's cap, in dollars, when it spends the operator's Anthropic key and has none of its own. */
  defaultMonthlyUsd: 500,
  /** Usage reaches D1, and other teams' usage comes back, at this pace: together under a minute. */
  usageSyncMs: 20 * SECOND,
} as const;

/** How much of a long text is kept, and how much a model sees at once. */
export const OUTPUT_LIMITS = {
  storedCharacters: 10 * MB,
  shownCharacters: 30_000,
  /** With its envelope, a notification fits one 128,000-byte Queue message whatever its characters. */
  notificationCharacters: 16_000,
  /** Events are read in bulk, so they quote only the start of a text. */
  eventCharacters: 2000,
  /** Of a call that succeeded. Nearly every step logs one, and the transcript has it too. */
  eventResultCharacters: 200,
} as const;

/** Bounds of the query loop. */
export const LOOP_LIMITS = {
  outputTokens: 32_000,
  outputTokenRecoveries: 3,
  failuresBeforeFallback: 3,
  firstRetryMs: SECOND,
  longestRetryMs: MINUTE,
  retryWindowMs: 30 * MINUTE,
  /** Pings are not promised while the model thinks, so only this much silence means a dead stream. */
  streamIdleMs: 5 * MINUTE,
  crashesInARow: 5,
  /** How long a step is retried while D1 or the workspace does not answer. */
  unreachableMs: 3 * MINUTE,
  /** A live context is held in memory, and copied for each request. Past this size it is compacted. */
  contextCharacters: 16 * MB,
  /** Mail read before one model call. The rest waits for the next. */
  mailCharactersAtOnce: 400_000,
  /** A Worker has six connections awaiting headers; more would only queue. */
  concurrentCalls: 6,
  subagentTurns: 50,
  /** Turns without a `todo_write` before unfinished todos are mentioned. */
  staleTodoTurns: 10,
} as const;

/** Bounds that come from Durable Objects. */
export const OBJECT_LIMITS = {
  /** A row holds 2 MB, and a UTF-16 unit takes up to three bytes. */
  chunkCharacters: 500_000,
  /** If an object dies, its work resumes after this long at most. */
  recoveryAlarmMs: 10 * SECOND,
  /** An alarm may run 15 minutes; a fresh one takes over long before. */
  alarmSliceMs: 2 * MINUTE,
  /** An invocation has 1,000 D1 queries and 10,000 subrequests; a fresh alarm takes over long before. */
  startsPerAlarm: 50,
  /** Queues keep a message 14 days at most, so an older id cannot come again. */
  seenIdsMs: 15 * DAY,
} as const;
