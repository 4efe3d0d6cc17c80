import { Buffer } from "node:buffer";
import { type Content, type Place, WORKSPACE_LIMITS } from "../records/workspace.ts";
import { isWithin, joinPath, parentOf, relativeTo, resolvePath } from "../util/paths.ts";
import { clip } from "../util/text.ts";
import { asBuffer } from "./bytes.ts";
import { FsError, isDirectory, missing, notDirectory } from "./fs-error.ts";
import type { Guard } from "./guard.ts";
import { Reads } from "./reads.ts";
import { SkillsOverlay } from "./skills-overlay.ts";
import { DIRECTORY, type Entry, FILE_MODE, type Tree, type Version } from "./tree.ts";

/** The path that was asked for, where it leads once links are followed, and what is there. */
interface Resolved {
  asked: string;
  path: string;
  entry: Entry | null;
}

type Existing = Resolved & { entry: Entry };

/**
 * A tree as one call may use it. Tools, the shell, scripts and git all go through this class. Rights are checked
 * both on the path that was asked for and on the one it leads to. Each operation happens whole or not at all.
 * A rule that denies reading hides a file's contents, but not its name or size.
 */
export class Filesystem {
  readonly tree: Tree;
  readonly guard: Guard;
  readonly reads: Reads;
  readonly #overlay: SkillsOverlay;

  constructor(tree: Tree, guard: Guard, { reader, bundles }: Pick<Place, "reader" | "bundles"> = {}) {
    this.tree = tree;
    this.guard = guard;
    this.reads = new Reads(tree, reader);
    this.#overlay = new SkillsOverlay(tree, bundles !== undefined);
  }

  /** Whether a clean path belongs to a skill or plugin, and not to the workspace. */
  isMounted(path: string): boolean {
    return this.#overlay.isMounted(path);
  }

  /** Changes whenever the files of skills and plugins do. */
  get mountsVersion(): string {
    return this.#overlay.version;
  }

  /** What is at a clean path, with no link followed. */
  entry(path: string): Entry | null {
    return this.#overlay.get(path);
  }

  /** Every entry, parents first, with the files of skills and plugins. */
  entries(): Entry[] {
    return this.#overlay.descendants("");
  }

