import type * as z from "zod";
import type { ChatMessage, MintedToken, NewToken } from "../records/chat.ts";
import type { SlackCheck } from "../records/diagnostics.ts";
import type { UnreadMail } from "../records/mail.ts";
import type { ConnectionState } from "../records/mcp.ts";
import type { NewMember, TeamMember, Thread } from "../records/members.ts";
import type { MemoryEntry, MemoryScope, MemoryWriteCandidate } from "../records/memory.ts";
import type { MemberPrompt, Message } from "../records/messages.ts";
import type { Page } from "../records/page.ts";
import type { Decision, RequestRecord, RequestStatus, RuntimeTaskState } from "../records/requests.ts";
import type { TeamStatus } from "../records/rpc/team.ts";
import type { Schedule, ScheduleConfig, ScheduleRun } from "../records/schedules.ts";
import type { NewTask, TaskEdit, TaskRecord, TaskStatus } from "../records/tasks.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import type { AppliedTeam, TeamRecord } from "../records/teams.ts";
import type { FollowerFile } from "../records/templates.ts";
import type { TeamVersion } from "../records/versions.ts";
import type { FileRecord, WorktreeRecord } from "../records/workspace.ts";
import { Events } from "./events.ts";
import {
  type Call,
  type ClientOptions,
  conditional,
  fileBody,
  filePath,
  Http,
  type PageOptions,
  type Preconditions,
  path,
} from "./http.ts";
import { Jobs } from "./jobs.ts";

type InThread = { thread?: string };
type Filter = PageOptions & InThread & { job_id?: string };
type InWorktree = InThread & { worktree?: string };
type IfMatch = Pick<Preconditions, "ifMatch">;
type ApplyOptions = IfMatch & { dry_run?: boolean };
type TaggedMemory = MemoryEntry & { etag: string };
type MemoryOwner = { member?: string; user?: string };
type NewMemory = MemoryOwner & IfMatch & { value: string; reason?: string };

/** Everything under `/v1/teams/{team}`. */
export class TeamClient {
  readonly name: string;
  /** For any route that has no method here. */
  readonly http: Http;
  readonly jobs: Jobs;
  readonly events: Events;

  constructor(options: ClientOptions, name: string) {
    this.name = name;
    this.http = new Http(options, path`/v1/teams/${name}`);
    this.jobs = new Jobs(this.http);
    this.events = new Events(this.http);
  }

  /** Creates or updates the team, from the text of a team file or from its value. */
  apply(
    file: string | z.input<typeof TeamConfig> | FollowerFile,
    options?: ApplyOptions,
  ): Promise<AppliedTeam> {
    return this.http.json("PUT", "", fileBody(file, conditional(options)));
  }

  /** Applies an earlier version's file again, as a new version. */
  rollback(version: number, options?: ApplyOptions): Promise<AppliedTeam> {
    return this.http.json("POST", "/rollback", { json: { version }, ...conditional(options) });
  }

  get(): Promise<TeamRecord> {
    return this.http.get("");
  }

  delete(options?: IfMatch): Promise<void> {
    return this.http.delete("", options);
  }

  status(query?: InThread): Promise<TeamStatus> {
    return this.http.get("/status", query);
  }

  readonly versions = {
    list: (query?: PageOptions): Promise<Page<TeamVersion>> => this.http.get("/versions", query),
    get: (version: number): Promise<TeamVersion> => this.http.get(`/versions/${version}`),
  };

  readonly threads = {
    list: (query?: PageOptions): Promise<Page<Thread>> => this.http.get("/threads", query),
    delete: (key: string): Promise<void> => this.http.delete("/threads", { thread: key }),
  };

  readonly tokens = {
    /** Mints a token for an end user's browser. */
    create: (json: z.input<typeof NewToken>): Promise<MintedToken> =>
      this.http.json("POST", "/tokens", { json }),
  };

  /** With a token as the client's key, the thread is the token's. */
  readonly chat = {
    /** The end of a conversation, as the AI SDK's UI messages. The cursor leads to older ones. */
    messages: (query?: Omit<PageOptions, "order"> & InThread): Promise<Page<ChatMessage>> =>
      this.http.get("/chat", query),
    /** The response's body is the reply, as the AI SDK's UI message stream. */
    send: (
      text: string,
      { thread, id = crypto.randomUUID() }: InThread & { id?: string } = {},
    ): Promise<Response> =>
      this.http.send("POST", "/chat", {
        json: { id: thread, message: { id, role: "user", parts: [{ type: "text", text }] } },
      }),
    /** The same for the reply that is being written. Its status is 204 if there is none. */
    resume: (thread = "main"): Promise<Response> => this.http.send("GET", path`/chat/${thread}/stream`),
  };

  readonly members = {
    list: (query?: PageOptions & InThread): Promise<Page<TeamMember>> => this.http.get("/members", query),
    get: (name: string, query?: InThread): Promise<TeamMember> =>
      this.http.get(path`/members/${name}`, query),
    add: (json: NewMember, query?: InThread): Promise<TeamMember> =>
      this.http.json("POST", "/members", { json, query }),
    stop: (name: string, query?: InThread): Promise<TeamMember> =>
      this.http.json("POST", path`/members/${name}/stop`, { query }),
    messages: (name: string, query?: PageOptions & InThread): Promise<Page<Message>> =>
      this.http.get(path`/members/${name}/messages`, query),
    inbox: (name: string, query?: PageOptions & InThread): Promise<Page<UnreadMail>> =>
      this.http.get(path`/members/${name}/inbox`, query),
    prompt: (name: string, query?: InThread): Promise<MemberPrompt> =>
      this.http.get(path`/members/${name}/prompt`, query),
  };

