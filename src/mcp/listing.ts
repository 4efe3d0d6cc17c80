import * as z from "zod";
import {
  isStdio,
  type LeftOutTool,
  type ListedTool,
  MCP_LIMITS,
  type MCPServerConfig,
  type ServerCatalog,
} from "../records/mcp.ts";
import { messageOf } from "../util/errors.ts";
import { isJsonObject } from "../util/json.ts";
import { parseInput } from "../util/problems.ts";
import { byteLength, byteSize, clip, oneLine } from "../util/text.ts";
import { withConnection } from "./connection.ts";
import type { Connection } from "./exchange.ts";
import { ServerFault } from "./faults.ts";
import { checkHeaderParameters } from "./header-parameters.ts";
import { fitSchema, redactSchema } from "./schemas.ts";
import type { McpHost } from "./servers.ts";

/** Enough to show what is wrong with a server, while its row stays small. */
const LISTED_LEFT_OUT = 50;
const REASON_CHARACTERS = 200;

const ToolPage = z.object({
  offered: z.array(z.unknown()),
  nextCursor: z.string().nullish(),
  ttlMs: z.number().optional().catch(undefined),
});

const OfferedTool = z.object({
  name: z.string().min(1).max(500),
  description: z.string().nullish(),
  inputSchema: z.unknown().optional(),
  execution: z.object({ taskSupport: z.unknown().optional() }).nullish(),
});

interface Listing {
  catalog: ServerCatalog;
  freshMs: number;
}

/** Asks a server what it offers. Throws as `withConnection` does. */
export function listServer(host: McpHost, config: MCPServerConfig): Promise<Listing> {
  return withConnection(host, config, {}, async (connection) => {
    const { client, hasSession, redact } = connection;
    const { tools, resources, prompts } = client.getServerCapabilities() ?? {};
    const list = new ToolList(connection, !isStdio(config) && client.getProtocolEra() === "modern");
    // A server that declares nothing at all has most likely left out its tools by mistake.
    const ttlMs = tools || !(resources || prompts) ? await readPages(connection, list) : undefined;
    const catalog = {
      protocol_version: client.getNegotiatedProtocolVersion() ?? "",
      tools: [...list.tools.values()].sort((a, b) => (a.name < b.name ? -1 : 1)),
      left_out: list.leftOut,
      has_resources: resources !== undefined,
      has_prompts: prompts !== undefined,
      has_sessions: hasSession,
      instructions: clip(
        redact(client.getInstructions() ?? "").trim(),
        MCP_LIMITS.instructionCharacters,
      ).toWellFormed(),
    };
    const { freshMs, shortestFreshMs, longestFreshMs } = MCP_LIMITS;
    return { catalog, freshMs: Math.min(Math.max(ttlMs ?? freshMs, shortestFreshMs), longestFreshMs) };
  });
}

/** Adds the tools of every page to `list`. Returns how long the server says that they may be cached. */
async function readPages({ client }: Connection, list: ToolList): Promise<number | undefined> {
  hideToolsFromValidation(client);
  let params: { cursor?: string } = {};
  let firstPage: string | undefined;
  for (let count = 0; count < MCP_LIMITS.toolPages; count++) {
    const { offered, nextCursor, ttlMs } = await client.request({ method: "tools/list", params }, ToolPage);
    // An empty cursor is valid, but some servers mean "no more" by it, and answer it with their first page.
    const isRestart = params.cursor === "" && JSON.stringify(offered) === firstPage;
    if (isRestart) return ttlMs;
    firstPage ??= JSON.stringify(offered);
    for (const tool of offered) list.add(tool);
    if (typeof nextCursor !== "string" || (nextCursor === "" && params.cursor === "")) return ttlMs;
    params = { cursor: nextCursor };
  }
  throw new ServerFault("failed", `The server's list of tools goes on past ${MCP_LIMITS.toolPages} pages.`);
}

/** The client refuses a whole page for one bad tool, so each page's tools are moved to a key that it does not check. */
function hideToolsFromValidation({ transport }: Connection["client"]): void {
  if (!transport) return;
  const deliver = transport.onmessage;
  transport.onmessage = (message, extra) => {
    if ("result" in message) Object.assign(message.result, { offered: message.result.tools, tools: [] });
    deliver?.(message, extra);
  };
}

/** Keeps the tools that fit, and notes why the others do not. */
class ToolList {
  readonly tools = new Map<string, ListedTool>();
  readonly leftOut: LeftOutTool[] = [];
  readonly #connection: Connection;
  readonly #mirrorsHeaders: boolean;
  #bytes = 0;

  constructor(connection: Connection, mirrorsHeaders: boolean) {
    this.#mirrorsHeaders = mirrorsHeaders;
    this.#connection = connection;
  }

  add(offered: unknown): void {
    try {
      this.#keep(this.#fit(offered));
    } catch (error) {
      if (this.leftOut.length >= LISTED_LEFT_OUT) return;
      const name = isJsonObject(offered) && typeof offered.name === "string" ? offered.name : "(no name)";
      const safe = (text: string): string =>
        oneLine(this.#connection.redact(text), REASON_CHARACTERS).toWellFormed();
      this.leftOut.push({ tool: safe(name), reason: safe(messageOf(error)) });
    }
  }

  #fit(offered: unknown): ListedTool {
    const { name, description, inputSchema, execution } = parseInput(OfferedTool, offered);
    if (execution?.taskSupport === "required")
      throw new Error("It runs only as an MCP task, which Kumi does not support.");
    const text = clip(this.#connection.redact(description ?? ""), MCP_LIMITS.descriptionCharacters);
    const schema = fitSchema(inputSchema);
    if (this.#mirrorsHeaders) checkHeaderParameters(schema);
    return {
      name: name.toWellFormed(),
      description: text.toWellFormed(),
      input_schema: redactSchema(schema, this.#connection.redact),
    };
  }

  #keep(tool: ListedTool): void {
    const { toolBytes, catalogBytes } = MCP_LIMITS;
    const bytes = byteLength(JSON.stringify(tool));
    if (this.tools.has(tool.name)) throw new Error("The server lists this name twice. The first one stands.");
    if (bytes > toolBytes) throw new Error(`Its definition is over the limit of ${byteSize(toolBytes)}.`);
    if (this.#bytes + bytes > catalogBytes)
      throw new Error(`The server's tools are over the limit of ${byteSize(catalogBytes)}.`);
    this.#bytes += bytes;
    this.tools.set(tool.name, tool);
  }
}
