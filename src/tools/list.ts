import type { Env } from "../platform/env.ts";
import { ExtensionPoint } from "../platform/extension-point.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import { boardTools } from "./builtin/board.ts";
import { contextTools } from "./builtin/context.ts";
import { memoryTools } from "./builtin/memory.ts";
import { requestTools } from "./builtin/requests.ts";
import { skillTools } from "./builtin/skills.ts";
import { teamTools } from "./builtin/team.ts";
import { webTools } from "./builtin/web.ts";
import { workspaceTools } from "./builtin/workspace-tools.ts";
import { codeTools } from "./code/tool.ts";
import { httpTool } from "./http.ts";
import { isListedFor } from "./pipeline/allowed.ts";
import type { Tool, ToolDispatchMap, ToolHolder } from "./tool.ts";

/** Kumi's own tools. A new family is one more line here. */
export const NATIVE_TOOLS: Tool[] = [
  ...teamTools,
  ...boardTools,
  ...requestTools,
  ...contextTools,
  ...memoryTools,
  ...skillTools,
  ...workspaceTools,
  ...webTools,
];

/** The tools that channels bring. */
export const channelTools = new ExtensionPoint<Tool[]>([]);

/** The tools that every team of this deployment has. */
export function builtInTools(env: Env): Tool[] {
  return [...NATIVE_TOOLS, ...channelTools.of(env)];
}

/** The tools that a team file names itself. A code tool that a deploy has removed is left out. */
export function ownTools(env: Env, { http_tools, code_tools = [] }: TeamConfig): Tool[] {
  return [...http_tools.map(httpTool), ...code_tools.flatMap((name) => codeTools.of(env).get(name) ?? [])];
}

/** The names that no other tool may have. `web_search` runs on Anthropic's side. */
export function reservedNames(builtIn: Tool[]): string[] {
  return [...builtIn.map(({ name }) => name), "web_search"];
}

/** The tools that a member has. One in `discovered`, such as an MCP server's, replaces any other of its name. */
export function toolsOf(holder: ToolHolder, discovered: Tool[]): ToolDispatchMap {
  const { env, config } = holder;
  const all = [...builtInTools(env), ...ownTools(env, config), ...discovered];
  const kept = all.filter(
    (tool) => tool.offered(holder) && (tool.essential || isListedFor(holder, tool.name)),
  );
  return new Map(kept.map((tool) => [tool.name, tool]));
}
