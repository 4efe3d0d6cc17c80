import * as z from "zod";
import { defuse } from "../../loop/frames.ts";
import { mediaBlockOf } from "../../model/media.ts";
import { callPart } from "../../platform/calls.ts";
import { BUNDLE_LIMITS, type BundleFile, bundlePath, textOf } from "../../records/bundles/files.ts";
import { fillFolders, mountPath } from "../../records/bundles/folders.ts";
import { splitMarkdown } from "../../records/bundles/front-matter.ts";
import {
  type RegisteredSkill,
  SKILL_FILE,
  SKILL_LIMITS,
  type SkillContent,
  type SkillRegistry,
  skillsCalled,
} from "../../records/bundles/skills.ts";
import { READS, type ToolOutput } from "../../records/tools.ts";
import { readAgents, readRegistry, readSkillContent } from "../../store/skills.ts";
import { Refusal } from "../../util/errors.ts";
import { isWithin, joinPath, relativeTo, resolvePath } from "../../util/paths.ts";
import { byteSize, clip, plural } from "../../util/text.ts";
import { isListedFor } from "../pipeline/allowed.ts";
import { defineTool, type Tool, type ToolUseContext } from "../tool.ts";

const REGISTRY_HEADING = `# Skills
A skill holds instructions for one kind of work. When a job fits one of these descriptions, call load_skill before you start, and follow what it says.`;

const AGENTS_HEADING = `# Agents
To hand work to one of these specialists, call subagent with its name as \`agent\`.`;

const loadSkill = defineTool({
  name: "load_skill",
  description:
    "Loads the instructions of a skill that your system prompt lists, or with `file` one of the files beside them. Those files are also in the workspace, read-only, under .skills/.",
  input: z.strictObject({
    name: z.string().min(1).max(200),
    file: z.string().max(1000).optional().describe("From the skill's folder, such as references/api.md."),
    arguments: z
      .string()
      .max(4000)
      .optional()
      .describe("What the skill is to work on, if it takes arguments."),
  }),
  traits: READS,
  offered: ({ config }) => config.skills.length + config.plugins.length > 0,
  async run({ name, file, arguments: given }, { env, identity, config, job }) {
    const skill = choose(await callPart("D1", () => readRegistry(env.DB, identity.tenant, config)), name);
    const root = mountPath(config.skills, skill);
    const wanted = file || skill.file;
    const path = pathInBundle(skill, root, wanted);
    const content = await callPart("D1", () => readSkillContent(env.DB, identity.tenant, skill, path));
    const bytes = bytesIn(content, skill, wanted);
    const fill = (text: string): string => fillFolders(text, root, skill.folder);
    if (path !== joinPath(skill.folder, skill.file)) return presentFile(skill, wanted, bytes, fill);

    const written = splitMarkdown(textOf(bytes) ?? "").body.trim();
    const body = fill(written).replaceAll("${CLAUDE_SESSION_ID}", job.id);
    const opening = `Loaded the skill ${skill.name}.${hintsFor(body, given)}${otherFiles(skill, root, content.files)}`;
    const text = `${opening}\n\n${given === undefined ? body : body.replace(/\$ARGUMENTS\b(?!\[)/g, () => given)}`;
    return {
      text,
      // The limit applies to the instructions as they were uploaded, since that is what the upload's warning counted.
      shown_characters:
        SKILL_LIMITS.bodyCharacters +
        Math.min(Math.max(0, text.length - written.length), SKILL_LIMITS.bodyCharacters),
      modifiers: [{ type: "skill_loaded", name: skill.name }],
    };
  },
});

export const skillTools: Tool[] = [loadSkill];

/** The part of the system prompt on skills and agents, or "". It changes only when a name or a description does. */
export async function skillsPrompt({
  env,
  identity,
  config,
  profile,
}: Pick<ToolUseContext, "env" | "identity" | "config" | "profile">): Promise<string> {
  const has = (tool: string): boolean => isListedFor({ config, profile }, tool);
  const [registry, agents] = await Promise.all([
    has(loadSkill.name) ? readRegistry(env.DB, identity.tenant, config) : [],
    has("subagent") && !profile.subagent ? readAgents(env.DB, identity.tenant, config.plugins) : [],
  ]);
  const skills = registry.slice(0, SKILL_LIMITS.perTeam);
  const characters = descriptionRoom([...skills, ...agents]);
  const section = (
    heading: string,
    entries: { name: string; description: string; on_request?: boolean }[],
  ): string[] => {
    const lines = entries.map(({ name, description, on_request }) => {
      const condition = on_request ? " (only when a person asks for it)" : "";
      return `- ${name}${condition}: ${clip(description, characters)}`;
    });
    return lines.length === 0 ? [] : [[heading, ...lines].join("\n")];
  };
  return defuse([...section(REGISTRY_HEADING, skills), ...section(AGENTS_HEADING, agents)].join("\n\n"));
}

