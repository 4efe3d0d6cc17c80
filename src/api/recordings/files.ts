import { Buffer, isUtf8 } from "node:buffer";
import type { Job } from "../../records/jobs.ts";
import { FULL_ACCESS } from "../../records/permissions.ts";
import type { JobArchive } from "../../records/rpc/recording.ts";
import { type FileRecord, type TreeAddress, WORKSPACE_LIMITS } from "../../records/workspace.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { nullIfNotFound, workspaceHandle } from "../objects.ts";
import type { TeamScope } from "../route.ts";
import { paged } from "./transcripts.ts";

/** A recording's files: the snapshot that a job with `record` took as it opened, or else the thread's files today. */

/** The paths that a recording includes, and those that its caveats name. */
export interface StartingFiles {
  included: string[];
  /** Null if there is a snapshot. Otherwise those that have been written since the job opened. */
  changed: string[] | null;
  /** Those that were made since the job opened, and are left out. */
  newer: string[];
  /** Those that are too large to be searched for secrets, and are left out. */
  tooLarge: string[];
}

export async function listStartingFiles(
  scope: TeamScope,
  { job, spec }: JobArchive,
  hasSnapshot: boolean,
): Promise<StartingFiles> {
  const workspace = workspaceHandle(scope.env, scope.identity.team_id);
  const tree = await treeOf(scope, job, hasSnapshot);
  const listed: FileRecord[] = [];
  const pages = paged((query) => workspace.retrying((it) => it.listFiles({ ...query, ...tree })));
  for await (const file of pages) listed.push(file);
  // Today's files include what the job itself made, and an eval must not start with its answer in the workspace.
  const isNewer = ({ created_at, path }: FileRecord): boolean =>
    !hasSnapshot && (created_at ?? "") > job.created_at && !spec.attachments.includes(path);
  const older = listed.filter((file) => !isNewer(file));
  const pathsOf = (files: FileRecord[]): string[] => files.map(({ path }) => path);
  return {
    included: pathsOf(older.filter(({ size }) => size <= WORKSPACE_LIMITS.wholeFileBytes)),
    changed: hasSnapshot ? null : pathsOf(older.filter(({ modified_at }) => modified_at >= job.created_at)),
    newer: pathsOf(listed.filter(isNewer)),
    tooLarge: pathsOf(older.filter(({ size }) => size > WORKSPACE_LIMITS.wholeFileBytes)),
  };
}

/** Reads one of the files that a recording lists, with every secret redacted. */
export async function readStartingFile(scope: TeamScope, jobId: string, path: string): Promise<Uint8Array> {
  const { env, identity, team } = scope;
  const workspace = workspaceHandle(env, identity.team_id);
  const [job, snapshot, secrets] = await Promise.all([
    team.retrying((it) => it.readJob(jobId, 0)),
    nullIfNotFound(workspace.retrying((it) => it.listFiles({ snapshot: jobId, limit: 1, order: "asc" }))),
    loadSecrets(env, identity),
  ]);
  const tree = await treeOf(scope, job, snapshot !== null);
  const bytes = await workspace.retrying((it) => it.readFile({ ...tree, path, access: FULL_ACCESS }));
  // Latin-1 gives back any bytes unchanged, so a file that is not UTF-8 loses only its secrets.
  const encoding = isUtf8(bytes) ? "utf8" : "latin1";
  const text = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length).toString(encoding);
  return Buffer.from(secrets.redact(text), encoding);
}

async function treeOf({ team }: TeamScope, { id, thread }: Job, hasSnapshot: boolean): Promise<TreeAddress> {
  return hasSnapshot ? { snapshot: id } : { layer: await team.retrying((it) => it.layerOf(thread)) };
}
