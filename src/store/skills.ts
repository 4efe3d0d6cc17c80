import type { RegisteredAgent } from "../records/bundles/agents.ts";
import { BUNDLE_LIMITS, type BundleFile } from "../records/bundles/files.ts";
import { bundlesOf, type NamedBundle } from "../records/bundles/folders.ts";
import {
  type RegisteredSkill,
  SKILL_LIMITS,
  type SkillContent,
  type SkillRegistry,
} from "../records/bundles/skills.ts";
import { storedAs } from "../records/shared-names.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import type { TeamBundles } from "../records/workspace.ts";
import { isWithin, relativeTo } from "../util/paths.ts";
import { type Chunk, joinChunks, SELECT_CHUNKS, WANTED_BUNDLES } from "./bundle-files.ts";

/**
 * A team's skills, without those that have been deleted. Past the team's limit, plugins' skills are the ones
 * left out; one more than the limit is read, so that a caller can tell.
 */
export async function readRegistry(
  db: D1Database,
  tenant: string,
  { skills, plugins }: Pick<TeamConfig, "skills" | "plugins">,
): Promise<SkillRegistry> {
  if (skills.length + plugins.length === 0) return [];
  const { results } = await db
    .prepare(
      `SELECT kind, wanted.value ->> 'bundle' AS bundle, skill.name, folder, file, declared_name, description, on_request
       FROM ${WANTED_BUNDLES} JOIN upload_skills AS skill USING (upload_id)
       ORDER BY kind DESC, skill.name LIMIT ?2`,
    )
    .bind(JSON.stringify(bundlesOf({ tenant, skills, plugins })), SKILL_LIMITS.perTeam + 1)
    .all<Omit<RegisteredSkill, "on_request"> & { on_request: number }>();
  return results.map((row) => ({ ...row, on_request: row.on_request === 1 }));
}

/** The agents of a team's plugins. */
export async function readAgents(
  db: D1Database,
  tenant: string,
  plugins: string[],
): Promise<RegisteredAgent[]> {
  if (plugins.length === 0) return [];
  const { results } = await db
    .prepare(
      `SELECT bundles.name AS bundle, agent.name, agent.path, description
       FROM ${WANTED_BUNDLES} JOIN upload_agents AS agent USING (upload_id) ORDER BY agent.name LIMIT ?2`,
    )
    .bind(JSON.stringify(bundlesOf({ tenant, skills: [], plugins })), SKILL_LIMITS.perTeam)
    .all<RegisteredAgent>();
  return results;
}

/** For each of a team's skills and plugins, the first file of a skill or under scripts/ that ends in one of `suffixes`. */
export async function findFilesEnding(
  db: D1Database,
  team: TeamBundles,
  suffixes: string[],
): Promise<(NamedBundle & { path: string })[]> {
  const { results } = await db
    .prepare(
      `SELECT kind, wanted.value ->> 'bundle' AS bundle, min(file.path) AS path
       FROM ${WANTED_BUNDLES} JOIN upload_files AS file USING (upload_id)
       WHERE EXISTS (SELECT 1 FROM json_each(?2) AS suffix WHERE file.path LIKE '%' || suffix.value)
         AND (kind = 'skill' OR file.path LIKE 'skills/%' OR file.path LIKE 'scripts/%')
       GROUP BY wanted.key`,
    )
    .bind(JSON.stringify(bundlesOf(team)), JSON.stringify(suffixes))
    .all<NamedBundle & { path: string }>();
  return results;
}

/**
 * Reads one file of a skill, by its path in the bundle, and lists the skill's files. It is one batch, so both come
 * from the same upload.
 */
export async function readSkillContent(
  db: D1Database,
  teamTenant: string,
  { kind, bundle, folder }: RegisteredSkill,
  path: string,
): Promise<SkillContent> {
  const { tenant, name } = storedAs(teamTenant, bundle);
  const [listed, chunks] = await db.batch<BundleFile & Chunk>([
    db
      .prepare(
        `SELECT path, file.size FROM bundles JOIN upload_files AS file USING (upload_id)
         WHERE tenant = ?1 AND kind = ?2 AND name = ?3 AND (path = ?4 OR instr(path, ?5) = 1) ORDER BY path`,
      )
      .bind(tenant, kind, name, path, folder && `${folder}/`),
    db.prepare(SELECT_CHUNKS).bind(tenant, kind, name, path, BUNDLE_LIMITS.loadedBytes),
  ]);
  const all = listed?.results ?? [];
  const size = all.find((file) => file.path === path)?.size ?? null;
  const files = all
    .filter((file) => isWithin(file.path, folder))
    .map((file) => ({ path: relativeTo(folder, file.path), size: file.size }));
  const isLoaded = size !== null && size <= BUNDLE_LIMITS.loadedBytes;
  return { size, bytes: isLoaded ? joinChunks(chunks?.results ?? []) : null, files };
}
