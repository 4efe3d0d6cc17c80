import { type Content, fromWorkingCopy, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { resolvePath } from "../util/paths.ts";
import { asBuffer, BYTES_PER_CHARACTER } from "./bytes.ts";
import type { Entry, Tree, Version } from "./tree.ts";

/** A word of a shell line, with the `>` before it if it is a redirection's target. */
const WORD = /(>\s*)?(?:"([^"]*)"|'([^']*)'|([^\s"'<>|&;()]+))/g;

/**
 * The version of each file that one member has last seen in one job, so that a write which would replace a later
 * version can be refused. Versions are remembered by path, whatever the worktree, because what a member has read in
 * one worktree is what it writes from in the next. An instance serves one call, and does nothing without a reader.
 */
export class Reads {
  readonly #tree: Tree;
  readonly #reader: string | undefined;
  /** The versions that this call has itself loaded, and so may replace: `sed -i` and an edit keep others' changes. */
  readonly #used = new Map<string, string>();
  /** The files that this call's output may show. */
  readonly #mayBeShown = new Set<string>();
  readonly #named = new Set<string>();
  readonly #notes = new Set<string>();

  constructor(tree: Tree, reader: string | undefined) {
    this.#tree = tree;
    this.#reader = reader;
    if (reader !== undefined) tree.beforeChange = (path, version) => this.#noteOwnChange(path, version);
  }

  /** Whether the member has read this file, and it has changed since. */
  hasChanged({ path, hash }: Entry): boolean {
    return (this.#seenAt(path) ?? hash) !== hash;
  }

  /** Records that the member has been shown this version. */
  noteSeen({ path, hash }: Pick<Entry, "path" | "hash">): void {
    if (this.#reader === undefined || this.#seenAt(path) === hash) return;
    const { sql } = this.#tree.storage;
    const insert =
      "INSERT OR REPLACE INTO reads (reader, path, hash, layer) VALUES (?, ?, ?, ?) RETURNING id";
    const { id } = sql.exec<{ id: number }>(insert, this.#reader, path, hash, this.#tree.layer).one();
    sql.exec("DELETE FROM reads WHERE id <= ?", id - WORKSPACE_LIMITS.reads);
  }

  /** From now on, the member counts as never having read this path. */
  forget(path: string): void {
    this.#tree.storage.sql.exec(
      "DELETE FROM reads WHERE reader = ? AND path = ?",
      this.#reader ?? null,
      path,
    );
  }

  /** Records that a command or an edit has loaded this version, which the member may or may not get to see. */
  noteUse(entry: Entry): void {
    if (this.#reader === undefined) return;
    this.#used.set(entry.path, entry.hash);
    this.#noteMaybeShown(entry);
  }

  /** For a command on a runner, whose reads Kumi cannot watch: it counts as reading the files that it names. */
  noteCommand(command: string): void {
    if (this.#reader === undefined) return;
    let [directory, previous] = ["", ""];
    for (const [, redirection, ...spellings] of command.matchAll(WORD)) {
      const word = spellings.join("");
      const path = resolvePath(directory, fromWorkingCopy(word));
      if (previous === "cd") directory = path;
      previous = word;
      this.#named.add(path);
      const entry = redirection ? null : this.#tree.get(path);
      if (entry?.kind === "file") this.#noteMaybeShown(entry);
    }
  }

  /** Whether the line that was given to `noteCommand` has this path among its words. */
  wasNamed(path: string): boolean {
    return this.#named.has(path);
  }

  /** Why `replacement` may not take the place of what is at `path` now, or null. A null replacement is a removal. */
  whyStale(path: string, current: Entry | null, replacement: Content | null): string | null {
    const seen = this.#seenAt(path);
    if (seen === null || current?.kind === "directory") return null;
    if (current === null) {
      // The write loses nobody's work, so it is only pointed out.
      if (replacement)
        this.#notes.add(`${path} had been deleted or moved since you read it, and is now back.`);
      return null;
    }
    if ([seen, this.#used.get(path), replacement?.hash].includes(current.hash)) return null;
    return `${path} has changed since you last read it, so it was left as it is. Read it again, and make your change to what it holds now.`;
  }

  /** Ends a call. A file that its output shows whole counts as seen. Returns what the member should be told. */
  finish(output: string): string[] {
    // A larger file cannot be in the output, so it is not loaded.
    const maxBytes = Math.min(BYTES_PER_CHARACTER * output.length, WORKSPACE_LIMITS.wholeFileBytes);
    for (const path of this.#mayBeShown) {
      const entry = this.#tree.get(path);
      if (entry?.kind !== "file" || entry.size > maxBytes || !this.hasChanged(entry)) continue;
      if (output.includes(asBuffer(this.#tree.contents.read(entry)).toString())) this.noteSeen(entry);
    }
    return [...this.#notes];
  }

  /** A file's first read counts as seeing it. A later one counts only if `finish` finds the whole file in the output. */
  #noteMaybeShown(entry: Entry): void {
    const isFirst = this.#seenAt(entry.path) === null;
    if (isFirst && this.#mayBeShown.size >= WORKSPACE_LIMITS.readsPerCommand) return;
    this.#mayBeShown.add(entry.path);
    if (isFirst) this.noteSeen(entry);
  }

  /** Called before each change. When the member changes a version that it has seen, the result counts as seen too. */
  #noteOwnChange(path: string, version: Version | null): void {
    const seen = this.#seenAt(path);
    if (seen === null) return;
    const before = this.#tree.get(path);
    if (version && this.#used.get(path) === before?.hash) this.#used.set(path, version.hash);
    if (version?.kind !== "file") this.forget(path);
    else if (before === null || before.hash === seen) this.noteSeen({ path, hash: version.hash });
  }

  #seenAt(path: string): string | null {
    if (this.#reader === undefined) return null;
    const query = "SELECT hash FROM reads WHERE reader = ? AND path = ?";
    return (
      this.#tree.storage.sql.exec<{ hash: string }>(query, this.#reader, path).toArray()[0]?.hash ?? null
    );
  }
}
