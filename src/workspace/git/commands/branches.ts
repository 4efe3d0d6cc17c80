import * as git from "isomorphic-git";
import { type Arguments, fatal } from "../arguments.ts";
import { type GitCommand, type GitContext, lines, matchPaths, revisionsAndPaths, short } from "../command.ts";
import { pendingMerge, setPendingMerge } from "../committing.ts";
import type { Repository } from "../repository.ts";
import { changedPaths, overlaid, type Snapshot } from "../snapshot.ts";
import { forceFiles, switchFiles, workingFiles, writeFiles } from "../working-files.ts";
import { mergeBase } from "./history.ts";

const ILLEGAL_IN_NAME = /^[-/.]|[/.]$|\.\.|\/[/.]|[\s~^:?*[\\"]|@\{|\.lock$|^HEAD$/;

export const branch: GitCommand = {
  options: "-a|--all -r|--remotes -d|--delete -D -m|-M|--move --show-current --list",
  async run(args, { repo }) {
    const current = await repo.branch();
    const [name, second] = args.operands;
    if (args.has("--show-current")) return lines(current ? [current] : []);
    if (name === undefined || args.has("--list")) return listBranches(repo, args);
    if (args.has("-d", "-D")) return deleteBranch(repo, name, args.has("-D"));
    if (!args.has("-m")) {
      await repo.setRef(await newBranchRef(repo, name), await repo.resolve(second ?? "HEAD"));
      return "";
    }
    const [from, to] = second === undefined ? [current ?? "HEAD", name] : [name, second];
    if (from === to) return "";
    const [ref, tip] = [await newBranchRef(repo, to), await repo.find(`refs/heads/${from}`)];
    if (!tip && from !== current) throw fatal(`There is no branch named ${from}.`);
    if (tip) await repo.setRef(ref, tip);
    if (from === current) await repo.setRef("HEAD", ref);
    if (tip) await git.deleteRef({ ...repo.store, ref: `refs/heads/${from}` });
    return "";
  },
};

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
    const words = [...args.operands, ...(args.paths ?? [])];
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
  if (pendingMerge(repo)) throw fatal("A merge is in progress. Commit it, or run git merge --abort.");
  const local = await repo.find(`refs/heads/${name}`);
  const upstream =
    local || newName !== undefined || name === "HEAD" ? null : await repo.find(`origin/${name}`);
  const created = upstream ? name : newName;
  const ref = created === undefined ? null : await newBranchRef(repo, created);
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

/** With no source, the index is the source. */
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

async function newBranchRef(repo: Repository, name: string): Promise<string> {
  if (name === "" || ILLEGAL_IN_NAME.test(name)) throw fatal(`'${name}' is not a valid branch name.`);
  if (await repo.find(`refs/heads/${name}`)) throw fatal(`A branch named '${name}' already exists.`);
  return `refs/heads/${name}`;
}

async function listBranches(repo: Repository, args: Arguments): Promise<string> {
  const current = await repo.branch();
  const local = args.has("-r") ? [] : await git.listBranches(repo.store);
  const remote = args.has("-a", "-r") ? await git.listRefs({ ...repo.store, filepath: "refs/remotes" }) : [];
  const prefix = args.has("-a") ? "remotes/" : "";
  return lines([
    ...local.map((name) => `${name === current ? "*" : " "} ${name}`),
    ...remote.filter((name) => !name.endsWith("/HEAD")).map((name) => `  ${prefix}${name}`),
  ]);
}

async function deleteBranch(repo: Repository, name: string, force: boolean): Promise<string> {
  if (name === (await repo.branch())) throw fatal(`${name} is checked out, so it cannot be deleted.`);
  const tip = await repo.resolve(`refs/heads/${name}`);
  if (!force && (await mergeBase(repo, [tip, await repo.resolve("HEAD")])) !== tip) {
    throw fatal(`The branch ${name} is not fully merged. Use -D to delete it anyway.`);
  }
  await git.deleteBranch({ ...repo.store, ref: name });
  return `Deleted branch ${name} (was ${short(tip)}).\n`;
}
