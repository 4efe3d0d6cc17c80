import * as z from "zod";
import { Name } from "../../records/ids.ts";
import { PageQuery } from "../../records/page.ts";
import { TeamConfig } from "../../records/team-file/config.ts";
import { AppliedTeam, TeamRecord, TeamSummary } from "../../records/teams.ts";
import { FollowerFile } from "../../records/templates.ts";
import { TeamVersion } from "../../records/versions.ts";
import { listTeams } from "../../store/teams.ts";
import { draftFromFile, draftFromVersion } from "../apply/drafts.ts";
import { applyTeam, applyTeamFile, teamRecord } from "../apply/team.ts";
import { authenticate } from "../auth.ts";
import { jsonBody, yamlBody } from "../body.ts";
import { eraseTeam } from "../erase.ts";
import { IF_MATCH, requireMatch, withEtag } from "../etags.ts";
import { DryRunQuery, VersionNumber } from "../queries.ts";
import { admitKey, guardedBy, json, noContent, pageOf, type Route, teamNameIn, teamRoute } from "../route.ts";

/** Like `teamRoute`, for a team that need not exist yet. */
const teamNameRoute = guardedBy({
  access: "team",
  prefix: "/v1/teams/{team}",
  admit: (incoming, scope) => admitKey(incoming, scope, teamNameIn(incoming)),
});

/** Any key may read, and the handler shows it only its own teams. */
const ownTeamsRoute = guardedBy({
  access: "key",
  prefix: "/v1",
  admit: ({ env, request }) => authenticate(env, request, null),
});

export const teamRoutes: Route[] = [
  teamNameRoute({
    method: "PUT",
    path: "",
    summary: "Apply a team file, creating the team if it is new",
    params: z.object({ team: Name }),
    query: DryRunQuery,
    headers: IF_MATCH,
    body: yamlBody(z.union([TeamConfig, FollowerFile])),
    replies: { 200: AppliedTeam, 201: AppliedTeam },
    async handle({ env, request, caller, params, query, body }) {
      const { team, created } = await applyTeamFile(env, {
        caller,
        name: params.team,
        dry_run: query.dry_run,
        if_match: request.headers.get("if-match"),
        draft: (current) => draftFromFile(env, body, current),
      });
      return withEtag(json(team, created ? 201 : 200), team.etag);
    },
  }),
  ownTeamsRoute({
    method: "GET",
    path: "/teams",
    summary: "List the teams that the key reaches",
    query: PageQuery,
    replies: { 200: pageOf(TeamSummary) },
    handle: async ({ env, caller, query }) =>
      json(await listTeams(env.DB, caller.tenant, caller.teams, query)),
  }),
  teamRoute({
    method: "GET",
    path: "",
    summary: "Read a team's file, with its defaults filled in",
    replies: { 200: TeamRecord },
    async handle({ identity, team }) {
      const record = teamRecord(identity, await team.retrying((it) => it.readVersion()));
      return withEtag(json(record), record.etag);
    },
  }),
  teamRoute({
    method: "DELETE",
    path: "",
    summary: "Erase a team and all that it has",
    headers: IF_MATCH,
    replies: { 204: null },
    async handle({ env, request, identity, team }) {
      const ifMatch = request.headers.get("if-match");
      if (ifMatch !== null) {
        const { etag } = teamRecord(identity, await team.retrying((it) => it.readVersion()));
        requireMatch(ifMatch, etag, "team");
      }
      await eraseTeam(env, identity.team_id);
      return noContent();
    },
  }),
  teamRoute({
    method: "GET",
    path: "/versions",
    summary: "List the versions of a team's file, with who applied each",
    query: PageQuery,
    replies: { 200: pageOf(TeamVersion) },
    handle: async ({ team, query }) => json(await team.retrying((it) => it.listVersions(query))),
  }),
  teamRoute({
    method: "GET",
    path: "/versions/{version}",
    summary: "Read one version of a team's file",
    params: z.object({ version: VersionNumber }),
    replies: { 200: TeamVersion },
    handle: async ({ team, params }) => json(await team.retrying((it) => it.readVersion(params.version))),
  }),
  teamRoute({
    method: "POST",
    path: "/rollback",
    summary: "Apply an earlier version's file again, as a new version",
    query: DryRunQuery,
    headers: IF_MATCH,
    body: jsonBody(z.strictObject({ version: z.number().int().positive() })),
    replies: { 200: AppliedTeam },
    async handle({ env, request, caller, identity, team, query, body }) {
      const earlier = await team.retrying((it) => it.readVersion(body.version));
      const applied = await applyTeam(env, {
        caller,
        name: identity.team,
        dry_run: query.dry_run,
        if_match: request.headers.get("if-match"),
        draft: (current) => draftFromVersion(env, caller, earlier, current),
      });
      return withEtag(json(applied.team), applied.team.etag);
    },
  }),
];
