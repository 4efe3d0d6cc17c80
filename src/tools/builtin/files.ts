import * as z from "zod";
import type { FileView, SavedFile } from "../../records/rpc/workspace.ts";
import { type CallTraits, CHANGES_ONCE, READS } from "../../records/tools.ts";
import { fromWorkingCopy, type Place, readerOf } from "../../records/workspace.ts";
import { unwrap } from "../../util/errors.ts";
import { resolvePath } from "../../util/paths.ts";
import { byteSize, plural } from "../../util/text.ts";
import { defineTool, type Tool, type ToolUseContext } from "../tool.ts";

const Path = z.string().min(1).overwrite(fromWorkingCopy).describe("From the workspace's root.");

export const NewFilePath = Path.refine(
  (path) => !path.endsWith("/"),
  "Name a file. Its directories are made for it.",
);

const readFile = defineTool({
  name: "read_file",
  description:
    "Reads a text file (with no line numbers added), an image (PNG, JPEG, GIF, WebP) or a PDF. To list or search files, use bash.",
  input: z.strictObject({
    path: Path,
    offset: z.number().int().min(0).optional().describe("The first line to read, counted from 1."),
    limit: z.number().int().min(1).optional().describe("How many lines to read."),
  }),
  traits: onPath(READS),
  async run(input, context) {
    const view = unwrap(await context.workspace.viewFile({ ...input, ...placeOf(context) }));
    if (view.kind === "text") return textInWords(view);
    return { text: `Read ${view.path} (${plural(view.size, "byte")}), shown below.`, media: [view.media] };
  },
});

const writeFile = defineTool({
  name: "write_file",
  description:
    "Writes a whole text file, replacing any that is there and making its directories. Outside a worktree, teammates see it at once. To change a part, use edit_file.",
  input: z.strictObject({
    path: NewFilePath,
    content: z.string(),
  }),
  traits: onPath(CHANGES_ONCE),
  always_changes: true,
  async run({ path, content }, context) {
    const bytes = new TextEncoder().encode(content);
    const request = { path, bytes, call_id: context.callId, ...placeOf(context) };
    const saved = unwrap(await context.workspace.writeFile(request));
    const lines = content === "" ? 0 : content.replace(/\n$/, "").split("\n").length;
    return savedInWords(plural(lines, "line"), saved, context);
  },
});

const editFile = defineTool({
  name: "edit_file",
  description:
    "Replaces old_text with new_text, and nothing else. Read the file first: old_text must match it exactly, and only once, so include enough of the lines around it.",
  input: z.strictObject({
    path: Path,
    old_text: z.string().min(1),
    new_text: z.string().describe("May be empty."),
  }),
  traits: onPath(CHANGES_ONCE),
  always_changes: true,
  async run(input, context) {
    const request = { ...input, call_id: context.callId, ...placeOf(context) };
    const { path, line, has_changed } = unwrap(await context.workspace.editFile(request));
    const news = has_changed ? " Other parts of it have changed since you last read it." : "";
    return `Edited ${path}${whereInWords(context)}, at line ${line}.${news}`;
  },
});

export const fileTools: Tool[] = [readFile, writeFile, editFile];

/** Where this call's member works, and with what rights. */
export function placeOf(context: ToolUseContext): Place {
  const { member, access, identity, config, job } = context;
  const { skills, plugins } = config;
  const bundles =
    skills.length + plugins.length > 0 ? { tenant: identity.tenant, skills, plugins } : undefined;
  return { layer: job.layer, worktree: member.worktree, access, reader: readerOf(context), bundles };
}

export function savedInWords(
  amount: string,
  // A receipt that release 0.1.0 stored has no notes.
  { file, created, notes = [] }: SavedFile,
  context: ToolUseContext,
): string {
  const replacing = created ? "" : ", replacing what was there";
  return [`Saved ${amount} to ${file.path}${whereInWords(context)}${replacing}.`, ...notes].join(" ");
}

/** Adds the call's path to `traits`, for `path` rules. A path outside the workspace is refused later, when the call runs. */
function onPath(traits: CallTraits): (input: { path: string }) => CallTraits {
  return ({ path }) => ({ ...traits, path: resolvePath("", path) });
}

function whereInWords({ member }: ToolUseContext): string {
  return member.worktree === null ? "" : ` in worktree ${member.worktree}`;
}

function textInWords(view: FileView & { kind: "text" }): string {
  const { path, size, first, last, lines, is_cut } = view;
  if (size === 0) return `Read ${path}: it is empty.`;
  const isWhole = first === 1 && last >= lines && !is_cut;
  const remarks = [
    isWhole ? plural(lines, "line") : `lines ${first} to ${last} of ${lines}`,
    ...(is_cut ? [`the file has ${byteSize(size)}`] : []),
    ...(view.has_changed && !isWhole ? ["it has changed since you last read it"] : []),
    ...(view.is_exact ? [] : ["not UTF-8, so some bytes show as \ufffd and cannot be used in old_text"]),
  ];
  return `Read ${path} (${remarks.join("; ")}):\n${view.text}${is_cut ? howToReadOn(view) : ""}`;
}

function howToReadOn({ text, last }: FileView & { kind: "text" }): string {
  const advice = "or search or sum it up with bash";
  if (text.endsWith("\n"))
    return `[The file goes on. Read more with offset ${last + 1} and a limit, ${advice}.]`;
  return `\n[Line ${last} is cut short here. Read on with offset ${last} and a limit, ${advice}.]`;
}
