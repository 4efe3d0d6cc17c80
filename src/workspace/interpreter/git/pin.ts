import { createHash } from "node:crypto";
import * as git from "isomorphic-git";
import type { PinnedPush } from "../../../records/pushes.ts";
import { WORKSPACE_LIMITS } from "../../../records/workspace.ts";
import { messageOf } from "../../../util/errors.ts";
import { oneLine, plural } from "../../../util/text.ts";
import { commitsBetween } from "./ancestry.ts";
import { type GitContext, short } from "./command.ts";
import { diffstat } from "./patch.ts";
import type { Repository } from "./repository.ts";
import { changedPaths } from "./snapshot.ts";

/** A summary is read in a chat message, so it lists this many commits and gives the count of the rest. */
const LISTED_COMMITS = 20;
const SUBJECT_CHARACTERS = 100;

/**
 * The `fingerprint` of a PinnedPush that sends this commit or tag. Objects that the line made are hashed without their
 * times, so that the rehearsal and the real run agree.
 */
export async function fingerprintOf({ repo, made }: GitContext, oid: string): Promise<string> {
  const known = new Map<string, string>();
  const of = (id: string): string => known.get(id) ?? id;
  // In the order made, so that each object comes after those that it points to.
  for (const id of made) {
    const found = await git.readObject({ ...repo.store, oid: id }).catch(() => null);
    let facts: unknown[];
    if (found?.type === "commit" && found.format === "parsed") {
      const { tree, message, author, parent } = found.object;
      facts = [tree, message, author.name, author.email, parent.map(of)];
    } else if (found?.type === "tag" && found.format === "parsed") {
      const { tag, message, tagger, object } = found.object;
      facts = [tag, message, tagger.name, tagger.email, of(object)];
    } else {
      continue; // It was made in another repository.
    }
    known.set(id, createHash("sha1").update(JSON.stringify(facts)).digest("hex"));
  }
  return of(oid);
}

/** A push in words, for the person who decides. It names no id that depends on the time. */
export async function describePush(
  context: GitContext,
  push: PinnedPush,
  { remote, oid }: { remote: string; oid: string },
): Promise<string> {
  const place = `${push.ref} of ${push.url}`;
  const lost = push.replaces === null ? "" : `, which was at ${short(push.replaces)} when last fetched`;
  if (push.action === "delete") return `Deletes ${place}${lost}.`;
  const what = push.commit === null ? "what this line commits" : short(push.commit);
  const headline = `${push.action === "force" ? "Force-pushes" : "Pushes"} ${what} to ${place}${lost}.`;
  try {
    return [headline, ...(await describeCommits(context, remote, oid))].join("\n");
  } catch (error) {
    context.fs.guard.checkRunning();
    return `${headline}\nIts commits could not be listed. ${messageOf(error)}`;
  }
}

/** The commits that none of the remote's branches had when last fetched, and the files that they change. */
async function describeCommits(context: GitContext, remote: string, oid: string): Promise<string[]> {
  const { repo, made } = context;
  repo.checkSize();
  const fetched = await repo.refsUnder(`refs/remotes/${remote}`);
  const bases = fetched.map((name) => `refs/remotes/${remote}/${name}`);
  const tip = await repo.resolve(oid);
  const outgoing = new Set<string>();
  for await (const commit of commitsBetween(repo, bases, [tip])) outgoing.add(commit);
  if (outgoing.size === 0) return ["The remote had every one of its commits when last fetched."];

  const listed = [];
  for (const commit of await childrenFirst(repo, tip, outgoing)) {
    const { message, author } = await repo.commit(commit);
    const subject = oneLine(`${message.split("\n")[0]} (${author.name})`, SUBJECT_CHARACTERS);
    listed.push(` ${made.has(commit) ? "(new)  " : short(commit)} ${subject}`);
  }
  const [from, to] = [await repo.snapshot(await forkPoint(repo, tip, outgoing)), await repo.snapshot(tip)];
  const paths = changedPaths(from, to);
  const shown = paths.slice(0, WORKSPACE_LIMITS.listedPaths);
  return [
    `${plural(outgoing.size, "commit")}:`,
    ...listed,
    ...andMore(outgoing.size - listed.length),
    `${plural(paths.length, "file")} changed:`,
    ...(await diffstat(context, { from, to, paths: shown })),
    ...andMore(paths.length - shown.length),
  ];
}

/** The first commits to list. They are ordered by ancestry, since the times of new commits vary between runs. */
async function childrenFirst(repo: Repository, tip: string, outgoing: Set<string>): Promise<string[]> {
  const ordered = new Set([tip]);
  for (const commit of ordered) {
    if (ordered.size >= LISTED_COMMITS) break;
    for (const parent of await repo.parentsOf(commit)) if (outgoing.has(parent)) ordered.add(parent);
  }
  return [...ordered].slice(0, LISTED_COMMITS);
}

/** The nearest ancestor that the remote has, so that what was merged in from the remote is not counted as a change. */
async function forkPoint(repo: Repository, tip: string, outgoing: Set<string>): Promise<string | null> {
  const reached = new Set([tip]);
  for (const commit of reached) {
    if (!outgoing.has(commit)) return commit;
    for (const parent of (await repo.parentsOf(commit)).toReversed()) reached.add(parent);
  }
  return null;
}

function andMore(count: number): string[] {
  return count > 0 ? [` and ${count} more`] : [];
}
