import * as z from "zod";
import { TeamConfig } from "./team-file/config.ts";
import { TemplateUse } from "./versions.ts";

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
