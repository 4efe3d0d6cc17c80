import { dispatcherOf } from "../platform/dispatcher.ts";
import type { Env } from "../platform/env.ts";
import { deleteTeamRow, deleteTeamRows, listTeamIds } from "../store/teams.ts";
import { closeTenant, deleteTenantRow } from "../store/tenants.ts";
import { notFound } from "./errors.ts";
import { nullIfNotFound, teamHandle } from "./objects.ts";

const TEAMS_PER_BATCH = 20;
/** With every retry, 2,000 teams take 8,000 of a request's 10,000 subrequests, and 200 of its 1,000 D1 queries. */
const BATCHES_PER_REQUEST = 100;

/** Erases a team's objects and then its row, so that after a failure the team can be found and deleted again. */
export async function eraseTeam(env: Env, teamId: string): Promise<void> {
  await eraseObjects(env, teamId);
  await deleteTeamRow(env.DB, teamId);
}

/**
 * Erases a tenant's teams and then the tenant, and returns whether it finished. If not, the tenant stays closed, and
 * another call goes on from there.
 */
export async function eraseTenant(
  env: Env,
  tenant: string,
  batches: number = BATCHES_PER_REQUEST,
): Promise<boolean> {
  if (!(await closeTenant(env.DB, tenant))) throw notFound("tenant", tenant);
  for (let batch = 0; batch < batches; batch++) {
    const teamIds = await listTeamIds(env.DB, tenant, TEAMS_PER_BATCH);
    await Promise.all(teamIds.map((teamId) => eraseObjects(env, teamId)));
    await deleteTeamRows(env.DB, teamIds);
    if (teamIds.length === TEAMS_PER_BATCH) continue;
    await dispatcherOf(env, { tenant }).eraseDispatcher();
    await deleteTenantRow(env.DB, tenant);
    return true;
  }
  return false;
}

async function eraseObjects(env: Env, teamId: string): Promise<void> {
  await nullIfNotFound(teamHandle(env, teamId).retrying((team) => team.erase()));
}
