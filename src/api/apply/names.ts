import { closest, distance } from "fastest-levenshtein";
import type { Env } from "../../platform/env.ts";
import { LEAD } from "../../records/names.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { builtInTools } from "../../tools/list.ts";
import { matchesGlob } from "../../util/globs.ts";
import { COMPARED_CHARACTERS, type Findings, LISTED_WARNINGS, noMatchWarning } from "./findings.ts";

/** A name within this many edits of a member's is likely a typo. Any other may be meant for a spawned member. */
const TYPO_EDITS = 2;

interface Mention {
  path: string;
  glob: string | undefined;
}

/** Warns of globs that match nothing, since a deny rule or a hook with a misspelt name guards nothing. */
export function checkNames(config: TeamConfig, env: Env): Findings {
  const kinds = [unmatchedTools(config, env), misspeltMembers(config)];
  return { problems: [], warnings: kinds.flatMap((warnings) => warnings.take(LISTED_WARNINGS).toArray()) };
}

function* unmatchedTools(config: TeamConfig, env: Env): Generator<string> {
  const names = [...builtInTools(env), ...config.http_tools]
    .map((tool) => tool.name)
    .concat("web_search", config.code_tools ?? []);
  const hasServers = config.mcp_servers.length + config.plugins.length > 0;
  for (const { path, glob } of toolMentions(config)) {
    if (glob === undefined || mayMeanMcp(glob, hasServers)) continue;
    if (names.some((name) => matchesGlob(glob, name))) continue;
    yield noMatchWarning(path, glob, "tool", names);
  }
}

/** Whether a glob may be meant for an MCP server's tools, which are not known until the server is asked. */
function mayMeanMcp(glob: string, hasServers: boolean): boolean {
  return glob.startsWith("mcp__") || (hasServers && /[*?]/.test(glob));
}

function toolMentions({ tools, members, permissions, hooks }: TeamConfig): Mention[] {
  const listed = (path: string, globs: string[] = []): Mention[] =>
    globs.map((glob, index) => ({ path: `${path}[${index}]`, glob }));
  return [
    ...permissions.rules.map((rule, index) => ({
      path: `permissions.rules[${index}].tool`,
      glob: rule.tool,
    })),
    ...hooks.map((hook, index) => ({ path: `hooks[${index}].tool`, glob: hook.tool })),
    ...listed("tools", tools),
    ...members.flatMap((member, index) => listed(`members[${index}].tools`, member.tools)),
  ];
}

function* misspeltMembers({ members, permissions }: TeamConfig): Generator<string> {
  const names = [LEAD, ...members.map((member) => member.name)];
  for (const [index, { member: glob }] of permissions.rules.entries()) {
    if (glob === undefined || names.some((name) => matchesGlob(glob, name))) continue;
    const written = glob.slice(0, COMPARED_CHARACTERS);
    const nearest = closest(written, names);
    if (distance(written, nearest) > TYPO_EDITS) continue;
    yield `permissions.rules[${index}].member: This matches no member in the file. Did you mean "${nearest}"?`;
  }
}
