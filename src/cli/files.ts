import { existsSync, readdirSync, readFileSync, renameSync, statSync, writeFileSync } from "node:fs";
import { basename, join, resolve, sep } from "node:path";
import { encodingOf } from "../util/encoding.ts";
import { CliError } from "./errors.ts";

/** Matches the name or path of a file that may hold keys. It is left out of a folder's upload, and of a case. */
export const KEY_FILE = /(^|\/)(\.dev\.vars|\.env)(\.[^/]*)?$/;

/** Names that are left out of a folder's upload, as bulk that no team wants. */
const BULK = /^(\.git|\.kumi|\.wrangler|node_modules|\.DS_Store)$/;

export interface LocalFile {
  /** Relative to the folder, with forward slashes. */
  path: string;
  source: string;
}

/** A file by its own name, or the contents of a folder, in order. Links inside a folder are not followed. */
export function filesUnder(root: string): LocalFile[] {
  if (!existsSync(root)) throw new CliError(`There is no ${root}. Check the path.`);
  if (!statSync(root).isDirectory()) return [{ path: basename(root), source: root }];
  return walk(root, "", [BULK, KEY_FILE]);
}

/** The contents of a recorded workspace. Only key files are left out, since the job saw all the rest. */
export function recordedFilesUnder(root: string): LocalFile[] {
  return walk(root, "", []).filter(({ path }) => !KEY_FILE.test(path));
}

function walk(folder: string, prefix: string, skipped: RegExp[]): LocalFile[] {
  const entries = readdirSync(folder, { withFileTypes: true }).filter(
    ({ name }) => !skipped.some((pattern) => pattern.test(name)),
  );
  entries.sort((a, b) => (a.name < b.name ? -1 : 1));
  return entries.flatMap((entry) => {
    const [path, source] = [prefix + entry.name, join(folder, entry.name)];
    if (entry.isDirectory()) return walk(source, `${path}/`, skipped);
    return entry.isFile() ? [{ path, source }] : [];
  });
}

/** Reads UTF-8, or the UTF-16 that PowerShell writes. `advice` says what to do if the file is missing. */
export function readText(file: string, advice = "Check the path."): string {
  if (!existsSync(file)) throw new CliError(`There is no ${file}. ${advice}`);
  if (statSync(file).isDirectory()) throw new CliError(`${file} is a folder. Name a file.`);
  const bytes = readFileSync(file);
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    throw new CliError(`${file} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Writes a draft and renames it, so that a crash never leaves half a file. Only the file's owner may read it. */
export function writeJsonAtomically(file: string, value: unknown): void {
  const draft = `${file}.${process.pid}.draft`;
  writeFileSync(draft, JSON.stringify(value, null, 2), { mode: 0o600 });
  renameSync(draft, file);
}

/** Where a workspace's `path` belongs in `folder`. A member can write any path, so one that leads out is refused. */
export function pathInside(folder: string, path: string): string {
  const target = resolve(folder, path);
  if (target.startsWith(join(resolve(folder), sep))) return target;
  throw new CliError(`${path} would land outside ${folderName(folder)}.`);
}

/** A folder as a sentence names it. "." and ".." are spelt out, since they read as punctuation. */
export function folderName(folder: string): string {
  return /^\.\.?$/.test(basename(folder)) ? resolve(folder) : folder;
}
