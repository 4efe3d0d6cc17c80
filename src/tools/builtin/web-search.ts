import { type Authority, decide } from "../../permissions/decide.ts";
import type { ToolSpec } from "../../records/messages.ts";
import type { PermissionRule } from "../../records/permissions.ts";
import { READS } from "../../records/tools.ts";
import { isListedFor } from "../pipeline/allowed.ts";
import type { ToolHolder } from "../tool.ts";

/** Searches are charged after the call that made them, so this bounds how far they overshoot a budget. */
const SEARCHES_PER_CALL = 10;
const WEB_SEARCH = "web_search";

/** The tools that Anthropic runs on its side. Kumi cannot stop such a call, so any rule against one withholds it. */
export function serverTools(holder: ToolHolder, authority: Authority): ToolSpec[] {
  if (!holder.config.network.web_search || !isListedFor(holder, WEB_SEARCH)) return [];
  const rules = authority.permissions.rules.map(withoutConditions);
  const strict = { ...authority, permissions: { ...authority.permissions, rules } };
  if (decide(strict, { tool: WEB_SEARCH, input: {}, traits: READS }).behavior !== "allow") return [];
  return [{ type: "web_search_20250305", name: WEB_SEARCH, max_uses: SEARCHES_PER_CALL }];
}

/** A rule that names a tool counts whatever the input. One for every tool, such as `content: "rm *"`, does not. */
function withoutConditions(rule: PermissionRule): PermissionRule {
  return (rule.tool ?? "*") === "*" ? rule : { ...rule, content: undefined, when: undefined };
}
