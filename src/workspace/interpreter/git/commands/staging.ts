import * as git from "isomorphic-git";
import { isWithin, joinPath, nameOf } from "../../../../util/paths.ts";
import { fatal } from "../../arguments.ts";
import { type GitCommand, lines, matchPaths, repositoryPath } from "../command.ts";
import { commitIndex, pendingMerge, setPendingMerge } from "../committing.ts";
import type { Repository } from "../repository.ts";
import { blobOf, changedPaths, overlaid, sameBlob } from "../snapshot.ts";
import { workingFiles, writeFiles } from "../working-files.ts";

export const add: GitCommand = {
  options: "-A|--all -u|--update -f|--force",
  async run(args, context) {
    const words = args.words;
    if (words.length === 0 && !args.has("-A", "-u")) throw fatal("Nothing specified. Name paths, or use -A.");
    const index = context.repo.index();
    const paths = matchPaths(context, words, [index, workingFiles(context.repo, index, args.has("-f"))]);
    await stage(context.repo, args.has("-u") ? paths.filter((path) => index.has(path)) : paths);
    return "";
  },
};

export const rm: GitCommand = {
  options: "-r --cached -f|--force",
  async run(args, context) {
    const { repo } = context;
    const words = args.words;
    if (words.length === 0) throw fatal("Name the files to remove.");
    const index = repo.index();
    const paths = matchPaths(context, words, [index]);
    if (!args.has("--cached")) {
      const [head, working] = [await repo.committed(), workingFiles(repo, index)];
      const edited = paths.find((path) => working.has(path) && !sameBlob(working.get(path), head.get(path)));
      if (edited && !args.has("-f")) throw fatal(`${edited} has local modifications. Use -f to remove it.`);
      await writeFiles(repo, new Map(), paths);
    }
    repo.setIndex(overlaid(index, new Map(), paths));
    markResolved(repo, paths);
    return lines(paths.map((path) => `rm '${path}'`));
  },
};

export const mv: GitCommand = {
  options: "",
  async run({ operands }, context) {
    const { repo, fs } = context;
    const [from, target] = operands.map((word) => repositoryPath(context, word));
    if (!from || target === undefined || operands.length > 2) throw fatal("usage: git mv SOURCE DESTINATION");
    const isDirectory = fs.tree.get(joinPath(repo.root, target))?.kind === "directory";
    const to = isDirectory ? joinPath(target, nameOf(from)) : target;
    const tracked = [...repo.index().keys()].filter((path) => isWithin(path, from));
    if (tracked.length === 0) throw fatal(`${from} is not under version control.`);
    if (fs.exists(joinPath(repo.root, to))) throw fatal(`${to} already exists.`);
    // With the member's own rights: git's would let a move carry files out of .git.
    context.memberFs.move(joinPath(repo.root, from), joinPath(repo.root, to));
    await stage(repo, [...tracked, ...tracked.map((path) => to + path.slice(from.length))]);
    return "";
  },
};

export const commit: GitCommand = {
  options: "-m|--message= -a|--all --amend --no-edit --allow-empty --no-verify",
  async run(args, context) {
    const { repo } = context;
    if (args.operands.length > 0 || args.paths)
      throw fatal("This git commits the whole index. Use git add first.");
    if (args.has("-a")) await stage(repo, [...repo.index().keys()]);
    const [merge, head] = [pendingMerge(repo), await repo.head()];
    if (merge?.conflicts.length)
      throw fatal(`Unmerged paths remain: ${merge.conflicts.join(", ")}. Edit them, then git add.`);
    const amended = args.has("--amend") ? await repo.commit(await repo.resolve("HEAD")) : null;
    const message = args.values("-m").join("\n\n").trim() || merge?.message || amended?.message;
    if (!message) throw fatal("There is no editor here. Give the message with -m.");
    if (!merge && !amended && !args.has("--allow-empty") && !(await repo.hasStagedChanges())) {
      return { text: "nothing to commit (use git add first)\n", exitCode: 1 };
    }
    return commitIndex(
      context,
      message,
      amended?.parent ?? [head, merge?.commit].filter((oid) => oid != null),
    );
  },
};

/** Updates the index at these paths. A file that the member may not read is left out, since it could then be pushed. */
async function stage(repo: Repository, paths: string[]): Promise<void> {
  const { tree, guard } = repo.fs;
  const index = repo.index();
  const changed = new Set(changedPaths(index, workingFiles(repo, index, true)));
  for (const path of paths.filter((candidate) => changed.has(candidate))) {
    const entry = tree.get(joinPath(repo.root, path));
    if (!entry || entry.kind === "directory") {
      index.delete(path);
    } else if (guard.mayRead(entry.path)) {
      await git.writeBlob({ ...repo.store, blob: tree.contents.read(entry) });
      index.set(path, blobOf(entry));
    } else {
      guard.deny("read", `${entry.path} was not staged, because reading it is denied.`);
    }
  }
  repo.setIndex(index);
  markResolved(repo, paths);
}

function markResolved(repo: Repository, paths: string[]): void {
  const merge = pendingMerge(repo);
  if (merge)
    setPendingMerge(repo, { ...merge, conflicts: merge.conflicts.filter((path) => !paths.includes(path)) });
}
