import type { Env } from "../platform/env.ts";
import { guardedFetch } from "../platform/guarded-fetch.ts";
import type { Secrets } from "../records/secrets.ts";
import type { ProviderConfig } from "../records/team-file/providers.ts";
import { Refusal } from "../util/errors.ts";
import { HOUR, MB } from "../util/limits.ts";

/** Bounds on one response from a provider. The longest that Claude can write is under half of each. */
const PROVIDER_LIMITS = { timeoutMs: 2 * HOUR, maxBytes: 64 * MB } as const;

/** The only headers of the SDK's that a provider gets. It can add others from the deployment's variables. */
const PROTOCOL_HEADERS = ["accept", "anthropic-version", "content-type", "user-agent"];

/** Where a model call is sent, and with whose credentials. */
export interface Endpoint {
  /** The provider's name, or null for Anthropic. */
  provider: string | null;
  baseUrl?: string | undefined;
  apiKey?: string | undefined;
  workspaceId?: string | undefined;
  /** Whether the operator pays for the call. */
  isDeployments?: boolean;
  fetch?: (url: string | URL | Request, init?: RequestInit) => Promise<Response>;
}

/** Throws a Refusal if there is no key for the endpoint, or if a secret that it names is not set. */
export function endpointOf(provider: ProviderConfig | null, env: Env, secrets: Secrets): Endpoint {
  if (provider) return providerEndpoint(provider, env, secrets);
  const endpoint = anthropicEndpoint(env, secrets);
  checkHeaders("ANTHROPIC_API_KEY or ANTHROPIC_WORKSPACE_ID", [endpoint.apiKey, endpoint.workspaceId]);
  return endpoint;
}

/**
 * Refuses values that cannot be sent as headers. They would otherwise look like a broken connection, and be retried
 * for half an hour.
 */
function checkHeaders(source: string, values: (string | undefined)[]): void {
  if (values.every((value = "") => /^[\t\x20-\x7e]*$/.test(value.trim()))) return;
  throw new Refusal("invalid_request", `${source} must be printable ASCII, on one line. Set it again.`);
}

/** A tenant's own key comes before the deployment's. Each key goes with its owner's workspace id, and no other. */
function anthropicEndpoint(env: Env, secrets: Secrets): Endpoint {
  const shared = { provider: null, baseUrl: env.ANTHROPIC_BASE_URL };
  const ownKey = secrets.get("ANTHROPIC_API_KEY")?.trim();
  if (ownKey)
    return { ...shared, apiKey: ownKey, workspaceId: secrets.get("ANTHROPIC_WORKSPACE_ID")?.trim() };
  const apiKey = env.ANTHROPIC_API_KEY?.trim();
  // A base URL with no key is a gateway or a stand-in, which adds or ignores the key itself.
  if (!apiKey && !shared.baseUrl) {
    throw new Refusal(
      "invalid_request",
      "No Anthropic API key is set. Set the tenant's secret ANTHROPIC_API_KEY, or the deployment's variable.",
    );
  }
  return { ...shared, apiKey, workspaceId: env.ANTHROPIC_WORKSPACE_ID?.trim(), isDeployments: true };
}

/** A provider's URL is the tenant's choice, so it goes through the fetch guard, with the tenant's credentials only. */
function providerEndpoint(provider: ProviderConfig, env: Env, secrets: Secrets): Endpoint {
  const baseUrl = secrets.resolve(provider.url).trim();
  const apiKey = provider.api_key && secrets.resolve(provider.api_key).trim();
  const ownHeaders = Object.entries(secrets.resolveAll(provider.headers));
  checkHeaders(`Each key and header of the provider ${provider.name}`, [
    apiKey,
    ...ownHeaders.map(([, value]) => value),
  ]);
  if (!URL.canParse(baseUrl))
    throw new Refusal(
      "invalid_request",
      `The url of the provider ${provider.name} is not a URL. Check its secret.`,
    );
  return {
    provider: provider.name,
    baseUrl,
    async fetch(url, { method, body, signal, headers: fromSdk } = {}) {
      const headers = new Headers(
        [...new Headers(fromSdk)].filter(([name]) => PROTOCOL_HEADERS.includes(name)),
      );
      if (apiKey) headers.set("authorization", `Bearer ${apiKey}`);
      for (const [name, value] of ownHeaders) headers.set(name, value.trim());
      const refuse = (target: URL): string | null => gatewayRefusal(env, target);
      const request = { method, headers, body: String(body), signal, refuse, ...PROVIDER_LIMITS };
      return guardedFetch(env, String(url), request);
    },
  };
}

/**
 * Refuses a provider that points at the gateway which adds the deployment's key. A tenant sets its providers'
 * prices, and could spend that key at no cost.
 */
function gatewayRefusal(env: Env, target: URL): string | null {
  const gateway = env.ANTHROPIC_API_KEY ? null : URL.parse(env.ANTHROPIC_BASE_URL ?? "");
  const address = (url: URL): string => `${url.hostname.replace(/\.$/, "")}:${url.port}`;
  if (!gateway || address(gateway) !== address(target)) return null;
  return "That is the deployment's own model endpoint. To use it, name the model without a provider.";
}
