import { PageQuery } from "../../records/page.ts";
import { WorktreeRecord } from "../../records/workspace.ts";
import { callWithRetries } from "../objects.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";

export const worktreeRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/worktrees",
    summary: "List worktrees",
    query: PageQuery,
    replies: { 200: pageOf(WorktreeRecord) },
    handle: async ({ env, identity, query }) =>
      json(await callWithRetries(() => env.WORKSPACE.getByName(identity.team_id).listWorktrees(query))),
  }),
];
