import * as z from "zod";
import { PageQuery } from "../../records/page.ts";
import { SecretName } from "../../records/secrets.ts";
import { SecretRecord, SecretValue } from "../../records/tenants.ts";
import { deleteSecret, listSecrets, saveSecret } from "../../store/secrets.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { json, noContent, pageOf, type Route, type RouteMaker, tenantRoute } from "../route.ts";

export const SecretPath = z.object({ name: SecretName });

export const secretRoutes: Route[] = [
  tenantRoute({
    method: "PUT",
    path: "/secrets/{name}",
    summary: "Set a secret. Its value never comes back",
    params: SecretPath,
    body: jsonBody(SecretValue),
    replies: { 200: SecretRecord, 201: SecretRecord },
    async handle({ env, tenant, params, body }) {
      const { secret, created } = await saveSecret(env, tenant, params.name, body.value);
      return json(secret, created ? 201 : 200);
    },
  }),
  ...storedSecretRoutes(tenantRoute),
];

/** The routes that list and delete the secrets of whichever tenant `route` grants: the caller's, or a template's. */
export function storedSecretRoutes(route: RouteMaker<{ tenant: string }>): Route[] {
  return [
    route({
      method: "GET",
      path: "/secrets",
      summary: "List the names of secrets",
      query: PageQuery,
      replies: { 200: pageOf(SecretRecord) },
      handle: async ({ env, tenant, query }) => json(await listSecrets(env.DB, tenant, query)),
    }),
    route({
      method: "DELETE",
      path: "/secrets/{name}",
      summary: "Delete a secret",
      params: SecretPath,
      replies: { 204: null },
      async handle({ env, tenant, params }) {
        if (!(await deleteSecret(env.DB, tenant, params.name))) throw notFound("secret", params.name);
        return noContent();
      },
    }),
  ];
}
