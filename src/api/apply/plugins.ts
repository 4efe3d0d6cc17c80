import type { Env } from "../../platform/env.ts";
import {
  destinationOf,
  type PluginServer,
  secretsOf,
  serverConfig,
} from "../../records/bundles/plugin-servers.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { findPlugins, type InstalledPlugin } from "../../store/plugins.ts";
import type { Problem } from "../../util/errors.ts";
import type { Findings } from "./findings.ts";

export async function checkPlugins(env: Env, tenant: string, config: TeamConfig): Promise<Findings> {
  const plugins = await findPlugins(env.DB, tenant, config.plugins);
  const problems = config.plugins.flatMap((name, index): Problem[] => {
    if (plugins.some((plugin) => plugin.name === name)) return [];
    const message = `There is no plugin ${name}. Upload it with PUT /v1/plugins/${name}, then apply the file.`;
    return [{ path: `plugins[${index}]`, message }];
  });
  const takenNames = new Set(config.mcp_servers.map((server) => server.name));
  const warnings = plugins.flatMap((plugin) => {
    const ofServers = plugin.details.mcp_servers.flatMap((server) => {
      if (takenNames.has(server.name))
        return [`Its server ${server.name} is left out, as the team has one of that name.`];
      takenNames.add(server.name);
      return secretsSent(server, plugin.isSet);
    });
    return [...partsLeftOut(plugin), ...ofServers].map((warning) => `Plugin ${plugin.name}: ${warning}`);
  });
  return { problems, warnings };
}

function partsLeftOut({ details }: InstalledPlugin): string[] {
  return details.unsupported.map(
    ({ kind, names, reason }) => `Kumi cannot run these ${kind}: ${names.join(", ")}. ${reason}`,
  );
}

/** Warns of each secret that a plugin's server is sent, and where, since the team file shows neither. */
function secretsSent(declared: PluginServer, isSet: InstalledPlugin["isSet"]): string[] {
  const server = serverConfig(declared, isSet);
  const needed = secretsOf(server);
  return secretsOf(serverConfig(declared, () => true)).map((name) => {
    const flow = `the secret ${name} to ${destinationOf(server)}`;
    if (isSet(name)) return `Its server ${server.name} sends ${flow}.`;
    const meanwhile = needed.includes(name) ? "the server cannot connect" : "the plugin's default is used";
    return `Its server ${server.name} will send ${flow}, once it is set with PUT /v1/secrets/${name}. Until then ${meanwhile}.`;
  });
}
