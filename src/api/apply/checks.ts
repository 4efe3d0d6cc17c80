import type { Env } from "../../platform/env.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { secretFields } from "../../records/team-file/secret-fields.ts";
import { toolProblems } from "../../tools/check.ts";
import { refusalOf } from "../../util/problems.ts";
import type { Draft } from "./drafts.ts";
import { checkExtensions, teamFileSchema } from "./extensions.ts";
import { mergeFindings } from "./findings.ts";
import { checkNames } from "./names.ts";
import { checkPlugins } from "./plugins.ts";
import { checkProviders } from "./providers.ts";
import { runnerWarnings } from "./runners.ts";
import { checkSecrets } from "./secrets.ts";
import { checkSkills } from "./skills.ts";

/** Refuses a file that would not work for this tenant in this deployment. Returns the warnings about one that would. */
export async function checkDraft(
  env: Env,
  { tenant, team }: Omit<TeamIdentity, "team_id">,
  { config, template, locate }: Draft,
): Promise<string[]> {
  const findings = await Promise.all([
    { problems: toolProblems(env, tenant, config), warnings: runnerWarnings(config) },
    checkSecrets(
      env,
      { tenant, isFromTemplate: template !== null },
      secretFields(teamFileSchema(env), config),
    ),
    checkProviders(config),
    checkSkills(env, tenant, config),
    checkPlugins(env, tenant, config),
    checkNames(config, env),
    checkExtensions(env, { tenant, team }, config),
  ]);
  const { problems, warnings } = mergeFindings(findings);
  if (problems.length > 0) throw refusalOf(problems.map(locate));
  return warnings;
}
