import { Buffer } from "node:buffer";
import path from "node:path";
import type { FileCall, FileOperation, MirroredEntry } from "../records/script.ts";

type Entry = Omit<MirroredEntry, "path">;

/** Links followed for one path, as on Linux. More is a loop. */
const LINK_HOPS = 40;
const DIRECTORY: Entry = { kind: "directory", size: 0, mode: 0o755, mtime: 0 };
const NO_BYTES = new Uint8Array();
const MEANINGS = {
  ENOENT: "no such file or directory",
  EEXIST: "file already exists",
  EISDIR: "is a directory",
  ENOTDIR: "not a directory",
  ENOTEMPTY: "directory not empty",
  EINVAL: "invalid argument",
  ELOOP: "too many levels of symbolic links",
};

/** An error as Node's `fs` throws it, whose message starts with its `code`. */
export class FileError extends Error {
  readonly code = /^E[A-Z]+(?=:)/.exec(this.message)?.[0];
}

export interface Mirror {
  /** Answers a call as the Workspace would. */
  perform(call: FileCall): unknown;
  /** Repeats a change that the Workspace has made. It may fail, for a file that is newer than the snapshot. */
  follow(call: FileCall): void;
  has(file: string): boolean;
}

function refuse(code: keyof typeof MEANINGS, file: string): never {
  throw new FileError(`${code}: ${MEANINGS[code]}, '${file}'`);
}

/** The workspace in the script's own memory, for synchronous calls. Without a snapshot, every call says why it fails. */
export function mirrorOf(snapshot: MirroredEntry[] | null): Mirror {
  const entries = new Map<string, Entry>([["/", DIRECTORY]]);
  for (const entry of snapshot ?? []) entries.set(`/${entry.path}`, entry);
  const targetOf = (link: Entry): string => Buffer.from(link.bytes ?? NO_BYTES).toString();
  const below = (top: string): [string, Entry][] =>
    [...entries]
      .filter(([file]) => file !== top && file.startsWith(path.join(top, "/")))
      .sort(([a], [b]) => (a < b ? -1 : 1));

  /** Where a path leads once links are followed. */
  function locate(file: string, followLast = true, hops = 0): string {
    if (!snapshot) throw new Error("Synchronous fs functions must be named in full in the script's source.");
    if (hops > LINK_HOPS) refuse("ELOOP", file);
    if (file === "/") return file;
    const parent = locate(path.dirname(file), true, hops);
    if (entries.get(parent)?.kind === "file") refuse("ENOTDIR", parent);
    const place = path.join(parent, path.basename(file));
    const entry = entries.get(place);
    if (!followLast || entry?.kind !== "link") return place;
    return locate(path.resolve(parent, targetOf(entry)), true, hops + 1);
  }

  function find(file: string, followLast = true): MirroredEntry & { place: string } {
    const place = locate(file, followLast);
    return { ...(entries.get(place) ?? refuse("ENOENT", file)), place, path: place.slice(1) };
  }

  function put(place: string, entry: Omit<Entry, "mtime">): void {
    if (!entries.has(path.dirname(place))) put(path.dirname(place), DIRECTORY);
    entries.set(place, { ...entry, mtime: Date.now() });
  }

  function write({ path: file, bytes = NO_BYTES }: Omit<FileCall, "operation">): void {
    const place = locate(file);
    if (entries.get(place)?.kind === "directory") refuse("EISDIR", file);
    put(place, { kind: "file", size: bytes.length, mode: entries.get(place)?.mode ?? 0o644, bytes });
  }

  function copyTree(from: string, to: string): void {
    if (path.join(to, "/").startsWith(path.join(from, "/"))) refuse("EINVAL", to);
    const inside = below(from);
    put(to, find(from, false));
    for (const [file, entry] of inside) put(to + file.slice(from.length), entry);
  }

  function remove({ path: file, recursive }: Omit<FileCall, "operation">): void {
    const { place, kind } = find(file, false);
    const inside = kind === "directory" ? below(place) : [];
    if (inside.length > 0 && !recursive) refuse("ENOTEMPTY", file);
    for (const [gone] of inside) entries.delete(gone);
    if (place !== "/") entries.delete(place);
  }

  const operations: Record<FileOperation, (call: FileCall) => unknown> = {
    write,
    remove,
    create: (call) => (entries.has(locate(call.path)) ? refuse("EEXIST", call.path) : write(call)),
    stat: ({ path: file }) => find(file),
    lstat: ({ path: file }) => find(file, false),
    read({ path: file }) {
      const { kind, bytes, withheld } = find(file);
      if (kind === "directory") refuse("EISDIR", file);
      if (withheld) throw new FileError(withheld);
      return bytes;
    },
    readlink({ path: file }) {
      const entry = find(file, false);
      return entry.kind === "link" ? targetOf(entry) : refuse("EINVAL", file);
    },
    list({ path: directory, recursive }) {
      const { kind, place } = find(directory);
      if (kind !== "directory") refuse("ENOTDIR", directory);
      return below(place)
        .filter(([file]) => recursive || path.dirname(file) === place)
        .map(([file, entry]) => ({ name: path.relative(place, file), kind: entry.kind }));
    },
    append({ path: file, bytes = NO_BYTES }) {
      const entry = entries.get(locate(file));
      if (entry?.withheld) entry.size += bytes.length;
      else write({ path: file, bytes: entry?.bytes ? Buffer.concat([entry.bytes, bytes]) : bytes });
    },
    mkdir({ path: directory, recursive }) {
      const place = locate(directory);
      if (recursive && entries.get(place)?.kind === "directory") return;
      if (entries.has(place)) refuse("EEXIST", directory);
      if (!recursive) find(path.dirname(place));
      put(place, DIRECTORY);
    },
    copy({ path: from, other = "", recursive }) {
      const { place, kind } = find(from, !recursive);
      if (kind === "directory" && !recursive) refuse("EISDIR", from);
      copyTree(place, locate(other));
    },
    move({ path: from, other = "" }) {
      const [{ place }, to] = [find(from, false), locate(other, false)];
      if (place === to) return;
      if (below(to).length > 0) refuse("ENOTEMPTY", other);
      copyTree(place, to);
      remove({ path: place, recursive: true });
    },
    symlink({ path: file, other = "" }) {
      const [place, bytes] = [locate(file, false), Buffer.from(other)];
      if (entries.has(place)) refuse("EEXIST", file);
      put(place, { kind: "link", size: bytes.length, mode: 0o777, bytes });
    },
    chmod({ path: file, mode = 0 }) {
      const entry = find(file);
      entries.set(entry.place, { ...entry, mode });
    },
  };
  const perform = (call: FileCall): unknown => operations[call.operation](call);

  return {
    perform,
    follow(call) {
      try {
        perform(call);
      } catch {}
    },
    has(file) {
      try {
        return entries.has(locate(file));
      } catch (error) {
        if (error instanceof FileError) return false;
        throw error;
      }
    },
  };
}