  /** Everything under a clean path, parents first. As in `list`, the root leaves `.skills` out. */
  descendants(directory: string): Entry[] {
    return (directory === "" ? this.tree : this.#overlay).descendants(directory);
  }

  exists(path: string): boolean {
    try {
      return this.#locate(path, true).entry !== null;
    } catch (error) {
      if (error instanceof FsError) return false;
      throw error;
    }
  }

  isFile(path: string): boolean {
    return this.exists(path) && this.stat(path).kind === "file";
  }

  /** Follows links, so the entry's `path` may differ from the one given. */
  stat(path: string): Entry {
    return this.#find(path, true).entry;
  }

  lstat(path: string): Entry {
    return this.#find(path, false).entry;
  }

  list(path: string): Entry[] {
    const entry = this.stat(path);
    if (entry.kind !== "directory") throw notDirectory(entry.path);
    return this.#overlay.children(entry.path);
  }

  read(path: string): Uint8Array {
    const entry = this.open(path);
    this.reads.noteUse(entry);
    return this.tree.contents.read(entry);
  }

  /** The file at `path`, if it may be read, for a caller that reads its contents in chunks. */
  open(path: string): Entry {
    const node = this.#locate(path, true);
    this.#checkRead(node);
    if (!node.entry) throw missing(node.asked);
    if (node.entry.kind === "directory") throw isDirectory(node.asked);
    return node.entry;
  }

  readLink(path: string): string {
    const entry = this.lstat(path);
    if (entry.kind !== "link") throw new FsError("EINVAL", `${entry.path} is not a link.`);
    return this.#targetOf(entry);
  }

  /** Writes bytes, or contents that are already stored. Makes missing directories. */
  write(path: string, body: Uint8Array | Content): void {
    const node = this.#locate(path, true);
    if (node.entry?.kind === "directory") throw isDirectory(node.asked);
    this.#store(node, { kind: "file", mode: node.entry?.mode ?? FILE_MODE }, body);
  }

  /** Writes a file that must be new. */
  create(path: string, bytes: Uint8Array): void {
    if (this.exists(path)) throw alreadyThere(resolvePath("", path));
    this.write(path, bytes);
  }

  append(path: string, bytes: Uint8Array): void {
    const node = this.#locate(path, true);
    const { entry } = node;
    if (entry?.kind !== "file") {
      this.write(path, bytes);
      return;
    }
    this.#checkWrite(node, "file");
    if (bytes.length === 0) return;
    // An append keeps every earlier change, so it does not matter when the file was last read.
    const { contents } = this.tree;
    const whole = Buffer.concat([contents.read(entry), bytes]);
    this.tree.atomically(() => this.tree.put(node.path, { ...entry, ...contents.store(whole) }));
  }

  makeDirectory(path: string, recursive: boolean): void {
    const node = this.#locate(path, recursive);
    if (recursive && node.entry?.kind === "directory") return;
    if (node.entry) throw alreadyThere(node.asked);
    if (!recursive && !this.#overlay.get(parentOf(node.path))) throw missing(parentOf(node.asked));
    this.#checkWrite(node, "directory");
    this.tree.atomically(() => this.tree.put(node.path, DIRECTORY));
  }

  makeLink(target: string, path: string): void {
    const node = this.#locate(path, false);
    if (node.entry) throw alreadyThere(node.asked);
    this.#store(node, { kind: "link", mode: 0o777 }, Buffer.from(checkedPath(target)));
  }

  /** Changes the mode or the time. */
  touch(path: string, change: { mode?: number; mtime?: number }): void {
    const node = this.#find(path, true);
    this.#checkWrite(node, node.entry.kind);
    const { mode, mtime } = { ...node.entry, ...change };
    if (node.path !== "") this.tree.put(node.path, { ...node.entry, mode: mode & 0o7777 }, mtime || 0);
  }

  remove(path: string, recursive: boolean): void {
    const source = this.#find(path, false);
    const nodes = this.#subtree(source);
    if (nodes.length > 1 && !recursive) throw notEmpty(source.asked);
    for (const node of nodes) this.#checkUnchanged(node, null);
    this.#removeAll(nodes);
  }

  copy(from: string, to: string, recursive: boolean): void {
    const source = this.#find(from, !recursive);
    if (source.entry.kind === "directory" && !recursive) throw isDirectory(source.asked);
    this.tree.atomically(() => this.#copyTree(source, this.#locate(to, true), Date.now()));
  }

  move(from: string, to: string): void {
    const source = this.#find(from, false);
    const destination = this.#locate(to, false);
    if (source.path === destination.path) return;
    const isOccupied = destination.entry && this.tree.children(destination.path).length > 0;
    if (isOccupied) throw notEmpty(destination.asked);
    this.tree.atomically(() => {
      this.#copyTree(source, destination);
      this.#removeAll(this.#subtree(source));
    });
  }

  #removeAll(nodes: Existing[]): void {
    for (const node of nodes) this.#checkWrite(node, node.entry.kind);
    this.tree.atomically(() => {
      for (const node of nodes.toReversed()) this.tree.remove(node.path);
    });
  }

  /** Does the copying for `copy` and `move`. Both need the right to read, since a new name would escape a file's rule. */
  #copyTree(source: Existing, destination: Resolved, mtime?: number): void {
    if (isWithin(destination.path, source.path)) {
      throw new FsError("EINVAL", `${source.asked || "The root"} cannot be put inside itself.`);
    }
    for (const node of this.#subtree(source)) {
      const { kind } = node.entry;
      const rest = relativeTo(source.path, node.path);
      const path = checkedPath(joinPath(destination.path, rest));
      const entry = this.tree.get(path);
      if (kind !== "directory") this.#checkRead(node);
      if (entry?.kind === "directory" && kind === "directory") continue;
      if (entry?.kind === "directory") throw isDirectory(path);
      if (entry && kind === "directory") throw notDirectory(path);
      const target = { asked: joinPath(destination.asked, rest), path, entry };
      this.#checkWrite(target, kind);
      this.#checkUnchanged(target, node.entry);
      this.tree.put(path, node.entry, mtime ?? node.entry.mtime);
    }
  }

  #subtree(top: Existing): Existing[] {
    if (top.entry.kind !== "directory") return [top];
    const below = this.descendants(top.path).map((entry) => {
      return { asked: joinPath(top.asked, relativeTo(top.path, entry.path)), path: entry.path, entry };
    });
    return [top, ...below];
  }

