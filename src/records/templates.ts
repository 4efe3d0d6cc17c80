import * as z from "zod";
import { JsonObject } from "../util/json.ts";
import { KB } from "../util/limits.ts";
import { byteLength, byteSize } from "../util/text.ts";
import { Name } from "./ids.ts";

export const TEMPLATE_LIMITS = {
  /** A team's variables are stored in its row in D1, and publishing reads those of every team. */
  variablesBytes: 64 * KB,
  /** Keeps the error that lists every missing variable to a readable size. */
  variables: 100,
  /** Keeps the list small, because each step of a rollout reads it. */
  tenantsPerRollout: 1000,
  /** Enough to see what the failures have in common, while the reply stays small. */
  listedFailures: 1000,
} as const;

const VariableName = z
  .string()
  .regex(/^[A-Za-z][A-Za-z0-9_-]{0,63}$/, "Use up to 64 letters, digits, _ or -, starting with a letter.");

const Variable = z.strictObject({ default: z.string().optional(), description: z.string().optional() });

/** What a template declares. `shop:` with nothing after it declares a variable with no default. */
export const Variables = z
  .record(VariableName, Variable.nullable())
  .refine(
    (variables) => Object.keys(variables).length <= TEMPLATE_LIMITS.variables,
    `A template has at most ${TEMPLATE_LIMITS.variables} variables.`,
  );
export type Variables = z.infer<typeof Variables>;

/** A template as it is written: a team file with one more key. */
export const TemplateFile = z.looseObject({ variables: Variables.nullish() });

/** A team file that follows a template. It has no settings of its own. */
export const FollowerFile = z
  .strictObject({
    $schema: z.string().optional().describe("For editors. Kumi ignores it."),
    template: Name,
    variables: z
      .record(VariableName, z.string())
      .refine(
        (values) => byteLength(JSON.stringify(values)) <= TEMPLATE_LIMITS.variablesBytes,
        `A team's variables hold at most ${byteSize(TEMPLATE_LIMITS.variablesBytes)} in all. Put longer text in a file.`,
      )
      .nullish(),
  })
  .meta({ id: "FollowerFile" });
export type FollowerFile = z.infer<typeof FollowerFile>;

export const TemplateVersion = z
  .object({
    name: z.string(),
    version: z.number(),
    variables: Variables,
    config: JsonObject.describe("The rest of the file, with each ${var:NAME} still in place."),
    created_at: z.string(),
  })
  .meta({ id: "TemplateVersion" });
export type TemplateVersion = z.infer<typeof TemplateVersion>;

/** A team that cannot take a version, and why. */
export const TeamFailure = z
  .object({ tenant: z.string(), team: z.string(), message: z.string() })
  .meta({ id: "TeamFailure" });
export type TeamFailure = z.infer<typeof TeamFailure>;

export const PublishedTemplate = z
  .object({
    name: z.string(),
    version: z.number().describe("After a dry run, the newest that is stored: 0 if there is none."),
    dry_run: z.boolean(),
    warnings: z.array(z.string()),
    misfits: z.array(TeamFailure).describe("The teams whose variables do not fit this version."),
  })
  .meta({ id: "PublishedTemplate" });
export type PublishedTemplate = z.infer<typeof PublishedTemplate>;

export const TemplateSummary = z
  .object({
    name: z.string(),
    version: z.number().describe("The newest that was published."),
    current_version: z.number().describe("The last that was rolled out to all, which new teams get."),
    teams: z.number(),
    created_at: z.string(),
  })
  .meta({ id: "TemplateSummary" });
export type TemplateSummary = z.infer<typeof TemplateSummary>;

/** How one version is doing. A job counts, once it has ended, for the version under which it opened. */
export const VersionFigures = z.object({
  version: z.number(),
  teams: z.number(),
  jobs: z.object({
    completed: z.number(),
    incomplete: z.number(),
    failed: z.number(),
    cancelled: z.number(),
  }),
  usd_per_job: z.number().nullable(),
  seconds_per_job: z.number().nullable(),
  created_at: z.string(),
});
export type VersionFigures = z.infer<typeof VersionFigures>;

export const Template = TemplateSummary.extend({ versions: z.array(VersionFigures) }).meta({
  id: "Template",
});
export type Template = z.infer<typeof Template>;

/** With neither `percent` nor `tenants`, it goes to all. With both, it goes to the teams that either picks. */
export const NewRollout = z.strictObject({
  version: z.number().int().positive(),
  percent: z.number().min(0).max(100).optional(),
  tenants: z.array(Name).min(1).max(TEMPLATE_LIMITS.tenantsPerRollout).optional(),
});
export type NewRollout = z.infer<typeof NewRollout>;

export const RolloutSummary = z
  .object({
    id: z.string(),
    template: z.string(),
    version: z.number(),
    percent: z.number(),
    tenants: z.array(z.string()),
    status: z.enum(["running", "completed", "superseded"]),
    total: z.number().describe("The teams that it picked when it began."),
    updated: z.number().describe("The teams that it has moved to the version."),
    unchanged: z.number().describe("The teams that had the version already."),
    failed_count: z.number(),
    created_at: z.string(),
    updated_at: z.string(),
  })
  .meta({ id: "RolloutSummary" });
export type RolloutSummary = z.infer<typeof RolloutSummary>;

export const Rollout = RolloutSummary.extend({ failed: z.array(TeamFailure) }).meta({ id: "Rollout" });
export type Rollout = z.infer<typeof Rollout>;

/** Asks for the step of a rollout that follows `position`. */
export const QueuedRolloutStep = z.object({
  type: z.literal("rollout"),
  id: z.string(),
  position: z.number(),
});
export type QueuedRolloutStep = z.infer<typeof QueuedRolloutStep>;
