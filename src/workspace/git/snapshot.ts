import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { asBuffer } from "../bytes.ts";
import type { Version } from "../tree.ts";
import { fatal } from "./arguments.ts";

/** Commits, the index and the working files are all read as snapshots, and every command compares those. */

export interface Blob {
  oid: string;
  mode: number;
}

/** By path within the repository. */
export type Snapshot = Map<string, Blob>;

export const MODES = { file: 0o100644, executable: 0o100755, link: 0o120000, submodule: 0o160000 } as const;

export function blobOf({ kind, hash, mode }: Pick<Version, "kind" | "hash" | "mode">): Blob {
  if (kind === "link") return { oid: hash, mode: MODES.link };
  return { oid: hash, mode: mode & 0o100 ? MODES.executable : MODES.file };
}

export function formOf({ mode }: Blob): Pick<Version, "kind" | "mode"> {
  return mode === MODES.link ? { kind: "link", mode: 0o777 } : { kind: "file", mode: mode & 0o777 };
}

export function sameBlob(a: Blob | undefined, b: Blob | undefined): boolean {
  return a?.oid === b?.oid && a?.mode === b?.mode;
}

export function changedPaths(from: Snapshot, to: Snapshot): string[] {
  const paths = new Set([...from.keys(), ...to.keys()]);
  return [...paths].filter((path) => !sameBlob(from.get(path), to.get(path))).sort();
}

export function letterOf(path: string, from: Snapshot, to: Snapshot): "A" | "D" | "M" {
  if (!from.has(path)) return "A";
  return to.has(path) ? "M" : "D";
}

/** `snapshot`, but with `paths` as they are in `source`. */
export function overlaid(snapshot: Snapshot, source: Snapshot, paths: string[]): Snapshot {
  const result = new Map(snapshot);
  for (const path of paths) {
    const blob = source.get(path);
    if (blob) result.set(path, blob);
    else result.delete(path);
  }
  return result;
}

/** Offsets in git's index file, version 2. isomorphic-git rewrites the whole file for each path. */
const INDEX = { signature: "DIRC\0\0\0\x02", count: 8, entries: 12, mode: 24, oid: 40, flags: 60, path: 62 };
const LONGEST_NAME = 0xfff;

export function parseIndex(bytes: Uint8Array): Snapshot {
  const data = asBuffer(bytes);
  if (data.toString("latin1", 0, INDEX.count) !== INDEX.signature) {
    throw fatal("The index is damaged, or is not of version 2. Remove .git/index and run git reset.");
  }
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const snapshot: Snapshot = new Map();
  for (let at = INDEX.entries, left = view.getUint32(INDEX.count); left > 0; left--) {
    const end = data.indexOf(0, at + INDEX.path);
    if (end === -1) throw fatal("The index is cut short. Remove .git/index and run git reset.");
    const blob = {
      oid: data.toString("hex", at + INDEX.oid, at + INDEX.flags),
      mode: view.getUint32(at + INDEX.mode),
    };
    snapshot.set(data.toString("utf8", at + INDEX.path, end), blob);
    at += paddedLength(end - at);
  }
  return snapshot;
}

export function formatIndex(snapshot: Snapshot): Uint8Array {
  const header = new Uint8Array(INDEX.entries);
  header.set(Buffer.from(INDEX.signature));
  new DataView(header.buffer).setUint32(INDEX.count, snapshot.size);
  const named = [...snapshot].map(([path, blob]) => ({ name: Buffer.from(path), ...blob }));
  const entries = named
    .sort((a, b) => Buffer.compare(a.name, b.name))
    .map(({ name, oid, mode }) => {
      const entry = new Uint8Array(paddedLength(INDEX.path + name.length));
      const view = new DataView(entry.buffer);
      view.setUint32(INDEX.mode, mode);
      view.setUint16(INDEX.flags, Math.min(name.length, LONGEST_NAME));
      entry.set(Buffer.from(oid, "hex"), INDEX.oid);
      entry.set(name, INDEX.path);
      return entry;
    });
  const body = Buffer.concat([header, ...entries]);
  return Buffer.concat([body, Buffer.from(createHash("sha1").update(body).digest("hex"), "hex")]);
}

/** An entry ends with one to eight NULs, at a multiple of eight. */
function paddedLength(length: number): number {
  return length + 8 - (length % 8);
}