  #store(node: Resolved, form: Pick<Version, "kind" | "mode">, body: Uint8Array | Content): void {
    this.#checkWrite(node, form.kind);
    this.tree.atomically(() => {
      const content = body instanceof Uint8Array ? this.tree.contents.store(body) : body;
      this.#checkUnchanged(node, content);
      this.tree.put(node.path, { ...content, ...form });
    });
  }

  /** Refuses to replace or remove a version of a file that the member has not seen. */
  #checkUnchanged({ path, entry }: Resolved, replacement: Content | null): void {
    const reason = this.reads.whyStale(path, entry, replacement);
    if (reason !== null) throw this.guard.deny("write", reason);
  }

  #checkRead({ asked, path }: Resolved): void {
    for (const spelling of new Set([asked, path])) this.guard.checkRead(spelling);
  }

  #checkWrite({ asked, path }: Resolved, kind: Version["kind"]): void {
    for (const spelling of new Set([asked, path])) this.guard.checkWrite(spelling, kind);
    if (this.isMounted(path)) throw this.guard.deny("write", readOnlySkill(path));
  }

  #find(path: string, followLast: boolean): Existing {
    const { entry, ...node } = this.#locate(path, followLast);
    if (!entry) throw missing(node.asked);
    return { ...node, entry };
  }

  #locate(spelling: string, followLast: boolean): Resolved {
    this.guard.checkRunning();
    const asked = checkedPath(resolvePath("", spelling));
    let path = asked;
    for (let hops = 0; hops <= WORKSPACE_LIMITS.linkHops; hops++) {
      const nearest = this.#nearestEntry(path);
      const isExact = nearest.path === path;
      if (nearest.kind === "link" && (followLast || !isExact)) {
        const target = resolvePath(parentOf(nearest.path), this.#targetOf(nearest));
        path = checkedPath(joinPath(target, relativeTo(nearest.path, path)));
        continue;
      }
      if (!isExact && nearest.kind === "file") throw notDirectory(nearest.path);
      return { asked, path, entry: isExact ? nearest : null };
    }
    throw new FsError("ELOOP", `The links at ${asked} go round in a circle.`);
  }

  /** The entry at `path`, or else at its closest ancestor that exists. */
  #nearestEntry(path: string): Entry {
    return this.#overlay.get(path) ?? this.#nearestEntry(parentOf(path));
  }

  #targetOf(link: Entry): string {
    return asBuffer(this.tree.contents.read(link)).toString();
  }
}

export function checkedPath(path: string): string {
  const limit = WORKSPACE_LIMITS.pathCharacters;
  if (path.length > limit) {
    throw new FsError("ENAMETOOLONG", `The path ${clip(path, 80)} is past the limit of ${limit} characters.`);
  }
  if (path.includes("\0") || !path.isWellFormed()) {
    throw new FsError("EINVAL", "A path cannot hold a NUL or half a character. Use another name.");
  }
  return path;
}

export function readOnlySkill(path: string): string {
  return `${path} belongs to a skill, and is read-only. Copy it elsewhere to change it.`;
}

function alreadyThere(path: string): FsError {
  return new FsError("EEXIST", `${path} already exists.`);
}

function notEmpty(path: string): FsError {
  return new FsError("ENOTEMPTY", `${path} is a directory that is not empty.`);
}
