import * as z from "zod";
import { PageQuery } from "../../records/page.ts";
import {
  NewRollout,
  PublishedTemplate,
  Rollout,
  RolloutSummary,
  Template,
  TemplateFile,
  TemplateSummary,
  TemplateVersion,
} from "../../records/templates.ts";
import { listRollouts, readRollout } from "../../store/rollouts.ts";
import {
  deleteTemplate,
  listTemplates,
  readTemplate,
  readTemplateVersion,
  versionToFollow,
} from "../../store/templates.ts";
import { jsonBody, yamlBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { DryRunQuery, VersionNumber } from "../queries.ts";
import { adminRoute, json, noContent, pageOf, type Route } from "../route.ts";
import { publishTemplate } from "../templates/publish.ts";
import { startRollout } from "../templates/rollout.ts";
import { TemplatePath, templateSharingRoutes } from "./template-sharing.ts";

export const templateRoutes: Route[] = [
  adminRoute({
    method: "PUT",
    path: "/templates/{template}",
    summary: "Publish a template's next version. Only its first reaches teams without a rollout",
    params: TemplatePath,
    query: DryRunQuery,
    body: yamlBody(TemplateFile),
    replies: { 200: PublishedTemplate, 201: PublishedTemplate },
    async handle({ env, params, query, body }) {
      const { template, created } = await publishTemplate(env, {
        name: params.template,
        source: body,
        ...query,
      });
      return json(template, created ? 201 : 200);
    },
  }),
  adminRoute({
    method: "GET",
    path: "/templates",
    summary: "List templates",
    query: PageQuery,
    replies: { 200: pageOf(TemplateSummary) },
    handle: async ({ env, query }) => json(await listTemplates(env.DB, query)),
  }),
  adminRoute({
    method: "GET",
    path: "/templates/{template}",
    summary: "Read a template, with the teams, jobs, dollars and time of each version",
    params: TemplatePath,
    replies: { 200: Template },
    async handle({ env, params }) {
      const template = await readTemplate(env.DB, params.template);
      if (!template) throw notFound("template", params.template);
      return json(template);
    },
  }),
  adminRoute({
    method: "DELETE",
    path: "/templates/{template}",
    summary: "Delete a template, with its secrets and skills. 409 while a team follows it",
    params: TemplatePath,
    replies: { 204: null },
    async handle({ env, params }) {
      if (!(await deleteTemplate(env.DB, params.template))) throw notFound("template", params.template);
      return noContent();
    },
  }),
  adminRoute({
    method: "GET",
    path: "/templates/{template}/versions/{version}",
    summary: "Read one version of a template",
    params: TemplatePath.extend({ version: VersionNumber }),
    replies: { 200: TemplateVersion },
    async handle({ env, params: { template, version } }) {
      const found = await readTemplateVersion(env.DB, template, version);
      if (!found) throw notFound(`version ${version} of the template`, template);
      return json(found);
    },
  }),
  adminRoute({
    method: "POST",
    path: "/templates/{template}/rollouts",
    summary: "Move some or all of a template's teams to a version. An older version is a rollback",
    params: TemplatePath,
    body: jsonBody(NewRollout),
    replies: { 202: Rollout },
    async handle({ env, params, body }) {
      await requireTemplate(env.DB, params.template);
      return json(await startRollout(env, params.template, body), 202);
    },
  }),
  adminRoute({
    method: "GET",
    path: "/templates/{template}/rollouts",
    summary: "List a template's rollouts",
    params: TemplatePath,
    query: PageQuery,
    replies: { 200: pageOf(RolloutSummary) },
    async handle({ env, params, query }) {
      await requireTemplate(env.DB, params.template);
      return json(await listRollouts(env.DB, params.template, query));
    },
  }),
  adminRoute({
    method: "GET",
    path: "/templates/{template}/rollouts/{id}",
    summary: "Read a rollout's progress, and the teams that failed",
    params: TemplatePath.extend({ id: z.string() }),
    replies: { 200: Rollout },
    async handle({ env, params }) {
      const rollout = await readRollout(env.DB, params.template, params.id);
      if (!rollout) throw notFound("rollout", params.id);
      return json(rollout);
    },
  }),
  ...templateSharingRoutes,
];

async function requireTemplate(db: D1Database, name: string): Promise<void> {
  if ((await versionToFollow(db, name, null)) === null) throw notFound("template", name);
}
