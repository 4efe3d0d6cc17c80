import { Refusal } from "./errors.ts";

/** Even at four bytes each, and with a prefix, this many fit the 255 bytes that a runner's disk allows for a name. */
const FILE_NAME_CHARACTERS = 60;

/**
 * The one spelling of a workspace path: relative, with no `.`, `..` or empty segment. The workspace is
 * the root of its filesystem, so `/a`, `./a` and `b/../a` are all `a`, and the root itself is "".
 */
export function cleanPath(path: string): string {
  const segments: string[] = [];
  for (const segment of path.split("/")) {
    if (segment === "" || segment === ".") continue;
    if (segment !== "..") segments.push(segment);
    else if (segments.pop() === undefined) {
      throw new Refusal("invalid_request", `The path ${path} leaves the workspace. Use a path inside it.`);
    }
  }
  return segments.join("/");
}

/** Like `cleanPath`, but as a filesystem reads a path: above the root there is only the root. */
export function resolvePath(directory: string, path: string): string {
  const segments: string[] = [];
  for (const segment of (path.startsWith("/") ? path : `${directory}/${path}`).split("/")) {
    if (segment === "..") segments.pop();
    else if (segment !== "" && segment !== ".") segments.push(segment);
  }
  return segments.join("/");
}

export function joinPath(directory: string, name: string): string {
  return directory === "" || name === "" ? directory + name : `${directory}/${name}`;
}

export function parentOf(path: string): string {
  return path.slice(0, Math.max(0, path.lastIndexOf("/")));
}

export function nameOf(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** A name that an outsider chose, as one short segment. The end of a long one is kept, since it has the extension. */
export function safeFileName(name: string): string {
  return [...name.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "_")].slice(-FILE_NAME_CHARACTERS).join("");
}

/** The directories above a clean path, outermost first, without the root. */
export function ancestorsOf(path: string): string[] {
  const segments = path.split("/");
  return segments.slice(1).map((_, index) => segments.slice(0, index + 1).join("/"));
}

/** Whether a clean path is `directory`, or lies under it. */
export function isWithin(path: string, directory: string): boolean {
  return directory === "" || path === directory || path.startsWith(`${directory}/`);
}

/** The rest of a clean path that is within `directory`. */
export function relativeTo(directory: string, path: string): string {
  return directory === "" ? path : path.slice(directory.length + 1);
}

/** Whether a clean path is a .git directory, or lies under one. */
export function isGitPath(path: string): boolean {
  return /(^|\/)\.git(\/|$)/.test(path);
}
