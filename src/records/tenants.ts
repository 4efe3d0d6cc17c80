import * as z from "zod";
import { KB } from "../util/limits.ts";
import { byteLength, byteSize } from "../util/text.ts";
import { Name } from "./ids.ts";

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
