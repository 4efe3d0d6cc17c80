import * as z from "zod";
import type { Env } from "../../platform/env.ts";
import { PageQuery } from "../../records/page.ts";
import { UsageGroup, UsageTotal } from "../../records/usage.ts";
import { listTeamIds } from "../../store/teams.ts";
import { listUsage } from "../../store/usage.ts";
import { isoTime } from "../../util/text.ts";
import { teamHandle } from "../objects.ts";
import { anyTenantRoute, json, pageOf, type Route } from "../route.ts";

/** This many teams are asked for their latest totals. Any others report by themselves within a minute. */
const TEAMS_ASKED = 20;

const Day = z
  .union([z.iso.date("Write a day as 2026-12-25."), z.iso.datetime({ offset: true })])
  .transform((time) => isoTime(Date.parse(time)).slice(0, 10));

const UsageQuery = PageQuery.extend({
  from: Day.optional().describe("The first UTC day."),
  to: Day.optional().describe("The last UTC day."),
  group_by: z
    .string()
    .transform((list) => list.split(",").map((group) => group.trim()))
    .pipe(z.array(UsageGroup))
    .optional()
    .describe(
      "Any of tenant, day, team, model and user, with commas. Default: day,team,model, or for the admin, tenant.",
    ),
}).refine(({ from, to }) => !from || !to || from <= to, { path: ["to"], error: "Must not be before from." });

export const usageRoutes: Route[] = [
  anyTenantRoute({
    method: "GET",
    path: "/usage",
    summary: "Total tokens and cost",
    query: UsageQuery,
    replies: { 200: pageOf(UsageTotal) },
    async handle({ env, tenant, query }) {
      if (tenant !== null) await collectUsage(env, tenant);
      const group_by = query.group_by ?? (tenant === null ? ["tenant"] : ["day", "team", "model"]);
      return json(await listUsage(env.DB, tenant, { ...query, group_by }));
    },
  }),
];

/** Has teams write their latest totals to D1. One that does not answer is left a little behind, and fails nothing. */
async function collectUsage(env: Env, tenant: string): Promise<void> {
  const teamIds = await listTeamIds(env.DB, tenant, TEAMS_ASKED);
  await Promise.allSettled(teamIds.map((id) => teamHandle(env, id).once((team) => team.flushRecords())));
}