  readonly tasks = {
    list: (query?: Filter & { status?: TaskStatus }): Promise<Page<TaskRecord>> =>
      this.http.get("/tasks", query),
    get: (id: string): Promise<TaskRecord> => this.http.get(path`/tasks/${id}`),
    create: (json: NewTask, query?: InThread): Promise<TaskRecord> =>
      this.http.json("POST", "/tasks", { json, query }),
    edit: (id: string, json: TaskEdit): Promise<TaskRecord> =>
      this.http.json("PATCH", path`/tasks/${id}`, { json }),
  };

  readonly requests = {
    list: (query?: Filter & { status?: RequestStatus }): Promise<Page<RequestRecord>> =>
      this.http.get("/requests", query),
    get: (id: string): Promise<RequestRecord> => this.http.get(path`/requests/${id}`),
    decide: (id: string, json: Decision): Promise<RequestRecord> =>
      this.http.json("POST", path`/requests/${id}/decision`, { json }),
  };

  readonly runtimeTasks = {
    list: (query?: Filter): Promise<Page<RuntimeTaskState>> => this.http.get("/runtime-tasks", query),
    get: (id: string): Promise<RuntimeTaskState> => this.http.get(path`/runtime-tasks/${id}`),
    output: async (id: string): Promise<string> =>
      (await this.http.send("GET", path`/runtime-tasks/${id}/output`)).text(),
  };

  readonly files = {
    list: (query?: PageOptions & InWorktree & { prefix?: string }): Promise<Page<FileRecord>> =>
      this.http.get("/files", query),
    /** The response's body is the file. */
    read: (file: string, query?: InWorktree): Promise<Response> =>
      this.http.send("GET", filePath(file), { query }),
    write: (file: string, body: Call["body"], options?: InWorktree & Preconditions): Promise<FileRecord> =>
      this.http.json("PUT", filePath(file), { body, ...conditional(options) }),
    delete: (file: string, options?: InWorktree & Preconditions): Promise<void> =>
      this.http.delete(filePath(file), options),
  };

  readonly worktrees = {
    list: (query?: PageOptions & InThread): Promise<Page<WorktreeRecord>> =>
      this.http.get("/worktrees", query),
  };

  readonly memory = {
    list: (
      query?: PageOptions & MemoryOwner & { scope?: MemoryScope; q?: string },
    ): Promise<Page<MemoryEntry>> => this.http.get("/memory", query),
    get: (scope: MemoryScope, key: string, query?: MemoryOwner): Promise<TaggedMemory> =>
      this.http.get(path`/memory/${scope}/${key}`, query),
    save: (
      scope: MemoryScope,
      key: string,
      { value, reason, ...options }: NewMemory,
    ): Promise<TaggedMemory> =>
      this.http.json("PUT", path`/memory/${scope}/${key}`, {
        json: { value, reason },
        ...conditional(options),
      }),
    delete: (scope: MemoryScope, key: string, options?: MemoryOwner & IfMatch): Promise<void> =>
      this.http.delete(path`/memory/${scope}/${key}`, options),
    candidates: (query?: PageOptions): Promise<Page<MemoryWriteCandidate>> =>
      this.http.get("/memory-candidates", query),
    decide: (id: string, json: { approve: boolean }): Promise<MemoryWriteCandidate> =>
      this.http.json("POST", path`/memory-candidates/${id}/decision`, { json }),
  };

  readonly schedules = {
    list: (query?: PageOptions): Promise<Page<Schedule>> => this.http.get("/schedules", query),
    get: (name: string): Promise<Schedule> => this.http.get(path`/schedules/${name}`),
    save: (name: string, json: Omit<z.input<typeof ScheduleConfig>, "name">): Promise<Schedule> =>
      this.http.json("PUT", path`/schedules/${name}`, { json }),
    run: (name: string): Promise<ScheduleRun> => this.http.json("POST", path`/schedules/${name}/run`),
    pause: (name: string): Promise<Schedule> => this.http.json("POST", path`/schedules/${name}/pause`),
    resume: (name: string): Promise<Schedule> => this.http.json("POST", path`/schedules/${name}/resume`),
    delete: (name: string): Promise<void> => this.http.delete(path`/schedules/${name}`),
  };

  readonly slack = {
    /** Asks Slack whether it accepts the team's bot token. */
    check: (): Promise<SlackCheck> => this.http.json("POST", "/slack/check"),
  };

  readonly mcp = {
    list: (): Promise<Page<ConnectionState>> => this.http.get("/mcp"),
    refresh: (name: string): Promise<ConnectionState> => this.http.json("POST", path`/mcp/${name}/refresh`),
    signOut: (name: string): Promise<void> => this.http.delete(path`/mcp/${name}/auth`),
  };
}
