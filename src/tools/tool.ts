import * as z from "zod";
import type { Env } from "../platform/env.ts";
import type { Emit } from "../records/event-types.ts";
import type { TeamIdentity } from "../records/ids.ts";
import type { JobContext } from "../records/jobs.ts";
import type { MemberProfile } from "../records/members.ts";
import type { WorkspaceAccess } from "../records/permissions.ts";
import type { RunWaiter } from "../records/rpc/runners.ts";
import type { Operation, TaskToComplete } from "../records/rpc/teammate.ts";
import type { WorkspaceApi } from "../records/rpc/workspace.ts";
import type { Secrets } from "../records/secrets.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import type { CallTraits, CapabilityRoute, MemberContext, ToolOutput } from "../records/tools.ts";
import type { Result } from "../util/errors.ts";
import { isJsonObject, type JsonObject } from "../util/json.ts";
import { explainIssues } from "../util/problems.ts";
import type { CallContext } from "./pipeline/headers.ts";

/** What one call can ask of its Team. A refusal is thrown as a Refusal. */
export interface TeamLink {
  /** Applied once for this call, however often the call is run. Returns Team's answer in words. */
  operate(operation: Operation): Promise<string>;
  /** Null if the member could not complete that task, in which case `operate` says why. */
  taskToComplete(id: string | null): Promise<TaskToComplete | null>;
  /** The id of the task that an id or key names. */
  taskId(reference: string): Promise<string>;
  readOutput(id: string, offset: number): Promise<string>;
}

/** Everything that a handler may touch. */
export interface ToolUseContext {
  env: Env;
  identity: TeamIdentity;
  config: TeamConfig;
  profile: MemberProfile;
  job: JobContext;
  /** Read it; change it only by returning modifiers. */
  member: Readonly<MemberContext>;
  secrets: Secrets;
  team: TeamLink;
  /** The team's workspace. If it does not answer, its methods throw Unreachable. */
  workspace: WorkspaceApi;
  access: WorkspaceAccess;
  /** Made by Kumi, and the same when a call runs again after a crash. */
  callId: string;
  intent: string | null;
  /** What was approved, if the call has a `pin`. The handler must do no more than this. */
  pinned: JsonObject | null;
  /** Whether the call runs as a runtime task, where it may take its time. */
  detached: boolean;
  call: CallContext;
  /** `Idempotency-Key` and `Kumi-Context`, for a call to the outside. */
  headers: Record<string, string>;
  /** Aborts when the job is cancelled, or the member or runtime task is stopped. */
  signal: AbortSignal;
  /** How the call waits for a runner. Absent where nothing could wake it. */
  waiter?: RunWaiter | undefined;
  /** For a repeatable call that is about to do something unrepeatable: after a crash its outcome is unknown. */
  cannotRepeat(): void;
  /** Logs an event of this member and job. */
  emit: Emit;
  /** Adds dollars to the job's cost, once for this call however often it is made. Usage lists `item` like a model. */
  charge(item: string, usd: number): void;
  /** Streams a `tool.progress` event. */
  progress(text: string): void;
  /** The access that a shell command would have if `lineage` ran it here. Throws if they could not run it. */
  accessOf(lineage: string[], command: string): WorkspaceAccess;
  /** Runs the `task_completed` hooks, and throws if one blocks. */
  confirmCompletion(task: JsonObject, result: string | null): Promise<void>;
}

/** A call whose input has been validated. */
export interface PreparedCall {
  traits: CallTraits;
  /** The input as the tool will take it, with its defaults and its spelling made standard. */
  normalized?: unknown;
  /**
   * A Refusal, or any other error, becomes a failed result that the model reads. Only Unreachable
   * does not: it leaves the outcome open, as a crash does.
   */
  run(context: ToolUseContext): Promise<ToolOutput>;
  /**
   * What the call would do now that its input does not say, such as the commit of a push. It is shown to
   * whoever approves the call, and asked again before the call runs. It must change nothing.
   */
  pin?(context: ToolUseContext): Promise<JsonObject | null>;
}

