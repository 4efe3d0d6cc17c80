import type { MemberProfile } from "../../records/members.ts";
import { HUMAN } from "../../records/names.ts";
import { memberConfig, type TeamConfig } from "../../records/team-file/config.ts";
import { matchesAnyGlob } from "../../util/globs.ts";

/** Whether the `tools` lists of a member and of all its makers include a tool. A person has no list. */
export function mayUse(config: TeamConfig, lineage: string[], tool: string): boolean {
  return lineage
    .filter((name) => name !== HUMAN)
    .every((name) => matchesAnyGlob(memberConfig(config, name)?.tools ?? config.tools ?? ["*"], tool));
}

/** Like `mayUse`, for a member at work. A subagent may also have a list of its own, from its plugin's agent. */
export function isListedFor(
  { config, profile }: { config: TeamConfig; profile: MemberProfile },
  tool: string,
): boolean {
  return mayUse(config, profile.lineage, tool) && matchesAnyGlob(profile.subagent?.tools ?? ["*"], tool);
}
