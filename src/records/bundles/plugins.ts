import * as z from "zod";
import { Refusal } from "../../util/errors.ts";
import { isJsonObject, type JsonObject, parseJson } from "../../util/json.ts";
import { isWithin, joinPath, nameOf, parentOf, relativeTo } from "../../util/paths.ts";
import { explainIssues } from "../../util/problems.ts";
import { clip, oneLine } from "../../util/text.ts";
import { type AgentHeader, readAgent } from "./agents.ts";
import { type BundleFiles, BundleRecord, bundlePath, faultIn, readText } from "./files.ts";
import { PluginServer, readServer, secretWarnings } from "./plugin-servers.ts";
import {
  type ReadSkill,
  readCommand,
  readSkill,
  SKILL_FILE,
  SKILL_LIMITS,
  type SkillHeader,
} from "./skills.ts";

const MANIFEST = ".claude-plugin/plugin.json";
const SERVERS_FILE = ".mcp.json";
const USUAL_PLACES = ["skills", "commands", "agents", SERVERS_FILE, SKILL_FILE];

const PLUGIN_LIMITS = {
  /** As in a team file. */
  servers: 20,
  /** Skills and commands together. Their headers are stored by one SQL parameter. */
  skills: 300,
  /** Each is described in every request. */
  agents: 100,
  /** Names in one entry of `unsupported`, and warnings in one reply. The rest are counted. */
  listed: 50,
  quotedCharacters: 100,
} as const;

const Paths = z.union([z.string(), z.array(z.string())]);
const ServerSource = z.union([z.string(), z.record(z.string(), z.unknown())]);

const Manifest = z.looseObject({
  name: z.string().trim().min(1),
  version: z.coerce.string().max(100).nullish(),
  description: z.string().nullish(),
  skills: Paths.default([]),
  // Either may also be an object of definitions, which Kumi reports as unsupported.
  commands: z.unknown().optional(),
  agents: z.unknown().optional(),
  mcpServers: z.union([ServerSource, z.array(ServerSource)]).default([]),
});
type Manifest = z.infer<typeof Manifest>;

const UnsupportedPart = z.object({ kind: z.string(), names: z.array(z.string()), reason: z.string() });
type UnsupportedPart = z.infer<typeof UnsupportedPart>;

export const PluginDetails = z.object({
  description: z.string(),
  version: z.string().nullable(),
  skills: z.array(z.string()).describe("Its skills and its commands."),
  agents: z.array(z.string()).optional().describe("Missing from a plugin that release 0.1.0 stored."),
  mcp_servers: z.array(PluginServer),
  unsupported: z.array(UnsupportedPart).describe("What the plugin has and Kumi cannot run."),
  warnings: z.array(z.string()),
});
export type PluginDetails = z.infer<typeof PluginDetails>;

export const PluginRecord = BundleRecord.extend(PluginDetails.shape);

/** Each part by its key in the manifest, with where it is found without one. */
const CANNOT_RUN: [kind: string, place: string | null, reason: string][] = [
  ["hooks", "hooks", "They run programs. Use the team file's HTTP hooks."],
  ["lspServers", ".lsp.json", "Members have no language-server tool."],
  ["monitors", "monitors", "Use a schedule, or a background run."],
  ["bin", "bin", "They are not on the PATH. A member can run one by its path under .skills/."],
  ["outputStyles", "output-styles", "Put the wording in the team's instructions."],
  ["themes", "themes", "They are for Claude Code's terminal."],
  ["workflows", "workflows", "Use the team's tasks and schedules."],
  ["settings", "settings.json", "A team's settings come only from its file."],
  ["channels", null, "Use the team file's webhooks or Slack."],
  ["dependencies", null, "Upload each of these plugins, and name it in the team file."],
];

/** Reads a plugin in the Claude Code layout, to be stored as `name`. */
export function readPlugin(
  files: BundleFiles,
  name: string,
): { skills: SkillHeader[]; agents: AgentHeader[]; details: PluginDetails } {
  const manifest = readManifest(files, name);
  const skills = readSkills(files, manifest, name);
  const agents = readAgents(files, manifest, name);
  const servers = readServers(files, manifest);
  const isEmpty = skills.kept.length + agents.kept.length + servers.usable.length === 0;
  const details = {
    description: oneLine(manifest.description ?? "", SKILL_LIMITS.descriptionCharacters),
    version: manifest.version ?? null,
    skills: skills.kept.map((skill) => skill.name),
    agents: agents.kept.map((agent) => agent.name),
    mcp_servers: servers.usable,
    unsupported: [...unsupportedParts(files, manifest), ...servers.unsupported],
    warnings: [
      ...(isEmpty
        ? ["It gives a team nothing: it has no skill, command, agent or server that Kumi can use."]
        : []),
      ...servers.usable.flatMap(secretWarnings),
      ...shortened([...emptyPathWarnings(files, manifest), ...skills.warnings, ...agents.warnings]),
    ],
  };
  return { skills: skills.kept, agents: agents.kept, details };
}

