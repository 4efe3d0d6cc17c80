import { type Arguments, fatal } from "../../arguments.ts";
import { type GitCommand, type GitContext, matchPaths, revisionsAndPaths, short } from "../command.ts";
import { checkNoMergeIsPending, setPendingMerge } from "../committing.ts";
import type { Repository } from "../repository.ts";
import { changedPaths, overlaid, type Snapshot } from "../snapshot.ts";
import { forceFiles, switchFiles, workingFiles, writeFiles } from "../working-files.ts";

export const checkout: GitCommand = {
  options: "-b= -f|--force",
  async run(args, context) {
    const [first = ""] = args.operands;
    const isRemoteBranch =
      !args.paths && args.operands.length === 1 && (await context.repo.find(`origin/${first}`));
    if (args.has("-b") || isRemoteBranch) return switchTo(context.repo, args, args.value("-b"));
    const { revisions, paths } = await revisionsAndPaths(args, context);
    if (paths.length === 0) return switchTo(context.repo, args, undefined);
    return restorePaths(context, paths, { source: revisions[0], files: true, index: revisions.length > 0 });
  },
};

export const switchBranch: GitCommand = {
  options: "-c|--create= -f|--force --detach",
  run: (args, { repo }) => switchTo(repo, args, args.value("-c")),
};

export const restore: GitCommand = {
  options: "-S|--staged -W|--worktree -s|--source=",
  async run(args, context) {
    const words = args.words;
    if (words.length === 0) throw fatal("Name the paths to restore.");
    const index = args.has("-S");
    const source = args.value("-s") ?? (index ? "HEAD" : undefined);
    return restorePaths(context, words, { source, index, files: !index || args.has("-W") });
  },
};

export const reset: GitCommand = {
  options: "--hard --soft --mixed",
  async run(args, context) {
    const { repo } = context;
    const { revisions, paths } = await revisionsAndPaths(args, context);
    const [source = "HEAD"] = revisions;
    if (paths.length > 0) return restorePaths(context, paths, { source, index: true, files: false });
    if (revisions.length === 0 && !args.has("--hard", "--soft") && !(await repo.head())) {
      return restorePaths(context, [], { source, index: true, files: false });
    }
    const oid = await repo.resolve(source);
    if (args.has("--hard")) await forceFiles(repo, await repo.snapshot(oid));
    else if (!args.has("--soft")) repo.setIndex(await repo.snapshot(oid));
    await repo.advance(oid);
    setPendingMerge(repo, null);
    return `HEAD is now at ${short(oid)}\n`;
  },
};

async function switchTo(repo: Repository, args: Arguments, newName: string | undefined): Promise<string> {
  const [name = "HEAD"] = args.operands;
  if (newName === undefined && args.operands.length !== 1) throw fatal("Name one branch or commit.");
  checkNoMergeIsPending(repo);
  const local = await repo.find(`refs/heads/${name}`);
  const upstream =
    local || newName !== undefined || name === "HEAD" ? null : await repo.find(`origin/${name}`);
  const created = upstream ? name : newName;
  const ref = created === undefined ? null : await repo.newRef("branch", created);
  const head = await repo.head();
  const oid = name === "HEAD" ? head : (local ?? upstream ?? (await repo.resolve(name)));

  const target = await repo.snapshot(oid);
  if (args.has("-f")) await forceFiles(repo, target);
  else await switchFiles(repo, await repo.snapshot(head), target);
  if (ref) {
    if (oid) await repo.setRef(ref, oid);
    if (upstream) await repo.track(name, "origin");
    await repo.setRef("HEAD", ref);
    return `Switched to a new branch '${created}'\n`;
  }
  if (name === "HEAD" || !oid) return "";
  const isBranch = local !== null && !args.has("--detach");
  await repo.setRef("HEAD", isBranch ? `refs/heads/${name}` : oid);
  return isBranch ? `Switched to branch '${name}'\n` : `HEAD is now detached at ${short(oid)}\n`;
}

/** Copies paths from a commit, or with no `source` from the index, into the index, the working files or both. */
async function restorePaths(
  context: GitContext,
  words: string[],
  what: { source: string | undefined; index: boolean; files: boolean },
): Promise<string> {
  const { repo } = context;
  const index = repo.index();
  const commitOf = (source: string): Promise<string | null> =>
    source === "HEAD" ? repo.head() : repo.resolve(source);
  const source: Snapshot =
    what.source === undefined ? index : await repo.snapshot(await commitOf(what.source));
  const paths = matchPaths(context, words, what.files ? [source] : [source, index]);
  if (what.files) {
    const differing = new Set(changedPaths(workingFiles(repo, index, true), source));
    await writeFiles(
      repo,
      source,
      paths.filter((path) => differing.has(path)),
    );
  }
  if (what.index) repo.setIndex(overlaid(index, source, paths));
  return "";
}
