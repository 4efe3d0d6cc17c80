import { sha256Hex } from "../platform/digest.ts";
import type { Env } from "../platform/env.ts";
import type { TeamIdentity } from "../records/ids.ts";
import { addressOf, isStdio, MCP_LIMITS, type MCPServerConfig, templatesOf } from "../records/mcp.ts";
import { type Secrets, secretNamesIn } from "../records/secrets.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import { forgetServers, type ServerKey } from "../store/mcp.ts";
import { pluginServers } from "../store/plugins.ts";
import { Refusal } from "../util/errors.ts";
import { canonicalJson } from "../util/json.ts";

export interface TeamServer {
  config: MCPServerConfig;
  /** The plugin that brought it, if the team file did not. */
  plugin: string | null;
}

/** The team on whose behalf servers are called. */
export interface McpHost {
  env: Env;
  identity: TeamIdentity;
  secrets: Secrets;
  config: TeamConfig;
}

/** The team file's servers, then its plugins'. A repeated name is dropped, and servers past the limit are disabled. */
export async function teamServers(db: D1Database, tenant: string, config: TeamConfig): Promise<TeamServer[]> {
  const ofPlugins =
    config.plugins.length > 0 ? await pluginServers(db, tenant, config.plugins, config.skills) : [];
  const all = [
    ...config.mcp_servers.map((server) => ({ config: server, plugin: null })),
    ...ofPlugins.map(({ plugin, server }) => ({ config: server, plugin })),
  ];
  const names = all.map((server) => server.config.name);
  return all
    .filter((server, index) => names.indexOf(server.config.name) === index)
    .map((server, index) => (index < MCP_LIMITS.servers ? server : disabled(server)));
}

function disabled(server: TeamServer): TeamServer {
  return { ...server, config: { ...server.config, disabled: true } };
}

/** After a team file is applied: its servers are listed afresh, and those that left it are signed out. */
export async function resetServers(
  db: D1Database,
  identity: TeamIdentity,
  config: TeamConfig,
): Promise<void> {
  const servers = await teamServers(db, identity.tenant, config);
  const names = servers.map((server) => server.config.name);
  await forgetServers(db, identity.team_id, names);
}

export function keyOf({ identity }: McpHost, config: MCPServerConfig): ServerKey {
  return { team_id: identity.team_id, server: config.name };
}

export function routeOf(
  { plugin }: TeamServer,
  target: string,
): { source: "mcp" | "plugin"; target: string } {
  return { source: plugin === null ? "mcp" : "plugin", target };
}

export function urlOf({ secrets }: McpHost, config: MCPServerConfig): URL {
  const url = URL.parse(secrets.resolve(addressOf(config)));
  if (!url) throw new Refusal("invalid_request", `The URL of ${config.name} is not valid. Check its secret.`);
  return url;
}

/** A plugin cannot say `auth: oauth`, so any server without an Authorization header may ask for a sign-in. */
export function takesOAuth(config: MCPServerConfig): boolean {
  if (isStdio(config)) return false;
  const { auth, headers } = config;
  return auth === "oauth" || !Object.keys(headers).some((name) => name.toLowerCase() === "authorization");
}

/** A hash of a server's address and credentials. It includes SECRETS_KEY, so it gives no secret away. */
export function fingerprintOf({ env, secrets }: McpHost, config: MCPServerConfig): Promise<string> {
  const { url, headers, auth, client_id } = config;
  const values = templatesOf(config)
    .flatMap(secretNamesIn)
    .map((name) => secrets.get(name));
  const ofProcess = isStdio(config) ? [config.command, config.args, config.env] : [];
  return sha256Hex(canonicalJson([env.SECRETS_KEY, url, headers, auth, client_id, values, ...ofProcess]));
}
