import { MCP_LIMITS } from "../records/mcp.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import { matchesAnyGlob } from "../util/globs.ts";
import { byteLength, byteSize } from "../util/text.ts";
import type { KnownServer } from "./catalogs.ts";
import { type Capability, capabilitiesOf } from "./names.ts";

export const OVER_THE_LIMIT = `A member's MCP tools would come to over ${byteSize(MCP_LIMITS.memberBytes)}. Narrow the tools lists of the team and its members.`;

export interface Offer {
  kept: Capability[];
  /** Left out, because with them a member's prompt could be too long for any model call. */
  excess: Capability[];
}

/** What a team's servers offer, cut until each of its `tools` lists selects no more than the limit. */
export function offerOf(servers: KnownServer[], config: TeamConfig): Offer {
  const all = capabilitiesOf(servers);
  const sized = all.map((capability) => ({ capability, bytes: byteLength(JSON.stringify(capability.tool)) }));
  if (totalOf(sized) <= MCP_LIMITS.memberBytes) return { kept: all, excess: [] };
  // The team's own list counts even if every member has one, since spawned members get it.
  const lists = [config.tools ?? ["*"], ...config.members.map(({ tools }) => tools ?? [])];
  const selections = lists.map((list) =>
    sized.filter(({ capability }) => matchesAnyGlob(list, capability.name)),
  );
  const excess = new Set(selections.flatMap(excessOf));
  return { kept: all.filter((each) => !excess.has(each)), excess: [...excess] };
}

interface Sized {
  capability: Capability;
  bytes: number;
}

function totalOf(tools: Sized[]): number {
  return tools.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** The tools past the limit. The smallest servers are counted first, so that a large one loses only its own. */
function excessOf(selected: Sized[]): Capability[] {
  const byServer = [...Map.groupBy(selected, ({ capability }) => capability.server).values()];
  const excess: Capability[] = [];
  let used = 0;
  for (const { capability, bytes } of byServer.sort((a, b) => totalOf(a) - totalOf(b)).flat()) {
    used += bytes;
    if (used > MCP_LIMITS.memberBytes) excess.push(capability);
  }
  return excess;
}