/** Its skills, and then its commands. */
function readSkills(files: BundleFiles, manifest: Manifest, plugin: string): Parts<SkillHeader> {
  const [folders, commands] = [skillFolders(files, manifest), markdownFiles(files, manifest, "commands")];
  if (folders.length + commands.length > PLUGIN_LIMITS.skills) {
    throw faultIn(
      "skills",
      `A plugin holds at most ${PLUGIN_LIMITS.skills} skills and commands. Split it.`,
      "too_large",
    );
  }
  const skills = folders.map((folder) => readSkill(files, folder, skillName(plugin, nameOf(folder))));
  refuseSameNames(skills.map(({ header }) => header));
  const asSkill = (path: string): ReadSkill => readCommand(files, path, skillName(plugin, commandName(path)));
  return firstOfEachName([...skills, ...commands.map(asSkill)], ({ folder, file }) => joinPath(folder, file));
}

function readAgents(files: BundleFiles, manifest: Manifest, plugin: string): Parts<AgentHeader> {
  const paths = markdownFiles(files, manifest, "agents");
  if (paths.length > PLUGIN_LIMITS.agents) {
    throw faultIn("agents", `A plugin holds at most ${PLUGIN_LIMITS.agents} agents. Split it.`, "too_large");
  }
  return firstOfEachName(
    paths.map((path) => readAgent(files, path, plugin)),
    ({ path }) => path,
  );
}

interface Parts<Header> {
  kept: Header[];
  warnings: string[];
}

function firstOfEachName<Header extends { name: string }>(
  read: { header: Header; warnings: string[] }[],
  pathOf: (header: Header) => string,
): Parts<Header> {
  const kept = new Map<string, Header>();
  const warnings = read.flatMap(({ header, warnings }) => {
    const first = kept.get(header.name);
    if (first)
      return [`${pathOf(header)}: It is left out, because ${pathOf(first)} is also named ${header.name}.`];
    kept.set(header.name, header);
    return warnings;
  });
  return { kept: [...kept.values()], warnings };
}

/** The Markdown files in the folder of that name, and at the paths that the manifest gives under that key. */
function markdownFiles(files: BundleFiles, manifest: Manifest, key: "commands" | "agents"): string[] {
  const places = [key, ...namedPaths(manifest, key)];
  const isWanted = (path: string): boolean => places.some((place) => isWithin(path, place));
  return [...files.keys()].filter((path) => /(?<!(^|\/)readme)\.md$/i.test(path) && isWanted(path)).sort();
}

function namedPaths(manifest: Manifest, key: "commands" | "agents"): string[] {
  return [Paths.safeParse(manifest[key]).data ?? []]
    .flat()
    .map((path) => bundlePath(path).replace(/\/$/, ""));
}

/** Warns of each path in the manifest that gives no command or agent, since it is probably misspelt. */
function emptyPathWarnings(files: BundleFiles, manifest: Manifest): string[] {
  return (["commands", "agents"] as const).flatMap((key) => {
    const found = markdownFiles(files, manifest, key);
    return namedPaths(manifest, key)
      .filter((place) => !found.some((path) => isWithin(path, place)))
      .map(
        (place) => `${MANIFEST}: There are no ${key} at "${quoted(place)}". Correct the path, or remove it.`,
      );
  });
}

/** `commands/git/sync.md` is `git:sync`. */
function commandName(path: string): string {
  const inside = isWithin(path, "commands") ? relativeTo("commands", path) : nameOf(path);
  return inside.replace(/\.md$/i, "").replaceAll("/", ":");
}

function readObject(files: BundleFiles, path: string): JsonObject {
  const text = readText(files, path);
  let value: unknown;
  try {
    value = parseJson(text, "It");
  } catch (error) {
    throw error instanceof Refusal ? faultIn(path, error.message) : error;
  }
  if (isJsonObject(value)) return value;
  throw faultIn(path, "Must be a JSON object.");
}

/** A plugin needs no manifest. One that is in the wrong place, though, means that the wrong folder was uploaded. */
function readManifest(files: BundleFiles, name: string): Manifest {
  const paths = [...files.keys()];
  const hasParts = paths.some((path) => USUAL_PLACES.some((place) => isWithin(path, place)));
  const isMisplaced = !hasParts && paths.some((path) => nameOf(path) === nameOf(MANIFEST));
  const isExpected = files.has(MANIFEST) || isMisplaced || files.size === 0;
  const parsed = Manifest.safeParse(isExpected ? readObject(files, MANIFEST) : { name });
  if (parsed.success) return parsed.data;
  throw faultIn(MANIFEST, explainIssues(parsed.error).join(" "));
}

