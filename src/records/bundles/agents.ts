import { INPUT_LIMITS } from "../../util/limits.ts";
import { nameOf } from "../../util/paths.ts";
import { byteLength, byteSize, oneLine } from "../../util/text.ts";
import { type BundleFiles, faultIn, readText } from "./files.ts";
import { readMarkdown, textField } from "./front-matter.ts";
import { serverName } from "./plugin-servers.ts";
import { descriptionWarnings, firstLine, ignoredKeyWarnings, SKILL_LIMITS } from "./skills.ts";

/** A plugin's agent: the instructions and tools with which a member may start a subagent. */

export interface AgentHeader {
  /** `plugin:name`. */
  name: string;
  /** Within its plugin. */
  path: string;
  description: string;
}

export interface RegisteredAgent extends AgentHeader {
  bundle: string;
}

export interface AgentDefinition {
  instructions: string;
  /** Globs on the tools that it keeps of its maker's. Left out, it keeps them all. */
  tools?: string[];
  read_only: boolean;
}

/** Its instructions reach the subagent as mail, as its task does. */
const INSTRUCTION_BYTES = INPUT_LIMITS.messageBytes / 2;

const IGNORED_KEYS = [
  "model",
  "effort",
  "hooks",
  "mcpServers",
  "permissionMode",
  "disallowedTools",
  "maxTurns",
  "skills",
];

/** Claude Code's tools, and those of Kumi's that do their work. */
const COUNTERPARTS = new Map([
  ["Read", ["read_file"]],
  ["NotebookRead", ["read_file"]],
  ["Grep", ["bash"]],
  ["Glob", ["bash"]],
  ["LS", ["bash"]],
  ["Bash", ["bash", "run_js"]],
  ["Write", ["write_file"]],
  ["Edit", ["edit_file"]],
  ["MultiEdit", ["edit_file"]],
  ["WebFetch", ["http_request"]],
  ["WebSearch", ["web_search"]],
  ["TodoWrite", ["todo_write"]],
  ["Skill", ["load_skill"]],
]);
const CHANGING_TOOL = /^(Bash|Write|Edit|MultiEdit|mcp__.*)$/;

/** The server in `mcp__SERVER__TOOL`, as far as any wildcard. */
const SERVER_IN_TOOL = /(?<=^mcp__)[^*]+?(?=__|\*|$)/;

export function readAgent(
  files: BundleFiles,
  path: string,
  plugin: string,
): { header: AgentHeader; warnings: string[] } {
  const { fields: given, body } = readMarkdown(path, readText(files, path));
  const fields = given ?? {};
  if (byteLength(body) > INSTRUCTION_BYTES) {
    throw faultIn(
      path,
      `An agent's instructions hold at most ${byteSize(INSTRUCTION_BYTES)}. Shorten them.`,
      "too_large",
    );
  }
  const name = oneLine(
    textField(path, fields, "name", nameOf(path).replace(/\.md$/i, "")),
    SKILL_LIMITS.nameCharacters,
  );
  const description = textField(path, fields, "description", firstLine(body));
  return {
    header: {
      name: `${plugin}:${name.toLowerCase()}`,
      path,
      description: oneLine(description, SKILL_LIMITS.descriptionCharacters),
    },
    warnings: [...descriptionWarnings(path, description), ...ignoredKeyWarnings(path, fields, IGNORED_KEYS)],
  };
}

/** Reads an agent's file. Searching needs `bash`, which can write, so an agent that may only search is made read-only. */
export function agentDefinition(path: string, text: string): AgentDefinition {
  const { fields, body } = readMarkdown(path, text);
  const instructions = body.trim();
  // A list or a line, whose entries may have arguments, as in `Bash(git status:*)`.
  const written = [fields?.tools ?? []].flat().join(",");
  const named: string[] = written.replace(/\([^()]*\)/g, "").match(/mcp__[\w.*-]+|[\w*-]+/g) ?? [];
  if (fields?.tools === undefined || named.includes("*")) return { instructions, read_only: false };
  const tools = named.flatMap((name) =>
    name.startsWith("mcp__") ? [name.replace(SERVER_IN_TOOL, serverName)] : (COUNTERPARTS.get(name) ?? []),
  );
  return {
    instructions,
    tools: [...new Set(tools)],
    read_only: !named.some((name) => CHANGING_TOOL.test(name)),
  };
}
