import { readdirSync, type Stats } from "node:fs";
import { setImmediate as yieldTurn } from "node:timers/promises";
import ignore from "ignore";
import { type FileChange, type FileVersion, isCleanPath } from "../records/runner-protocol.ts";
import { WORKSPACE_LIMITS } from "../records/workspace.ts";
import { isGitPath, joinPath, parentOf } from "../util/paths.ts";
import { byteSize, clip, numeral } from "../util/text.ts";
import { type Folder, PERMISSION_BITS } from "./folder.ts";

/** A file's times move in ticks of up to this, so a second write within one tick leaves no trace in them. */
export const CLOCK_TICK_MS = 10;

/** Files removed between turns of the event loop. A command can leave so many that heartbeats would be missed. */
const REMOVALS_AT_ONCE = 1000;

/** The parts of a file's status that show whether it has changed, without its being read. */
type Stamp = Pick<Stats, "ino" | "size" | "mtimeMs" | "ctimeMs">;

interface Known {
  version: FileVersion;
  stamp: Stamp | null;
  /** The number of the last scan that found its path. */
  scan: number;
}

export interface Scan {
  changes: (FileChange & { stamp: Stamp | null })[];
  /** Paths that cannot go to the workspace, and have not been mentioned before, each with the reason. */
  leftOut: string[];
}

export class TooManyFiles extends Error {}

/** Whether two versions would be the same file on disk, where only a mode's permission bits are kept. */
export function sameOnDisk(a: FileVersion | null | undefined, b: FileVersion | null | undefined): boolean {
  if (a?.kind !== "file" || b?.kind !== "file") return a?.kind === b?.kind && a?.hash === b?.hash;
  return a.hash === b.hash && (a.mode & PERMISSION_BITS) === (b.mode & PERMISSION_BITS);
}

/** A test for new paths that stay on the runner. git's own files never do, whatever a branch is called. */
export function localMatcher(lines: string[]): (path: string, stats: Stats) => boolean {
  const matcher = ignore({ ignorecase: false, allowRelativePaths: true }).add(lines);
  return (path, stats) => !isGitPath(path) && matcher.ignores(stats.isDirectory() ? `${path}/` : path);
}

/** Records what a folder held when it last agreed with the workspace, and finds what has changed on disk since. */
export class FileIndex {
  readonly #folder: Folder;
  readonly #known = new Map<string, Known>();
  /** Paths that cannot go to the workspace, and whose command has been told so. */
  #leftOut = new Set<string>();
  #scans = 0;

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  paths(): string[] {
    return [...this.#known.keys()];
  }

  versionAt(path: string): FileVersion | null {
    return this.#known.get(path)?.version ?? null;
  }

  hashes(): Iterable<string> {
    return this.#known.values().map(({ version }) => version.hash);
  }

  /** Records what a path now holds. With no stamp given, it is taken from the disk. */
  record(path: string, version: FileVersion | null, stamp?: Stamp | null): void {
    if (!version) this.#known.delete(path);
    else
      this.#known.set(path, {
        version,
        scan: this.#scans,
        stamp: stamp === undefined ? stampOf(this.#folder.stat(path)) : stamp,
      });
  }

  /** Replaces a recorded version with the workspace's record of the same file, whose mode may have more bits. */
  relabel(path: string, version: FileVersion | null): void {
    const known = this.#known.get(path);
    if (known && version && sameOnDisk(known.version, version)) known.version = version;
  }

