import { mapPage, type Page, type PageQuery, takePage } from "../records/page.ts";
import type { WorktreeClosed, WorktreeClosing, WorktreeEntry } from "../records/rpc/workspace.ts";
import { type Layer, MAIN_WORKTREE, WORKSPACE_LIMITS, type WorktreeRecord } from "../records/workspace.ts";
import { Refusal } from "../util/errors.ts";
import { isGitPath } from "../util/paths.ts";
import { isoTime, plural } from "../util/text.ts";
import { afterCursor } from "./cursor.ts";
import { Guard } from "./guard.ts";
import { mainTree } from "./layers.ts";
import type { HistoryOutcome } from "./merge/history.ts";
import { checkMayChange, WorktreeMerge } from "./merge/worktree.ts";
import { Reads } from "./reads.ts";
import { type Change, NO_LAYER, Tree } from "./tree.ts";

/** `tree` is null once the worktree is merged or removed. */
type Row = WorktreeRecord & { id: number; tree: number | null; layer: Layer };

/** The team's worktrees, or those of one thread's layer. Callers supply the transaction. */
export class Worktrees {
  readonly #storage: DurableObjectStorage;
  readonly #sql: SqlStorage;
  readonly #layer: Layer;

  constructor(storage: DurableObjectStorage, layer: Layer = NO_LAYER) {
    this.#layer = layer;
    this.#storage = storage;
    this.#sql = storage.sql;
  }

  treeOf(name: string | null | undefined): Tree {
    if (name == null || name === MAIN_WORKTREE) return mainTree(this.#storage, this.#layer);
    const row = this.#find(name);
    if (row?.tree != null) return new Tree(this.#storage, row.tree, this.#layer);
    const open = [MAIN_WORKTREE, ...this.#openNames()].join(", ");
    const cause = row
      ? `The worktree ${name} has been ${row.status}.`
      : `There is no worktree named ${name}.`;
    throw new Refusal("not_found", `${cause} Open ones: ${open}. A member moves to one with worktree_enter.`);
  }

  list(query: PageQuery): Page<WorktreeRecord> {
    const select = `SELECT * FROM worktrees WHERE layer = ? AND ${afterCursor(query)}`;
    const rows = this.#sql.exec<Row>(select, this.#layer).toArray();
    const page = takePage(rows, query.limit, ({ id }) => id);
    return mapPage(page, recordOf);
  }

  /** A name that is new, or whose worktree was closed, starts as a copy of main. */
  enter({ name, task_id, member }: WorktreeEntry): { worktree: WorktreeRecord; created: boolean } {
    const known = this.#find(name);
    if (known?.tree != null) {
      this.#sql.exec("UPDATE worktrees SET task_id = coalesce(?, task_id) WHERE id = ?", task_id, known.id);
      return { worktree: this.#mark(name, "active"), created: false };
    }
    const limit = WORKSPACE_LIMITS.openWorktrees;
    if (this.#openNames().length >= limit) {
      throw new Refusal("too_large", `At most ${limit} worktrees may be open. Merge or remove one first.`);
    }
    const row = this.#sql.exec<Row>(
      `INSERT OR REPLACE INTO worktrees (name, tree, status, task_id, created_by, created_at, updated_at, layer)
       VALUES (?1, ?2, 'active', ?3, ?4, ?5, ?5, ?6) RETURNING *`,
      name,
      this.treeOf(null).branch().id,
      task_id,
      member,
      isoTime(Date.now()),
      this.#layer,
    );
    return { worktree: recordOf(row.one()), created: true };
  }

  close({ name, action, force, access, reader }: WorktreeClosing): WorktreeClosed & HistoryOutcome {
    const tree = this.treeOf(name);
    const changes = tree.changes();
    const paths = changes.filter(isChangeOfFile).map(({ path }) => path);
    const summary = { changed: paths.length, paths: paths.slice(0, WORKSPACE_LIMITS.listedPaths) };
    const closed = { ...summary, conflicts: [], notes: [], diverged: [] };
    if (action === "keep") return { ...closed, worktree: this.#mark(name, "kept") };

    const guard = new Guard(access);
    if (action === "remove") {
      if (!force) checkNothingIsLost(name, summary, changes);
      checkMayChange(guard.forGit(), changes);
      return { ...closed, worktree: this.#end(name, tree, "removed") };
    }
    const { conflicts, ...history } = new WorktreeMerge(this.treeOf(null), tree, name).run(guard);
    // The member is now told of these changes, and is asked to write the files.
    const reads = new Reads(tree, reader);
    for (const { path } of conflicts) reads.forget(path);
    const worktree = conflicts.length > 0 ? this.#mark(name, "active") : this.#end(name, tree, "merged");
    return { ...summary, ...history, worktree, conflicts: conflicts.slice(0, WORKSPACE_LIMITS.listedPaths) };
  }

  #end(name: string, tree: Tree, status: "merged" | "removed"): WorktreeRecord {
    tree.drop();
    this.#sql.exec(
      `DELETE FROM worktrees WHERE id IN
       (SELECT id FROM worktrees WHERE layer = ? AND tree IS NULL ORDER BY id DESC LIMIT -1 OFFSET ?)`,
      this.#layer,
      WORKSPACE_LIMITS.closedWorktrees - 1,
    );
    this.#sql.exec("UPDATE worktrees SET tree = NULL WHERE layer = ? AND name = ?", this.#layer, name);
    return this.#mark(name, status);
  }

  #mark(name: string, status: WorktreeRecord["status"]): WorktreeRecord {
    const update = "UPDATE worktrees SET status = ?, updated_at = ? WHERE layer = ? AND name = ? RETURNING *";
    return recordOf(this.#sql.exec<Row>(update, status, isoTime(Date.now()), this.#layer, name).one());
  }

  #find(name: string): Row | undefined {
    const select = "SELECT * FROM worktrees WHERE layer = ? AND name = ?";
    return this.#sql.exec<Row>(select, this.#layer, name).toArray()[0];
  }

  #openNames(): string[] {
    const rows = this.#sql
      .exec<{ name: string }>(
        "SELECT name FROM worktrees WHERE layer = ? AND tree IS NOT NULL ORDER BY id",
        this.#layer,
      )
      .toArray();
    return rows.map(({ name }) => name);
  }
}

function isChangeOfFile({ path, base, now }: Change): boolean {
  return !isGitPath(path) && [base, now].some((version) => version && version.kind !== "directory");
}

function checkNothingIsLost(
  name: string,
  { changed, paths }: Pick<WorktreeClosed, "changed" | "paths">,
  changes: Change[],
): void {
  const hasCommits = changes.some(({ path }) => /\.git\/refs\/(heads|stashes)\//.test(path));
  if (changed === 0 && !hasCommits) return;
  const work =
    changed > 0 ? `changes to ${plural(changed, "file")} (${paths.join(", ")})` : "git branches or stashes";
  const advice = "Merge it, keep it, or remove it with force to throw that work away.";
  throw new Refusal(
    "conflict",
    `The worktree ${name} has unmerged ${work}, so it was not removed. ${advice}`,
  );
}

function recordOf({ id: _id, tree: _tree, layer: _layer, ...record }: Row): WorktreeRecord {
  return record;
}
