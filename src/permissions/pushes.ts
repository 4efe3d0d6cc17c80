import type { PinnedPush } from "../records/pushes.ts";
import { withoutGitSuffix } from "./git-remotes.ts";

/** A change to a remote's ref that git is about to send. An id of zeros means that there is no such ref. */
export interface RefUpdate {
  url: string;
  ref: string;
  old: string;
  new: string;
  /** Given by the interpreter, which can work it out. Without it, a pin that names no commit covers any. */
  fingerprint?: string | null;
}

export const NO_OBJECT = "0".repeat(40);

const ASK_AGAIN = "Run git push again, in a call of its own, to ask for it as it is now.";

/** Why the approved pushes do not cover an update, or null if one of them does. */
export function pushRefusal(approved: PinnedPush[], update: RefUpdate): string | null {
  const { url, ref } = update;
  const ofRef = approved.filter(
    (push) => push.ref === ref && withoutGitSuffix(push.url) === withoutGitSuffix(url),
  );
  if (ofRef.length === 0) return `No push to ${ref} of ${url} was shown for approval. ${ASK_AGAIN}`;
  const same = ofRef.filter((push) => sendsTheSame(push, update));
  if (same.length === 0) return `What it would send to ${ref} is not what was approved. ${ASK_AGAIN}`;
  if (same.some(({ replaces }) => replaces === null || replaces === update.old)) return null;
  return `The remote's ${ref} has moved since it was fetched, so more would be lost than was shown. Run git fetch. ${ASK_AGAIN}`;
}

function sendsTheSame(push: PinnedPush, update: RefUpdate): boolean {
  if (update.new === NO_OBJECT || push.action === "delete") {
    return update.new === NO_OBJECT && push.action === "delete";
  }
  if (update.fingerprint !== undefined) return update.fingerprint === push.fingerprint;
  return push.commit === null || push.commit === update.new;
}
