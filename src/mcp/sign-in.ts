import type {
  AuthorizationServerMetadata,
  FetchLike,
  OAuthClientMetadata,
} from "@modelcontextprotocol/client";
import { guardedFetch } from "../platform/guarded-fetch.ts";
import { newId } from "../records/ids.ts";
import { MCP_LIMITS, type MCPServerConfig } from "../records/mcp.ts";
import { findSignIn, type OAuthClient, type SignIn, saveGrant, saveSignIn } from "../store/mcp-auth.ts";
import { messageOf, Refusal } from "../util/errors.ts";
import { oneLine } from "../util/text.ts";
import { loadSdk } from "./sdk.ts";
import { keyOf, type McpHost, urlOf } from "./servers.ts";
import { audienceOf, credentialsOf, currentGrant, grantFrom, oauthFetch } from "./tokens.ts";

/** OAuth 2.1 with PKCE, as MCP prescribes it. `origin` is where the person's browser reaches this deployment. */

export const CALLBACK_PATH = "/oauth/callback";
export const CLIENT_DOCUMENT_PATH = "/oauth/client.json";
const LOOPBACK = /^(localhost|127\.[\d.]+|\[::1\])$/;
const NO_METADATA = "The server publishes no OAuth metadata. If it takes a key, give that in its headers.";

export function clientMetadata(origin: string): OAuthClientMetadata {
  return {
    client_name: "Kumi",
    // An OpenID Connect server takes a client for a web application, and then refuses it a loopback redirect.
    application_type: LOOPBACK.test(new URL(origin).hostname) ? "native" : "web",
    redirect_uris: [origin + CALLBACK_PATH],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
    token_endpoint_auth_method: "none",
  };
}

interface SignInRequest {
  config: MCPServerConfig;
  origin: string;
  /** The server's last WWW-Authenticate header, if it has sent one. */
  challenge: string | null;
}

/** The link at which a person signs in. It stays the same for some minutes. A Refusal says why there is none. */
export async function signInUrl(host: McpHost, request: SignInRequest): Promise<string> {
  const { config, origin, challenge } = request;
  const key = keyOf(host, config);
  const basis = JSON.stringify([audienceOf(host, config), origin, config.scope, challenge]);
  const begun = await findSignIn(host.env, key, Date.now() + MCP_LIMITS.signInMs / 2);
  if (begun?.basis === basis) return begun.url;
  // Two ids make 200 random bits.
  const state = newId(newId("state"));
  const signIn = await begin(host, request, state).catch((error) => {
    throw refusal(host, "A sign-in cannot begin", error);
  });
  await saveSignIn(host.env, key, state, { ...signIn, basis, expires_at: Date.now() + MCP_LIMITS.signInMs });
  return signIn.url;
}

async function begin(
  host: McpHost,
  request: SignInRequest,
  state: string,
): Promise<Omit<SignIn, "basis" | "expires_at">> {
  const sdk = await loadSdk();
  const { config, origin } = request;
  const signal = AbortSignal.timeout(MCP_LIMITS.connectMs);
  const fetchFn = oauthFetch(host, signal);
  const challenge = request.challenge ?? (await provokeChallenge(host, config, signal));
  const asked = sdk.extractWWWAuthenticateParams(
    new Response(null, { headers: { "www-authenticate": challenge } }),
  );
  const { issuer_url, metadata, resource, scopes } = await discover(
    urlOf(host, config),
    asked.resourceMetadataUrl,
    fetchFn,
  );
  const scope = sdk.computeScopeUnion(
    (await currentGrant(host, config))?.scope,
    config.scope ?? asked.scope ?? scopes?.join(" "),
    asked.error === "insufficient_scope" ? asked.scope : undefined,
    metadata?.scopes_supported?.find((name) => name === "offline_access" && config.scope === undefined),
  );
  const registration = await register(request, { issuer_url, metadata }, scope, fetchFn);
  const redirect_uri = origin + CALLBACK_PATH;
  const { authorizationUrl, codeVerifier } = await sdk.startAuthorization(issuer_url, {
    metadata,
    scope,
    state,
    resource,
    clientInformation: registration,
    redirectUrl: redirect_uri,
  });
  // A person opens this link, so it must be a web page, and not one that is sent in the clear.
  if (!/^https?:$/.test(authorizationUrl.protocol)) throw new Error("Its sign-in page is not a web page.");
  sdk.assertSecureTokenEndpoint(authorizationUrl);
  const client = { audience: audienceOf(host, config), issuer_url, metadata, registration, resource };
  return { client, url: authorizationUrl.href, redirect_uri, code_verifier: codeVerifier, scope };
}

