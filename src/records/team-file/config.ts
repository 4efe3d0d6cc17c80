import * as z from "zod";
import { ToolInputSchema } from "../../util/json-schema.ts";
import { BoundedText, MemberName, Name, uniqueNames } from "../ids.ts";
import { TimeZone } from "../jobs.ts";
import { MCPServerConfig } from "../mcp.ts";
import { Role } from "../members.ts";
import { LEAD } from "../names.ts";
import { Permissions } from "../permissions.ts";
import { ScheduleConfig } from "../schedules.ts";
import { HeaderTemplates, UrlTemplate } from "../secrets.ts";
import { Ground, Label } from "../tasks.ts";
import { GitRemote } from "../workspace.ts";
import { HookConfig } from "./hooks.ts";
import { NetworkConfig } from "./network.ts";
import { AllowedOrigins } from "./origins.ts";
import { Providers } from "./providers.ts";
import { RunnerName, SandboxConfig } from "./runner.ts";
import { SlackConfig } from "./slack.ts";
import { TelemetryConfig } from "./telemetry.ts";
import { WebhooksConfig } from "./webhooks.ts";

const DEFAULT_MODEL = "claude-sonnet-5-6";

/** Set for the whole team, and overridden by each member. */
const sharedKeys = {
  model: z.string().trim().min(1).max(200).optional(),
  effort: z.enum(["low", "medium", "high", "xhigh", "max"]).optional(),
  fallback_model: z.string().trim().min(1).max(200).optional(),
  max_turns: z.number().int().positive().optional().describe("Model calls in one query."),
  tools: z
    .array(z.string().min(1))
    .optional()
    .describe("Globs. Mail, board, request and finish tools always stay."),
  runner: RunnerName.optional(),
};

const MemberConfig = z.strictObject({
  name: MemberName,
  role: Role.optional(),
  instructions: BoundedText.default(""),
  ...sharedKeys,
  may_claim: z
    .union([z.array(Label), z.literal("*")])
    .default([])
    .describe('Task labels, or "*". Tasks given to the member or its role always count.'),
  may_refuse: z.array(Ground).optional().describe("Default: every ground. `unsafe` always counts."),
  plan_approval: z.enum(["lead", "human"]).optional(),
});
type MemberConfig = z.infer<typeof MemberConfig>;

export const ToolName = z
  .string()
  .regex(/^[a-zA-Z0-9_-]{1,128}$/, "Use 1 to 128 letters, digits, _ or -.")
  .refine((name) => !name.startsWith("mcp__"), "Names that start with mcp__ belong to MCP servers.");

export const HttpToolConfig = z.strictObject({
  name: ToolName,
  description: z.string().max(20_000).default(""),
  input_schema: ToolInputSchema.default({ type: "object" }),
  url: UrlTemplate.refine(
    (url) => !/^https?:\/\/[^/?#]*(?<!\$)\{/i.test(url),
    "A {field} may stand in the path or query, but not in the host.",
  ),
  method: z
    .string()
    .toUpperCase()
    .pipe(z.enum(["GET", "POST", "PUT", "PATCH", "DELETE"]))
    .default("POST"),
  headers: HeaderTemplates.default({}),
  read_only: z.boolean().default(false),
  idempotent: z.boolean().default(false),
  timeout_seconds: z.number().positive().max(600).default(60),
});
export type HttpToolConfig = z.infer<typeof HttpToolConfig>;

export const DEFAULT_CONCURRENT_CALLS = 64;

const TeamLimits = z.strictObject({
  job_usd: z.number().positive().default(5),
  job_model_calls: z.number().int().positive().default(200),
  daily_usd: z.number().positive().default(50),
  concurrent_calls: z
    .number()
    .int()
    .positive()
    .max(1000)
    .optional()
    .describe(`Model calls in flight at once. Default: ${DEFAULT_CONCURRENT_CALLS}.`),
  members: z.number().int().positive().max(500).default(25),
  compact_at_tokens: z.number().int().min(1000).default(150_000),
  request_ttl_seconds: z.number().positive().max(31_536_000).default(86_400),
  retention_days: z.number().positive().max(36_500).default(90),
});

/** A team file, with its defaults filled in. */
export const TeamConfig = z
  .strictObject({
    $schema: z.string().optional().describe("For editors. Kumi ignores it."),
    ...sharedKeys,
    instructions: BoundedText.default("").describe("Shown to every member."),
    timezone: TimeZone.optional().describe("The zone in which members are told the time. Default: UTC."),
    members: z.array(MemberConfig).superRefine(uniqueNames).default([]),
    providers: Providers.optional().describe("Endpoints other than Anthropic's."),
    sandbox: SandboxConfig.optional(),
    workspace: z
      .enum(["shared", "per_thread"])
      .optional()
      .describe(
        "With per_thread, what a thread changes in the files is seen by that thread alone. Default: shared.",
      ),
    allowed_origins: AllowedOrigins.optional().describe("The web pages that may call this team's routes."),
    record: z.boolean().optional().describe("The default for each job's `record`."),
    permissions: Permissions.prefault({}),
    http_tools: z.array(HttpToolConfig).max(200).superRefine(uniqueNames).default([]),
    code_tools: z
      .array(ToolName)
      .max(200)
      .optional()
      .describe("Tools of the deployment's own Worker, by name."),
    mcp_servers: z.array(MCPServerConfig).max(20).superRefine(uniqueNames).default([]),
    hooks: z.array(HookConfig).max(50).default([]),
    skills: z.array(Name).max(200).default([]),
    plugins: z.array(Name).max(50).default([]),
    schedules: z.array(ScheduleConfig).max(500).superRefine(uniqueNames).default([]),
    webhooks: WebhooksConfig.prefault({}),
    slack: SlackConfig.optional(),
    telemetry: TelemetryConfig.optional(),
    network: NetworkConfig.prefault({}),
    git: z.array(GitRemote).max(50).default([]),
    limits: TeamLimits.prefault({}),
  })
  .superRefine((config, context) => {
    const count = configuredMembers(config).length;
    if (count <= config.limits.members) return;
    const message = `The team has ${count} members with its lead. Raise limits.members, or remove some.`;
    context.addIssue({ code: "custom", path: ["members"], message });
  })
  .meta({ id: "TeamConfig" });
export type TeamConfig = z.infer<typeof TeamConfig>;

export interface VersionedConfig {
  version: number;
  config: TeamConfig;
}

/** The members that the file gives every thread. The lead is one, whether or not it is written. */
export function configuredMembers(config: { members: MemberConfig[] }): MemberConfig[] {
  if (config.members.some((member) => member.name === LEAD)) return config.members;
  return [{ name: LEAD, instructions: "", may_claim: [] }, ...config.members];
}

export function memberConfig(config: TeamConfig, name: string): MemberConfig | undefined {
  return configuredMembers(config).find((member) => member.name === name);
}

type ModelSettings = Pick<MemberConfig, "effort" | "fallback_model" | "max_turns"> & { model: string };

/** A member's model settings: its own, else the team's. */
export function modelSettings(config: TeamConfig, name: string): ModelSettings {
  const own = memberConfig(config, name);
  return {
    model: own?.model ?? config.model ?? DEFAULT_MODEL,
    effort: own?.effort ?? config.effort,
    fallback_model: own?.fallback_model ?? config.fallback_model,
    max_turns: own?.max_turns ?? config.max_turns,
  };
}
