import type { FetchLike, OAuthTokens } from "@modelcontextprotocol/client";
import { guardedFetch } from "../platform/guarded-fetch.ts";
import { MCP_LIMITS, type MCPServerConfig } from "../records/mcp.ts";
import { Secrets } from "../records/secrets.ts";
import {
  deleteGrant,
  type Grant,
  lockGrant,
  type OAuthClient,
  readGrant,
  replaceGrant,
  type StoredGrant,
  unlockGrant,
} from "../store/mcp-auth.ts";
import { messageOf } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";
import { ServerFault, signInNeeded } from "./faults.ts";
import { loadSdk } from "./sdk.ts";
import { keyOf, type McpHost, urlOf } from "./servers.ts";

/** A token this close to its expiry could lapse on the way. */
const EXPIRY_MARGIN_MS = 30 * SECOND;
/** Outlasts a refresh. If its holder dies, another takes over after this. */
const LOCK_MS = MCP_LIMITS.connectMs + 2 * SECOND;
const LOCK_POLL_MS = 100;
const LOCK_POLLS = (2 * LOCK_MS) / LOCK_POLL_MS;
/** After these, only a new sign-in helps. Any other failure may pass, so the tokens are kept. */
const FINAL_ERRORS = ["invalid_grant", "invalid_client", "unauthorized_client", "invalid_scope"];

/** The `fetch` for every OAuth request. A server chooses these URLs, so none gets the team's headers. */
export function oauthFetch({ env }: McpHost, signal?: AbortSignal): FetchLike {
  return (url, { method, headers, body } = {}) =>
    guardedFetch(env, url, {
      method,
      headers,
      signal,
      body: body ? String(body) : null,
      timeoutMs: MCP_LIMITS.connectMs,
      maxBytes: MCP_LIMITS.oauthAnswerBytes,
      // A redirect would take the body along, with its code or refresh token.
      refuse: (hop) => (body && hop.origin !== new URL(url).origin ? "It leads to another origin." : null),
    });
}

/** What a sign-in's tokens are for. They are not used once the server's URL or client has changed. */
export function audienceOf(host: McpHost, config: MCPServerConfig): string {
  return JSON.stringify([urlOf(host, config).href, config.client_id]);
}

/** A configured client's secret is read when it is used, so that changing it needs no new sign-in. */
export function credentialsOf(
  { secrets }: McpHost,
  { client_id, client_secret }: MCPServerConfig,
  { registration }: OAuthClient,
): OAuthClient["registration"] {
  return client_id && client_secret
    ? { client_id, client_secret: secrets.resolve(client_secret) }
    : registration;
}

export function grantFrom(client: OAuthClient, tokens: OAuthTokens, scopeAsked: string | undefined): Grant {
  const { access_token, refresh_token, expires_in, scope = scopeAsked } = tokens;
  const lifeMs = expires_in === undefined ? null : expires_in * SECOND;
  const renew_at = lifeMs === null ? null : Date.now() + lifeMs - Math.min(EXPIRY_MARGIN_MS, lifeMs / 2);
  return { client, access_token, refresh_token, scope, renew_at };
}

/** The team's tokens for a server, unless they were given for another URL. */
export async function currentGrant(host: McpHost, config: MCPServerConfig): Promise<StoredGrant | null> {
  const grant = await readGrant(host.env, keyOf(host, config));
  return grant?.client.audience === audienceOf(host, config) ? grant : null;
}

export function redactGrant({ access_token, refresh_token = "", client }: Grant, text: string): string {
  const { client_secret = "" } = client.registration;
  return new Secrets(new Map(Object.entries({ access_token, refresh_token, client_secret }))).redact(text);
}

/**
 * Tokens newer than `stale`. A server may revoke the whole grant when a refresh token is used twice,
 * so one caller refreshes, and the others wait for what it stores.
 */
export async function renewGrant(
  host: McpHost,
  config: MCPServerConfig,
  stale: StoredGrant,
): Promise<StoredGrant> {
  for (let poll = 0; poll < LOCK_POLLS; poll++) {
    if (await lockGrant(host.env.DB, keyOf(host, config), stale.revision, Date.now() + LOCK_MS))
      return refresh(host, config, stale);
    const latest = await currentGrant(host, config);
    if (!latest) throw signInNeeded("The sign-in has ended.");
    if (latest.revision !== stale.revision) return latest;
    await scheduler.wait(LOCK_POLL_MS);
  }
  throw new ServerFault("failed", "The access token could not be refreshed in time.");
}

/** Gets new tokens. It cannot be cancelled, since a rotated token that is not stored is lost. */
async function refresh(host: McpHost, config: MCPServerConfig, stale: StoredGrant): Promise<StoredGrant> {
  const { refreshAuthorization, OAuthError } = await loadSdk();
  const { client, refresh_token, revision } = stale;
  const key = keyOf(host, config);
  const signOut = async (cause: string): Promise<never> => {
    await deleteGrant(host.env.DB, key, revision);
    throw signInNeeded(cause);
  };
  if (refresh_token === undefined) return signOut("The sign-in has expired.");
  let tokens: OAuthTokens;
  try {
    tokens = await refreshAuthorization(client.issuer_url, {
      metadata: client.metadata,
      clientInformation: credentialsOf(host, config, client),
      refreshToken: refresh_token,
      resource: client.resource,
      fetchFn: oauthFetch(host),
    });
  } catch (error) {
    if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code))
      return signOut(`The sign-in has ended (${error.code}).`);
    await unlockGrant(host.env.DB, key, revision);
    throw new ServerFault("failed", `The access token could not be refreshed: ${messageOf(error)}`);
  }
  return replaceGrant(host.env, key, revision, grantFrom(client, tokens, stale.scope));
}