/** Sends a request with no token, to get the WWW-Authenticate header in which a server names its metadata. */
async function provokeChallenge(
  host: McpHost,
  config: MCPServerConfig,
  signal: AbortSignal,
): Promise<string> {
  const response = await guardedFetch(host.env, urlOf(host, config), {
    method: "POST",
    headers: { accept: "application/json, text/event-stream", "content-type": "application/json" },
    body: JSON.stringify({ jsonrpc: "2.0", id: 0, method: "ping" }),
    signal,
    timeoutMs: MCP_LIMITS.connectMs,
    maxBytes: MCP_LIMITS.oauthAnswerBytes,
  });
  await response.body?.cancel();
  return response.headers.get("www-authenticate") ?? "";
}

type Issuer = Pick<OAuthClient, "issuer_url" | "metadata">;

async function discover(
  url: URL,
  resourceMetadataUrl: URL | undefined,
  fetchFn: FetchLike,
): Promise<Issuer & { resource: string; scopes: string[] | undefined }> {
  const { discoverOAuthServerInfo, checkResourceAllowed } = await loadSdk();
  const found = await discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn });
  const metadata: AuthorizationServerMetadata | undefined = found.authorizationServerMetadata;
  // A server of the 2025-03-26 revision may publish nothing, and then has its endpoints at fixed paths.
  if (!metadata && found.resourceMetadata) throw new Error(NO_METADATA);
  const resource = found.resourceMetadata?.resource ?? url.origin + url.pathname;
  // Otherwise a server could have Kumi fetch it a token that is good for another.
  if (!checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw new Error(`The server's OAuth metadata is for another resource, ${resource}.`);
  const scopes = found.resourceMetadata?.scopes_supported;
  return { issuer_url: found.authorizationServerUrl, metadata, resource, scopes };
}

/** The configured client, else Kumi's own metadata document, else one that is registered now. */
async function register(
  { config, origin }: SignInRequest,
  { issuer_url, metadata }: Issuer,
  scope: string | undefined,
  fetchFn: FetchLike,
): Promise<OAuthClient["registration"]> {
  if (config.client_id) return { client_id: config.client_id };
  if (metadata?.client_id_metadata_document_supported && origin.startsWith("https:"))
    return { client_id: origin + CLIENT_DOCUMENT_PATH };
  if (metadata && !metadata.registration_endpoint)
    throw new Error(`Register a client with the redirect URI ${origin}${CALLBACK_PATH}, and set client_id.`);
  const { registerClient } = await loadSdk();
  return registerClient(issuer_url, {
    metadata,
    clientMetadata: clientMetadata(origin),
    scope,
    fetchFn,
  }).catch((error) => {
    throw metadata ? error : new Error(NO_METADATA);
  });
}

/** Trades the code for tokens, and stores them. The caller has used up the state. */
export async function finishSignIn(
  host: McpHost,
  config: MCPServerConfig,
  { client, code_verifier, redirect_uri, scope }: SignIn,
  callback: { code: string; iss?: string },
): Promise<void> {
  if (client.audience !== audienceOf(host, config))
    throw new Refusal(
      "invalid_request",
      "The server has changed since this sign-in began. Get a new auth_url.",
    );
  const { exchangeAuthorization } = await loadSdk();
  const tokens = await exchangeAuthorization(client.issuer_url, {
    metadata: client.metadata,
    clientInformation: credentialsOf(host, config, client),
    authorizationCode: callback.code,
    iss: callback.iss,
    codeVerifier: code_verifier,
    redirectUri: redirect_uri,
    resource: client.resource,
    fetchFn: oauthFetch(host),
  }).catch((error) => {
    throw refusal(host, "The sign-in failed, and needs a new auth_url", error);
  });
  await saveGrant(host.env, keyOf(host, config), grantFrom(client, tokens, scope));
}

function refusal({ secrets }: McpHost, lead: string, error: unknown): Refusal {
  const cause = oneLine(secrets.redact(messageOf(error)), MCP_LIMITS.errorCharacters).toWellFormed();
  return new Refusal("invalid_request", `${lead}: ${cause}`);
}
