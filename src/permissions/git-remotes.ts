import { Buffer } from "node:buffer";
import type { GitRemote } from "../records/workspace.ts";

/** A URL with one of these matches no remote, since a server that decodes it could reach a path outside the prefix. */
const ENCODED_SEPARATOR = /%(2f|5c|2e|25)|;/i;

/** The remote with the longest prefix that holds `url`. A prefix ends at a whole path segment. */
export function remoteFor(remotes: GitRemote[], url: URL): GitRemote | undefined {
  const holds = ({ url: prefix }: GitRemote): boolean => {
    const allowed = URL.parse(prefix);
    if (allowed?.origin !== url.origin || ENCODED_SEPARATOR.test(url.pathname)) return false;
    const isDirectory = allowed.pathname.endsWith("/");
    const stem = withoutGitSuffix(allowed.pathname);
    const starts = isDirectory ? [allowed.pathname] : [`${stem}/`, `${stem}.git/`];
    return starts.some((start) => `${url.pathname}/`.startsWith(start));
  };
  return remotes.filter(holds).sort((a, b) => b.url.length - a.url.length)[0];
}

/**
 * A remote's Authorization header. A token that is not `user:password` is sent with the user name that GitHub
 * expects and others ignore.
 */
export function authorizationOf({ token }: GitRemote): string | undefined {
  if (!token) return undefined;
  return `Basic ${Buffer.from(token.includes(":") ? token : `x-access-token:${token}`).toString("base64")}`;
}

/** `repo`, `repo/` and `repo.git` all name one repository. */
export function withoutGitSuffix(url: string): string {
  return url.replace(/(\.git)?\/?$/, "");
}
