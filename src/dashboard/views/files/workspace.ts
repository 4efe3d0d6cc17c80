import type { FileRecord, TeamClient, TeamRecord } from "../../../client/index.ts";
import { FILES_READ } from "../../limits.ts";
import { type Listing, listNewest } from "../../state/api.ts";

/** Which copy of the files: a thread's or the team's, and in it a worktree or the main one. */
export type Place = { thread?: string; worktree?: string };

/** A file, or a folder with the total size and the latest change of all that is in it. */
export interface Entry {
  /** A folder's path ends in a slash. */
  path: string;
  size: number;
  modified_at: string;
}

/** Whether each thread has files of its own. Otherwise the API refuses a write that names a thread. */
export function hasFilesPerThread({ config }: TeamRecord): boolean {
  return config.workspace === "per_thread";
}

/** The files below a folder. The API lists them in the order that they were made, so the page sorts and searches. */
export function listFiles(team: TeamClient, place: Place, prefix: string): Promise<Listing<FileRecord>> {
  return listNewest(FILES_READ, (page) => team.files.list({ ...page, ...place, prefix }));
}

/** The folder that a path is in, ending in a slash, or "" at the top. */
export function folderOf(path: string): string {
  return path.slice(0, path.lastIndexOf("/") + 1);
}

export function isInGit(path: string): boolean {
  return /(^|\/)\.git\//.test(path);
}

/**
 * What is directly in a folder, newest first, with `.git` last. Git's own files are left out of a repository's
 * size and date, so that those describe the work.
 */
export function entriesIn(folder: string, files: FileRecord[]): Entry[] {
  const groups = Map.groupBy(files, ({ path }) => folder + path.slice(folder.length).replace(/\/.*/s, "/"));
  const entries = [...groups].map(([path, all]) => {
    const own = all.filter((file) => !isInGit(file.path));
    const counted = own.length > 0 ? own : all;
    return {
      path,
      size: counted.reduce((sum, { size }) => sum + size, 0),
      modified_at: counted.toSorted(newestFirst)[0]?.modified_at ?? "",
    };
  });
  return entries.sort((a, b) => Number(isInGit(a.path)) - Number(isInGit(b.path)) || newestFirst(a, b));
}

/** The files whose paths have every word, newest first, without git's own. */
export function searchFiles(files: FileRecord[], search: string): Entry[] {
  const fold = (text: string): string => text.normalize().toLowerCase();
  const words = fold(search).split(/\s+/);
  return files
    .filter(({ path }) => !isInGit(path) && words.every((word) => fold(path).includes(word)))
    .sort(newestFirst);
}

function newestFirst(a: Entry, b: Entry): number {
  return b.modified_at.localeCompare(a.modified_at) || a.path.localeCompare(b.path);
}
