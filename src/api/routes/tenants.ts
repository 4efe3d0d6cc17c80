import * as z from "zod";
import { Name } from "../../records/ids.ts";
import { PageQuery } from "../../records/page.ts";
import { Tenant, TenantChange } from "../../records/tenants.ts";
import { listTenants, readTenant, saveTenant } from "../../store/tenants.ts";
import { jsonBody } from "../body.ts";
import { eraseTenant } from "../erase.ts";
import { notFound } from "../errors.ts";
import { adminRoute, json, noContent, pageOf, type Route } from "../route.ts";

const TenantPath = z.object({ id: Name });

export const tenantRoutes: Route[] = [
  adminRoute({
    method: "PUT",
    path: "/tenants/{id}",
    summary: "Create a tenant with its first key, or change it",
    params: TenantPath,
    body: jsonBody(TenantChange),
    replies: {
      200: Tenant,
      201: Tenant.extend({ api_key: z.string().describe("A manage key, shown once.") }),
    },
    async handle({ env, params, body }) {
      const { tenant, api_key } = await saveTenant(env.DB, params.id, body);
      return api_key === null ? json(tenant) : json({ ...tenant, api_key }, 201);
    },
  }),
  adminRoute({
    method: "GET",
    path: "/tenants",
    summary: "List tenants",
    query: PageQuery,
    replies: { 200: pageOf(Tenant) },
    handle: async ({ env, query }) => json(await listTenants(env.DB, query)),
  }),
  adminRoute({
    method: "GET",
    path: "/tenants/{id}",
    summary: "Read a tenant",
    params: TenantPath,
    replies: { 200: Tenant },
    async handle({ env, params }) {
      const tenant = await readTenant(env.DB, params.id);
      if (!tenant) throw notFound("tenant", params.id);
      return json(tenant);
    },
  }),
  adminRoute({
    method: "DELETE",
    path: "/tenants/{id}",
    summary: "Erase a tenant and all that it has. Repeat it while it answers 202",
    params: TenantPath,
    replies: { 202: z.object({ status: z.literal("deleting"), message: z.string() }), 204: null },
    async handle({ env, params }) {
      if (await eraseTenant(env, params.id)) return noContent();
      return json(
        { status: "deleting", message: "The tenant has more teams to erase. Repeat this request." },
        202,
      );
    },
  }),
];
