import { matchesGlob } from "../../../util/globs.ts";
import { isWithin, relativeTo, resolvePath } from "../../../util/paths.ts";
import type { DiffBudget } from "../../diff-budget.ts";
import type { Filesystem } from "../../filesystem.ts";
import { type Arguments, fatal } from "../arguments.ts";
import type { GitLine } from "./line.ts";
import type { Repository } from "./repository.ts";
import type { Snapshot } from "./snapshot.ts";
import type { GitTransport } from "./transport.ts";

/** What a git command works with. */
export interface GitContext extends Omit<GitLine, "remotes"> {
  /** With the right to use .git, whatever the member may read. */
  fs: Filesystem;
  memberFs: Filesystem;
  /** A clean path, with links followed. */
  cwd: string;
  /** The repository around `cwd`. Reading it outside one fails. */
  readonly repo: Repository;
  transport: GitTransport;
  diffs: DiffBudget;
  /** From `git -c name=value`. */
  settings: Map<string, string>;
}

export type GitOutput = string | Uint8Array | { text: string; exitCode: number };

export interface GitCommand {
  /** As `Arguments` reads them. */
  options: string;
  usesNetwork?: boolean;
  run(args: Arguments, context: GitContext): Promise<GitOutput>;
}

/** The path in the repository that a word of the command line names. */
export function repositoryPath({ cwd, repo }: GitContext, word: string): string {
  const path = resolvePath(cwd, word);
  if (!isWithin(path, repo.root)) throw fatal(`${word} is outside the repository.`);
  return relativeTo(repo.root, path);
}

/** A test for paths against files, directories and globs. With no words, everything passes. */
export function pathFilter(context: GitContext, words: string[]): (path: string) => boolean {
  const specs = words.map((word) => repositoryPath(context, word));
  return (path) =>
    specs.length === 0 || specs.some((spec) => isWithin(path, spec) || matchesGlob(spec, path));
}

/** The paths of these snapshots that the words name. A word that names none is a mistake. */
export function matchPaths(context: GitContext, words: string[], snapshots: Snapshot[]): string[] {
  const known = [...new Set(snapshots.flatMap((snapshot) => [...snapshot.keys()]))];
  const stray = words.find((word) => word !== "." && !known.some(pathFilter(context, [word])));
  if (stray !== undefined) throw fatal(`The pathspec ${stray} did not match any file, or only ignored ones.`);
  return known.filter(pathFilter(context, words));
}

/** Tells revisions from paths as git does: by `--`, or else by whether a word names a commit. */
export async function revisionsAndPaths(
  { operands, paths }: Arguments,
  context: GitContext,
): Promise<{ revisions: string[]; paths: string[] }> {
  if (paths) return { revisions: operands, paths };
  let count = 0;
  for (const word of operands) {
    const isRange = /\w\.{2,3}(\w|$)/.test(word);
    if (!isRange && !(await context.repo.find(word))) break;
    count++;
  }
  const index = [...context.repo.index().keys()];
  const isPath = (word: string): boolean =>
    context.fs.exists(resolvePath(context.cwd, word)) || index.some(pathFilter(context, [word]));
  const stray = operands.slice(count).find((word) => !isPath(word));
  if (stray !== undefined) throw fatal(`${stray} is neither a revision nor a path. Put paths after --.`);
  return { revisions: operands.slice(0, count), paths: operands.slice(count) };
}

export function lines(texts: string[]): string {
  return texts.map((text) => `${text}\n`).join("");
}

export function short(oid: string): string {
  return oid.slice(0, 7);
}
