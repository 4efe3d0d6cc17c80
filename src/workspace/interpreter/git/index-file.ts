import { Buffer } from "node:buffer";
import { createHash } from "node:crypto";
import { asBuffer } from "../../bytes.ts";
import { fatal } from "../arguments.ts";
import type { Snapshot } from "./snapshot.ts";

/** Offsets in git's index file, version 2. Kumi writes it, because isomorphic-git rewrites it for each path. */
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