  /** Whether a command has changed a path since it was recorded. */
  async isDirty(path: string): Promise<boolean> {
    if (path === "") return false;
    const stats = this.#folder.stat(path);
    if (!stats) return this.#known.has(path);
    return (
      !isUntouched(this.#known.get(path), stats) &&
      !sameOnDisk(await this.#readVersion(path, stats), this.versionAt(path))
    );
  }

  /** Finds what has changed on disk. It reads only the files whose stamps differ. */
  async scan(isLocal: (path: string, stats: Stats) => boolean): Promise<Scan> {
    const scan = ++this.#scans;
    let count = 0;
    const suspects = new Map<string, Stats>();
    const leftOut = new Map<string, string>();
    const visit = (path: string, stats: Stats | undefined): boolean => {
      const known = this.#known.get(path);
      if (known) known.scan = scan;
      else if (stats && isLocal(path, stats)) return false;
      if (++count > WORKSPACE_LIMITS.entries) throw tooManyFiles(path);
      if (stats && isUntouched(known, stats)) return true;
      const obstacle = whyLeftOut(path, stats);
      if (obstacle !== null) leftOut.set(path, obstacle);
      else if (stats) suspects.set(path, stats);
      return obstacle === null;
    };
    const unlisted = this.#walk("", visit);
    for (const path of unlisted) leftOut.set(path, "it cannot be read");

    const changes: Scan["changes"] = [];
    for (const [path, stats] of suspects) {
      const [base, stamp, now] = [
        this.versionAt(path),
        settledStampOf(stats),
        await this.#readVersion(path, stats),
      ];
      if (!now) leftOut.set(path, "it cannot be read");
      else if (sameOnDisk(base, now)) this.record(path, base, stamp);
      else changes.push({ path, base, now, stamp });
    }
    for (const [path, known] of this.#known) {
      if (known.scan === scan || unlisted.some((directory) => path.startsWith(`${directory}/`))) continue;
      changes.push({ path, base: known.version, now: null, stamp: null });
    }
    const news = [...leftOut].filter(([path]) => !this.#leftOut.has(path) || this.#known.has(path));
    this.#leftOut = new Set(leftOut.keys());
    return { changes, leftOut: news.map(([path, why]) => `${clip(path, 200)} (${why})`) };
  }

  /** Starts again from what is on disk, and removes what is neither `wanted` nor meant to stay on the runner. */
  async rebuild(
    wanted: (path: string) => boolean,
    isLocal: (path: string, stats: Stats) => boolean,
  ): Promise<void> {
    const present = new Map<string, Stats>();
    const strays: string[] = [];
    this.#walk("", (path, stats) => {
      if (!stats) return false;
      if (wanted(path)) present.set(path, stats);
      else if (!isLocal(path, stats) && !this.#leftOut.has(path)) strays.push(path);
      return wanted(path);
    });
    for (const [index, path] of strays.entries()) {
      if (index % REMOVALS_AT_ONCE === 0) await yieldTurn();
      this.#folder.remove(path);
    }
    for (const path of this.#known.keys()) if (!present.has(path)) this.#known.delete(path);
    for (const [path, stats] of present) {
      if (!isUntouched(this.#known.get(path), stats))
        this.record(path, await this.#readVersion(path, stats), settledStampOf(stats));
    }
  }

  /** Visits each path, and enters a directory if `visit` says so. Returns the directories that it could not list. */
  #walk(directory: string, visit: (path: string, stats: Stats | undefined) => boolean): string[] {
    let names: string[];
    try {
      names = readdirSync(`${this.#folder.root}/${directory}`);
    } catch (error) {
      if (directory === "") throw error;
      return [directory];
    }
    const unlisted: string[] = [];
    for (const name of names) {
      const path = joinPath(directory, name);
      const stats = this.#folder.stat(path);
      // A name that is not UTF-8 cannot be found by its decoded form. Any other has just been removed.
      if (!stats && !name.includes("\ufffd")) continue;
      if (visit(path, stats) && stats?.isDirectory()) unlisted.push(...this.#walk(path, visit));
    }
    return unlisted;
  }

  /** Null for what the workspace cannot hold, or the runner cannot read. */
  async #readVersion(path: string, stats: Stats): Promise<FileVersion | null> {
    return whyLeftOut(path, stats) === null ? this.#folder.versionOf(path, stats).catch(() => null) : null;
  }
}

function isUntouched(known: Known | undefined, stats: Stats): boolean {
  if (stats.isDirectory()) return known?.version.kind === "directory";
  const stamp = known?.stamp;
  return (
    stamp?.ctimeMs === stats.ctimeMs &&
    stamp.mtimeMs === stats.mtimeMs &&
    stamp.size === stats.size &&
    stamp.ino === stats.ino
  );
}

function stampOf(stats: Stats | undefined): Stamp | null {
  return stats ? { ino: stats.ino, size: stats.size, mtimeMs: stats.mtimeMs, ctimeMs: stats.ctimeMs } : null;
}

/** Null for a file that was written so lately that another write might leave the same stamp. */
function settledStampOf(stats: Stats): Stamp | null {
  return Date.now() - stats.ctimeMs > CLOCK_TICK_MS ? stampOf(stats) : null;
}

function whyLeftOut(path: string, stats: Stats | undefined): string | null {
  if (!stats) return "its name is not UTF-8";
  if (!isCleanPath(path)) return `a path has at most ${numeral(WORKSPACE_LIMITS.pathCharacters)} characters`;
  if (stats.isDirectory() || stats.isSymbolicLink()) return null;
  if (!stats.isFile()) return "it is not a file, a directory or a link";
  return stats.size > WORKSPACE_LIMITS.fileBytes
    ? `a file holds at most ${byteSize(WORKSPACE_LIMITS.fileBytes)}`
    : null;
}

function tooManyFiles(path: string): TooManyFiles {
  const limit = numeral(WORKSPACE_LIMITS.entries);
  const where = clip(parentOf(path), 200) || "its root";
  return new TooManyFiles(
    `A worktree holds at most ${limit} files and directories, and it went past that in ${where}. Put such files under $HOME or /tmp, or have a person list their folder in the team file's sandbox.local_paths.`,
  );
}
