import { memberConfig, type TeamConfig } from "../records/config.ts";
import { HUMAN } from "../records/ids.ts";
import { matchesAnyGlob } from "../records/match.ts";

/** Whether the `tools` lists of a member and of all its makers include a tool. A person has no list. */
export function mayUse(config: TeamConfig, lineage: string[], tool: string): boolean {
  return lineage
    .filter((name) => name !== HUMAN)
    .every((name) => matchesAnyGlob(memberConfig(config, name)?.tools ?? config.tools ?? ["*"], tool));
}
