import { randomUUID } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { FileVersion, Report } from "../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../records/runners.ts";
import { WORKING_COPY_FOLDER } from "../records/workspace.ts";
import { messageOf } from "../util/errors.ts";
import { parentOf } from "../util/paths.ts";
import { Semaphore } from "../util/semaphore.ts";
import { clip } from "../util/text.ts";
import { CLOCK_TICK_MS, FileIndex, localMatcher, sameOnDisk, TooManyFiles } from "./file-index.ts";
import { Folder } from "./folder.ts";
import { Refused, type RunApi } from "./kumi-api.ts";
import { download, type PlacedFile, upload } from "./transfer.ts";

/** A file may be written again, by a command that is still running, between being hashed and being sent. */
const SEND_ATTEMPTS = 3;

/** A run's report without its changes to files. */
export type RunSummary = Pick<Report, "end" | "notes" | "losses">;

/** A run that uses a copy: how it reaches Kumi, and which of its new files stay on the runner. */
export interface CopyUser {
  api: RunApi;
  localPaths: string[];
}

/**
 * One worktree on a runner's disk. It is only a cache of the workspace, apart from its local paths. Commands
 * may run in it side by side, but it syncs for one at a time.
 */
export class WorkingCopy {
  readonly root: string;
  /** The commands that have been given their files, and have not reported yet. */
  readonly commands = new Set<CopyUser>();
  readonly #folder: Folder;
  readonly #index: FileIndex;
  readonly #lock = new Semaphore(1);
  /** Null if the next sync must compare every path. */
  #cursor: string | null = null;
  /** Whether the disk may hold changes that the workspace never took. They go once no command is running. */
  #hasStrays = true;

  constructor(directory: string) {
    this.root = join(directory, WORKING_COPY_FOLDER);
    mkdirSync(this.root, { recursive: true });
    this.#folder = new Folder(this.root);
    this.#index = new FileIndex(this.#folder);
  }

