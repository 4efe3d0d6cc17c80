import * as git from "isomorphic-git";
import { NO_OBJECT, pushRefusal } from "../../../../permissions/pushes.ts";
import type { PinnedPush } from "../../../../records/pushes.ts";
import { type Arguments, fatal } from "../../arguments.ts";
import { type GitCommand, type GitContext, short } from "../command.ts";
import { describePush, fingerprintOf } from "../pin.ts";
import type { Repository } from "../repository.ts";
import { upstreamOf, urlOf } from "./remotes.ts";

/** One ref to push. `oid` is the commit or annotated tag that it gets, and NO_OBJECT for a deletion. */
interface Outgoing {
  remote: string;
  /** The branch or tag here, or the revision that was named. */
  local: string;
  isTag: boolean;
  oid: string;
  push: PinnedPush;
  /** Where the remote's ref must still be, for `--force-with-lease`. */
  lease: string | null;
}

export const push: GitCommand = {
  options: "-u|--set-upstream -f|--force --force-with-lease -d|--delete --tags --no-verify",
  usesNetwork: true,
  async run(args, context) {
    const { repo, transport, rehearsal } = context;
    transport.checkMayPush();
    // Without a name the current branch is the default, which a deletion must never fall back on.
    if (args.has("-d") && (args.operands.length < 2 || args.has("--tags"))) {
      throw fatal("Name each branch or tag to delete.");
    }
    const { remote } = await upstreamOf(repo, args);
    const tags = args.has("--tags") ? await repo.refsUnder("refs/tags") : null;
    const refspecs = [...args.operands.slice(1), ...(tags ?? []).map((tag) => `refs/tags/${tag}`)];
    // Every ref is read before any is sent, since other git commands run while one is.
    const all = [];
    for (const refspec of refspecs.length > 0 || tags ? refspecs : ["HEAD"]) {
      all.push(await readOutgoing(context, remote, refspec, args));
    }
    let text = "";
    for (const outgoing of all) {
      const { local, push } = outgoing;
      if (rehearsal) rehearsal.pushes.push({ push, summary: await describePush(context, push, outgoing) });
      else await send(context, outgoing);
      const isBranch = await repo.objectOf(`refs/heads/${local}`);
      if (args.has("-u") && isBranch) await repo.track(local, remote, shortRef(push.ref));
      text += reportOf(outgoing);
    }
    return text;
  },
};

/** Reads `[+]SOURCE[:DESTINATION]`, or `:DESTINATION` to delete. A name that is both a branch and a tag is the branch. */
async function readOutgoing(
  context: GitContext,
  remote: string,
  refspec: string,
  args: Arguments,
): Promise<Outgoing> {
  const { repo, made } = context;
  const [source = "", destination] = refspec.replace(/^\+/, "").split(":");
  const name = source === "HEAD" ? await repo.branch() : source;
  const target = destination ?? name;
  if (!target) throw fatal("Name the branch to push, as in git push origin HEAD:main.");
  const local = shortRef(name ?? source);
  const branch = source.startsWith("refs/tags/") ? null : await repo.objectOf(`refs/heads/${local}`);
  const tag = branch ? null : await repo.objectOf(`refs/tags/${local}`);
  const ref = target.startsWith("refs/") ? target : `refs/${tag ? "tags" : "heads"}/${target}`;

  const isForced = args.has("-f", "--force-with-lease") || refspec.startsWith("+");
  const isDeletion = args.has("-d") || source === "";
  const oid = isDeletion ? NO_OBJECT : (branch ?? tag ?? (await repo.resolve(local)));
  const fetched = await lastFetched(repo, remote, ref);
  const push: PinnedPush = {
    url: await urlOf(context, remote),
    ref,
    action: isDeletion ? "delete" : isForced ? "force" : "update",
    commit: isDeletion || made.has(oid) ? null : oid,
    fingerprint: isDeletion ? null : await fingerprintOf(context, oid),
    replaces: isDeletion || isForced ? fetched : null,
  };
  const lease = args.has("--force-with-lease") ? (fetched ?? NO_OBJECT) : null;
  return { remote, local, isTag: tag !== null, oid, push, lease };
}

async function send(
  { repo, transport, fs }: GitContext,
  { remote, oid, push, lease }: Outgoing,
): Promise<void> {
  const { url, ref, action, fingerprint } = push;
  const approved = fs.guard.access.approved_pushes;
  const onPrePush: git.PrePushCallback = ({ remoteRef: { oid: old } }) => {
    const refusal = approved && pushRefusal(approved, { url, ref, old, new: oid, fingerprint });
    if (refusal) throw fs.guard.deny("run", `Pushing is denied. ${refusal}`);
    if (action === "delete" && old === NO_OBJECT) {
      throw fatal(`The remote has no ${ref}. To delete a tag, name it as refs/tags/NAME.`);
    }
    if (lease === null || lease === old) return true;
    throw fatal(`The push was rejected: the remote's ${ref} has moved since it was fetched.`);
  };
  const what = action === "delete" ? { ref: "HEAD", delete: true } : { ref: oid, force: action === "force" };
  await git
    .push({ ...repo.store, http: transport, remote, url, remoteRef: ref, onPrePush, ...what })
    .catch(explainRejection);
}

async function lastFetched(repo: Repository, remote: string, ref: string): Promise<string | null> {
  return ref.startsWith("refs/heads/") ? repo.objectOf(`refs/remotes/${remote}/${shortRef(ref)}`) : null;
}

function shortRef(ref: string): string {
  return ref.replace(/^refs\/(heads|tags)\//, "");
}

function reportOf({ remote, isTag, oid, push }: Outgoing): string {
  const target = shortRef(push.ref);
  if (push.action === "delete") return `Deleted ${target} on ${remote}.\n`;
  return `Pushed ${short(oid)} to ${isTag ? "tag " : ""}${target} on ${remote} (${push.url}).\n`;
}

function explainRejection(error: unknown): never {
  if (error instanceof git.Errors.PushRejectedError && error.data.reason === "tag-exists") {
    throw fatal("The push was rejected: the remote has that tag already.");
  }
  const isBehind = error instanceof git.Errors.PushRejectedError || error instanceof git.Errors.NotFoundError;
  if (!isBehind) throw error;
  throw fatal(
    "The push was rejected: the remote has commits that you do not (non-fast-forward). Run git pull first.",
  );
}
