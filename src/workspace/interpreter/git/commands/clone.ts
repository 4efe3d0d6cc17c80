import * as git from "isomorphic-git";
import { joinPath, nameOf, resolvePath } from "../../../../util/paths.ts";
import { type Arguments, fatal } from "../../arguments.ts";
import { type GitCommand, type GitContext, short } from "../command.ts";
import { Repository } from "../repository.ts";
import { forceFiles } from "../working-files.ts";
import { DEFAULT_BRANCH } from "./setup.ts";

export const clone: GitCommand = {
  options: "-b|--branch= --depth= --single-branch",
  usesNetwork: true,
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
      // This cleans up through the tree, because the filesystem refuses everything once a run has been stopped.
      fs.tree.removeAll(joinPath(repo.root, ".git"));
      if (!existed && fs.tree.children(repo.root).length === 0) fs.tree.remove(repo.root);
      throw error;
    }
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
