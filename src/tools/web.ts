import type { Authority } from "../loop/permissions.ts";
import type { ToolSpec } from "../records/messages.ts";
import type { Tool, ToolHolder } from "./tool.ts";

export const webTools: Tool[] = [];

/** The tools that Anthropic runs on its side. */
export function serverTools(_holder: ToolHolder, _authority: Authority): ToolSpec[] {
  return [];
}
