import { Decision, RequestRecord, RequestStatus } from "../../records/requests.ts";
import { jsonBody } from "../body.ts";
import { IdPath, ListQuery } from "../queries.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";

export const requestRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/requests",
    summary: "List requests: approvals, plans, shutdowns and questions",
    query: ListQuery.extend({ status: RequestStatus.optional() }),
    replies: { 200: pageOf(RequestRecord) },
    handle: async ({ team, query }) => json(await team.retrying((it) => it.listRequests(query))),
  }),
  teamRoute({
    method: "GET",
    path: "/requests/{id}",
    summary: "Read a request",
    params: IdPath,
    replies: { 200: RequestRecord },
    handle: async ({ team, params }) => json(await team.retrying((it) => it.readRequest(params.id))),
  }),
  teamRoute({
    method: "POST",
    path: "/requests/{id}/decision",
    summary: "Approve, reject or answer a request. 409 once it is settled",
    scope: "decide",
    params: IdPath,
    body: jsonBody(Decision),
    replies: { 200: RequestRecord },
    handle: async ({ caller, team, params, body }) =>
      json(await team.once((it) => it.decideRequest(params.id, body, caller.name))),
  }),
];
