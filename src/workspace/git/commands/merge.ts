import * as git from "isomorphic-git";
import { mergeFile, type Side } from "../../merge/file.ts";
import type { ThreeWay } from "../../merge/lines.ts";
import { type Arguments, fatal } from "../arguments.ts";
import { type GitCommand, type GitContext, type GitOutput, lines, short } from "../command.ts";
import { commitIndex, pendingMerge, setPendingMerge } from "../committing.ts";
import type { Repository } from "../repository.ts";
import {
  type Blob,
  blobOf,
  changedPaths,
  formOf,
  MODES,
  overlaid,
  type Snapshot,
  sameBlob,
} from "../snapshot.ts";
import { switchFiles, writeFiles } from "../working-files.ts";
import { mergeBase } from "./history.ts";
import { hasStagedChanges } from "./staging.ts";

export const MERGE_OPTIONS = "--ff-only --no-ff --no-edit";

export const merge: GitCommand = {
  options: `${MERGE_OPTIONS} -m= --abort`,
  async run(args, context) {
    if (args.has("--abort")) return abort(context.repo);
    const [name] = args.operands;
    if (name === undefined || args.operands.length > 1) throw fatal("Name one branch or commit to merge.");
    return mergeInto(context, name, args);
  },
};

export async function mergeInto(context: GitContext, name: string, args: Arguments): Promise<GitOutput> {
  const { repo } = context;
  if (pendingMerge(repo)) throw fatal("A merge is in progress. Commit it, or run git merge --abort.");
  const [head, other] = [await repo.head(), await repo.resolve(name)];
  const ancestor = head && (await mergeBase(repo, [head, other]));
  if (ancestor === other) return "Already up to date.\n";
  const [ours, theirs] = [await repo.snapshot(head), await repo.snapshot(other)];
  if (!head || (ancestor === head && !args.has("--no-ff"))) {
    await switchFiles(repo, ours, theirs);
    await repo.advance(other);
    return `Fast-forward to ${short(other)}\n${lines(changedPaths(ours, theirs).map((path) => ` ${path}`))}`;
  }
  if (args.has("--ff-only")) throw fatal("Not possible to fast-forward.");
  if (await hasStagedChanges(context)) throw fatal("There are staged changes. Commit them before merging.");

  const { merged, conflicts } = await mergeSnapshots(
    repo,
    { base: await repo.snapshot(ancestor), ours, theirs },
    name,
  );
  await switchFiles(repo, ours, merged);
  const message = args.value("-m") ?? `Merge ${name}`;
  if (conflicts.size === 0) return commitIndex(context, message, [head, other]);
  setPendingMerge(repo, { commit: other, message, conflicts: [...conflicts.keys()] });
  const report = [...conflicts].map(([path, cause]) => `CONFLICT in ${path}: ${cause}`);
  return {
    text: lines([...report, "Automatic merge failed. Fix the conflicts, git add them, and commit."]),
    exitCode: 1,
  };
}

/** A file with a conflict is in `merged` with its markers, or as ours if it cannot have any. */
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
  for (const path of incoming.filter(isContested)) {
    const side = (snapshot: Snapshot): Promise<Side> => sideOf(repo, snapshot.get(path));
    const versions = { base: await side(base), ours: await side(ours), theirs: await side(theirs) };
    const result = mergeFile(versions, { ours: "HEAD", theirs: name });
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

/** Undoes only what the merge changed, so that edits from before it stay. */
async function abort(repo: Repository): Promise<string> {
  const pending = pendingMerge(repo);
  if (!pending) throw fatal("There is no merge to abort.");
  const head = await repo.snapshot(await repo.head());
  await writeFiles(repo, head, [...new Set([...changedPaths(head, repo.index()), ...pending.conflicts])]);
  repo.setIndex(head);
  setPendingMerge(repo, null);
  return "";
}
