import { Buffer } from "node:buffer";
import * as git from "isomorphic-git";
import { INTERPRETER_LIMITS } from "../../../records/shell.ts";
import { GIT_LIMITS } from "../../../records/workspace.ts";
import { ancestorsOf, isGitPath, joinPath, nameOf, parentOf } from "../../../util/paths.ts";
import { byteSize } from "../../../util/text.ts";
import { asBuffer } from "../../bytes.ts";
import type { Filesystem } from "../../filesystem.ts";
import { fatal } from "../arguments.ts";
import { gitFs } from "./git-fs.ts";
import { formatIndex, parseIndex } from "./index-file.ts";
import { changedPaths, MODES, type Snapshot } from "./snapshot.ts";

const TREE_MODE = "040000";
const REF_DIRECTORIES = { branch: "refs/heads", tag: "refs/tags" };
const ILLEGAL_IN_NAME = /^[-/.]|[/.]$|\.\.|\/[/.]|[\s~^:?*[\\"]|@\{|\.lock$|^HEAD$/;

/** One .git directory: its refs, objects and index. isomorphic-git stores them; the commands are Kumi's. */
export class Repository {
  readonly fs: Filesystem;
  /** The clean path of the working directory's top. */
  readonly root: string;
  /** What every isomorphic-git call takes. */
  readonly store: { fs: git.PromiseFsClient; dir: string; gitdir: string; cache: object };

  constructor(fs: Filesystem, root: string) {
    // git may read any .git directory, so such a repository would let it show another one's sealed files.
    if (isGitPath(root)) throw fatal("A repository cannot be inside a .git directory.");
    this.fs = fs;
    this.root = root;
    this.store = { fs: gitFs(fs), dir: `/${root}`, gitdir: `/${joinPath(root, ".git")}`, cache: {} };
  }

  static around(fs: Filesystem, directory: string): Repository | null {
    const candidates = ["", ...ancestorsOf(directory), directory];
    const root = candidates.findLast((path) => fs.tree.get(joinPath(path, ".git/HEAD")));
    return root === undefined ? null : new Repository(fs, root);
  }

  /** Null when HEAD is detached. */
  async branch(): Promise<string | null> {
    return (await git.currentBranch(this.store)) || null;
  }

  /** Null before the first commit. */
  head(): Promise<string | null> {
    return this.find("HEAD");
  }

  /** The commit that a revision such as `origin/main~2` names, or null. */
  async find(revision: string): Promise<string | null> {
    const [, name = "", steps = ""] = /^(.*?)((?:[~^]\d{0,4})*)$/s.exec(revision) ?? [];
    let oid = await this.#findName(name === "@" ? "HEAD" : name);
    for (const [, sign, digits] of steps.matchAll(/([~^])(\d*)/g)) {
      const number = Number(digits || 1);
      const [times, parent] = sign === "~" || number === 0 ? [number, 0] : [1, number - 1];
      for (let step = 0; step < times && oid; step++) oid = (await this.parentsOf(oid))[parent] ?? null;
    }
    return oid;
  }

  /** The id in a ref that is named in full, or null. It reads no object, so it works in a repository of any size. */
  objectOf(ref: string): Promise<string | null> {
    return git.resolveRef({ ...this.store, ref }).catch((error: unknown) => {
      if (error instanceof git.Errors.NotFoundError) return null;
      throw error;
    });
  }

  /** Refuses a repository whose history does not fit in memory. */
  checkSize(): void {
    const packs = this.fs.tree.children(joinPath(this.root, ".git/objects/pack"));
    const { packedBytes } = INTERPRETER_LIMITS;
    if (packs.reduce((sum, { size }) => sum + size, 0) <= packedBytes) return;
    throw fatal(
      `This git cannot hold more than ${byteSize(packedBytes)} of packed history. A runner's git can.`,
    );
  }

  async resolve(revision: string): Promise<string> {
    const oid = await this.find(revision);
    if (oid) return oid;
    if (revision === "HEAD") throw fatal("The current branch has no commits yet.");
    throw fatal(`${revision} is not a branch, tag or commit of this repository.`);
  }

  async commit(oid: string): Promise<git.CommitObject> {
    return (await git.readCommit({ ...this.store, oid })).commit;
  }

  /** A commit's parents, or none if a shallow clone lacks them. */
  async parentsOf(oid: string): Promise<string[]> {
    return this.readState("shallow")?.includes(oid) ? [] : (await this.commit(oid)).parent;
  }

  async mergeBase(one: string, other: string): Promise<string> {
    const [base]: unknown[] = await git.findMergeBase({ ...this.store, oids: [one, other] });
    if (typeof base === "string") return base;
    throw fatal("The two have no history in common, or a shallow clone lacks it.");
  }

  /** The names below a directory of refs, such as `refs/tags`. */
  refsUnder(directory: string): Promise<string[]> {
    return git.listRefs({ ...this.store, filepath: directory });
  }

  /** The ref for a new branch or tag. */
  async newRef(kind: keyof typeof REF_DIRECTORIES, name: string): Promise<string> {
    const ref = `${REF_DIRECTORIES[kind]}/${name}`;
    if (name === "" || ILLEGAL_IN_NAME.test(name)) throw fatal(`'${name}' is not a valid ${kind} name.`);
    if (await this.find(ref)) throw fatal(`A ${kind} named '${name}' already exists.`);
    return ref;
  }

  deleteRef(ref: string): Promise<void> {
    return git.deleteRef({ ...this.store, ref });
  }

  async setRef(ref: string, value: string): Promise<void> {
    await git.writeRef({ ...this.store, ref, value, force: true, symbolic: value.startsWith("refs/") });
  }

  /** Moves the current branch, or a detached HEAD. */
  async advance(oid: string): Promise<void> {
    const branch = await this.branch();
    await this.setRef(branch === null ? "HEAD" : `refs/heads/${branch}`, oid);
  }

  async config(path: string): Promise<string | undefined> {
    const value: unknown = await git.getConfig({ ...this.store, path });
    return value === undefined ? undefined : String(value);
  }

  async setConfig(path: string, value: string | undefined): Promise<void> {
    await git.setConfig({ ...this.store, path, value });
  }

  /** Makes `branch` follow `remote/merge`. */
  async track(branch: string, remote: string, merge: string = branch): Promise<void> {
    await this.setConfig(`branch.${branch}.remote`, remote);
    await this.setConfig(`branch.${branch}.merge`, `refs/heads/${merge}`);
  }

  async read(oid: string): Promise<Uint8Array> {
    return (await git.readBlob({ ...this.store, oid })).blob;
  }

  index(): Snapshot {
    const path = `${this.store.gitdir}/index`;
    return this.fs.exists(path) ? parseIndex(this.fs.read(path)) : new Map();
  }

  setIndex(snapshot: Snapshot): void {
    this.fs.write(`${this.store.gitdir}/index`, formatIndex(snapshot));
  }

  /** A small file of .git, such as MERGE_HEAD. */
  readState(name: string): string | null {
    const path = `${this.store.gitdir}/${name}`;
    return this.fs.exists(path) ? asBuffer(this.fs.read(path)).toString() : null;
  }

  setState(name: string, text: string | null): void {
    const path = `${this.store.gitdir}/${name}`;
    if (text) this.fs.write(path, Buffer.from(text));
    else if (this.fs.exists(path)) this.fs.remove(path, false);
  }

  /** The files of a commit. With null there are none. */
  async snapshot(commit: string | null): Promise<Snapshot> {
    const snapshot: Snapshot = new Map();
    const trees = commit === null ? [] : [{ directory: "", oid: commit }];
    for (const { directory, oid } of trees) {
      for (const entry of (await git.readTree({ ...this.store, oid })).tree) {
        const path = joinPath(directory, entry.path);
        if (entry.type === "tree") trees.push({ directory: path, oid: entry.oid });
        else
          snapshot.set(checkedRepositoryPath(path), { oid: entry.oid, mode: Number.parseInt(entry.mode, 8) });
      }
      const limit = GIT_LIMITS.checkoutFiles;
      if (Math.max(snapshot.size, trees.length) > limit) {
        throw fatal(`The repository is too large: the limit is ${limit} files.`);
      }
    }
    return snapshot;
  }

  /** The files of HEAD. */
  async committed(): Promise<Snapshot> {
    return this.snapshot(await this.head());
  }

  async hasStagedChanges(): Promise<boolean> {
    return changedPaths(await this.committed(), this.index()).length > 0;
  }

  /** Stores a snapshot's directories, and returns the id of the top one. */
  async writeTree(snapshot: Snapshot): Promise<string> {
    const directories = [...new Set([...snapshot.keys()].flatMap(ancestorsOf))].sort().reverse();
    const listings = new Map<string, git.TreeEntry[]>(["", ...directories].map((path) => [path, []]));
    const list = (path: string, entry: Omit<git.TreeEntry, "path">): unknown =>
      listings.get(parentOf(path))?.push({ ...entry, path: nameOf(path) });
    const write = (path: string): Promise<string> =>
      git.writeTree({ ...this.store, tree: listings.get(path) ?? [] });
    for (const [path, { oid, mode }] of snapshot) {
      if (listings.has(path))
        throw fatal(`${path} is staged both as a file and as a directory. Run git add -A.`);
      list(path, { oid, mode: mode.toString(8), type: mode === MODES.submodule ? "commit" : "blob" });
    }
    for (const path of directories) list(path, { oid: await write(path), mode: TREE_MODE, type: "tree" });
    return write("");
  }

  async #findName(name: string): Promise<string | null> {
    if (!/^[^\s:?*[\\]+$/.test(name) || name.includes("..")) return null;
    const isShortId = /^[0-9a-f]{4,39}$/.test(name);
    try {
      const oid = await git.resolveRef({ ...this.store, ref: name }).catch((error: unknown) => {
        if (!isShortId) throw error;
        return git.expandOid({ ...this.store, oid: name });
      });
      // Reading a tag gives the commit that it points to.
      return (await git.readCommit({ ...this.store, oid })).oid;
    } catch (error) {
      if (error instanceof git.Errors.NotFoundError) return null;
      throw error;
    }
  }
}

/** A commit or an index can name any path, so each is checked before a file is written there. */
export function checkedRepositoryPath(path: string): string {
  const isPlain = path.split("/").every((segment) => !["", ".", ".."].includes(segment));
  if (!isPlain || isGitPath(path)) throw fatal(`The repository holds the unsafe path ${path}.`);
  return path;
}
