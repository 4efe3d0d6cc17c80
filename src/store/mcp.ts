import type { ConnectionStatus, ServerCatalog } from "../records/mcp.ts";

/** One server of one team. A team's id is Kumi's own, so it also scopes a query to the tenant. */
export interface ServerKey {
  team_id: string;
  server: string;
}

export interface ConnectionRow extends ServerKey {
  fingerprint: string;
  status: Exclude<ConnectionStatus, "pending" | "disabled">;
  last_error: string | null;
  challenge: string | null;
  failures: number;
  /** When the attempt that gave this status began. */
  checked_at: number;
  refresh_at: number;
  catalog: ServerCatalog | null;
}

export async function readConnections(db: D1Database, teamId: string): Promise<ConnectionRow[]> {
  const { results } = await db
    .prepare("SELECT * FROM mcp_connections WHERE team_id = ?")
    .bind(teamId)
    .all<Omit<ConnectionRow, "catalog"> & { catalog: string | null }>();
  return results.map((row) => ({ ...row, catalog: JSON.parse(row.catalog ?? "null") }));
}

/** Parameters 1 to 8 of both saves. */
function statusValues(row: ConnectionRow): unknown[] {
  const { team_id, server, fingerprint, status, last_error, challenge, checked_at, refresh_at } = row;
  return [team_id, server, fingerprint, status, last_error, challenge, checked_at, refresh_at];
}

/** Saves a connection with its catalog, unless a later attempt has been saved or the team is gone. */
export async function saveConnection(db: D1Database, row: ConnectionRow): Promise<void> {
  await db
    .prepare(
      `REPLACE INTO mcp_connections
         (team_id, server, fingerprint, status, last_error, challenge, checked_at, refresh_at, failures, catalog)
       SELECT id, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10 FROM teams WHERE id = ?1
       AND NOT EXISTS (SELECT 1 FROM mcp_connections WHERE team_id = ?1 AND server = ?2 AND checked_at > ?7)`,
    )
    .bind(...statusValues(row), row.failures, row.catalog && JSON.stringify(row.catalog))
    .run();
}

/** Saves what a call learned, and leaves the catalog as it is. Returns whether the status changed. */
export async function saveStatus(db: D1Database, row: ConnectionRow): Promise<boolean> {
  const { meta } = await db
    .prepare(
      `UPDATE mcp_connections SET status = ?4, last_error = ?5, challenge = ?6, checked_at = ?7, refresh_at = ?8
       WHERE team_id = ?1 AND server = ?2 AND fingerprint = ?3 AND checked_at <= ?7
       AND (status != ?4 OR last_error IS NOT ?5)`,
    )
    .bind(...statusValues(row))
    .run();
  return meta.changes > 0;
}

/** Postpones a due refresh to `until`. Only one of several callers gets true, and that one does the refresh. */
export async function claimRefresh(db: D1Database, row: ConnectionRow, until: number): Promise<boolean> {
  const { meta } = await db
    .prepare("UPDATE mcp_connections SET refresh_at = ? WHERE team_id = ? AND server = ? AND refresh_at = ?")
    .bind(until, row.team_id, row.server, row.refresh_at)
    .run();
  return meta.changes > 0;
}

/** Forgets every list, and the tokens and sign-ins of all servers but those named. */
export async function forgetServers(db: D1Database, teamId: string, kept: string[]): Promise<void> {
  const ofOthers = (table: string): D1PreparedStatement =>
    db
      .prepare(`DELETE FROM ${table} WHERE team_id = ? AND server NOT IN (SELECT value FROM json_each(?))`)
      .bind(teamId, JSON.stringify(kept));
  await db.batch([
    db.prepare("DELETE FROM mcp_connections WHERE team_id = ?").bind(teamId),
    ofOthers("mcp_grants"),
    ofOthers("mcp_sign_ins"),
  ]);
}

/** Forgets one server's list, tokens and sign-ins. */
export async function forgetServer(db: D1Database, { team_id, server }: ServerKey): Promise<void> {
  await db.batch(
    ["mcp_connections", "mcp_grants", "mcp_sign_ins"].map((table) =>
      db.prepare(`DELETE FROM ${table} WHERE team_id = ? AND server = ?`).bind(team_id, server),
    ),
  );
}