/** The length to cut descriptions to so that they all fit. Short ones leave their room to the long. */
function descriptionRoom(entries: { description: string }[]): number {
  const lengths = entries.map(({ description }) => description.length).sort((a, b) => a - b);
  let left: number = SKILL_LIMITS.registryCharacters;
  for (const [index, length] of lengths.entries()) {
    const share = Math.floor(left / (lengths.length - index));
    if (length > share) return share;
    left -= length;
  }
  return SKILL_LIMITS.descriptionCharacters;
}

/** Explains what Claude Code would have filled in, and Kumi has not. */
function hintsFor(body: string, given: string | undefined): string {
  const hasArguments = /\$ARGUMENTS\b/.test(body) && given === undefined;
  const hasCommands = /(^|\s)!`[^`\n]+`/.test(body);
  return [
    hasArguments ? " $ARGUMENTS stands for what you were asked to do." : "",
    hasCommands ? " Where it shows !`command`, run that command with bash, and use its output." : "",
  ].join("");
}

function choose(registry: SkillRegistry, name: string): RegisteredSkill {
  const matches = skillsCalled(registry, name);
  const [skill] = matches;
  if (skill && matches.length === 1) return skill;
  const names = (skills: SkillRegistry): string => skills.map((each) => each.name).join(", ");
  if (skill)
    throw new Refusal("invalid_request", `"${name}" could be any of ${names(matches)}. Give its whole name.`);
  const choice =
    registry.length === 0 ? "It has none now, so go on without." : `Its skills are: ${names(registry)}.`;
  throw new Refusal("not_found", `The team has no skill "${name}". ${choice}`);
}

/**
 * Resolves a file's path from the skill's folder. A plugin's skills may share files, so a path can leave the
 * skill's folder. It cannot leave the bundle.
 */
function pathInBundle(skill: RegisteredSkill, root: string, file: string): string {
  const path = fillFolders(bundlePath(file), root, skill.folder);
  return resolvePath(skill.folder, isWithin(path, root) ? `/${relativeTo(root, path)}` : path);
}

function bytesIn({ size, bytes, files }: SkillContent, skill: RegisteredSkill, file: string): Uint8Array {
  if (bytes) return bytes;
  if (size === null) {
    throw new Refusal(
      "not_found",
      `The skill ${skill.name} has no file ${file}. Its files are: ${listOf(files)}.`,
    );
  }
  const cause = `${file} has ${byteSize(size)}, and a file is loaded up to ${byteSize(BUNDLE_LIMITS.loadedBytes)}.`;
  throw new Refusal("too_large", `${cause} Read parts of it with read_file, under .skills/.`);
}

function presentFile(
  skill: RegisteredSkill,
  file: string,
  bytes: Uint8Array,
  fill: (text: string) => string,
): ToolOutput {
  const loaded = `Loaded ${file} of the skill ${skill.name} (${plural(bytes.length, "byte")})`;
  const media = mediaBlockOf(file, bytes);
  if (media) return { text: `${loaded}, shown below.`, media: [media] };
  const text = textOf(bytes);
  // Only Markdown is instructions. A script is shown as it will run.
  if (text !== null) return { text: `${loaded}:\n${/\.md$/i.test(file) ? fill(text) : text}` };
  throw new Refusal(
    "invalid_request",
    `${file} is not UTF-8 text, an image or a PDF, so it cannot be shown. Use it with bash, under .skills/.`,
  );
}

/** Lists a skill's other files. A plugin's command has none, since those beside it are other commands. */
function otherFiles(skill: RegisteredSkill, root: string, files: BundleFile[]): string {
  const others = files.filter(({ path }) => path !== SKILL_FILE);
  if (skill.file !== SKILL_FILE || others.length === 0) return "";
  const place = `${joinPath(root, skill.folder)}/`;
  return ` Its other files are in ${place}, which is where its relative paths start: ${listOf(others)}.`;
}

function listOf(files: BundleFile[]): string {
  const paths = files.slice(0, SKILL_LIMITS.listedFiles).map(({ path }) => path);
  const unlisted = files.length - paths.length;
  return paths.join(", ") + (unlisted > 0 ? `, and ${unlisted} more` : "");
}
