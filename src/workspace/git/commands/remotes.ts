import * as git from "isomorphic-git";
import { joinPath, nameOf, resolvePath } from "../../../records/paths.ts";
import { type Arguments, fatal } from "../arguments.ts";
import { type GitCommand, type GitContext, lines, short } from "../command.ts";
import { Repository } from "../repository.ts";
import { forceFiles } from "../working-files.ts";
import { MERGE_OPTIONS, mergeInto } from "./merge.ts";

const DEFAULT_BRANCH = "main";

export const init: GitCommand = {
  options: "-b|--initial-branch=",
  async run(args, { fs, memberFs, cwd }) {
    const root = resolvePath(cwd, args.operands[0] ?? ".");
    memberFs.makeDirectory(root, true);
    const repo = new Repository(fs, fs.stat(root).path);
    await git.init({ ...repo.store, defaultBranch: args.value("-b") ?? DEFAULT_BRANCH });
    return `Initialized a Git repository in ${repo.store.gitdir}\n`;
  },
};

export const clone: GitCommand = {
  options: "-b|--branch= --depth= --single-branch",
  async run(args, context) {
    const { fs, cwd, transport } = context;
    const [url, directory] = args.operands;
    if (!url) throw fatal("usage: git clone URL [DIRECTORY]");
    transport.check(url);
    const target = resolvePath(cwd, directory ?? nameOf(url.replace(/(\.git)?\/*$/, "")));
    const existed = fs.exists(target);
    if (existed && fs.list(target).length > 0) throw fatal(`/${target} already exists and is not empty.`);
    context.memberFs.makeDirectory(target, true);
    const repo = new Repository(fs, fs.stat(target).path);
    try {
      return `Cloned into /${repo.root}: ${await fill(repo, url, args, context)}.\n`;
    } catch (error) {
      // Straight on the tree, since the filesystem refuses a run that was stopped.
      const gitdir = joinPath(repo.root, ".git");
      for (const { path } of fs.tree.descendants(gitdir)) fs.tree.remove(path);
      fs.tree.remove(gitdir);
      if (!existed && fs.tree.children(repo.root).length === 0) fs.tree.remove(repo.root);
      throw error;
    }
  },
};

export const fetch: GitCommand = {
  options: "-p|--prune --tags",
  async run(args, context) {
    const { remote } = await upstreamOf(context.repo, args);
    await fetchFrom(context, remote, args.has("-p"));
    return `Fetched ${remote}.\n`;
  },
};

export const pull: GitCommand = {
  options: `${MERGE_OPTIONS} --no-rebase`,
  async run(args, context) {
    const { remote, branch } = await upstreamOf(context.repo, args);
    if (!branch) throw fatal("HEAD is detached. Name the branch: git pull origin main.");
    await fetchFrom(context, remote, false);
    return mergeInto(context, `${remote}/${branch}`, args);
  },
};

export const push: GitCommand = {
  options: "-u|--set-upstream -f|--force -d|--delete",
  async run(args, context) {
    const { repo, transport } = context;
    transport.checkMayPush();
    const { remote } = await upstreamOf(repo, args);
    const [, refspec = "HEAD", extra] = args.operands;
    if (extra !== undefined) throw fatal("This git pushes one branch at a time.");
    const [source = "", destination] = refspec.split(":");
    const local = source === "HEAD" ? await repo.branch() : source;
    const target = (destination ?? local)?.replace("refs/heads/", "");
    if (!target || !source) throw fatal("Name the branch to push, as in git push origin HEAD:main.");
    const isDeletion = args.has("-d");
    const oid = await repo.resolve(isDeletion ? "HEAD" : source);
    const remoteRef = target.startsWith("refs/") ? target : `refs/heads/${target}`;
    const connection = { ...repo.store, http: transport, remote, url: await urlOf(context, remote) };
    await git
      .push({ ...connection, ref: oid, remoteRef, force: args.has("-f"), delete: isDeletion })
      .catch(explainPush);
    if (isDeletion) return `Deleted ${target} on ${remote}.\n`;
    if (args.has("-u") && local) await repo.track(local, remote, target);
    return `Pushed ${short(oid)} to ${target} on ${remote} (${connection.url}).\n`;
  },
};

export const remote: GitCommand = {
  options: "-v|--verbose",
  async run(args, context) {
    const { repo, transport } = context;
    const [action, name = "", url = ""] = args.operands;
    if (action === undefined) {
      const remotes = await git.listRemotes(repo.store);
      return lines(remotes.map((entry) => (args.has("-v") ? `${entry.remote}\t${entry.url}` : entry.remote)));
    }
    if (action === "get-url") return `${await urlOf(context, name)}\n`;
    if (action === "remove") {
      await git.deleteRemote({ ...repo.store, remote: name });
      return "";
    }
    if (action !== "add" && action !== "set-url")
      throw fatal("git remote has add, set-url, get-url and remove.");
    transport.check(url);
    await git.addRemote({ ...repo.store, remote: name, url, force: action === "set-url" });
    return "";
  },
};

export const config: GitCommand = {
  options: "--global --local --get --unset -l|--list",
  async run(args, context) {
    const [name, value] = args.operands;
    if (args.has("--global") && !Repository.around(context.fs, context.cwd)) {
      return `There are no global settings here, and none are needed: commits are by ${context.author}.\n`;
    }
    if (name === undefined) return context.repo.readState("config") ?? "";
    if (value !== undefined || args.has("--unset")) {
      await context.repo.setConfig(name, value);
      return "";
    }
    const found = await context.repo.config(name);
    return found === undefined ? { text: "", exitCode: 1 } : `${found}\n`;
  },
};

/** Fetches into a new repository, and checks out its branch last, so that a failure leaves no files. */
async function fill(
  repo: Repository,
  url: string,
  args: Arguments,
  { transport }: GitContext,
): Promise<string> {
  await git.init({ ...repo.store, defaultBranch: DEFAULT_BRANCH });
  await git.addRemote({ ...repo.store, remote: "origin", url });
  const [asked, depth] = [args.value("-b"), args.count("--depth")];
  const singleBranch = depth !== undefined || args.has("--single-branch");
  const options = { remoteRef: asked ?? "HEAD", depth, singleBranch, tags: !singleBranch };
  const fetched = await git.fetch({ ...repo.store, http: transport, remote: "origin", ...options });
  if (!fetched.fetchHead) return "the repository is empty";
  const oid = await repo.resolve(fetched.fetchHead);
  const name = asked ?? fetched.defaultBranch?.replace("refs/heads/", "");
  const isBranch = name !== undefined && (await repo.find(`refs/remotes/origin/${name}`)) !== null;
  if (isBranch) await repo.track(name, "origin");
  await repo.setRef("HEAD", isBranch ? `refs/heads/${name}` : oid);
  await repo.advance(oid);
  await forceFiles(repo, await repo.snapshot(oid));
  return `${isBranch ? `branch ${name}` : "detached"} at ${short(oid)}`;
}

async function fetchFrom(context: GitContext, remote: string, prune: boolean): Promise<void> {
  const { repo, transport } = context;
  const url = await urlOf(context, remote);
  // A shallow clone that asked for every branch and tag would get all the history that it left out.
  const branch = repo.readState("shallow") ? await repo.branch() : null;
  const scope = branch ? { singleBranch: true, ref: branch } : { remoteRef: "HEAD", tags: true, prune };
  await git.fetch({ ...repo.store, http: transport, remote, url, ...scope });
}

async function upstreamOf(
  repo: Repository,
  args: Arguments,
): Promise<{ remote: string; branch: string | null }> {
  const current = await repo.branch();
  const [remote, branch] = args.operands;
  const tracked = (await repo.config(`branch.${current}.merge`))?.replace("refs/heads/", "");
  return {
    remote: remote ?? (await repo.config(`branch.${current}.remote`)) ?? "origin",
    branch: branch ?? tracked ?? current,
  };
}

async function urlOf({ repo, transport }: GitContext, remote: string): Promise<string> {
  const url = await repo.config(`remote.${remote}.url`);
  if (url === undefined && URL.canParse(remote)) transport.check(remote);
  if (url === undefined)
    throw fatal(`There is no remote named ${remote}. Add one with git remote add NAME URL.`);
  transport.check(url);
  return url;
}

function explainPush(error: unknown): never {
  const isBehind = error instanceof git.Errors.PushRejectedError || error instanceof git.Errors.NotFoundError;
  if (!isBehind) throw error;
  throw fatal(
    "The push was rejected: the remote has commits that you do not (non-fast-forward). Run git pull first.",
  );
}
