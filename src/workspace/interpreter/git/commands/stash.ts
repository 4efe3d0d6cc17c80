import * as git from "isomorphic-git";
import { joinPath } from "../../../../util/paths.ts";
import { type Arguments, fatal } from "../../arguments.ts";
import { type GitCommand, type GitContext, type GitOutput, lines, pathFilter, short } from "../command.ts";
import { checkNoMergeIsPending, writeCommit } from "../committing.ts";
import { conflictsInWords, mergeSnapshots } from "../merging.ts";
import type { Repository } from "../repository.ts";
import { changedPaths, overlaid } from "../snapshot.ts";
import { switchFiles, workingFiles, writeFiles } from "../working-files.ts";

/**
 * A stash is a commit of the working files, whose parents are HEAD and a commit of the index. Each has a ref of
 * its own, `NUMBER-ID`, so that those of a worktree and of main never clash in a merge.
 */
const STASHES = "refs/stashes";

export const stash: GitCommand = {
  options: "-m|--message= -u|--include-untracked",
  async run(args, context) {
    const { repo } = context;
    const [action = "push", name = "0"] = args.operands;
    if (action === "push") return push(context, args);
    if (action === "list") return list(repo);
    if (!["pop", "apply", "drop"].includes(action))
      throw fatal("git stash has push, list, pop, apply and drop.");
    const ref = await refOf(repo, name);
    const conflicts = action === "drop" ? [] : await apply(repo, await repo.resolve(ref));
    if (conflicts.length > 0) return { text: lines([...conflicts, "The stash is kept."]), exitCode: 1 };
    if (action === "apply") return "Applied the stash.\n";
    await repo.deleteRef(ref);
    return action === "pop" ? "Applied the stash, and dropped it.\n" : "Dropped the stash.\n";
  },
};

async function push(context: GitContext, args: Arguments): Promise<GitOutput> {
  const { repo } = context;
  checkNoMergeIsPending(repo);
  const [head, committed, index] = [await repo.resolve("HEAD"), await repo.committed(), repo.index()];
  const working = workingFiles(repo, new Map([...committed, ...index]));
  const isTaken = (path: string): boolean => args.has("-u") || index.has(path) || committed.has(path);
  const changed = new Set([...changedPaths(committed, index), ...changedPaths(committed, working)]);
  const isNamed = pathFilter(context, [...args.operands.slice(1), ...(args.paths ?? [])]);
  const paths = [...changed].filter((path) => isTaken(path) && isNamed(path));
  if (paths.length === 0) return "No local changes to save\n";
  await storeFiles(repo, paths);

  const message = `On ${(await repo.branch()) ?? "HEAD"}: ${args.value("-m") ?? `work since ${short(head)}`}`;
  const staged = await writeCommit(context, {
    files: overlaid(committed, index, paths),
    message,
    parent: [head],
  });
  const files = overlaid(committed, working, paths);
  const oid = await writeCommit(context, { files, message, parent: [head, staged] });
  const [newest = "0"] = await stashNames(repo);
  await repo.setRef(`${STASHES}/${numberOf(newest) + 1}-${short(oid)}`, oid);
  await writeFiles(repo, committed, paths);
  repo.setIndex(overlaid(index, committed, paths));
  return `Saved working directory and index state ${message}\n`;
}

/** Stores the files as blobs. It checks the rights to each, so that a refusal comes before any stash is made. */
async function storeFiles(repo: Repository, paths: string[]): Promise<void> {
  const { tree, guard } = repo.fs;
  for (const path of paths.map((inside) => joinPath(repo.root, inside))) {
    guard.checkRead(path);
    guard.checkWrite(path, "file");
    const entry = tree.get(path);
    if (entry && entry.kind !== "directory")
      await git.writeBlob({ ...repo.store, blob: tree.contents.read(entry) });
  }
}

/** As in git, only the files that had been added are staged again. Returns the conflicts. */
async function apply(repo: Repository, oid: string): Promise<string[]> {
  checkNoMergeIsPending(repo);
  const [head = null, staged = null] = await repo.parentsOf(oid);
  const [base, index] = [await repo.snapshot(head), repo.index()];
  const { merged, conflicts } = await mergeSnapshots(
    repo,
    { base, ours: index, theirs: await repo.snapshot(oid) },
    short(oid),
  );
  await switchFiles(repo, index, merged);
  const added = [...(await repo.snapshot(staged)).keys()].filter(
    (path) => !base.has(path) && !index.has(path),
  );
  repo.setIndex(overlaid(index, merged, added));
  return conflictsInWords(conflicts);
}

async function list(repo: Repository): Promise<string> {
  const rows: string[] = [];
  for (const name of await stashNames(repo)) {
    const { message } = await repo.commit(await repo.resolve(`${STASHES}/${name}`));
    rows.push(`stash@{${rows.length}}: ${message.split("\n")[0]}`);
  }
  return lines(rows);
}

async function refOf(repo: Repository, word: string): Promise<string> {
  const name = (await stashNames(repo))[Number(word.replace(/^stash@\{(\d+)\}$/, "$1"))];
  if (name === undefined) throw fatal("There is no such stash. git stash list shows those that there are.");
  return `${STASHES}/${name}`;
}

/** Newest first. */
async function stashNames(repo: Repository): Promise<string[]> {
  return (await repo.refsUnder(STASHES)).sort((a, b) => numberOf(b) - numberOf(a));
}

function numberOf(name: string): number {
  return Number.parseInt(name, 10);
}
