import type { PageQuery } from "../records/page.ts";
import type { FileVersion } from "../records/runner-protocol.ts";
import { type Layer, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { Refusal } from "../util/errors.ts";
import { ancestorsOf, parentOf } from "../util/paths.ts";
import { Contents } from "./contents.ts";
import { afterCursor } from "./cursor.ts";
import { FsError, notDirectory } from "./fs-error.ts";

/** What is at a path. A link's contents are its target, and a directory has none. */
export type Version = FileVersion;

/** `created` is when its path last came into being, or null if release 0.1.0 stored it. */
export type Entry = Version & { path: string; mtime: number; created?: number | null };

/** A path that was written in a worktree. Null stands for nothing being there. */
export interface Change {
  path: string;
  /** What the path held when the worktree last agreed with main about it. */
  base: Version | null;
  now: Version | null;
  /** Whether it had a conflict, and has not been written since. */
  unsettled: boolean;
}

type Purpose = "worktree" | "scratch" | `snapshot:${string}`;

export const DIRECTORY: Version = { kind: "directory", hash: "", size: 0, mode: 0o755 };
export const FILE_MODE = 0o644;
const ROOT: Entry = { ...DIRECTORY, path: "", mtime: 0 };
export const MAIN_TREE = 0;
/** What the tables hold as the layer of a row that belongs to the team. */
export const NO_LAYER = 0;
/** Negative, so that no worktree is ever given this id. */
const SKILLS_TREE = -1;
export const COLUMNS = "path, kind, hash, size, mode, mtime, created";
/** The character "0" comes right after "/", so this range of paths is exactly what is under the directory `?2`. */
const UNDER = "path > ?2 || '/' AND path < ?2 || '0'";

/** A condition in SQL for the children of the directory `?2`, or for all that is under it. */
export type Selection = "parent = ?2" | "path > ?2" | typeof UNDER;

export function sameVersion(a: Version | null, b: Version | null): boolean {
  return a?.kind === b?.kind && a?.hash === b?.hash && a?.mode === b?.mode;
}

/**
 * One set of paths, with no links followed and no rights checked. Every entry's parent is a directory.
 * A worktree also remembers the base of each path that is written, so a merge visits only those.
 */
export class Tree {
  readonly id: number;
  /** The layer that it is erased with. */
  readonly layer: Layer;
  readonly contents: Contents;
  readonly storage: DurableObjectStorage;
  /** Called just before this instance changes a path. Null stands for a removal. */
  beforeChange: (path: string, version: Version | null) => void = () => {};
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage, id: number = MAIN_TREE, layer: Layer = NO_LAYER) {
    this.id = id;
    this.layer = layer;
    this.storage = storage;
    this.#sql = storage.sql;
    this.contents = new Contents(storage.sql);
  }

  /** The tree that holds the files of the team's skills and plugins. */
  static ofSkills(storage: DurableObjectStorage): Tree {
    storage.sql.exec("INSERT OR IGNORE INTO trees (id, purpose) VALUES (?, 'skills')", SKILLS_TREE);
    return new Tree(storage, SKILLS_TREE);
  }

  /** Drops the scratch trees of runs that a restart cut short. */
  static sweep(storage: DurableObjectStorage): void {
    const left = storage.sql.exec<{ id: number }>("SELECT id FROM trees WHERE purpose = 'scratch'").toArray();
    for (const { id } of left) new Tree(storage, id).drop();
  }

  protected static under(directory: string): Selection {
    return directory === "" ? "path > ?2" : UNDER;
  }

  atomically<T>(work: () => T): T {
    return this.storage.transactionSync(work);
  }

  get(path: string): Entry | null {
    if (path === "") return ROOT;
    return this.#select("path = ?2", path)[0] ?? null;
  }

  children(directory: string): Entry[] {
    return this.select("parent = ?2", directory);
  }

  /** Everything under a directory, parents first. */
  descendants(directory: string): Entry[] {
    return this.select(Tree.under(directory), directory);
  }

  /** Files and links, oldest first, from just past the cursor to one row past the page. */
  files(query: PageQuery, prefix: string): (Entry & { id: number })[] {
    const [condition, value] = this.everything();
    const select = `SELECT id, ${COLUMNS} FROM entries
      WHERE ${condition} AND kind IN ('file', 'link') AND substr(path, 1, length(?2)) = ?2 AND ${afterCursor(query)}`;
    return this.#sql.exec<Entry & { id: number }>(select, value, prefix).toArray();
  }

  /** Stores a version at a path, and makes missing parents. The caller must empty any directory that this replaces. */
  put(path: string, version: Version, mtime: number = Date.now()): void {
    if (this.get(parentOf(path))?.kind !== "directory") this.#makeParents(path);
    const { purpose, entries } = this.#state();
    if (entries >= WORKSPACE_LIMITS.entries && !this.get(path)) {
      const limit = WORKSPACE_LIMITS.entries;
      throw new FsError("ENOSPC", `A worktree holds at most ${limit} files and directories. Delete some.`);
    }
    if (purpose === "worktree") this.#noteChange(path);
    this.beforeChange(path, version);
    this.write(path, version, mtime);
  }

  /** Removes one entry. The caller must empty a directory first, so that runners are told of each path that goes. */
  remove(path: string): void {
    if (this.#state().purpose === "worktree") this.#noteChange(path);
    this.beforeChange(path, null);
    this.delete(path);
  }

  /** Removes a path and everything under it. */
  removeAll(path: string): void {
    for (const entry of this.descendants(path).toReversed()) this.remove(entry.path);
    this.remove(path);
  }

  /** A tree that starts as this one is now. It copies the list of entries, and no contents. */
  branch(purpose: Purpose = "worktree"): Tree {
    const branch = this.#create(purpose);
    const [condition, value] = this.everything();
    this.#sql.exec(
      `INSERT INTO entries (tree, parent, ${COLUMNS})
       SELECT ?2, parent, path, iif(kind = 'opaque', 'directory', kind), hash, size, mode, mtime, created
       FROM entries WHERE ${condition} ORDER BY id`,
      value,
      branch.id,
    );
    return branch;
  }

  /** An empty tree that keeps contents alive while a change is prepared. The caller drops it. */
  scratch(): Tree {
    return this.#create("scratch");
  }

  drop(): void {
    this.#sql.exec("DELETE FROM trees WHERE id = ?", this.id);
    this.#sql.exec("DELETE FROM entries WHERE tree = ?", this.id);
    this.#sql.exec("DELETE FROM bases WHERE tree = ?", this.id);
  }

  /** The paths of a worktree that differ from their bases or have unsettled conflicts, parents first. */
  changes(): Change[] {
    type Row = (Version | { kind: null }) & { path: string; unsettled: number };
    const rows = this.#sql.exec<Row>("SELECT * FROM bases WHERE tree = ? ORDER BY path", this.id).toArray();
    return rows
      .map(({ path, unsettled, ...base }) => ({
        path,
        base: base.kind === null ? null : base,
        now: this.get(path),
        unsettled: unsettled === 1,
      }))
      .filter(({ base, now, unsettled }) => unsettled || !sameVersion(base, now));
  }

  /** Records a conflict with main's version, which becomes the path's base. */
  unsettle(path: string, base: Version | null): void {
    this.#sql.exec(
      "UPDATE bases SET kind = ?, hash = ?, size = ?, mode = ?, unsettled = 1 WHERE tree = ? AND path = ?",
      ...(base ? [base.kind, base.hash, base.size, base.mode] : [null, null, null, null]),
      this.id,
      path,
    );
  }

  /** Adds a file for reference only: unless it is written again, no merge takes it. */
  putAside(path: string, version: Version): void {
    this.write(path, version, Date.now());
  }

  // A thread's layer overrides the next four, which are how the methods above reach the table of entries.

  protected select(selection: Selection, directory: string): Entry[] {
    return this.#select(selection, directory);
  }

  /** A condition in SQL for the rows of all the entries, and the value of its `?1`. */
  protected everything(): [condition: string, value: string | number] {
    return ["tree = ?1", this.id];
  }

  protected write(path: string, version: Version, mtime: number): void {
    this.writeRow(path, version, mtime);
  }

  protected delete(path: string): void {
    this.#sql.exec("DELETE FROM entries WHERE tree = ? AND path = ?", this.id, path);
  }

  #select(condition: string, path: string): Entry[] {
    const query = `SELECT ${COLUMNS} FROM entries WHERE tree = ?1 AND ${condition} ORDER BY path`;
    return this.#sql.exec<Entry>(query, this.id, path).toArray();
  }

  protected writeRow(
    path: string,
    row: Omit<Version, "kind"> & { kind: string },
    mtime: number,
    created: number | null = Date.now(),
  ): void {
    const { kind, hash, size, mode } = row;
    this.#sql.exec(
      `INSERT INTO entries (tree, parent, ${COLUMNS}) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
       ON CONFLICT (tree, path) DO UPDATE SET kind = ?4, hash = ?5, size = ?6, mode = ?7, mtime = ?8,
         created = iif(kind = 'whiteout', ?9, created)`,
      this.id,
      parentOf(path),
      path,
      kind,
      hash,
      size,
      mode,
      mtime,
      created,
    );
  }

  #makeParents(path: string): void {
    for (const ancestor of ancestorsOf(path)) {
      const entry = this.get(ancestor);
      if (!entry) this.put(ancestor, DIRECTORY);
      else if (entry.kind !== "directory") throw notDirectory(ancestor);
    }
  }

  /** Saves a path's base before its first change. Any later write settles its conflict, if it has one. */
  #noteChange(path: string): void {
    this.#sql.exec(
      `INSERT INTO bases (tree, path, kind, hash, size, mode)
       SELECT ?1, ?2, kind, hash, size, mode FROM (SELECT 1) LEFT JOIN entries ON tree = ?1 AND path = ?2 WHERE true
       ON CONFLICT (tree, path) DO UPDATE SET unsettled = 0 WHERE unsettled`,
      this.id,
      path,
    );
  }

  #state(): { purpose: string; entries: number } {
    const query = "SELECT purpose, entries FROM trees WHERE id = ?";
    const [state] = this.#sql.exec<{ purpose: string; entries: number }>(query, this.id).toArray();
    if (!state) throw new Refusal("conflict", "The worktree has been closed.");
    return state;
  }

  #create(purpose: Purpose): Tree {
    const query = "INSERT INTO trees (purpose, layer) VALUES (?, ?) RETURNING id";
    const { id } = this.#sql.exec<{ id: number }>(query, purpose, this.layer).one();
    return new Tree(this.storage, id, this.layer);
  }
}
