import { isJsonObject } from "../records/ids.ts";
import type { ToolSpec } from "../records/messages.ts";
import { isBlank } from "../records/text.ts";
import { mayUse } from "./allowed.ts";
import { boardTools } from "./board.ts";
import { contextTools } from "./context.ts";
import { httpTool } from "./http.ts";
import { memoryTools } from "./memory.ts";
import { hasOwnIntent } from "./path.ts";
import { requestTools } from "./requests.ts";
import { scheduleTools } from "./schedules.ts";
import { skillTools } from "./skills.ts";
import { teamTools } from "./team.ts";
import type { Tool, ToolDispatchMap, ToolHolder } from "./tool.ts";
import { webTools } from "./web.ts";
import { workspaceTools } from "./workspace-tools.ts";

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
  ...scheduleTools,
];

const INTENT = { type: "string", description: "Why, in one line." };

/** The tools that a member has, among Kumi's own, the team's HTTP tools, and those of its MCP servers. */
export function toolsOf(holder: ToolHolder, discovered: Tool[]): ToolDispatchMap {
  const { config, profile } = holder;
  const all = [...NATIVE_TOOLS, ...config.http_tools.map(httpTool), ...discovered];
  const kept = all.filter(
    (tool) => tool.offered(holder) && (tool.essential || mayUse(config, profile.lineage, tool.name)),
  );
  return new Map(kept.map((tool) => [tool.name, tool]));
}

export function specOf(tool: Tool): ToolSpec {
  const { name, description, input_schema } = tool;
  const own = isJsonObject(input_schema.properties) ? input_schema.properties : {};
  const properties = hasOwnIntent(tool) ? own : { ...own, intent: INTENT };
  return {
    name,
    ...(!isBlank(description) && { description }),
    input_schema: { ...input_schema, type: "object", properties },
  };
}
