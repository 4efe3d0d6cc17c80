import { Refusal } from "./errors.ts";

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
