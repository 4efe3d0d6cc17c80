import { dispatcherOf } from "../../platform/dispatcher.ts";
import type { Env } from "../../platform/env.ts";
import type { Landing, Lease } from "../../records/rpc/runners.ts";
import {
  bytesIn,
  lengthOf,
  type Manifest,
  type Piece,
  type Report,
  splitPieces,
} from "../../records/runner-protocol.ts";
import { MAIN_WORKTREE, WORKSPACE_LIMITS } from "../../records/workspace.ts";
import { Refusal } from "../../util/errors.ts";
import { DAY } from "../../util/limits.ts";
import { plural } from "../../util/text.ts";
import { applyChanges, type ChangeSetOutcome, manifestOf } from "../change-set.ts";
import { Contents } from "../contents.ts";
import type { Filesystem } from "../filesystem.ts";
import { Holds } from "../holds.ts";
import { LayerTree } from "../layer-tree.ts";
import { hasReceipt, once } from "../receipts.ts";
import type { WorkspaceStore } from "../store.ts";
import { type Entry, Tree } from "../tree.ts";
import { Uploads } from "../uploads.ts";
import { digest } from "./offers.ts";

/** A lease is closed when its run ends. In case that is lost, it expires after this, which is longer than any run. */
const LEASE_MS = 2 * DAY;
/** Paths that a result explains one by one. */
const EXPLAINED_PATHS = 10;

/**
 * A workspace's side of syncing with runners. While a run has a lease on a tree, the schema's triggers keep
 * whatever is overwritten there, and log which paths change.
 */
export class Sync {
  readonly #store: WorkspaceStore;
  readonly #storage: DurableObjectStorage;
  readonly #sql: SqlStorage;

  constructor(store: WorkspaceStore) {
    this.#store = store;
    this.#storage = store.storage;
    this.#sql = store.storage.sql;
  }

  /** Opens a run's lease, or renews it, and lists what its copy must hold. */
  open({ id, identity, place, command }: Lease, cursor: string | null): Manifest {
    // A runner repeats its requests, so one can arrive after the report that ended its run.
    if (hasReceipt(this.#storage, `${id}.closed`)) throw new Refusal("not_found", "The run has ended.");
    return this.#storage.transactionSync(() => {
      const fs = this.#store.open(place);
      const isLayered = fs.tree instanceof LayerTree;
      const now = Date.now();
      this.#sql.exec("DELETE FROM leases WHERE expires_at < ?", now);
      new Holds(this.#storage).release(id);
      this.#sql.exec(
        "INSERT OR REPLACE INTO leases VALUES (?, ?, ?, ?, ?)",
        id,
        fs.tree.id,
        now,
        now + LEASE_MS,
        Number(isLayered),
      );
      // A copy of a layer holds the team's files too, so changes to either must be logged.
      const sources = isLayered ? [fs.tree, new Tree(this.#storage)] : [fs.tree];
      for (const tree of sources) {
        const copied = [
          tree.id,
          place.worktree ?? MAIN_WORKTREE,
          identity.tenant,
          identity.team_id,
          tree.layer,
        ];
        this.#sql.exec("INSERT OR IGNORE INTO copied_trees VALUES (?, ?, ?, ?, ?)", ...copied);
      }
      if (command !== null) fs.reads.noteCommand(command);
      return this.#manifest(fs, sources, cursor);
    });
  }

  /** The bytes of some pieces. No rule is checked, since a runner learns hashes only from manifests, which obey them. */
  read({ id }: Lease, pieces: Piece[]): Uint8Array {
    this.#checkOpen(id);
    const contents = new Contents(this.#sql);
    const bytes = new Uint8Array(bytesIn(pieces));
    for (const [piece, part] of splitPieces(pieces, bytes)) {
      const chunk = contents.chunk(piece.hash, piece.seq);
      if (chunk?.length !== lengthOf(piece))
        throw new Refusal("conflict", "A file has changed. Run it again.");
      part.set(chunk);
    }
    return bytes;
  }

  /** Keeps new contents until the lease closes. If any does not have the hash that it claims, none is kept. */
  store({ id }: Lease, pieces: Piece[], bytes: Uint8Array): void {
    this.#checkOpen(id);
    this.#storage.transactionSync(() => {
      for (const [piece, part] of splitPieces(pieces, bytes)) this.#storePiece(id, piece, part);
    });
  }

  /** Applies a report's changes once, however often it is sent. A run's last report closes its lease. */
  land(lease: Lease, report: Report, bytes: Uint8Array): Landing {
    return once(this.#storage, { call_id: `${lease.id}.${report.id}`, layer: lease.place.layer }, () => {
      const landing = this.#apply(lease, report, bytes);
      if (report.end) this.close(lease.id);
      return landing;
    });
  }

  close(id: string): void {
    once(this.#storage, { call_id: `${id}.closed` }, () => {
      this.#sql.exec("DELETE FROM leases WHERE id = ?", id);
      new Holds(this.#storage).release(id);
      return null;
    });
  }

