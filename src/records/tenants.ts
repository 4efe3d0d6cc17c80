import * as z from "zod";
import { KB } from "../util/limits.ts";
import { byteLength, byteSize } from "../util/text.ts";
import { Name } from "./ids.ts";
import { MessageEnvelope } from "./mail.ts";
import { RequestRecord } from "./requests.ts";
import { TeamConfig } from "./team-file/config.ts";
import { Usage } from "./usage.ts";
import { TemplateUse } from "./versions.ts";

export const TENANT_LIMITS = {
  /** A member holds all of its tenant's secrets in memory, to redact them. */
  secrets: 500,
  secretBytes: 32 * KB,
  /** A key's teams are read on each of its requests. */
  teamsPerKey: 1000,
} as const;

export const Tenant = z
  .object({
    id: z.string(),
    name: z.string(),
    monthly_usd: z.number().nullable().describe("Null: the default cap, on the operator's Anthropic key."),
    created_at: z.string(),
  })
  .meta({ id: "Tenant" });
export type Tenant = z.infer<typeof Tenant>;

/** A field that is left out keeps its value. */
export const TenantChange = z.strictObject({
  name: z.string().trim().min(1).max(200).optional(),
  monthly_usd: z.number().nonnegative().nullable().optional(),
});
export type TenantChange = z.infer<typeof TenantChange>;

/** What a key may do besides reading. `manage` includes the other two. */
export const Scope = z.enum(["write", "decide", "manage"]);
export type Scope = z.infer<typeof Scope>;

/** A `runner` key can serve runs, and reach nothing else. */
const KeyKind = z.enum(["api", "runner"]);

export const NewKey = z
  .strictObject({
    name: z.string().trim().min(1).max(200).describe("Shown as `decided_by` on the key's decisions."),
    kind: KeyKind.optional().describe("Default: api."),
    scopes: z
      .array(Scope)
      .max(10)
      .optional()
      .describe("Required of an api key. Empty for one that only reads."),
    teams: z.array(Name).max(TENANT_LIMITS.teamsPerKey).nullish().describe("Default: every team."),
  })
  .refine(({ kind, scopes }) => kind === "runner" || scopes !== undefined, {
    path: ["scopes"],
    error: "This is required. Add it.",
  })
  .refine(({ kind, scopes, teams }) => kind !== "runner" || (!scopes?.length && !teams), {
    path: ["kind"],
    error: "A runner's key serves every team, and does nothing else. Leave out scopes and teams.",
  });
export type NewKey = z.infer<typeof NewKey>;

export const ApiKey = z
  .object({
    id: z.string(),
    name: z.string(),
    kind: KeyKind,
    scopes: z.array(Scope),
    teams: z.array(z.string()).nullable(),
    created_at: z.string(),
  })
  .meta({ id: "Key" });
export type ApiKey = z.infer<typeof ApiKey>;

export const SecretValue = z.strictObject({
  value: z
    .string()
    .min(1)
    .refine((value) => byteLength(value) <= TENANT_LIMITS.secretBytes, {
      error: `A secret holds at most ${byteSize(TENANT_LIMITS.secretBytes)}.`,
      params: { code: "too_large" },
    }),
});

export const SecretRecord = z
  .object({ name: z.string(), created_at: z.string(), updated_at: z.string() })
  .meta({ id: "Secret" });
export type SecretRecord = z.infer<typeof SecretRecord>;

export const TeamSummary = z
  .object({ name: z.string(), version: z.number(), created_at: z.string() })
  .meta({ id: "TeamSummary" });
export type TeamSummary = z.infer<typeof TeamSummary>;

export const TeamRecord = z
  .object({
    name: z.string(),
    version: z.number(),
    etag: z
      .string()
      .nullable()
      .describe("For If-Match. Null only after a dry run for a team that does not exist."),
    template: TemplateUse.nullable(),
    config: TeamConfig,
  })
  .meta({ id: "Team" });
export type TeamRecord = z.infer<typeof TeamRecord>;

export const AppliedTeam = TeamRecord.extend({
  version: z.number().describe("After a dry run, the version still in force: 0 if there is no such team."),
  dry_run: z.boolean(),
  warnings: z.array(z.string()),
}).meta({ id: "AppliedTeam" });
export type AppliedTeam = z.infer<typeof AppliedTeam>;

export const UsageGroup = z.enum(["tenant", "day", "team", "model", "user"]);
export type UsageGroup = z.infer<typeof UsageGroup>;

/** Totals, with the fields that they were grouped by. */
export const UsageTotal = Usage.extend({
  tenant: z.string().optional(),
  day: z.string().optional(),
  team: z.string().optional(),
  model: z.string().optional(),
  user: z.string().nullable().optional().describe("Null for the jobs that named no user."),
}).meta({ id: "UsageTotal" });
export type UsageTotal = z.infer<typeof UsageTotal>;

/** A request in a list across teams. A very long payload is cut to `{tool, truncated: true}`. */
export const PendingRequest = RequestRecord.extend({ tenant: z.string(), team: z.string() }).meta({
  id: "PendingRequest",
});
export type PendingRequest = z.infer<typeof PendingRequest>;

/** A piece of mail as an inbox lists it. */
export const UnreadMail = MessageEnvelope.extend({ timestamp: z.iso.datetime() }).meta({ id: "UnreadMail" });
export type UnreadMail = z.infer<typeof UnreadMail>;

export const DeadLetter = z
  .object({
    id: z.string(),
    type: z.string().nullable(),
    tenant: z.string().nullable(),
    team_id: z.string().nullable(),
    body: z.unknown(),
    created_at: z.string(),
  })
  .meta({ id: "DeadLetter" });
export type DeadLetter = z.infer<typeof DeadLetter>;

export const Rotation = z
  .object({
    rotated: z.number().describe("Values that this call encrypted again."),
    remaining: z.number().describe("Values still under SECRETS_KEY_PREVIOUS. Call again until it is 0."),
    unreadable: z.number().describe("Values that neither key opens. They must be set again."),
  })
  .meta({ id: "Rotation" });
export type Rotation = z.infer<typeof Rotation>;
