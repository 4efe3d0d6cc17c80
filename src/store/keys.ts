import { sha256Hex } from "../platform/digest.ts";
import { newId } from "../records/ids.ts";
import { mapPage, type Page, type PageQuery } from "../records/page.ts";
import { ApiKey, type NewKey } from "../records/tenants.ts";
import { Refusal } from "../util/errors.ts";
import { isoTime } from "../util/text.ts";
import { selectPage } from "./paging.ts";
import { TEAM_REVISION } from "./revision.ts";

interface KeyRow {
  id: string;
  name: string;
  kind: string;
  scopes: string;
  teams: string | null;
  created_at: string;
}

/** A tenant that takes requests, and the id of the team that the request names, if it has such a team. */
interface TenantAndTeam {
  tenant: string;
  team_id: string | null;
  /** See `TEAM_REVISION`. */
  revision: string | null;
}

export async function mintKey(): Promise<{ id: string; key: string; hash: string }> {
  const key = newId(newId("kumi"));
  return { id: newId("key"), key, hash: await sha256Hex(key) };
}

export async function createKey(
  db: D1Database,
  tenant: string,
  wanted: NewKey,
): Promise<ApiKey & { key: string }> {
  const { id, key, hash } = await mintKey();
  const scopes = [...new Set(wanted.scopes)];
  const teams = wanted.teams ? [...new Set(wanted.teams)] : null;
  const { name, kind = "api" } = wanted;
  const created_at = isoTime(Date.now());
  const { meta } = await db
    .prepare(
      `INSERT INTO keys (id, tenant, name, kind, hash, scopes, teams, created_at)
       SELECT ?, id, ?, ?, ?, ?, ?, ? FROM tenants WHERE id = ? AND NOT deleting`,
    )
    .bind(id, name, kind, hash, JSON.stringify(scopes), teams && JSON.stringify(teams), created_at, tenant)
    .run();
  if (meta.changes === 0) throw new Refusal("conflict", "The tenant was deleted during the request.");
  return { id, key, name, kind, scopes, teams, created_at };
}

/** Finds a key, and its tenant's team named `team`, in one query. Never cached: a deleted key stops at once. */
export async function findKey(
  db: D1Database,
  key: string,
  team: string | null,
): Promise<(TenantAndTeam & { key: ApiKey }) | null> {
  const row = await db
    .prepare(
      `SELECT keys.id, keys.name, kind, scopes, keys.teams, keys.created_at, keys.tenant, teams.id AS team_id,
         ${TEAM_REVISION} AS revision
       FROM keys JOIN tenants ON tenants.id = keys.tenant AND NOT deleting
       LEFT JOIN teams ON teams.tenant = keys.tenant AND teams.name = ?
       WHERE hash = ?`,
    )
    .bind(team, await sha256Hex(key))
    .first<KeyRow & TenantAndTeam>();
  return row && { tenant: row.tenant, team_id: row.team_id, revision: row.revision, key: toKey(row) };
}

/** Finds a tenant by its id, and its team named `team`. A template's hidden tenant is never found. */
export function findTenant(
  db: D1Database,
  tenant: string,
  team: string | null,
): Promise<TenantAndTeam | null> {
  return db
    .prepare(
      `SELECT tenants.id AS tenant, teams.id AS team_id, ${TEAM_REVISION} AS revision
       FROM tenants LEFT JOIN teams ON teams.tenant = tenants.id AND teams.name = ?
       WHERE tenants.id = ? AND NOT deleting AND NOT is_template`,
    )
    .bind(team, tenant)
    .first<TenantAndTeam>();
}

export async function listKeys(db: D1Database, tenant: string, query: PageQuery): Promise<Page<ApiKey>> {
  const columns = "id, name, kind, scopes, teams, created_at";
  const page = await selectPage<KeyRow>(
    db,
    { table: "keys", columns, where: "tenant = ?", values: [tenant] },
    query,
  );
  return mapPage(page, toKey);
}

/** Returns the key's kind, or null if there was no such key. */
export function deleteKey(db: D1Database, tenant: string, id: string): Promise<ApiKey["kind"] | null> {
  return db
    .prepare("DELETE FROM keys WHERE tenant = ? AND id = ? RETURNING kind")
    .bind(tenant, id)
    .first("kind");
}

function toKey(row: KeyRow): ApiKey {
  return ApiKey.parse({ ...row, scopes: JSON.parse(row.scopes), teams: row.teams && JSON.parse(row.teams) });
}
