import * as z from "zod";
import { Name } from "../../records/ids.ts";
import type { WorktreeClosed } from "../../records/rpc/workspace.ts";
import { CHANGES_ONCE, TALKS, type ToolOutput } from "../../records/tools.ts";
import { MAIN_WORKTREE, readerOf } from "../../records/workspace.ts";
import { unwrap } from "../../util/errors.ts";
import { plural } from "../../util/text.ts";
import { defineTool, type Tool } from "../tool.ts";

const CLOSING_EVENTS = {
  merge: "worktree.merged",
  keep: "worktree.kept",
  remove: "worktree.removed",
} as const;

const enterWorktree = defineTool({
  name: "worktree_enter",
  description: `Moves your file tools, bash and run_js into a worktree: a copy of the main files, made if the name is new. Nobody outside it sees your changes until it is merged, so use one when teammates share files, or to experiment. Enter a teammate's to review it. The name "${MAIN_WORKTREE}" takes you back.`,
  input: z.strictObject({
    name: Name,
    task_id: z.string().min(1).max(200).optional().describe("The task that this worktree is for."),
  }),
  traits: ({ name }) => (name === MAIN_WORKTREE ? TALKS : CHANGES_ONCE),
  async run({ name, task_id = null }, context): Promise<ToolOutput> {
    if (name === MAIN_WORKTREE)
      return movedTo(null, "Entered the main worktree, which the whole team shares.");
    // A key means nothing outside its job, so the task is recorded by its id.
    const entry = {
      name,
      task_id: task_id === null ? null : await context.team.taskId(task_id),
      layer: context.job.layer,
      member: context.profile.name,
      call_id: context.callId,
    };
    const { worktree, created } = unwrap(await context.workspace.enterWorktree(entry));
    context.emit(created ? "worktree.created" : "worktree.entered", worktree);
    const origin = created ? "a new copy of the main files" : `which ${worktree.created_by} made`;
    return movedTo(
      name,
      `Entered worktree ${name}, ${origin}. Changes stay in it until worktree_close merges it.`,
    );
  },
});

const closeWorktree = defineTool({
  name: "worktree_close",
  description:
    "Closes a worktree, and takes you out of it. merge: brings its changes into main, all or nothing; on a conflict the worktree gets markers, for you to resolve and merge again. keep: leaves it for later. remove: throws it away.",
  input: z.strictObject({
    name: Name.refine((name) => name !== MAIN_WORKTREE, "The main worktree cannot be closed."),
    action: z.enum(["merge", "keep", "remove"]),
    force: z.boolean().optional().describe("Needed to remove unmerged changes."),
  }),
  traits: CHANGES_ONCE,
  async run({ name, action, force = false }, context): Promise<ToolOutput> {
    const { access, callId, profile } = context;
    const closing = {
      name,
      action,
      force,
      access,
      layer: context.job.layer,
      member: profile.name,
      reader: readerOf(context),
      call_id: callId,
    };
    const closed = unwrap(await context.workspace.closeWorktree(closing));
    const isInside = context.member.worktree === name;
    if (closed.conflicts.length > 0) {
      const paths = closed.conflicts.map(({ path }) => path);
      context.emit("worktree.conflicted", { ...closed.worktree, paths });
      return { text: conflictsInWords(closed, isInside), is_error: true };
    }
    context.emit(CLOSING_EVENTS[action], { ...closed.worktree, paths: closed.paths });
    const move = isInside && !context.detached ? ["You are back in the main worktree."] : [];
    const text = [closingInWords(closed), ...closed.notes, ...move].join(" ");
    return { text, modifiers: [{ type: "leave_worktree", worktree: name }] };
  },
});

export const worktreeTools: Tool[] = [enterWorktree, closeWorktree];

function movedTo(worktree: string | null, text: string): ToolOutput {
  return { text, modifiers: [{ type: "set_worktree", worktree }] };
}

function closingInWords({ worktree, changed, paths }: WorktreeClosed): string {
  const named = [...paths, ...(changed > paths.length ? ["…"] : [])].join(", ");
  const changes = changed === 0 ? "no changes" : `changes to ${plural(changed, "file")} (${named})`;
  if (worktree.status === "merged") return `Merged worktree ${worktree.name} into main, with ${changes}.`;
  if (worktree.status === "kept") return `Kept worktree ${worktree.name} unmerged, with ${changes}.`;
  return `Removed worktree ${worktree.name}, with ${changes}.`;
}

function conflictsInWords({ worktree, conflicts }: WorktreeClosed, isInside: boolean): string {
  return [
    `Failed: worktree ${worktree.name} conflicts with main, so nothing was merged and main is unchanged.`,
    ...conflicts.map(({ path, advice }) => `- ${path}: ${advice}`),
    `${isInside ? "Settle" : "Enter the worktree, settle"} each of these, and merge again.`,
  ].join("\n");
}
