import type { Env } from "../../platform/env.ts";
import { FollowerFile } from "../../records/templates.ts";
import type { TemplateUse } from "../../records/versions.ts";
import { readTemplateVersion, versionToFollow } from "../../store/templates.ts";
import { type Problem, Refusal } from "../../util/errors.ts";
import { locateIn, parseSource } from "../../util/parse-source.ts";
import { refusalOf } from "../../util/problems.ts";
import type { YamlSource } from "../../util/yaml-source.ts";
import type { Draft } from "../apply/drafts.ts";
import { TemplateResolver } from "./resolve.ts";

/** Turns a team file of `{template, variables}` into an ordinary one. `held` is what the team follows now. */
export async function draftFromTemplate(
  env: Env,
  source: YamlSource,
  held: TemplateUse | null,
): Promise<Draft> {
  const file = parseSource(FollowerFile, source);
  const [name, variables] = [file.template, file.variables ?? {}];
  try {
    const version = await versionToFollow(env.DB, name, held?.name === name ? held.version : null);
    if (version === null) {
      throw refusalOf([
        { path: "template", message: `There is no template ${name}. Ask the operator for its name.` },
      ]);
    }
    const resolver = await TemplateResolver.load(env, name, version);
    const kept = held?.name === name ? Object.keys(held.variables) : [];
    const unknown = await unknownVariables(env, name, Object.keys(variables), {
      declared: resolver.declared,
      kept,
    });
    if (unknown.length > 0) throw refusalOf(unknown);
    return draftOf(resolver, { name, version, variables });
  } catch (error) {
    if (!(error instanceof Refusal && error.details)) throw error;
    throw refusalOf(
      error.details.map((problem) => locateIn(source, problem)),
      error.code,
    );
  }
}

export function draftOf(resolver: TemplateResolver, template: TemplateUse): Draft {
  return { config: resolver.resolve(template.variables), template, locate: (problem) => problem };
}

/**
 * Returns a problem for each variable that the template does not know. A team may set one ahead of the rollout that
 * needs it, and may keep one that a rollout has dropped.
 */
async function unknownVariables(
  env: Env,
  template: string,
  given: string[],
  { declared, kept }: { declared: string[]; kept: string[] },
): Promise<Problem[]> {
  const undeclared = given.filter((name) => !declared.includes(name) && !kept.includes(name));
  if (undeclared.length === 0) return [];
  const coming = Object.keys((await readTemplateVersion(env.DB, template))?.variables ?? {});
  const message = `The template has no such variable. It has: ${declared.join(", ") || "none"}.`;
  return undeclared
    .filter((name) => !coming.includes(name))
    .map((name) => ({ path: `variables.${name}`, message }));
}
