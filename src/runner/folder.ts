import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import * as fs from "node:fs";
import { join } from "node:path";
import { setImmediate as yieldTurn } from "node:timers/promises";
import { promisify } from "node:util";
import type { FileVersion } from "../records/runner-protocol.ts";
import { WORKSPACE_LIMITS } from "../records/workspace.ts";
import { nameOf, parentOf } from "../util/paths.ts";
import { Semaphore } from "../util/semaphore.ts";

const { O_RDONLY, O_WRONLY, O_CREAT, O_EXCL, O_DIRECTORY, O_NOFOLLOW, O_NONBLOCK } = fs.constants;

/** One sync may remove thousands of directories, and each removal is a process. */
const removals = new Semaphore(4);

export const DIRECTORY: FileVersion = { kind: "directory", hash: "", size: 0, mode: 0o755 };
/** The bits of a mode that are copied. A file never becomes setuid. */
export const PERMISSION_BITS = 0o777;

/**
 * A working copy's files on disk. The runner is outside the sandbox, and a command inside it may turn any
 * directory into a link at any moment. So each operation first opens the path's directory, checks where
 * that really is, and then works relative to what it opened.
 */
export class Folder {
  /** The folder's real path. It must hold no link, because each opened directory is compared with it. */
  readonly root: string;

  constructor(root: string) {
    this.root = root;
  }

  stat(path: string): fs.Stats | undefined {
    try {
      return fs.lstatSync(`${this.root}/${path}`, { throwIfNoEntry: false });
    } catch {
      return undefined;
    }
  }

  /** What is at a path that `stats` describes, with the hash of its contents. */
  async versionOf(path: string, stats: fs.Stats): Promise<FileVersion> {
    if (stats.isDirectory()) return DIRECTORY;
    const kind = stats.isSymbolicLink() ? "link" : "file";
    const hash = createHash("sha1").update(`blob ${stats.size}\0`);
    for (let offset = 0; offset < stats.size; offset += WORKSPACE_LIMITS.chunkBytes) {
      if (offset > 0) await yieldTurn();
      hash.update(this.read(path, kind, offset, Math.min(WORKSPACE_LIMITS.chunkBytes, stats.size - offset)));
    }
    const mode = kind === "link" ? PERMISSION_BITS : stats.mode & PERMISSION_BITS;
    return { kind, hash: hash.digest("hex"), size: stats.size, mode };
  }

  /** Part of a file, or a link's target. If the file has shrunk meanwhile the rest is zeros, which no hash matches. */
  read(path: string, kind: FileVersion["kind"], offset: number, length: number): Buffer {
    const bytes = Buffer.alloc(length);
    this.#at(path, (address) => {
      if (kind === "link") fs.readlinkSync(address, "buffer").copy(bytes);
      else
        using(fs.openSync(address, O_RDONLY | O_NOFOLLOW | O_NONBLOCK), (fd) =>
          fs.readSync(fd, bytes, 0, length, offset),
        );
    });
    return bytes;
  }

  makeDirectory(path: string): void {
    if (this.stat(path)?.isDirectory()) return;
    this.#replace(path, (address) => fs.mkdirSync(address));
  }

  makeLink(path: string, target: Buffer): void {
    this.#replace(path, (address) => fs.symlinkSync(target, address));
  }

  /** Makes an empty file in place of whatever is there. The caller closes the descriptor. */
  create(path: string, mode: number): number {
    const fd = this.#replace(path, (address) => fs.openSync(address, O_WRONLY | O_CREAT | O_EXCL));
    fs.fchmodSync(fd, mode & PERMISSION_BITS);
    return fd;
  }

  /** Removes what is at a path. A directory, which may be huge, is moved out of the folder and removed from there. */
  remove(path: string): void {
    const stats = this.stat(path);
    if (!stats?.isDirectory()) {
      if (stats) this.#change(path, (address) => fs.unlinkSync(address));
      return;
    }
    const discarded = `${this.root}.${randomUUID()}`;
    // Moving a directory needs the right to write to it, and to its parent.
    this.#change(`${path}/.`, () => this.#change(path, (address) => fs.renameSync(address, discarded)));
    // What cannot be removed now goes with the copy.
    removeFolder(discarded).catch(() => {});
  }

  #replace<T>(path: string, make: (address: string) => T): T {
    this.remove(path);
    return this.#change(path, make);
  }

  /** Like `#at`, but first makes the directory writable, since a command may have made it read-only. */
  #change<T>(path: string, work: (address: string) => T): T {
    return this.#at(path, (address, directory) => {
      const { mode } = fs.fstatSync(directory);
      if ((mode & 0o700) !== 0o700) fs.fchmodSync(directory, mode | 0o700);
      return work(address);
    });
  }

  /** Gives `work` an address for `path` through its opened directory, which no link can redirect. */
  #at<T>(path: string, work: (address: string, directory: number) => T): T {
    const expected = join(this.root, parentOf(path));
    return using(fs.openSync(expected, O_RDONLY | O_DIRECTORY), (fd) => {
      // Only Linux can name an open directory. Elsewhere a moment remains between the check and the work.
      const opened = process.platform === "linux" ? `/proc/self/fd/${fd}` : expected;
      const actual = opened === expected ? fs.realpathSync(expected) : fs.readlinkSync(opened);
      if (actual !== expected) throw new Error(`${parentOf(path)} is not a directory of the workspace.`);
      return work(`${opened}/${nameOf(path)}`, fd);
    });
  }
}

function using<T>(fd: number, work: (fd: number) => T): T {
  try {
    return work(fd);
  } finally {
    fs.closeSync(fd);
  }
}

/**
 * Removes a folder with the system's `rm`, which unlike Node's cannot be led through a link that appears meanwhile.
 * Some tools leave read-only directories, as Go's cache does.
 */
export async function removeFolder(path: string): Promise<void> {
  const run = promisify(execFile);
  const remove = (): Promise<unknown> => run("rm", ["-rf", path]);
  await removals.use(() => remove().catch(() => run("chmod", ["-R", "u+rwX", path]).then(remove)));
}
