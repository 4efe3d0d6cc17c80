import type { ListedTool } from "../records/mcp.ts";
import type { KnownServer } from "./catalogs.ts";

const LONGEST_NAME = 128;

/** The tools that Kumi adds for a server that has resources or prompts. */
const ADDED_TOOLS = {
  resources: ["list_resources", "read_resource"],
  prompts: ["list_prompts", "get_prompt"],
} as const;
export type AddedToolName = (typeof ADDED_TOOLS)[keyof typeof ADDED_TOOLS][number];

/** One of a server's own tools, or one of Kumi's for its resources and prompts. */
export interface Capability {
  /** What a model calls it. */
  name: string;
  server: KnownServer;
  tool: ListedTool | AddedToolName;
}

/** Gives everything that the servers offer a name of its own that the Messages API accepts. */
export function capabilitiesOf(servers: KnownServer[]): Capability[] {
  const wanted = servers.flatMap((server) =>
    toolsOf(server).map((tool) => {
      const name = `mcp__${server.config.name}__${ownName(tool)}`;
      return { name, server, tool };
    }),
  );
  // A name that needs no change never gives way to one that does, since rules are written against it.
  const reserved = new Set(wanted.map(({ name }) => name));
  const taken = new Set<string>();
  return wanted.map((capability) => {
    const legal = capability.name.replace(/[^a-zA-Z0-9_-]/g, "_");
    const isFree = (name: string): boolean =>
      !taken.has(name) && (name === capability.name || !reserved.has(name));
    let name = legal.slice(0, LONGEST_NAME);
    for (let count = 2; !isFree(name); count++)
      name = `${legal.slice(0, LONGEST_NAME - `_${count}`.length)}_${count}`;
    taken.add(name);
    return { ...capability, name };
  });
}

export function ownName(tool: Capability["tool"]): string {
  return typeof tool === "string" ? tool : tool.name;
}

function toolsOf({ row }: KnownServer): Capability["tool"][] {
  if (!row?.catalog) return [];
  const { tools, has_resources, has_prompts } = row.catalog;
  return [
    ...tools,
    ...(has_resources ? ADDED_TOOLS.resources : []),
    ...(has_prompts ? ADDED_TOOLS.prompts : []),
  ];
}
