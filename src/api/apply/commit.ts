import { resetServers } from "../../mcp/servers.ts";
import type { Env } from "../../platform/env.ts";
import { log } from "../../platform/log.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { VersionedConfig } from "../../records/team-file/config.ts";
import type { ConfigChange, ConfigOutcome } from "../../records/versions.ts";
import { saveOrigins } from "../../store/origins.ts";
import { readTeamVersion, saveTeamVersion } from "../../store/teams.ts";
import { Refusal } from "../../util/errors.ts";
import { eraseTeam } from "../erase.ts";
import { nullIfNotFound, teamHandle } from "../objects.ts";
import { notifyExtensions } from "./extensions.ts";

/**
 * Bounds `syncToD1`. A round is repeated only if yet another apply overlapped it, and the last apply syncs by itself.
 */
const CATCH_UP_ROUNDS = 3;
/** Of the changes that race, one wins each attempt. So this many can be sent at once, and all succeed. */
const STALE_ATTEMPTS = 5;

/**
 * Gives a team a file that has passed its checks, then brings D1 in line with it. Every step is safe to repeat.
 * Null if the team is erased, or is being erased.
 */
export async function commitConfig(
  env: Env,
  identity: TeamIdentity,
  change: ConfigChange,
): Promise<ConfigOutcome | null> {
  const team = teamHandle(env, identity.team_id);
  const outcome = await nullIfNotFound(team.retrying((it) => it.applyConfig(identity, change)));
  if (!outcome || outcome.overtaken) return outcome;
  const { version } = outcome;
  if (!(await saveTeamVersion(env.DB, identity, version, change.template))) {
    await eraseTeam(env, identity.team_id);
    throw deletedMeanwhile();
  }
  await syncToD1(env, identity, { version, config: change.config });
  log("team.applied", { ...identity, version });
  return outcome;
}

/** Repeats `work`, which reads a team and then changes it, while another change comes between the two. */
export async function retryIfStale<T>(work: () => Promise<T>): Promise<T> {
  for (let attempt = 0; attempt < STALE_ATTEMPTS; attempt++) {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Refusal && error.code === "precondition_failed")) throw error;
    }
  }
  throw new Refusal("conflict", "The team kept changing while its file was being applied. Apply it again.");
}

export function deletedMeanwhile(): Refusal {
  return new Refusal("conflict", "The team was deleted while its file was being applied. Apply it again.");
}

/**
 * Updates what D1 keeps of a file, such as its schedules. If a newer file was applied meanwhile, that may have undone
 * its updates, so they are made again.
 */
async function syncToD1(env: Env, identity: TeamIdentity, applied: VersionedConfig): Promise<void> {
  let file: VersionedConfig | null = applied;
  for (let round = 0; file && round < CATCH_UP_ROUNDS; round++) {
    await notifyExtensions(env, identity, file.config);
    await saveOrigins(env.DB, identity, file.config.allowed_origins ?? []);
    await resetServers(env.DB, identity, file.config);
    if ((await readTeamVersion(env.DB, identity.team_id)) <= file.version) return;
    file = await nullIfNotFound(teamHandle(env, identity.team_id).retrying((team) => team.readConfig()));
  }
}