  /** Tells the dispatcher of worktrees that are gone, so that their runs stop and their copies are removed. */
  async announceDropped(env: Env): Promise<void> {
    type Row = { id: number; name: string; tenant: string; team_id: string; layer: number };
    const rows = this.#sql.exec<Row>("SELECT rowid AS id, * FROM copied_trees WHERE tree IS NULL").toArray();
    const [first] = rows;
    if (!first) return;
    await dispatcherOf(env, first).forgetWorktrees(
      first.team_id,
      rows.map(({ name, layer }) => ({ worktree: name, layer })),
    );
    for (const { id } of rows)
      this.#sql.exec("DELETE FROM copied_trees WHERE rowid = ? AND tree IS NULL", id);
  }

  /**
   * Lists the paths that have changed since `cursor`, or every path if the log cannot tell. A cursor names a tree, its
   * mounted skills, and a place in the log.
   */
  #manifest(fs: Filesystem, sources: Tree[], cursor: string | null): Manifest {
    const bounds =
      "SELECT (SELECT min(seq) FROM changed_paths) AS first, (SELECT max(seq) FROM changed_paths) AS last";
    const { first, last } = this.#sql.exec<{ first: number | null; last: number | null }>(bounds).one();
    const scope = `${fs.tree.id}:${digest(fs.mountsVersion)}:`;
    const since = cursor?.startsWith(scope) ? Number(cursor.slice(scope.length)) : Number.NaN;
    const next = scope + (last ?? 0);
    if (since >= (first ?? 1) - 1 && since <= (last ?? 0)) {
      const query =
        "SELECT DISTINCT path FROM changed_paths WHERE seq > ? AND path != '' AND tree IN (SELECT value FROM json_each(?))";
      const trees = JSON.stringify(sources.map(({ id }) => id));
      const changed = this.#sql.exec<{ path: string }>(query, since, trees).toArray();
      const paths = changed.map(({ path }) => path).filter((path) => fs.guard.mayRead(path));
      return {
        cursor: next,
        is_full: false,
        entries: paths.map((path) => listed(path, fs.entry(path))),
      };
    }
    return { cursor: next, is_full: true, entries: manifestOf(fs).map((entry) => listed(entry.path, entry)) };
  }

  #storePiece(holder: string, { hash, size, seq }: Piece, bytes: Uint8Array): void {
    const contents = new Contents(this.#sql);
    const upload = `${holder}.${hash}`;
    const uploads = new Uploads(this.#storage);
    if (!contents.has(hash)) {
      const isWhole = bytes.length === size;
      if (!isWhole) uploads.add(upload, seq, bytes);
      if (seq * WORKSPACE_LIMITS.chunkBytes + bytes.length < size) return;
      const stored = isWhole ? contents.store(bytes) : uploads.finish(upload, size, holder);
      if (stored.hash !== hash) {
        throw new Refusal(
          "invalid_request",
          "A file's contents do not have the hash that was sent with them.",
        );
      }
    }
    new Holds(this.#storage).hold(holder, { hash });
  }

  #apply(lease: Lease, { changes, pieces, end }: Report, bytes: Uint8Array): Landing {
    const [open] = this.#sql
      .exec("SELECT 1 FROM leases WHERE id = ? AND tree IS NOT NULL", lease.id)
      .toArray();
    if (!open) {
      const losses =
        changes.length > 0 ? ["Its worktree has been closed, so its changes were not stored."] : [];
      return { is_exact: false, losses, notes: [] };
    }
    this.store(lease, pieces, bytes);
    const fs = this.#store.open(lease.place);
    if (lease.command !== null) fs.reads.noteCommand(lease.command);
    const outcome = applyChanges(fs, changes);
    return {
      is_exact: outcome.applied.length === changes.length,
      losses: explained(outcome.refused.map(({ reason }) => reason)),
      notes: [...explained(conflictsInWords(outcome)), ...fs.reads.finish(end?.stdout ?? "")],
    };
  }

  #checkOpen(id: string): void {
    if (this.#sql.exec("SELECT 1 FROM leases WHERE id = ?", id).toArray().length > 0) return;
    throw new Refusal("conflict", "A run must sync before it sends or fetches contents.");
  }
}

function listed(path: string, entry: Entry | null): Manifest["entries"][number] {
  return { path, now: entry && { kind: entry.kind, hash: entry.hash, size: entry.size, mode: entry.mode } };
}

function conflictsInWords({ merged, keptTwice }: ChangeSetOutcome): string[] {
  const cause = "was also changed by someone else while this ran";
  return [
    ...keptTwice.map(({ path, copy }) => `${path} ${cause}. Theirs stays there, and yours is at ${copy}.`),
    ...merged.map((path) => `${path} ${cause}. Both changes were merged by line.`),
  ];
}

function explained(sentences: string[]): string[] {
  const rest = sentences.length - EXPLAINED_PATHS;
  return rest > 0
    ? [...sentences.slice(0, EXPLAINED_PATHS), `The same goes for ${plural(rest, "other path")}.`]
    : sentences;
}
