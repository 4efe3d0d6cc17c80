import type { Env } from "../../platform/env.ts";
import { SKILL_LIMITS } from "../../records/bundles/skills.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { poolsOf } from "../../records/team-file/runner.ts";
import { findFilesEnding, readRegistry } from "../../store/skills.ts";
import type { Problem } from "../../util/errors.ts";
import type { Findings } from "./findings.ts";

/** The endings of scripts that need a runner. The interpreter runs only shell scripts, JavaScript and TypeScript. */
const RUNNER_SCRIPTS = [".py", ".rb", ".pl", ".php", ".r", ".lua", ".ps1"];

export async function checkSkills(env: Env, tenant: string, config: TeamConfig): Promise<Findings> {
  const registry = await readRegistry(env.DB, tenant, config);
  const problems = config.skills.flatMap((name, index): Problem[] => {
    if (registry.some((skill) => skill.kind === "skill" && skill.bundle === name)) return [];
    const message = `There is no skill ${name}. Upload it with PUT /v1/skills/${name}, then apply the file.`;
    return [{ path: `skills[${index}]`, message }];
  });
  if (registry.length > SKILL_LIMITS.perTeam) {
    const message = `A team has at most ${SKILL_LIMITS.perTeam} skills, counting those of its plugins. Remove some.`;
    problems.push({ path: "plugins", message });
  }
  return { problems, warnings: await scriptWarnings(env, tenant, config) };
}

async function scriptWarnings(env: Env, tenant: string, config: TeamConfig): Promise<string[]> {
  const { skills, plugins } = config;
  if (skills.length + plugins.length === 0 || poolsOf(config).length > 0) return [];
  const scripts = await findFilesEnding(env.DB, { tenant, skills, plugins }, RUNNER_SCRIPTS);
  return scripts.map(
    ({ kind, bundle, path }) =>
      `The ${kind} ${bundle} has scripts, such as ${path}, that only a runner can run. Add \`runner: default\` to the team file.`,
  );
}