/** A path in the manifest names either one skill or a folder of them, and adds to skills/. */
function skillFolders(files: BundleFiles, manifest: Manifest): string[] {
  const all = [...files.keys()].filter((path) => nameOf(path).toLowerCase() === "skill.md").map(parentOf);
  const named = [manifest.skills].flat().map((path) => bundlePath(path).replace(/(^\.|\/|\/SKILL\.md)$/, ""));
  const isAt = (folder: string, place: string): boolean => folder === place || parentOf(folder) === place;
  const empty = named.find((place) => !all.some((folder) => isWithin(folder, place)));
  if (empty !== undefined && empty !== "skills") {
    throw faultIn(
      MANIFEST,
      `skills: There is no ${SKILL_FILE} in "${quoted(empty)}". Add it, or remove the path.`,
    );
  }
  const wanted = all.filter((folder) => ["skills", ...named].some((place) => isWithin(folder, place)));
  // A SKILL.md deeper inside another skill is one of that skill's files, such as a template.
  const folders = wanted.filter(
    (folder) =>
      ["skills", ...named].some((place) => isAt(folder, place)) ||
      !wanted.some((other) => other !== folder && isWithin(folder, other)),
  );
  return folders.length === 0 && files.has(SKILL_FILE) ? [""] : [...new Set(folders)].sort();
}

function skillName(plugin: string, name: string): string {
  return `${plugin}:${oneLine(name || plugin, SKILL_LIMITS.nameCharacters).toLowerCase()}`;
}

function refuseSameNames(skills: SkillHeader[]): void {
  for (const { name, folder } of skills) {
    const namesake = skills.find((other) => other.name === name && other.folder !== folder);
    if (!namesake) continue;
    const message = `This skill and the one in ${namesake.folder} would both be ${name}. Rename one folder.`;
    throw faultIn(joinPath(folder, SKILL_FILE), message);
  }
}

function readServers(
  files: BundleFiles,
  manifest: Manifest,
): { usable: PluginServer[]; unsupported: UnsupportedPart[] } {
  const sources = [...(files.has(SERVERS_FILE) ? [SERVERS_FILE] : []), ...[manifest.mcpServers].flat()];
  const declared = new Map(sources.flatMap((source) => declarationsIn(files, source)));
  if (declared.size > PLUGIN_LIMITS.servers) {
    throw faultIn(
      "mcpServers",
      `A plugin holds at most ${PLUGIN_LIMITS.servers} servers. Split it.`,
      "too_large",
    );
  }
  const usable: PluginServer[] = [];
  const unsupported: UnsupportedPart[] = [];
  for (const [name, declaration] of declared) {
    const server = readServer(name, declaration);
    const isRead = typeof server !== "string";
    if (isRead && !usable.some((other) => other.name === server.name)) {
      usable.push(server);
      continue;
    }
    const reason = isRead ? `Another is named ${server.name}.` : server;
    unsupported.push({ kind: "mcpServers", names: [quoted(name)], reason });
  }
  return { usable, unsupported };
}

/** Published files have their servers under `mcpServers`, or at the top. */
function declarationsIn(files: BundleFiles, source: string | JsonObject): [string, unknown][] {
  if (typeof source === "string" && /\.(mcpb|dxt)$/.test(source)) return [[source, { type: "stdio" }]];
  const object = typeof source === "string" ? readObject(files, bundlePath(source)) : source;
  const servers = isJsonObject(object.mcpServers) ? object.mcpServers : object;
  return Object.entries(servers).filter(([name]) => name !== "$schema");
}

function unsupportedParts(files: BundleFiles, manifest: Manifest): UnsupportedPart[] {
  const inline = (["commands", "agents"] as const)
    .filter((key) => manifest[key] != null && !Paths.safeParse(manifest[key]).success)
    .map((key): (typeof CANNOT_RUN)[number] => [key, null, `Give each a Markdown file under ${key}/.`]);
  return [...inline, ...CANNOT_RUN].flatMap(([kind, place, reason]) => {
    const found = [...files.keys()].filter((path) => place !== null && isWithin(path, place));
    const declared = [manifest[kind] ?? []]
      .flat()
      .map((item) => (typeof item === "string" ? bundlePath(item) : `${kind} in ${MANIFEST}`));
    const names = shortened([...new Set([...found, ...declared])].map(quoted));
    return names.length === 0 ? [] : [{ kind, names, reason }];
  });
}

function quoted(text: string): string {
  return clip(text, PLUGIN_LIMITS.quotedCharacters);
}

function shortened(list: string[]): string[] {
  const more = list.length - PLUGIN_LIMITS.listed;
  return more > 0 ? [...list.slice(0, PLUGIN_LIMITS.listed), `and ${more} more`] : list;
}
