import { execFile } from "node:child_process";
import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, renameSync, statfsSync, statSync } from "node:fs";
import { join } from "node:path";
import { RUNNER_LIMITS } from "../records/runners.ts";
import { KB, MB, MINUTE } from "../util/limits.ts";
import { removeFolder } from "./folder.ts";
import { WorkingCopy } from "./working-copy.ts";

/** Measuring a copy reads every directory in it, node_modules included, so it is done only this often. */
const MEASURE_EVERY_MS = MINUTE;

export interface DiskLimits {
  /** Idle copies are removed, least recently used first, to keep all of them under this. */
  maxBytes: number;
  /** Commands are stopped when less than this is free, so that the machine keeps working. */
  reserveBytes: number;
}

export const DEFAULT_DISK_LIMITS: DiskLimits = { maxBytes: 20 * 1024 * MB, reserveBytes: 256 * MB };

/** One worktree's folder, which has a working copy for each set of rights that has used it. */
interface CopyFolder {
  views: Map<string, WorkingCopy>;
  users: number;
  usedAt: number;
  /** Null if it has been used since it was measured. */
  bytes: number | null;
  /** Whether to remove it as soon as no run is using it. */
  isDropped: boolean;
}

/** A run's use of a copy, which keeps it from being removed. */
export interface Checkout {
  copy: WorkingCopy;
  /** Beside the copy, for what must last between runs and never be synced. */
  directory: string;
  release(): void;
}

/** The working copies on a runner's disk, and the bounds on their size. */
export class Copies {
  readonly #directory: string;
  readonly #trash: string;
  readonly #limits: DiskLimits;
  readonly #folders = new Map<string, CopyFolder>();
  #trimTimer: NodeJS.Timeout | null = null;
  #emptying: Promise<void> = Promise.resolve();

  constructor(directory: string, limits: DiskLimits) {
    this.#directory = join(directory, "copies");
    this.#trash = join(directory, "trash");
    this.#limits = limits;
    for (const folder of [this.#directory, this.#trash]) mkdirSync(folder, { recursive: true });
    for (const id of readdirSync(this.#directory))
      this.#folder(id).usedAt = statSync(join(this.#directory, id)).mtimeMs;
    for (const name of readdirSync(this.#trash)) this.#empty(join(this.#trash, name));
    this.#trimSoon();
  }

  /** The most recently used first. */
  ids(): string[] {
    const ordered = [...this.#folders].sort(([, a], [, b]) => b.usedAt - a.usedAt);
    return ordered.map(([id]) => id).slice(0, RUNNER_LIMITS.copiesPerRunner);
  }

  checkOut(id: string, view: string): Checkout {
    const folder = this.#folder(id);
    const directory = join(this.#directory, id, view);
    const known = folder.views.get(view);
    const copy = known && existsSync(known.root) ? known : new WorkingCopy(directory);
    folder.views.set(view, copy);
    folder.users++;
    const release = (): void => {
      Object.assign(folder, { users: folder.users - 1, usedAt: Date.now(), bytes: null });
      if (folder.isDropped) this.drop(id);
      this.#trimSoon();
    };
    return { copy, directory, release };
  }

  drop(id: string): void {
    const folder = this.#folders.get(id);
    if (!folder) return;
    folder.isDropped = true;
    if (folder.users > 0) return;
    this.#folders.delete(id);
    // Moving it takes no time, so a new copy of the same name can be made at once.
    const [from, to] = [join(this.#directory, id), join(this.#trash, randomUUID())];
    if (existsSync(from)) renameSync(from, to);
    this.#empty(to);
  }

  get isDiskFull(): boolean {
    const { bavail, bsize } = statfsSync(this.#directory);
    return bavail * bsize < this.#limits.reserveBytes;
  }

  /** Removes idle copies while the disk is full. Returns whether there is room now. */
  async makeRoom(): Promise<boolean> {
    if (!this.isDiskFull) return true;
    await this.#emptying;
    for (const id of this.#idle()) {
      if (!this.isDiskFull) break;
      if (this.#folders.get(id)?.users === 0) this.drop(id);
      await this.#emptying;
    }
    return !this.isDiskFull;
  }

  /** Removes idle copies until all fit the limits. */
  async trim(): Promise<void> {
    for (const [id, folder] of this.#folders) folder.bytes ??= await sizeOf(join(this.#directory, id));
    const total = (): number => this.#folders.values().reduce((sum, folder) => sum + (folder.bytes ?? 0), 0);
    for (const id of this.#idle()) {
      if (total() > this.#limits.maxBytes || this.#folders.size > RUNNER_LIMITS.copiesPerRunner)
        this.drop(id);
    }
    await this.#emptying;
  }

  #trimSoon(): void {
    this.#trimTimer ??= setTimeout(async () => {
      await this.trim();
      this.#trimTimer = null;
    }, MEASURE_EVERY_MS).unref();
  }

  /** The least recently used first. */
  #idle(): string[] {
    const idle = [...this.#folders].filter(([, folder]) => folder.users === 0);
    return idle.sort(([, a], [, b]) => a.usedAt - b.usedAt).map(([id]) => id);
  }

  /** Queues a folder of the trash for removal. What cannot be removed now is tried again at the next start. */
  #empty(folder: string): void {
    this.#emptying = this.#emptying.then(() => removeFolder(folder)).catch(() => {});
  }

  #folder(id: string): CopyFolder {
    const folder = this.#folders.get(id) ?? {
      views: new Map(),
      users: 0,
      usedAt: Date.now(),
      bytes: null,
      isDropped: false,
    };
    this.#folders.set(id, folder);
    return folder;
  }
}

/** A folder's size on disk. `du` fails if a file goes while it counts, but still prints a total, so errors are ignored. */
function sizeOf(folder: string): Promise<number> {
  return new Promise((resolve) => {
    execFile("du", ["-sk", folder], (_, stdout) => resolve((Number.parseInt(stdout, 10) || 0) * KB));
  });
}
