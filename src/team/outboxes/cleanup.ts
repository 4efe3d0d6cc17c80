import { workspaceOf } from "../../platform/calls.ts";
import { FULL_ACCESS } from "../../records/permissions.ts";
import type { Layer } from "../../records/workspace.ts";
import { deleteOrphanedLetters } from "../../store/dead-letters.ts";
import { storedLayer } from "../jobs/layers.ts";
import type { JobRow } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";

/** Removes what a job or a thread leaves in other places: its files in the workspace, and its dead letters. */

/** Keeps an alarm within its subrequests: a file takes up to two, and one alarm may start 50 cleanups. */
const FILES_PER_CLEANUP = 50;
export const CLEANUP_LANE = "cleanup";

interface Cleanup {
  type: "cleanup";
  /** Files that a channel brought. */
  paths: string[];
  /** The layer that may hold those too. Which of the two has them depends on the team file when they came. */
  layer?: Layer | undefined;
  /** The job whose copy of the starting files is to go. */
  snapshot_of?: string;
  /** The layer of a thread that has been deleted. */
  erased_layer?: Layer | undefined;
}

export function isCleanup(item: { type: string }): item is Cleanup {
  return item.type === "cleanup";
}

/** Notes that these files came with a job, and are kept only for it. */
export function keepFilesFor(team: TeamStore, { id, thread }: JobRow, paths: string[]): void {
  const insert = "INSERT OR IGNORE INTO received_files (path, thread, job_id, at) VALUES (?, ?, ?, ?)";
  for (const path of paths) team.db.run(insert, path, thread, id, Date.now());
}

export function discardFiles(team: TeamStore, paths: string[], layer?: Layer): void {
  for (let start = 0; start < paths.length; start += FILES_PER_CLEANUP) {
    queueCleanup(team, { paths: paths.slice(start, start + FILES_PER_CLEANUP), layer });
  }
}

/** For a thread that is being deleted. Even one with no files may have dead letters. */
export function discardLeftoversOf(team: TeamStore, thread: string): void {
  queueCleanup(team, { paths: [], erased_layer: storedLayer(team, thread) });
  discardFiles(team, takeReceived(team, "thread = ?", thread).get(thread) ?? []);
}

/** Discards the files of jobs that retention has removed from threads that go on. */
export function discardExpiredFiles(team: TeamStore, cutoff: number): void {
  team.jobs.syncColumns();
  const isExpired = "at <= ? AND NOT EXISTS (SELECT 1 FROM jobs WHERE jobs.id = received_files.job_id)";
  for (const [thread, paths] of takeReceived(team, isExpired, cutoff))
    discardFiles(team, paths, storedLayer(team, thread));
}

export function discardSnapshot(team: TeamStore, jobId: string): void {
  queueCleanup(team, { paths: [], snapshot_of: jobId });
}

/** Carries out a cleanup, and is safe to repeat. A file that is gone, or has become a folder, is skipped. */
export async function cleanUp(team: TeamStore, cleanup: Cleanup): Promise<void> {
  const { paths, layer, snapshot_of, erased_layer } = cleanup;
  const workspace = workspaceOf(team.env, team.identity);
  for (const path of paths) {
    if (team.isErasing.value) return;
    await workspace.deleteFile({ path, access: FULL_ACCESS });
    if (layer !== undefined) await workspace.deleteFile({ path, layer, access: FULL_ACCESS });
  }
  // A call after the team's erasure would make its workspace again.
  if (team.isErasing.value) return;
  if (snapshot_of !== undefined) await workspace.dropSnapshot(snapshot_of);
  if (erased_layer !== undefined) await workspace.eraseLayer(erased_layer);
  await deleteOrphanedLetters(team.env.DB, team.identity.team_id, (id) => team.jobs.has("id = ?", id));
}

/** Forgets the received files that match, and returns their paths by thread. */
function takeReceived(team: TeamStore, where: string, value: string | number): Map<string, string[]> {
  const query = `DELETE FROM received_files WHERE ${where} RETURNING thread, path`;
  const byThread = Map.groupBy(
    team.db.all<{ thread: string; path: string }>(query, value),
    (row) => row.thread,
  );
  return new Map([...byThread].map(([thread, rows]) => [thread, rows.map(({ path }) => path)]));
}

function queueCleanup(team: TeamStore, work: Omit<Cleanup, "type">): void {
  const cleanup: Cleanup = { type: "cleanup", ...work };
  team.toOutside.put(CLEANUP_LANE, cleanup);
}
