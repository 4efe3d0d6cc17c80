import * as z from "zod";
import type { JsonObject } from "../util/json.ts";
import { HOUR, KB, MB, MINUTE, SECOND } from "../util/limits.ts";
import { Name } from "./ids.ts";
import { Credential, HeaderTemplates, SecretText, UrlTemplate } from "./secrets.ts";

export const MCP_LIMITS = {
  /** The team file's and the plugins' together. A first query lists them all at once. */
  servers: 40,
  /** A server's tools are sent with every model call: this is some 60,000 tokens. */
  catalogBytes: 256 * KB,
  /** All that one `tools` list selects. Some 100,000 tokens, which leaves a model's smallest window room to work. */
  memberBytes: 384 * KB,
  /** One tool's definition. It leaves room for the server's other tools. */
  toolBytes: 48 * KB,
  descriptionCharacters: 8000,
  /** They go into the prompt of each member that has one of the server's tools. */
  instructionCharacters: 8000,
  toolPages: 100,
  /** The most that a tool's output keeps, with room for its JSON. */
  answerBytes: 12 * MB,
  /** Of one result. Each stays in the history, and is sent again with every model call. */
  mediaBlocks: 10,
  errorCharacters: 500,
  /** For connecting, and for a whole listing. A first query waits this long at most. */
  connectMs: 10 * SECOND,
  /** The same for a stdio server, which may have to install itself. A longer `timeout_seconds` extends it. */
  startMs: MINUTE,
  /** A process that gets no call for this long is stopped, so that a job which waits for a person holds none. */
  idleMs: 10 * MINUTE,
  /** How long a call waits for a stdio server to finish its job's other calls. Each check is a query of D1. */
  turnWaitMs: 3 * MINUTE,
  /** Progress extends a call, but not past this: an alarm runs 15 minutes. */
  longestCallMs: 10 * MINUTE,
  /** Each progress report is a call to the team. After this many in one call, one a second is passed on. */
  progressBurst: 50,
  /** How long to wait for a server to end a session. That is optional, so it must not delay a result. */
  closeMs: SECOND,
  /** How long a list is fresh. A server's own `ttlMs` counts between the shortest and the longest. */
  freshMs: 5 * MINUTE,
  shortestFreshMs: MINUTE,
  longestFreshMs: HOUR,
  /** A stale list is refreshed after this pause, so as not to compete with the query's first model call. */
  refreshDelayMs: SECOND,
  /** How long a query waits for a server without tools whose retry is due. */
  retryWaitMs: 2 * SECOND,
  firstRetryMs: 2 * SECOND,
  longestRetryMs: 10 * MINUTE,
  /**
   * A server keeps its tools until this many listings in a row have failed, so that a short outage does not empty
   * the prompt cache.
   */
  failuresBeforeDrop: 3,
  /** Questions to a person in one call. A server that asks more is looping. */
  questionsPerCall: 10,
  /** How long a sign-in link works. A new one is made when half of that is left. */
  signInMs: 20 * MINUTE,
  /** Metadata, registrations and tokens are a few kilobytes. */
  oauthAnswerBytes: 128 * KB,
} as const;

const DEFAULT_TIMEOUT_SECONDS = 60;

const HTTP_KEYS = ["url", "auth", "client_id", "client_secret", "scope"] as const;
const STDIO_KEYS = ["args", "env"] as const;

const NO_NUL = [/^[^\0]*$/, "This cannot hold a NUL."] as const;
const ProcessText = SecretText.max(32_000).regex(...NO_NUL);

