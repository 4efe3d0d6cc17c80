import * as z from "zod";
import {
  BundleFile,
  type BundleFiles,
  type BundleKind,
  BundleUpload,
  bundlePath,
  checkedFiles,
} from "../../records/bundles/files.ts";
import { PluginRecord, readPlugin } from "../../records/bundles/plugins.ts";
import { readSkill, type SkillDetails, SkillRecord } from "../../records/bundles/skills.ts";
import { Name } from "../../records/ids.ts";
import { PageQuery } from "../../records/page.ts";
import { readBundleFile } from "../../store/bundle-files.ts";
import {
  type BundleContents,
  deleteBundle,
  listBundles,
  readBundle,
  saveBundle,
} from "../../store/bundles.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import {
  BYTES,
  binary,
  json,
  noContent,
  pageOf,
  type Route,
  type RouteMaker,
  tenantRoute,
} from "../route.ts";

export const BundlePath = z.object({ name: Name });

export const bundleRoutes: Route[] = [
  ...routesFor("skill", SkillRecord, readSkillUpload),
  ...routesFor("plugin", PluginRecord, readPlugin),
];

/** Parses a skill that was uploaded by itself, and not as part of a plugin. */
export function readSkillUpload(files: BundleFiles, name: string): BundleContents {
  const { header, warnings } = readSkill(files, "", name);
  const details: SkillDetails = { description: header.description, warnings };
  return { skills: [header], details };
}

/** The routes of one kind of bundle. `read` parses an upload, and so can refuse it before any of it is stored. */
function routesFor(
  kind: BundleKind,
  schema: z.ZodObject,
  read: (files: BundleFiles, name: string) => BundleContents,
): Route[] {
  return [
    tenantRoute({
      method: "PUT",
      path: `/${kind}s/{name}`,
      summary: `Upload a ${kind}, or replace it whole`,
      params: BundlePath,
      body: jsonBody(BundleUpload, INPUT_LIMITS.uploadBytes),
      replies: { 200: schema, 201: schema },
      async handle({ env, tenant, params: { name }, body }) {
        const files = checkedFiles(body);
        const { record, created } = await saveBundle(
          env.DB,
          { tenant, kind, name },
          files,
          read(files, name),
        );
        return json(record, created ? 201 : 200);
      },
    }),
    ...storedBundleRoutes(tenantRoute, kind, schema),
  ];
}

/** The routes that read and delete the bundles of whichever tenant `route` grants: the caller's, or a template's. */
export function storedBundleRoutes(
  route: RouteMaker<{ tenant: string }>,
  kind: BundleKind,
  schema: z.ZodObject,
): Route[] {
  const path = `/${kind}s/{name}`;
  return [
    route({
      method: "GET",
      path: `/${kind}s`,
      summary: `List ${kind}s`,
      query: PageQuery,
      replies: { 200: pageOf(schema) },
      handle: async ({ env, tenant, query }) => json(await listBundles(env.DB, { tenant, kind }, query)),
    }),
    route({
      method: "GET",
      path,
      summary: `Get a ${kind}, with the list of its files`,
      params: BundlePath,
      replies: { 200: schema.extend({ files: z.array(BundleFile) }) },
      async handle({ env, tenant, params: { name } }) {
        const bundle = await readBundle(env.DB, { tenant, kind, name });
        if (!bundle) throw notFound(kind, name);
        return json(bundle);
      },
    }),
    route({
      method: "GET",
      path: `${path}/files/{path*}`,
      summary: `Read one file of a ${kind}`,
      params: BundlePath.extend({ path: z.string().min(1) }),
      replies: { 200: BYTES },
      async handle({ env, tenant, params: { name, path: file } }) {
        const bytes = await readBundleFile(env.DB, { tenant, kind, name }, bundlePath(file));
        if (!bytes) throw notFound("file", `${name}/${file}`);
        return binary(bytes);
      },
    }),
    route({
      method: "DELETE",
      path,
      summary: `Delete a ${kind}. Teams that name it go on without it`,
      params: BundlePath,
      replies: { 204: null },
      async handle({ env, tenant, params: { name } }) {
        if (!(await deleteBundle(env.DB, { tenant, kind, name }))) throw notFound(kind, name);
        return noContent();
      },
    }),
  ];
}
