import { newId, type TeamIdentity } from "../records/ids.ts";
import type { Page, PageQuery } from "../records/page.ts";
import type { TeamSummary } from "../records/tenants.ts";
import { findTenant } from "./keys.ts";
import { selectPage } from "./paging.ts";
import { beingDeleted } from "./tenants.ts";

/** For routes that take no key. Names are matched in any case. */
export async function findTeam(db: D1Database, tenant: string, name: string): Promise<TeamIdentity | null> {
  const team = name.toLowerCase();
  const reach = await findTenant(db, tenant.toLowerCase(), team);
  return reach?.team_id ? { tenant: reach.tenant, team, team_id: reach.team_id } : null;
}

/** Gives a name its id, or returns the id that it has. */
export async function reserveTeam(db: D1Database, tenant: string, team: string): Promise<TeamIdentity> {
  const team_id = await db
    .prepare(
      `INSERT INTO teams (id, tenant, name) SELECT ?, id, ? FROM tenants WHERE id = ? AND NOT deleting
       ON CONFLICT (tenant, name) DO UPDATE SET name = name RETURNING id`,
    )
    .bind(newId("team"), team, tenant)
    .first<string>("id");
  if (team_id === null) throw beingDeleted(tenant);
  return { tenant, team, team_id };
}

/** Returns false if the team, or its tenant, was deleted meanwhile. */
export async function saveTeamVersion(db: D1Database, teamId: string, version: number): Promise<boolean> {
  const { meta } = await db
    .prepare(
      `UPDATE teams SET version = max(version, ?)
       WHERE id = ? AND NOT (SELECT deleting FROM tenants WHERE tenants.id = teams.tenant)`,
    )
    .bind(version, teamId)
    .run();
  return meta.changes > 0;
}

/** `only` narrows the list to those names. */
export function listTeams(
  db: D1Database,
  tenant: string,
  only: string[] | null,
  query: PageQuery,
): Promise<Page<TeamSummary>> {
  const names = only && JSON.stringify(only);
  const where = "tenant = ? AND version > 0 AND (? IS NULL OR name IN (SELECT value FROM json_each(?)))";
  const columns = "name, version, created_at";
  return selectPage(db, { table: "teams", columns, where, values: [tenant, names, names] }, query);
}

/** Up to `limit` of a tenant's teams, in no particular order. */
export async function listTeamIds(db: D1Database, tenant: string, limit: number): Promise<string[]> {
  const { results } = await db
    .prepare("SELECT id FROM teams WHERE tenant = ? LIMIT ?")
    .bind(tenant, limit)
    .all<{ id: string }>();
  return results.map((row) => row.id);
}

/** Takes with it every row that references the team. */
export function deleteTeamRow(db: D1Database, teamId: string): Promise<void> {
  return deleteTeamRows(db, [teamId]);
}

export async function deleteTeamRows(db: D1Database, teamIds: string[]): Promise<void> {
  await db
    .prepare("DELETE FROM teams WHERE id IN (SELECT value FROM json_each(?))")
    .bind(JSON.stringify(teamIds))
    .run();
}
