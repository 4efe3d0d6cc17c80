import type { Tool, ToolUseContext } from "./tool.ts";

export const skillTools: Tool[] = [];

/** The skills part of the system prompt, or "". */
export async function skillsPrompt(
  _holder: Pick<ToolUseContext, "env" | "identity" | "config">,
): Promise<string> {
  return "";
}
