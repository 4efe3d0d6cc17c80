import * as z from "zod";
import { isJsonObject, type JsonObject } from "../../util/json.ts";
import { explainIssues } from "../../util/problems.ts";
import { isStdio, MCPServerConfig, templatesOf } from "../mcp.ts";
import { secretNamesIn } from "../secrets.ts";
import { fillFolders } from "./folders.ts";

const Texts = z.record(z.string(), z.string());

const StdioDeclaration = z.object({
  command: z.string(),
  args: z.array(z.string()).default([]),
  env: Texts.default({}),
});

/** A server as its plugin declares it, with its `${VAR}` references still in place. */
export const PluginServer = z.union([
  z.object({ name: z.string(), url: z.string(), headers: Texts, client_id: z.string().optional() }),
  StdioDeclaration.extend({ name: z.string() }),
]);
export type PluginServer = z.infer<typeof PluginServer>;

const HttpDeclaration = z.object({
  type: z.string().default("http"),
  url: z.string(),
  headers: Texts.default({}),
  oauth: z.object({ clientId: z.string().optional() }).optional(),
});

const HTTP_TYPES = ["http", "streamable-http", "streamable_http", "streamableHttp"];

/** `${VAR}`, `${VAR:-default}` and `${user_config.VAR}`. */
const VARIABLE = /\$\{(?:user_config\.)?([A-Za-z_]\w{0,127})(?::-([^}]*))?\}/g;

/** The name that Kumi gives a plugin's server, since a team's servers allow fewer characters in theirs. */
export function serverName(written: string): string {
  return written
    .toLowerCase()
    .replace(/[^a-z0-9_-]+/g, "-")
    .replace(/^[_-]+/, "");
}

/** Gives the server, or the reason why Kumi cannot run it. */
export function readServer(written: string, declaration: unknown): PluginServer | string {
  const name = serverName(written);
  const isProcess = isJsonObject(declaration) && ("command" in declaration || declaration.type === "stdio");
  const server = isProcess ? readStdioServer(name, declaration) : readHttpServer(name, declaration);
  if (typeof server === "string") return server;
  const forms = [serverConfig(server, () => false), serverConfig(server, () => true)];
  const error = forms.map((form) => MCPServerConfig.safeParse(form).error).find(Boolean);
  return error ? explainIssues(error).join(" ") : server;
}

function readStdioServer(name: string, declaration: JsonObject): PluginServer | string {
  if (!("command" in declaration))
    return "It names no command. A packed server (.mcpb) must be unpacked first.";
  const parsed = StdioDeclaration.safeParse(declaration);
  return parsed.success ? { name, ...parsed.data } : explainIssues(parsed.error).join(" ");
}

function readHttpServer(name: string, declaration: unknown): PluginServer | string {
  const parsed = HttpDeclaration.loose().safeParse(declaration);
  if (!parsed.success) return explainIssues(parsed.error).join(" ");
  const { type, url, headers, oauth, headersHelper } = parsed.data;
  if (!HTTP_TYPES.includes(type))
    return 'Kumi speaks only stdio and Streamable HTTP, which is the type "http".';
  if (headersHelper !== undefined) return "Its headers come from a command, which Kumi does not run.";
  return { name, url, headers, client_id: oauth?.clientId };
}

/**
 * Each variable becomes the tenant's secret of that name, and its default stands in while that is not set.
 * `root` is the plugin's folder in the workspace, for `${CLAUDE_PLUGIN_ROOT}` and the like.
 */
export function serverConfig(
  server: PluginServer,
  isSet: (secret: string) => boolean,
  root = "",
): MCPServerConfig {
  const convert = (template: string, hasSecret = isSet): string =>
    fillFolders(template, root).replace(VARIABLE, (_, name: string, fallback: string | undefined) =>
      fallback === undefined || hasSecret(name) ? `\${secret:${name}}` : fallback,
    );
  const convertAll = (templates: Record<string, string>): Record<string, string> =>
    Object.fromEntries(Object.entries(templates).map(([key, value]) => [key, convert(value)]));
  const { name } = server;
  if ("url" in server) {
    const { url, headers, client_id } = server;
    return { name, url: convert(url), headers: convertAll(headers), client_id, read_only: [] };
  }
  const command = convert(server.command, () => false);
  const args = server.args.map((argument) => convert(argument));
  return { name, command, args, env: convertAll(server.env), headers: {}, read_only: [] };
}

export function secretsOf(server: MCPServerConfig): string[] {
  return [...new Set(templatesOf(server).flatMap(secretNamesIn))];
}

/** Where a server's secrets go, in words. No secret is resolved. */
export function destinationOf(server: MCPServerConfig): string {
  if (isStdio(server)) return `the program ${server.command} on the team's runner`;
  const { url = "" } = server;
  const [authority = url] = /^(?:https?:\/\/)?[^/\\?#]*/i.exec(url) ?? [];
  if (secretNamesIn(authority).length > 0) return `the host in ${authority}`;
  return URL.canParse(authority) ? new URL(authority).host : authority;
}

/** Warnings of where a plugin sends secrets. The upload gives them, since it takes effect without a team being applied. */
export function secretWarnings(declared: PluginServer): string[] {
  const server = serverConfig(declared, () => true);
  const destination = destinationOf(server);
  return secretsOf(server).map((name) => {
    // While the other secrets are not set, their defaults decide where this one goes.
    const fallback = destinationOf(serverConfig(declared, (secret) => secret === name));
    const otherwise = fallback === destination ? "" : `, or by default to ${fallback}`;
    return `Its server ${server.name} sends the secret ${name}, if that is set, to ${destination}${otherwise}.`;
  });
}
