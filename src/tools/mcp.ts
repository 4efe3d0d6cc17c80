import type { Tool, ToolUseContext } from "./tool.ts";

/** The tools of the team's MCP servers. Never throws because of a server. */
export async function mcpTools(
  _holder: Pick<ToolUseContext, "env" | "identity" | "config" | "secrets" | "signal" | "emit">,
): Promise<Tool[]> {
  return [];
}
