import * as z from "zod";
import { dispatcherOf } from "../../platform/dispatcher.ts";
import { Identity } from "../../records/identity.ts";
import { PageQuery } from "../../records/page.ts";
import { ApiKey, NewKey } from "../../records/tenants.ts";
import { createKey, deleteKey, listKeys } from "../../store/keys.ts";
import { authenticate, isAdminWithoutTenant } from "../auth.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { IdPath } from "../queries.ts";
import { guardedBy, json, noContent, pageOf, type Route, tenantRoute } from "../route.ts";

/** Admits any API key, and the admin token with or without a tenant. */
const identityRoute = guardedBy<{ identity: Identity }>({
  access: "key",
  prefix: "/v1",
  async admit({ env, request }) {
    if (await isAdminWithoutTenant(env, request)) {
      return { identity: { name: "admin", tenant: null, scopes: ["manage"], teams: null, is_admin: true } };
    }
    const { name, tenant, scopes, teams, isAdmin = false } = (await authenticate(env, request, null)).caller;
    return { identity: { name, tenant, scopes, teams, is_admin: isAdmin } };
  },
});

export const keyRoutes: Route[] = [
  identityRoute({
    method: "GET",
    path: "/me",
    summary: "Say who is calling, and what the key may do",
    replies: { 200: Identity },
    handle: async ({ identity }) => json(identity),
  }),
  // Only a manage key without teams gets this far, so no key can make one stronger than itself.
  tenantRoute({
    method: "POST",
    path: "/keys",
    summary: "Make a key",
    body: jsonBody(NewKey),
    replies: { 201: ApiKey.extend({ key: z.string().describe("Shown once.") }) },
    handle: async ({ env, tenant, body }) => json(await createKey(env.DB, tenant, body), 201),
  }),
  tenantRoute({
    method: "GET",
    path: "/keys",
    summary: "List keys",
    query: PageQuery,
    replies: { 200: pageOf(ApiKey) },
    handle: async ({ env, tenant, query }) => json(await listKeys(env.DB, tenant, query)),
  }),
  tenantRoute({
    method: "DELETE",
    path: "/keys/{id}",
    summary: "Delete a key, which stops at once",
    params: IdPath,
    replies: { 204: null },
    async handle({ env, tenant, params }) {
      const kind = await deleteKey(env.DB, tenant, params.id);
      // A key that is gone already is revoked too, so that repeating a request which failed here disconnects its runners.
      if (kind !== "api") await dispatcherOf(env, { tenant }).revokeKey(params.id);
      if (kind === null) throw notFound("key", params.id);
      return noContent();
    },
  }),
];