  /** Brings the folder up to date. A file that a running command has changed is left, and merged when that reports. */
  pull(copyUser: CopyUser, isCommand: boolean): Promise<void> {
    return this.#lock.use(async () => {
      try {
        await this.#pull(copyUser);
      } catch (error) {
        this.#needFullSync();
        throw error;
      }
      if (isCommand) this.commands.add(copyUser);
    });
  }

  /** Reports a run with what has changed. If the changes cannot be stored, it reports without them, and says why. */
  push(copyUser: CopyUser, summary: RunSummary): Promise<void> {
    return this.#lock.use(async () => {
      try {
        await this.#pushWithRetries(copyUser, summary);
      } catch (error) {
        this.#needFullSync();
        if (error instanceof Refused && error.isFinal) throw error;
        const loss = `None of its changes to files were stored. ${messageOf(error)}`;
        await report(copyUser.api, { ...summary, losses: [...summary.losses, loss] });
      } finally {
        this.commands.delete(copyUser);
      }
    });
  }

  /** Reports a run without sending its changes. If it may have made some, the next sync undoes them. */
  async skip(copyUser: CopyUser, summary: RunSummary, mayHaveChanged: boolean): Promise<void> {
    if (mayHaveChanged) this.#needFullSync();
    this.commands.delete(copyUser);
    await report(copyUser.api, summary);
  }

  async #pull({ api, localPaths }: CopyUser): Promise<void> {
    const isAlone = this.commands.size === 0;
    const manifest = await api.sync(this.#hasStrays && isAlone ? null : this.#cursor);
    const wanted = new Map(manifest.entries.map(({ path, now }) => [path, now]));
    if (manifest.is_full && isAlone) {
      await this.#index.rebuild((path) => wanted.has(path), localMatcher(localPaths));
      this.#hasStrays = false;
    }
    if (manifest.is_full)
      for (const path of this.#index.paths()) if (!wanted.has(path)) wanted.set(path, null);

    const outdated = [...wanted].filter(([path, now]) => !sameOnDisk(this.#index.versionAt(path), now));
    const steps = isAlone ? outdated : await this.#sparingOthers(outdated);
    await this.#write(api, steps);
    // The same file may have a mode that the disk does not keep, and a change must name the workspace's version.
    for (const [path, now] of wanted) this.#index.relabel(path, now);
    this.#cursor = steps.length === outdated.length ? manifest.cursor : null;
  }

  /** Leaves out the steps that would destroy what a running command has written. */
  async #sparingOthers(steps: Step[]): Promise<Step[]> {
    const spared = new Set<string>();
    for (const [path, now] of steps.toSorted(byPath)) {
      const isOccupied = this.#index.versionAt(path)?.kind === "directory";
      const hasNoPlace =
        now !== null && (spared.has(parentOf(path)) || (await this.#index.isDirty(parentOf(path))));
      if (isOccupied || hasNoPlace || (await this.#index.isDirty(path))) spared.add(path);
    }
    return steps.filter(([path]) => !spared.has(path));
  }

  async #write(api: RunApi, steps: Step[]): Promise<void> {
    const ordered = steps.toSorted(byPath);
    const files: PlacedFile[] = [];
    for (const [path, now] of ordered) if (!now) this.#folder.remove(path);
    for (const [path, now] of ordered) {
      if (now?.kind === "directory") this.#folder.makeDirectory(path);
      else if (now) files.push({ ...now, path });
    }
    await download(api, this.#folder, files);
    for (const [path, now] of ordered) this.#index.record(path, now);
    if (files.length > 0) await sleep(CLOCK_TICK_MS);
  }

  async #pushWithRetries(copyUser: CopyUser, summary: RunSummary): Promise<void> {
    for (let attempt = 1; ; attempt++) {
      try {
        return await this.#push(copyUser, summary, attempt === 1);
      } catch (error) {
        const isHopeless =
          error instanceof TooManyFiles || (error instanceof Refused && error.status !== 400);
        if (isHopeless || attempt === SEND_ATTEMPTS) throw error;
      }
    }
  }

  /** With `trustsIndex`, contents that some recorded file has are not sent, so a rename or a copy costs nothing. */
  async #push({ api, localPaths }: CopyUser, summary: RunSummary, trustsIndex: boolean): Promise<void> {
    const { changes, leftOut } = await this.#index.scan(localMatcher(localPaths));
    const unsentFiles = new Map(
      changes.flatMap(({ path, now }) => (now ? [[now.hash, { ...now, path }]] : [])),
    );
    if (trustsIndex && unsentFiles.size > 0)
      for (const hash of this.#index.hashes()) unsentFiles.delete(hash);
    const { pieces, contents } = await upload(api, this.#folder, [...unsentFiles.values()]);
    const losses =
      leftOut.length > 0 ? [`These were not stored in the workspace: ${leftOut.join(", ")}.`] : [];
    const { is_exact } = await api.report(
      {
        ...bounded({ ...summary, losses: [...summary.losses, ...losses] }),
        pieces,
        changes: changes.map(({ path, base, now }) => ({ path, base, now })),
      },
      contents,
    );
    for (const { path, now, stamp } of changes) this.#index.record(path, now, stamp);
    if (!is_exact) this.#cursor = null;
    if (leftOut.length > 0) this.#needFullSync();
  }

  #needFullSync(): void {
    this.#cursor = null;
    this.#hasStrays = true;
  }
}

/** What a path is to hold. */
type Step = [path: string, now: FileVersion | null];

function byPath([a]: Step, [b]: Step): number {
  return a < b ? -1 : 1;
}

/** Reports a run that has no changes to send. */
export async function report(api: RunApi, summary: RunSummary): Promise<void> {
  await api.report({ ...bounded(summary), pieces: [], changes: [] }, []);
}

function bounded({ end, notes, losses }: RunSummary): RunSummary & { id: string } {
  const cut = (text: string): string => clip(text, RUNNER_LIMITS.noteCharacters);
  return {
    id: randomUUID(),
    end: end && { ...end, fault: end.fault && cut(end.fault) },
    notes: notes.map(cut),
    losses: losses.map(cut),
  };
}
