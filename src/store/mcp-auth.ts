import type { AuthorizationServerMetadata, OAuthClientInformationMixed } from "@modelcontextprotocol/client";
import { sha256Hex } from "../platform/digest.ts";
import { decrypt, encrypt } from "../platform/encryption.ts";
import { newId, type TeamIdentity } from "../records/ids.ts";
import type { ServerKey } from "./mcp.ts";
import type { SecretsEnv } from "./secrets.ts";

/** Kumi as the client of one authorization server, for one MCP server. */
export interface OAuthClient {
  /** The MCP server's URL and the configured client. Tokens are never used for another. */
  audience: string;
  issuer_url: string;
  metadata: AuthorizationServerMetadata | undefined;
  registration: OAuthClientInformationMixed;
  resource: string;
}

export interface Grant {
  client: OAuthClient;
  access_token: string;
  refresh_token: string | undefined;
  scope: string | undefined;
  /** A little before the access token expires. Null if the server did not say when it does. */
  renew_at: number | null;
}

export interface StoredGrant extends Grant {
  revision: string;
}

export interface SignIn {
  client: OAuthClient;
  url: string;
  redirect_uri: string;
  code_verifier: string;
  scope: string | undefined;
  /** The settings and challenge that the link was made for. If those change, a new link is made. */
  basis: string;
  expires_at: number;
}

type Table = "mcp_grants" | "mcp_sign_ins";

function encryptValue(env: SecretsEnv, table: Table, key: ServerKey, value: Grant | SignIn): Promise<string> {
  return encrypt(env, JSON.stringify(value), [table, key.team_id, key.server]);
}

/** Decrypts a stored value. One that cannot be decrypted counts as absent, so that signing in again repairs it. */
async function decryptValue<T>(
  env: SecretsEnv,
  table: Table,
  key: ServerKey,
  sealed: string,
): Promise<T | null> {
  return JSON.parse((await decrypt(env, sealed, [table, key.team_id, key.server])) ?? "null");
}

export async function readGrant(env: SecretsEnv, key: ServerKey): Promise<StoredGrant | null> {
  const row = await env.DB.prepare("SELECT sealed, revision FROM mcp_grants WHERE team_id = ? AND server = ?")
    .bind(key.team_id, key.server)
    .first<{ sealed: string; revision: string }>();
  const grant = row && (await decryptValue<Grant>(env, "mcp_grants", key, row.sealed));
  return row && grant && { ...grant, revision: row.revision };
}

/** Stores the tokens of a completed sign-in. The server's other sign-in links stop working. */
export async function saveGrant(env: SecretsEnv, key: ServerKey, grant: Grant): Promise<void> {
  const { team_id, server } = key;
  await env.DB.batch([
    env.DB.prepare(
      "REPLACE INTO mcp_grants (team_id, server, sealed, revision) SELECT id, ?, ?, ? FROM teams WHERE id = ?",
    ).bind(server, await encryptValue(env, "mcp_grants", key, grant), newId("rev"), team_id),
    env.DB.prepare("DELETE FROM mcp_sign_ins WHERE team_id = ? AND server = ?").bind(team_id, server),
  ]);
}

const AT_REVISION = "WHERE team_id = ?1 AND server = ?2 AND revision = ?3";

/** Takes the sole right to refresh these tokens. False if another holds it, or has replaced them. */
export async function lockGrant(
  db: D1Database,
  key: ServerKey,
  revision: string,
  until: number,
): Promise<boolean> {
  const { meta } = await db
    .prepare(`UPDATE mcp_grants SET locked_until = ?4 ${AT_REVISION} AND locked_until <= ?5`)
    .bind(key.team_id, key.server, revision, until, Date.now())
    .run();
  return meta.changes > 0;
}

export async function unlockGrant(db: D1Database, key: ServerKey, revision: string): Promise<void> {
  await db
    .prepare(`UPDATE mcp_grants SET locked_until = 0 ${AT_REVISION}`)
    .bind(key.team_id, key.server, revision)
    .run();
}

/** Stores refreshed tokens, unless a person has signed out or in meanwhile. */
export async function replaceGrant(
  env: SecretsEnv,
  key: ServerKey,
  revision: string,
  grant: Grant,
): Promise<StoredGrant> {
  const next = newId("rev");
  await env.DB.prepare(`UPDATE mcp_grants SET sealed = ?4, revision = ?5, locked_until = 0 ${AT_REVISION}`)
    .bind(key.team_id, key.server, revision, await encryptValue(env, "mcp_grants", key, grant), next)
    .run();
  return { ...grant, revision: next };
}

export async function deleteGrant(db: D1Database, key: ServerKey, revision: string): Promise<void> {
  await db.prepare(`DELETE FROM mcp_grants ${AT_REVISION}`).bind(key.team_id, key.server, revision).run();
}

export async function saveSignIn(
  env: SecretsEnv,
  key: ServerKey,
  state: string,
  signIn: SignIn,
): Promise<void> {
  const sealed = await encryptValue(env, "mcp_sign_ins", key, signIn);
  await env.DB.batch([
    env.DB.prepare("DELETE FROM mcp_sign_ins WHERE team_id = ? AND expires_at <= ?").bind(
      key.team_id,
      Date.now(),
    ),
    env.DB.prepare(
      `INSERT INTO mcp_sign_ins (state_hash, team_id, server, sealed, expires_at)
       SELECT ?, id, ?, ?, ? FROM teams WHERE id = ?`,
    ).bind(await sha256Hex(state), key.server, sealed, signIn.expires_at, key.team_id),
  ]);
}

/** The server's newest sign-in link, if it will still work at `until`. */
export async function findSignIn(env: SecretsEnv, key: ServerKey, until: number): Promise<SignIn | null> {
  const sealed = await env.DB.prepare(
    `SELECT sealed FROM mcp_sign_ins WHERE team_id = ? AND server = ? AND expires_at > ?
     ORDER BY expires_at DESC LIMIT 1`,
  )
    .bind(key.team_id, key.server, until)
    .first<string>("sealed");
  return sealed === null ? null : decryptValue(env, "mcp_sign_ins", key, sealed);
}

/** Returns the sign-in of an OAuth `state`, and deletes it so that it works once. Null if it is unknown or expired. */
export async function takeSignIn(
  env: SecretsEnv,
  state: string,
): Promise<{ identity: TeamIdentity; server: string; signIn: SignIn } | null> {
  const row = await env.DB.prepare(
    `DELETE FROM mcp_sign_ins WHERE state_hash = ? AND expires_at > ? RETURNING team_id, server, sealed,
       (SELECT tenant FROM teams WHERE id = team_id) AS tenant, (SELECT name FROM teams WHERE id = team_id) AS team`,
  )
    .bind(await sha256Hex(state), Date.now())
    .first<TeamIdentity & { server: string; sealed: string }>();
  if (!row) return null;
  const { server, sealed, ...identity } = row;
  const signIn = await decryptValue<SignIn>(env, "mcp_sign_ins", row, sealed);
  return signIn && { identity, server, signIn };
}
