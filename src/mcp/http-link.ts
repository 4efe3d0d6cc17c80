import type { FetchLike, StreamableHTTPClientTransport, Transport } from "@modelcontextprotocol/client";
import * as z from "zod";
import { guardedFetch } from "../platform/guarded-fetch.ts";
import { MCP_LIMITS, type MCPServerConfig, type Session } from "../records/mcp.ts";
import type { StoredGrant } from "../store/mcp-auth.ts";
import { ServerFault, STREAM_ENDED, signInNeeded } from "./faults.ts";
import type { Link, LinkOptions } from "./link.ts";
import type { Sdk } from "./sdk.ts";
import { type McpHost, takesOAuth, urlOf } from "./servers.ts";
import { currentGrant, redactGrant, renewGrant } from "./tokens.ts";

/** How much of a WWW-Authenticate header is kept. It holds only a URL and some scopes. */
const CHALLENGE_CHARACTERS = 4000;

/** A request that a tool call makes, as opposed to a handshake, a notification or an answer. */
const CallRequest = z.object({ method: z.string().regex(/^(tools|resources|prompts)\//) });

/** A server that speaks Streamable HTTP: the guarded fetch, with the team's credentials for it. */
export class HttpLink implements Link {
  readonly isProcess = false;
  readonly connectMs = MCP_LIMITS.connectMs;
  readonly #host: McpHost;
  readonly #config: MCPServerConfig;
  readonly #headers: Record<string, string>;
  /** Every set of tokens that this connection has held, the newest last. */
  readonly #grants: StoredGrant[] = [];
  #requestsSent = 0;
  #transport: StreamableHTTPClientTransport | null = null;

  /** `headers` are set by code, and win over the team file's. */
  constructor(host: McpHost, config: MCPServerConfig, headers: Record<string, string> = {}) {
    this.#host = host;
    this.#config = config;
    this.#headers = headers;
  }

  get sessionId(): string | null {
    return this.#transport?.sessionId ?? null;
  }

  async open(sdk: Sdk, options: LinkOptions): Promise<Transport> {
    const { resume, listens } = options;
    await this.#signIn();
    const transport = new sdk.StreamableHTTPClientTransport(urlOf(this.#host, this.#config), {
      fetch: this.#fetchFor(options),
      sessionId: resume?.id,
      protocolVersion: resume?.protocol_version,
    });
    const [start, send] = [transport.start.bind(transport), transport.send.bind(transport)];
    transport.start = async () => {
      await start();
      // The client opens the server's own stream only after a handshake. The call goes on if there is none.
      if (resume && listens) transport.resumeStream("").catch(() => {});
    };
    transport.send = (message, sending) => {
      if (!sdk.isJSONRPCRequest(message)) return send(message, sending);
      const error = { code: STREAM_ENDED, message: "The server closed the stream without an answer." };
      // The client ignores this if the real answer came first.
      const onRequestStreamEnd = (): void => transport.onmessage?.({ jsonrpc: "2.0", id: message.id, error });
      return send(message, { ...sending, onRequestStreamEnd });
    };
    this.#transport = transport;
    return transport;
  }

  async collectFiles(): Promise<string[]> {
    return [];
  }

  async end({ id, protocol_version }: Session): Promise<void> {
    await this.#signIn();
    const response = await this.#send(urlOf(this.#host, this.#config), {
      method: "DELETE",
      headers: {
        "mcp-session-id": id,
        ...(protocol_version && { "mcp-protocol-version": protocol_version }),
      },
      signal: AbortSignal.timeout(MCP_LIMITS.closeMs),
    });
    await response.body?.cancel();
  }

  redact(text: string): string {
    const withoutTokens = this.#grants.reduce((rest, grant) => redactGrant(grant, rest), text);
    return this.#host.secrets.redact(withoutTokens);
  }

  #fetchFor({ listens, fail }: LinkOptions): FetchLike {
    return async (url, init = {}) => {
      if (init.method === "GET" && !listens && !new Headers(init.headers).has("last-event-id"))
        return new Response(null, { status: 405 });
      try {
        return await this.#send(url, init);
      } catch (error) {
        if (init.method === "POST" && !init.signal?.aborted) fail(error);
        throw error;
      }
    };
  }

  /** Loads the team's tokens, once, and refreshes them if they are about to expire. */
  async #signIn(): Promise<void> {
    if (this.#grants.length > 0) return;
    const grant = takesOAuth(this.#config) ? await currentGrant(this.#host, this.#config) : null;
    if (!grant && this.#config.auth === "oauth") throw signInNeeded("Nobody has signed in to the server.");
    if (!grant) return;
    this.#grants.push(grant);
    if (grant.refresh_token && (grant.renew_at ?? Infinity) <= Date.now()) await this.#renew(grant);
  }

  /** Throws if the server refuses the credentials. A 401 did nothing, so it is safe to repeat with new tokens. */
  async #send(url: string | URL, init: RequestInit): Promise<Response> {
    const grant = this.#grants.at(-1);
    const callHeaders = this.#callHeadersFor(init);
    let response = await this.#request(url, init, callHeaders);
    if (response.status === 401 && grant && init.method === "POST") {
      await response.body?.cancel();
      await this.#renew(grant);
      response = await this.#request(url, init, callHeaders);
    }
    const refusal = this.#refusalIn(response);
    if (!refusal) return response;
    await response.body?.cancel();
    throw refusal;
  }

  async #renew(stale: StoredGrant): Promise<void> {
    this.#grants.push(await renewGrant(this.#host, this.#config, stale));
  }

  /**
   * The headers that code sets. Only a call's requests get an Idempotency-Key, each its own, or a server would
   * replay answers.
   */
  #callHeadersFor({ body }: RequestInit): Record<string, string> {
    const { "idempotency-key": key, ...others } = this.#headers;
    if (key === undefined || typeof body !== "string" || !CallRequest.safeParse(JSON.parse(body)).success)
      return others;
    this.#requestsSent += 1;
    return { ...others, "idempotency-key": this.#requestsSent === 1 ? key : `${key}-${this.#requestsSent}` };
  }

  #request(
    url: string | URL,
    { method, body, signal, headers: own }: RequestInit,
    callHeaders: Record<string, string>,
  ): Promise<Response> {
    const { env, secrets } = this.#host;
    const headers = new Headers(secrets.resolveAll(this.#config.headers));
    for (const [name, value] of [...new Headers(own), ...Object.entries(callHeaders)])
      headers.set(name, value);
    const grant = this.#grants.at(-1);
    if (grant) headers.set("authorization", `Bearer ${grant.access_token}`);
    return guardedFetch(env, url, {
      method,
      headers,
      signal,
      body: typeof body === "string" ? body : null,
      timeoutMs: MCP_LIMITS.longestCallMs,
      maxBytes: MCP_LIMITS.answerBytes,
    });
  }

  #refusalIn({ status, headers }: Response): ServerFault | null {
    const challenge = headers.get("www-authenticate")?.slice(0, CHALLENGE_CHARACTERS) ?? null;
    const lacksScope = status === 403 && challenge?.includes("insufficient_scope");
    if (status !== 401 && !lacksScope) return null;
    const cause = `The server wants ${lacksScope ? "more permissions" : "a login"} (HTTP ${status}).`;
    if (takesOAuth(this.#config)) return signInNeeded(cause, challenge);
    return new ServerFault("needs_auth", `${cause} Check the secret in its Authorization header.`);
  }
}