export interface Tool {
  name: string;
  description: string;
  input_schema: JsonObject;
  route: CapabilityRoute;
  /** Kept whatever the member's `tools` list says. */
  essential: boolean;
  /** What its MCP server says about using its tools, framed for the prompt. The same for all tools of one server. */
  instructions?: string;
  /** Its input and result are kept out of events. */
  private?: boolean;
  /** Set on those of Kumi's own tools that plan mode denies whatever their input. */
  always_changes?: boolean;
  /** Whether this member gets the tool at all. */
  offered(holder: ToolHolder): boolean;
  prepare(input: JsonObject, config: TeamConfig): Result<PreparedCall>;
}

export type ToolHolder = Pick<ToolUseContext, "env" | "config" | "profile">;

/** Each tool that a member has, by the name that the model calls it. */
export type ToolDispatchMap = ReadonlyMap<string, Tool>;

interface NativeTool<Input> {
  name: string;
  description: string;
  input: z.ZodType<Input>;
  traits: CallTraits | ((input: Input, config: TeamConfig) => CallTraits);
  essential?: boolean;
  private?: boolean;
  /** Needed only where `traits` is a function. */
  always_changes?: boolean;
  offered?(holder: ToolHolder): boolean;
  pin?(input: Input, context: ToolUseContext): Promise<JsonObject | null>;
  /** A plain string is a successful result. It should open with its state in words: "Saved 3 lines to…". */
  run(input: Input, context: ToolUseContext): Promise<ToolOutput | string> | ToolOutput | string;
}

/** Makes one of Kumi's own tools from its schema, safety and handler. */
export function defineTool<Input>(tool: NativeTool<Input>): Tool {
  let schema: JsonObject | undefined;
  return {
    name: tool.name,
    description: tool.description,
    get input_schema(): JsonObject {
      schema ??= schemaForModel(tool.input);
      return schema;
    },
    route: { source: "native", target: tool.name },
    essential: tool.essential ?? false,
    private: tool.private,
    always_changes: typeof tool.traits === "function" ? tool.always_changes : tool.traits.effect === "change",
    offered: tool.offered ?? (() => true),
    prepare(rawInput, config) {
      const parsed = tool.input.safeParse(rawInput);
      if (!parsed.success) return invalidInput(explainIssues(parsed.error));
      const input = parsed.data;
      const traits = typeof tool.traits === "function" ? tool.traits(input, config) : tool.traits;
      const run = async (context: ToolUseContext): Promise<ToolOutput> => {
        const output = await tool.run(input, context);
        return typeof output === "string" ? { text: output } : output;
      };
      return { ok: true, value: { traits, normalized: input, run, pin: tool.pin?.bind(tool, input) } };
    },
  };
}

export function invalidInput(problems: string[]): Result<never> {
  const message = `The input is not valid. ${problems.join(" ")} Correct it and call again.`;
  return { ok: false, error: { code: "invalid_request", message } };
}

/** Whether a tool has a field named `intent` itself. For any other tool, Kumi adds that field and strips it again. */
export function hasOwnIntent({ input_schema: { properties } }: Tool): boolean {
  return isJsonObject(properties) && "intent" in properties;
}

/** For `offered`: a subagent has no mail, board or requests, and cannot delegate. */
export function teammatesOnly({ profile }: ToolHolder): boolean {
  return profile.subagent === null;
}

/** Left out of schemas to save tokens. A sensible call never meets these bounds, and a refusal states them. */
const UNSTATED = [
  "minLength",
  "maxLength",
  "minItems",
  "maxItems",
  "minimum",
  "exclusiveMinimum",
  "maximum",
  "propertyNames",
] as const;

function schemaForModel(input: z.ZodType): JsonObject {
  const { $schema: _, ...schema } = z.toJSONSchema(input, {
    io: "input",
    override({ jsonSchema, path }) {
      for (const keyword of UNSTATED) delete jsonSchema[keyword];
      if (jsonSchema.additionalProperties === false) delete jsonSchema.additionalProperties;
      if (jsonSchema.type === "object") delete jsonSchema.default;
      // A pattern helps where the model makes a name up. Elsewhere it repeats a name that it was given.
      if (path.at(-1) !== "name") delete jsonSchema.pattern;
    },
  });
  return schema;
}