/** A server at a `url`, or a `command` that starts one on the team's runner. */
export const MCPServerConfig = z
  .strictObject({
    name: Name,
    url: UrlTemplate.optional(),
    headers: HeaderTemplates.default({}),
    auth: z.literal("oauth").optional().describe("The server is not called until a person has signed in."),
    client_id: z.string().min(1).max(2000).optional().describe("An OAuth client that you registered."),
    client_secret: Credential.max(2000).optional(),
    scope: z.string().min(1).max(2000).optional().describe("OAuth scopes. Default: those that it asks for."),
    command: z
      .string()
      .min(1)
      .max(4000)
      .regex(...NO_NUL)
      .optional()
      .describe(
        "The program of a stdio server. It runs on the team's runner, in the workspace, with no shell.",
      ),
    args: z.array(ProcessText).max(200).optional(),
    env: z
      .record(
        z.string().regex(/^[A-Za-z_]\w{0,199}$/, "Use letters, digits and _, as in API_TOKEN."),
        ProcessText,
      )
      .optional()
      .describe("Variables for a stdio server alone. They may hold secrets."),
    read_only: z
      .array(z.string())
      .default([])
      .describe("Globs on the server's own tool names. Any other tool asks for approval."),
    timeout_seconds: z
      .number()
      .positive()
      .max(MCP_LIMITS.longestCallMs / SECOND)
      .optional()
      .describe(`How long a call may go without an answer or progress. Default: ${DEFAULT_TIMEOUT_SECONDS}.`),
    disabled: z.boolean().optional(),
  })
  .superRefine((server, context) => {
    const refuse = (key: string, message: string): void =>
      context.addIssue({ code: "custom", path: [key], message });
    if (server.command === undefined) {
      if (server.url === undefined) refuse("url", "Give the server's url, or the command that starts it.");
      for (const key of STDIO_KEYS) if (server[key]) refuse(key, "This goes with a command. Remove it.");
      return;
    }
    const misplaced = "This is for an HTTP server. Remove it, or the command.";
    for (const key of HTTP_KEYS) if (server[key]) refuse(key, misplaced);
    if (Object.keys(server.headers).length > 0) refuse("headers", misplaced);
    if (server.command.includes("${")) refuse("command", "No variable is filled in here. Name the program.");
    if (/^[^\s/]+\s/.test(server.command))
      refuse("command", "Name only the program here, and put the rest in args.");
  });
export type MCPServerConfig = z.infer<typeof MCPServerConfig>;

export type StdioServerConfig = MCPServerConfig & { command: string };

export function isStdio(config: MCPServerConfig): config is StdioServerConfig {
  return config.command !== undefined;
}

export function timeoutOf({ timeout_seconds = DEFAULT_TIMEOUT_SECONDS }: MCPServerConfig): number {
  return timeout_seconds * SECOND;
}

/** The server's URL or its command line, as written. No secret is resolved. */
export function addressOf({ url, command, args = [] }: MCPServerConfig): string {
  return url ?? [command, ...args].join(" ");
}

/** The texts of a server's address and credentials, in which `${secret:NAME}` is filled in. */
export function templatesOf({ url = "", headers, args = [], env = {} }: MCPServerConfig): string[] {
  return [url, ...Object.values(headers), ...args, ...Object.values(env)];
}

/** State that a server keeps between requests: an `Mcp-Session-Id`, or a process on a runner. */
export interface Session {
  id: string;
  protocol_version: string;
  is_process: boolean;
}

export const ConnectionStatus = z.enum(["pending", "connected", "needs_auth", "failed", "disabled"]);
export type ConnectionStatus = z.infer<typeof ConnectionStatus>;

const LeftOutTool = z.object({ tool: z.string(), reason: z.string() });
export type LeftOutTool = z.infer<typeof LeftOutTool>;

/** What Kumi last learned of a server. No connection is open behind it. */
export const ConnectionState = z
  .object({
    name: z.string(),
    status: ConnectionStatus,
    needs_auth: z.boolean(),
    last_error: z.string().nullable(),
    auth_url: z.string().nullable().optional().describe("Where a person signs in. For manage keys only."),
    route: z.object({ source: z.enum(["mcp", "plugin"]), target: z.string() }),
    plugin: z.string().nullable(),
    config: MCPServerConfig,
    protocol_version: z.string().nullable(),
    tools: z.array(z.string()).describe("By the names that a model calls them."),
    left_out: z.array(LeftOutTool),
    checked_at: z.string().nullable(),
  })
  .meta({ id: "ConnectionState" });
export type ConnectionState = z.infer<typeof ConnectionState>;

/** A server's tool, under its own name, with a schema that the Messages API accepts. */
export interface ListedTool {
  name: string;
  description: string;
  input_schema: JsonObject;
}

/** What a server offers. Tools are sorted by name, so that the same offer gives the same prompt. */
export interface ServerCatalog {
  protocol_version: string;
  tools: ListedTool[];
  left_out: LeftOutTool[];
  has_resources: boolean;
  has_prompts: boolean;
  /** These two are missing from a catalog that release 0.1.0 stored. */
  has_sessions?: boolean;
  instructions?: string;
}
