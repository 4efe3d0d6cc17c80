import type { Page, PageQuery } from "../records/page.ts";
import type { PinApi, PinRequest, PushPin } from "../records/pushes.ts";
import type { Landing, Lease, SyncApi } from "../records/rpc/runners.ts";
import type {
  RunOutcome,
  RunRequest,
  ShellRequest,
  WorkspaceApi,
  WorktreeClosed,
  WorktreeClosing,
  WorktreeEntry,
} from "../records/rpc/workspace.ts";
import type { Manifest, Piece, Report } from "../records/runner-protocol.ts";
import type { InLayer, Layer, WorktreeRecord } from "../records/workspace.ts";
import { Refusal, type Result, toResult } from "../util/errors.ts";
import { Filesystem } from "./filesystem.ts";
import { Guard } from "./guard.ts";
import { Executions } from "./interpreter/executions.ts";
import { eraseLayer } from "./layers.ts";
import { once } from "./receipts.ts";
import { ContainerObject } from "./runners/container-object.ts";
import { Sync } from "./runners/sync.ts";

/** A team's files, worktrees and shell. The shell, git and the script runner load on first use. */
export class Workspace extends ContainerObject implements WorkspaceApi, SyncApi, PinApi {
  readonly #executions = new Executions();

  runShell(request: ShellRequest): Promise<Result<RunOutcome>> {
    return this.#perform(request, async (run) => {
      const { runShell } = await import("./interpreter/shell/shell.ts");
      return runShell(this.env, request, run);
    });
  }

  pinPushes(request: PinRequest): Promise<Result<PushPin>> {
    return toResult(async () => {
      const { pinPushes } = await import("./interpreter/shell/rehearsal.ts");
      await this.store.mountSkills(request);
      return pinPushes(this.env, request, {
        executions: this.#executions,
        tree: this.store.tree(request),
      });
    });
  }

  runScript(request: RunRequest & { code: string }): Promise<Result<RunOutcome>> {
    return this.#perform(request, async (run) => {
      if (!this.env.LOADER) throw new Refusal("unavailable", "This deployment cannot run JavaScript.");
      const { runScript } = await import("./interpreter/code/run-script.ts");
      const script = { path: "[run_js]", source: request.code };
      return runScript(this.env.LOADER, { ...script, cwd: "", args: [], stdin: new Uint8Array() }, run);
    });
  }

  enterWorktree(entry: WorktreeEntry): Promise<Result<{ worktree: WorktreeRecord; created: boolean }>> {
    return toResult(() => once(this.store.storage, entry, () => this.store.worktrees(entry).enter(entry)));
  }

  closeWorktree(closing: WorktreeClosing): Promise<Result<WorktreeClosed>> {
    return toResult(async () => {
      const worktrees = this.store.worktrees(closing);
      const { diverged, ...closed } = once(this.store.storage, closing, () => {
        const tree = worktrees.treeOf(closing.name);
        const outcome = worktrees.close(closing);
        if (["merged", "removed"].includes(outcome.worktree.status)) this.#executions.stop(tree);
        return outcome;
      });
      for (const divergence of diverged) {
        const { joinHistories } = await import("./interpreter/git/join.ts");
        const fs = new Filesystem(worktrees.treeOf(null), new Guard(closing.access).forGit());
        closed.notes.push(
          await this.#executions.gitLock.use(() => joinHistories(fs, divergence, closing.member)),
        );
      }
      await new Sync(this.store).announceDropped(this.env);
      return closed;
    });
  }

  listWorktrees(query: PageQuery & InLayer): Promise<Result<Page<WorktreeRecord>>> {
    return toResult(() => this.store.worktrees(query).list(query));
  }

  openLease(lease: Lease, cursor: string | null): Promise<Result<Manifest>> {
    return toResult(async () => {
      await this.store.mountSkills(lease.place);
      return new Sync(this.store).open(lease, cursor);
    });
  }

  readPieces(lease: Lease, pieces: Piece[]): Promise<Result<Uint8Array>> {
    return toResult(() => new Sync(this.store).read(lease, pieces));
  }

  storePieces(lease: Lease, pieces: Piece[], bytes: Uint8Array): Promise<Result<void>> {
    return toResult(() => new Sync(this.store).store(lease, pieces, bytes));
  }

  landChanges(lease: Lease, report: Report, bytes: Uint8Array): Promise<Result<Landing>> {
    return toResult(() => new Sync(this.store).land(lease, report, bytes));
  }

  /** It may come after the team has been erased, and must not bring the storage back. */
  async closeLease(id: string): Promise<void> {
    if (this.store.exists) new Sync(this.store).close(id);
  }

  async eraseLayer(layer: Layer): Promise<void> {
    for (const tree of eraseLayer(this.store.storage, layer)) this.#executions.stop(tree);
    await new Sync(this.store).announceDropped(this.env);
  }

  async erase(): Promise<void> {
    this.#executions.stop();
    await this.store.erase();
  }

  #perform(request: RunRequest, work: Parameters<Executions["perform"]>[2]): Promise<Result<RunOutcome>> {
    return toResult(async () => {
      await this.store.mountSkills(request);
      return this.#executions.perform(this.store.tree(request), request, work);
    });
  }
}
