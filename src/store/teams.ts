import { sha256Hex } from "../platform/digest.ts";
import { newId, type TeamIdentity } from "../records/ids.ts";
import type { Page, PageQuery } from "../records/page.ts";
import type { TeamSummary } from "../records/teams.ts";
import type { TemplateUse } from "../records/versions.ts";
import { findTenant } from "./keys.ts";
import { selectPage } from "./paging.ts";
import { beingDeleted } from "./tenants.ts";

/** Finds a team by its tenant's id and its name, in any case. */
export async function findTeam(db: D1Database, tenant: string, name: string): Promise<TeamIdentity | null> {
  const team = name.toLowerCase();
  const found = await findTenant(db, tenant.toLowerCase(), team);
  return found?.team_id ? { tenant: found.tenant, team, team_id: found.team_id } : null;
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

/** Copies a version's number and template, unless D1 has a newer one. False if the team or its tenant is deleted. */
export async function saveTeamVersion(
  db: D1Database,
  identity: TeamIdentity,
  version: number,
  template: TemplateUse | null,
): Promise<boolean> {
  const isLive = "id = ?1 AND NOT (SELECT deleting FROM tenants WHERE tenants.id = teams.tenant)";
  const [, live] = await db.batch([
    db
      .prepare(
        `UPDATE teams SET version = ?2, template = (SELECT name FROM templates WHERE name = ?3),
           template_version = ?4, variables = ?5, percentile = ?6
         WHERE ${isLive} AND version < ?2`,
      )
      .bind(
        identity.team_id,
        version,
        template?.name ?? null,
        template?.version ?? null,
        template && JSON.stringify(template.variables),
        template && (await percentileOf(template.name, identity)),
      ),
    db.prepare(`SELECT 1 FROM teams WHERE ${isLive}`).bind(identity.team_id),
  ]);
  return live?.results.length === 1;
}

/** A team's place in a rollout, from 0 up to 100. It depends on names alone, so a percentage always picks the same teams. */
async function percentileOf(template: string, { tenant, team }: TeamIdentity): Promise<number> {
  const hash = await sha256Hex(`${template}/${tenant}/${team}`);
  return (Number.parseInt(hash.slice(0, 8), 16) / 2 ** 32) * 100;
}

/** The team's version as D1 last heard it, or 0 if there is no such team. */
export async function readTeamVersion(db: D1Database, teamId: string): Promise<number> {
  return (
    (await db.prepare("SELECT version FROM teams WHERE id = ?").bind(teamId).first<number>("version")) ?? 0
  );
}

/** One page of a tenant's teams, or of those that `only` names. */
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

/** Deletes a team's row, and by cascade every row that references it. */
export function deleteTeamRow(db: D1Database, teamId: string): Promise<void> {
  return deleteTeamRows(db, [teamId]);
}

export async function deleteTeamRows(db: D1Database, teamIds: string[]): Promise<void> {
  await db
    .prepare("DELETE FROM teams WHERE id IN (SELECT value FROM json_each(?))")
    .bind(JSON.stringify(teamIds))
    .run();
}
