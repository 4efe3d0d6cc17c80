import * as z from "zod";
import { type KnownServer, knownServers, relist } from "../../mcp/catalogs.ts";
import { ownName } from "../../mcp/names.ts";
import { type Offer, OVER_THE_LIMIT, offerOf } from "../../mcp/offer.ts";
import { keyOf, type McpHost, routeOf, takesOAuth } from "../../mcp/servers.ts";
import { signInUrl } from "../../mcp/sign-in.ts";
import { Name } from "../../records/ids.ts";
import { ConnectionState, MCP_LIMITS, type MCPServerConfig } from "../../records/mcp.ts";
import { numericCursor, PageQuery, takePage } from "../../records/page.ts";
import { forgetServer } from "../../store/mcp.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { toResult } from "../../util/errors.ts";
import { isoTime } from "../../util/text.ts";
import { hasScope } from "../auth.ts";
import { notFound } from "../errors.ts";
import { type Incoming, json, noContent, pageOf, type Route, type TeamGrant, teamRoute } from "../route.ts";

const HIDDEN = "[hidden]";

const ServerPath = z.object({ name: Name });

type TeamRequest = Omit<Incoming, "segments"> & TeamGrant;

export const mcpRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/mcp",
    summary: "List the team's MCP servers, and connect to those that are pending",
    query: PageQuery,
    replies: { 200: pageOf(ConnectionState) },
    async handle(input) {
      const { after, start } = numericCursor(input.query);
      const { host, servers } = await loadServers(input);
      const numbered = [...servers.entries()];
      const rest = after === ">" ? numbered.slice(start + 1) : numbered.slice(0, start).reverse();
      const page = takePage(rest, input.query.limit, ([index]) => index);
      const offer = offerOf(servers, host.config);
      const data = await Promise.all(page.data.map(([, server]) => stateFor(input, host, server, offer)));
      return json({ ...page, data });
    },
  }),
  teamRoute({
    method: "POST",
    path: "/mcp/{name}/refresh",
    summary: "List a server's tools again, now",
    params: ServerPath,
    replies: { 200: ConnectionState },
    async handle(input) {
      const { host, servers } = await loadServers(input);
      const server = requireServer(servers, input.params.name);
      if (!server.config.disabled) server.row = await relist(host, server.config, server.row);
      return json(await stateFor(input, host, server, offerOf(servers, host.config)));
    },
  }),
  teamRoute({
    method: "DELETE",
    path: "/mcp/{name}/auth",
    summary: "Sign out of a server, and erase its tokens",
    params: ServerPath,
    replies: { 204: null },
    async handle(input) {
      const { host, servers } = await loadServers(input);
      await forgetServer(input.env.DB, keyOf(host, requireServer(servers, input.params.name).config));
      return noContent();
    },
  }),
];

async function loadServers({
  env,
  identity,
  team,
  execution,
}: TeamRequest): Promise<{ host: McpHost; servers: KnownServer[] }> {
  const [{ config }, secrets] = await Promise.all([
    team.retrying((it) => it.readConfig()),
    loadSecrets(env, identity),
  ]);
  const host = { env, identity, secrets, config };
  const reader = { ...host, waitMs: MCP_LIMITS.retryWaitMs, waitUntil: execution.waitUntil };
  return { host, servers: await knownServers(reader, config) };
}

function requireServer(servers: KnownServer[], name: string): KnownServer {
  const server = servers.find(({ config }) => config.name === name);
  if (!server) throw notFound("MCP server", name);
  return server;
}

/**
 * A server's state as this caller may see it. Only a manage key gets `auth_url`, because whoever opens that link
 * chooses whose account the team acts in.
 */
async function stateFor(
  { caller, request }: TeamRequest,
  host: McpHost,
  server: KnownServer,
  offer: Offer,
): Promise<ConnectionState> {
  const state = stateOf(server, offer);
  const { config, row } = server;
  if (!hasScope(caller, "manage")) return state;
  if (!state.needs_auth || !takesOAuth(config)) return { ...state, auth_url: null };
  const { origin } = new URL(request.url);
  const link = await toResult(() => signInUrl(host, { config, origin, challenge: row?.challenge ?? null }));
  if (link.ok) return { ...state, auth_url: link.value };
  return { ...state, auth_url: null, last_error: `${state.last_error} ${link.error.message}` };
}

function stateOf(server: KnownServer, { kept, excess }: Offer): ConnectionState {
  const { config, plugin, row } = server;
  const status = config.disabled ? "disabled" : (row?.status ?? "pending");
  const cut = excess
    .filter((each) => each.server === server)
    .map(({ tool }) => ({ tool: ownName(tool), reason: OVER_THE_LIMIT }));
  return {
    name: config.name,
    status,
    needs_auth: status === "needs_auth",
    last_error: row?.last_error ?? cut[0]?.reason ?? null,
    route: routeOf(server, config.name),
    plugin,
    config: withoutCredentials(config),
    protocol_version: row?.catalog?.protocol_version ?? null,
    tools: kept.filter((each) => each.server === server).map(({ name }) => name),
    left_out: [...(row?.catalog?.left_out ?? []), ...cut],
    checked_at: row && isoTime(row.checked_at),
  };
}

/** Hides the values that may be credentials. They can be written out, even in a plugin that the caller cannot read. */
function withoutCredentials({ headers, env, client_secret, ...config }: MCPServerConfig): MCPServerConfig {
  const hidden = (values: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.keys(values).map((name) => [name, HIDDEN]));
  return {
    ...config,
    headers: hidden(headers),
    env: env && hidden(env),
    client_secret: client_secret && HIDDEN,
  };
}
