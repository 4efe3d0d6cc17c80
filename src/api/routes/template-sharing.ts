import * as z from "zod";
import { BundleUpload, checkedFiles } from "../../records/bundles/files.ts";
import { SkillRecord } from "../../records/bundles/skills.ts";
import { Name } from "../../records/ids.ts";
import { templateOwner } from "../../records/shared-names.ts";
import { SecretRecord, SecretValue } from "../../records/tenants.ts";
import { saveBundle } from "../../store/bundles.ts";
import { saveSecret } from "../../store/secrets.ts";
import { reserveOwner } from "../../store/templates.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { parseInput } from "../../util/problems.ts";
import { requireAdmin } from "../auth.ts";
import { jsonBody } from "../body.ts";
import { guardedBy, json, type Route } from "../route.ts";
import { refuseExposure } from "../templates/publish.ts";
import { BundlePath, readSkillUpload, storedBundleRoutes } from "./bundles.ts";
import { SecretPath, storedSecretRoutes } from "./secrets.ts";

export const TemplatePath = z.object({ template: Name });

/** Admits the admin, who then acts as the hidden tenant that holds the template's secrets and skills. */
const sharingRoute = guardedBy({
  access: "admin",
  prefix: "/v1/templates/{template}",
  async admit({ env, request, segments }) {
    await requireAdmin(env, request);
    const { template } = parseInput(TemplatePath, segments);
    return { template, tenant: templateOwner(template) };
  },
});

/** The secrets and skills that a template shares with its teams. They may be set before it is published. */
export const templateSharingRoutes: Route[] = [
  sharingRoute({
    method: "PUT",
    path: "/secrets/{name}",
    summary: "Set a secret for a template's teams. No tenant can read it",
    params: SecretPath,
    body: jsonBody(SecretValue),
    replies: { 200: SecretRecord, 201: SecretRecord },
    async handle({ env, template, tenant, params: { name }, body }) {
      await refuseExposure(env, template, name);
      await reserveOwner(env.DB, template);
      const { secret, created } = await saveSecret(env, tenant, name, body.value);
      return json(secret, created ? 201 : 200);
    },
  }),
  ...storedSecretRoutes(sharingRoute),
  sharingRoute({
    method: "PUT",
    path: "/skills/{name}",
    summary: "Upload a skill for a template's teams, or replace it whole",
    params: BundlePath,
    body: jsonBody(BundleUpload, INPUT_LIMITS.uploadBytes),
    replies: { 200: SkillRecord, 201: SkillRecord },
    async handle({ env, template, tenant, params: { name }, body }) {
      const files = checkedFiles(body);
      const contents = readSkillUpload(files, name);
      await reserveOwner(env.DB, template);
      const { record, created } = await saveBundle(env.DB, { tenant, kind: "skill", name }, files, contents);
      return json(record, created ? 201 : 200);
    },
  }),
  ...storedBundleRoutes(sharingRoute, "skill", SkillRecord),
];
