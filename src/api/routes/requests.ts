import * as z from "zod";
import type { UserToken } from "../../records/chat.ts";
import { PageQuery } from "../../records/page.ts";
import {
  Decision,
  isQuestionForUser,
  PendingRequest,
  RequestRecord,
  RequestStatus,
} from "../../records/requests.ts";
import { listPendingRequests } from "../../store/pending-requests.ts";
import { Refusal } from "../../util/errors.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { nullIfNotFound, type TeamHandle } from "../objects.ts";
import { IdPath, ListQuery } from "../queries.ts";
import { anyTenantRoute, json, pageOf, type Route, teamRoute } from "../route.ts";
import { findJobOfToken, nameOfUser, userRoute } from "../user-route.ts";

export const requestRoutes: Route[] = [
  anyTenantRoute({
    method: "GET",
    path: "/requests",
    summary: "List the pending requests of all of a tenant's teams, or for the admin, of all tenants",
    query: PageQuery.extend({
      status: z
        .literal("pending", "Across teams, only pending requests are listed. Ask a team for others.")
        .optional(),
    }),
    replies: { 200: pageOf(PendingRequest) },
    handle: async ({ env, tenant, query }) => json(await listPendingRequests(env.DB, tenant, query)),
  }),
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
  userRoute({
    method: "POST",
    path: "/requests/{id}/decision",
    summary:
      "Approve, reject or answer a request. 409 once it is settled. A token can only answer a question to its user",
    scope: "decide",
    params: IdPath,
    body: jsonBody(Decision),
    replies: { 200: RequestRecord },
    async handle({ caller, token, team, params: { id }, body }) {
      if (caller) return json(await team.once((it) => it.decideRequest(id, body, caller.name)));
      return json(await answerAsUser(team, token, id, body));
    },
  }),
];

async function answerAsUser(
  team: TeamHandle,
  token: UserToken,
  id: string,
  { answer }: Decision,
): Promise<Pick<RequestRecord, "id" | "status">> {
  const request = await nullIfNotFound(team.retrying((it) => it.readRequest(id)));
  if (!request || !(await findJobOfToken(team, token, request.job_id))) throw notFound("request", id);
  if (!isQuestionForUser(request) || answer === undefined)
    throw new Refusal(
      "forbidden",
      "A token can only give an `answer` to a question that was put to its user.",
    );
  const { status } = await team.once((it) => it.decideRequest(id, { answer }, nameOfUser(token.user)));
  return { id, status };
}
