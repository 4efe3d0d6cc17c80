import * as git from "isomorphic-git";
import { DiffBudget } from "../../diff-budget.ts";
import { mergeFile, type Side } from "../../merge/file.ts";
import type { ThreeWay } from "../../merge/lines.ts";
import type { Repository } from "./repository.ts";
import {
  type Blob,
  blobOf,
  changedPaths,
  formOf,
  MODES,
  overlaid,
  type Snapshot,
  sameBlob,
} from "./snapshot.ts";

/** A three-way merge. A file with a conflict is in `merged` with its markers, or as ours if it cannot have any. */
export async function mergeSnapshots(
  repo: Repository,
  { base, ours, theirs }: ThreeWay<Snapshot>,
  name: string,
): Promise<{ merged: Snapshot; conflicts: Map<string, string> }> {
  const incoming = changedPaths(base, theirs).filter((path) => !sameBlob(ours.get(path), theirs.get(path)));
  const isContested = (path: string): boolean => !sameBlob(base.get(path), ours.get(path));
  const merged = overlaid(
    ours,
    theirs,
    incoming.filter((path) => !isContested(path)),
  );
  const conflicts = new Map<string, string>();
  const budget = new DiffBudget();
  for (const path of incoming.filter(isContested)) {
    const side = (snapshot: Snapshot): Promise<Side> => sideOf(repo, snapshot.get(path));
    const versions = { base: await side(base), ours: await side(ours), theirs: await side(theirs) };
    const result = mergeFile(versions, { ours: "HEAD", theirs: name }, budget);
    if (result.outcome === "unmergeable") {
      conflicts.set(
        path,
        `it cannot be merged by line. Yours is in place; \`git checkout ${name} -- PATH\` takes theirs`,
      );
      continue;
    }
    const hash = await git.writeBlob({ ...repo.store, blob: result.bytes });
    merged.set(path, blobOf({ kind: "file", hash, mode: result.mode }));
    if (result.outcome === "marked") conflicts.set(path, result.cause);
  }
  return { merged, conflicts };
}

async function sideOf(repo: Repository, blob: Blob | undefined): Promise<Side> {
  if (!blob) return null;
  if (blob.mode === MODES.submodule)
    return { kind: "directory", hash: blob.oid, mode: 0, bytes: new Uint8Array() };
  return { ...formOf(blob), hash: blob.oid, bytes: await repo.read(blob.oid) };
}

export function conflictsInWords(conflicts: Map<string, string>): string[] {
  return [...conflicts].map(([path, cause]) => `CONFLICT in ${path}: ${cause}`);
}
