import type { Env } from "../../platform/env.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { checkTeamFile, teamFileFrom } from "../../records/team-file/read.ts";
import type { TeamVersion, TemplateUse } from "../../records/versions.ts";
import { versionToFollow } from "../../store/templates.ts";
import { type Problem, Refusal } from "../../util/errors.ts";
import { canonicalJson, isJsonObject } from "../../util/json.ts";
import { refusalOfFaults } from "../../util/problems.ts";
import type { YamlSource } from "../../util/yaml-source.ts";
import type { Caller } from "../auth.ts";
import { draftFromTemplate, draftOf } from "../templates/follow.ts";
import { TemplateResolver } from "../templates/resolve.ts";
import { teamFileSchema } from "./extensions.ts";

/** Where a team's next file comes from: a file that was sent, or an earlier version. */

/** A file that fits the schema, and has yet to be checked against its tenant and the deployment. */
export interface Draft {
  config: TeamConfig;
  template: TemplateUse | null;
  /** Adds the line and column to a problem, where those are known. */
  locate(problem: Problem): Problem;
}

export async function draftFromFile(
  env: Env,
  source: YamlSource,
  current: TeamVersion | null,
): Promise<Draft> {
  if (isJsonObject(source.value) && "template" in source.value) {
    return draftFromTemplate(env, source, current?.template ?? null);
  }
  const { config, is_blank, locate } = teamFileFrom(source, teamFileSchema(env));
  // A blank file is more often a failed upload than a wish to drop every member, rule and schedule.
  if (is_blank && current && canonicalJson(config) !== canonicalJson(current.config)) {
    throw new Refusal(
      "invalid_request",
      "The file is blank, and would drop all of the team's settings. If you mean that, write {} in it.",
    );
  }
  return { config, template: null, locate };
}

/**
 * The draft for a rollback. A version from a template is filled in again, so that it names only what is shared today.
 */
export async function draftFromVersion(
  env: Env,
  caller: Caller,
  { config, template }: TeamVersion,
  current: TeamVersion | null,
): Promise<Draft> {
  if (!current) throw new Refusal("not_found", "The team was deleted meanwhile.");
  if (!template) {
    // A file that an earlier release stored lacks the defaults of newer keys.
    const checked = checkTeamFile(config, teamFileSchema(env));
    if (!checked.ok) throw refusalOfFaults(checked.faults);
    return { config: checked.value, template, locate: (problem) => problem };
  }
  const { name, version } = template;
  const resolver = await TemplateResolver.load(env, name, version);
  const held = current.template?.name === name ? current.template.version : null;
  if (!caller.isAdmin && version !== held && version !== (await versionToFollow(env.DB, name, held))) {
    // The operator may have withdrawn that version, and it would still have the template's secrets.
    throw new Refusal(
      "forbidden",
      `That was version ${version} of the template ${name}, which only the operator can bring back. Apply its variables instead.`,
    );
  }
  return draftOf(resolver, template);
}
