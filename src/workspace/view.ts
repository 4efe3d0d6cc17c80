import { Buffer } from "node:buffer";
import { mediaBlockOf } from "../model/media.ts";
import type { MediaBlock } from "../records/messages.ts";
import type { Attachment, FileView, LineRange } from "../records/rpc/workspace.ts";
import { WORKSPACE_LIMITS } from "../records/workspace.ts";
import { encodingOf } from "../util/encoding.ts";
import { Refusal } from "../util/errors.ts";
import { OUTPUT_LIMITS } from "../util/limits.ts";
import { byteSize, plural, sliceText } from "../util/text.ts";
import { BYTES_PER_CHARACTER, isBinary, NEWLINE, strictUtf8 } from "./bytes.ts";
import type { Filesystem } from "./filesystem.ts";
import type { Entry } from "./tree.ts";

/** A file as a model is shown it. Text is scanned one chunk at a time, so a file of any size can be read in parts. */

/** Leaves room in a result for the lines around the text. */
const FRAME_CHARACTERS = 1500;

const VIEW_LIMITS = {
  /** With no range, a file is shown whole if it fits one result. */
  wholeCharacters: OUTPUT_LIMITS.shownCharacters - FRAME_CHARACTERS,
  /** Of a longer file, this much shows what kind of file it is, and costs few tokens. */
  startCharacters: 4000,
  /** A range is stored as a result, which the member reads on in with read_output. */
  rangeBytes: OUTPUT_LIMITS.storedCharacters - FRAME_CHARACTERS,
} as const;

export function viewFile(fs: Filesystem, path: string, range: LineRange): FileView {
  const entry = fs.open(path);
  const { size } = entry;
  const has_changed = fs.reads.hasChanged(entry);
  const isText = isTextFile(fs, entry);
  // A binary file counts as seen even if this read is refused, or the member could never replace it.
  if (!isText) fs.reads.noteSeen(entry);
  const media = mediaOf(fs, path, entry);
  if (media) {
    fs.reads.noteSeen(entry);
    return { kind: "media", path, size, media };
  }
  if (!isText) {
    const advice = "Inspect it in bash, with `file`, `strings` or `od`.";
    throw new Refusal("invalid_request", `${path} is a binary file of ${plural(size, "byte")}. ${advice}`);
  }

  const first = Math.max(1, range.offset ?? 1);
  const hasRange = range.offset !== undefined || range.limit !== undefined;
  const maxBytes = hasRange ? VIEW_LIMITS.rangeBytes : BYTES_PER_CHARACTER * VIEW_LIMITS.wholeCharacters;
  const scan = scanLines(utf8Chunks(fs, entry), { first, count: range.limit ?? Infinity, maxBytes });
  const { lines } = scan;
  if (first > Math.max(1, lines)) {
    throw new Refusal("invalid_request", `${path} has only ${plural(lines, "line")}. Use a smaller offset.`);
  }
  const asked = scan.bytes.toString();
  const isLong = !hasRange && (scan.isCut || asked.length > VIEW_LIMITS.wholeCharacters);
  const text = isLong ? startOf(asked) : asked;
  const last = first + (text.slice(0, -1).match(/\n/g)?.length ?? 0);
  // Part of a changed file counts as seeing it only where the file cannot be shown whole.
  const isWhole = first === 1 && last >= lines;
  if (!has_changed || isWhole || size > VIEW_LIMITS.wholeCharacters) fs.reads.noteSeen(entry);
  const is_exact = !text.includes("\ufffd") || strictUtf8(scan.bytes) !== null;
  return {
    kind: "text",
    path,
    size,
    text,
    first,
    last,
    lines,
    is_exact,
    is_cut: isLong || scan.isCut,
    has_changed,
  };
}

export function readAttachment(fs: Filesystem, path: string): Attachment {
  const entry = fs.open(path);
  const media = mediaOf(fs, path, entry);
  const mayFit = entry.size <= BYTES_PER_CHARACTER * OUTPUT_LIMITS.shownCharacters;
  const whole =
    !media && mayFit && isTextFile(fs, entry) ? strictUtf8(Buffer.concat([...utf8Chunks(fs, entry)])) : null;
  const text = whole !== null && whole.length <= OUTPUT_LIMITS.shownCharacters ? whole : null;
  if (media || text !== null) fs.reads.noteSeen(entry);
  return { path, size: entry.size, media, text };
}

function headOf(fs: Filesystem, { hash }: Entry): Uint8Array {
  return fs.tree.contents.chunk(hash, 0) ?? new Uint8Array();
}

function isTextFile(fs: Filesystem, entry: Entry): boolean {
  const head = headOf(fs, entry);
  return encodingOf(head) !== "utf-8" || !isBinary(head);
}

/** The block that shows an image or a PDF, or null. A file that is too large to load whole is judged by its name. */
function mediaOf(fs: Filesystem, path: string, entry: Entry): MediaBlock | null {
  const head = headOf(fs, entry);
  if (head.length === entry.size) return mediaBlockOf(path, head);
  const mayBeMedia = /\.(png|jpe?g|gif|webp|pdf)$/i.test(path);
  if (entry.size <= WORKSPACE_LIMITS.wholeFileBytes) return mediaBlockOf(path, fs.tree.contents.read(entry));
  if (!mayBeMedia) return null;
  throw new Refusal(
    "too_large",
    `${path} has ${byteSize(entry.size)}, which is too large to show to a model: use a smaller one.`,
  );
}

/** A file's chunks. Those of a UTF-16 file are turned into UTF-8. */
function* utf8Chunks(fs: Filesystem, entry: Entry): Generator<Uint8Array> {
  const encoding = encodingOf(headOf(fs, entry));
  const chunks = fs.tree.contents.chunks(entry);
  if (encoding === "utf-8") return yield* chunks;
  const decoder = new TextDecoder(encoding);
  for (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
}

/** Counts all the lines, and keeps up to `maxBytes` of the `count` lines that begin at line `first`. */
function scanLines(
  chunks: Iterable<Uint8Array>,
  { first, count, maxBytes }: { first: number; count: number; maxBytes: number },
): { bytes: Buffer; lines: number; isCut: boolean } {
  const kept: Uint8Array[] = [];
  let [line, wantedBytes, endsOpen] = [1, 0, false];
  for (const chunk of chunks) {
    let [start, end] = [chunk.length, chunk.length];
    for (let at = 0; at < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, at);
      const next = newline === -1 ? chunk.length : newline + 1;
      if (line >= first && line < first + count) [start, end] = [Math.min(start, at), next];
      endsOpen = newline === -1;
      if (!endsOpen) line++;
      at = next;
    }
    if (start < end && wantedBytes < maxBytes)
      kept.push(chunk.subarray(start, Math.min(end, start + maxBytes - wantedBytes)));
    wantedBytes += end - start;
  }
  return { bytes: Buffer.concat(kept), lines: endsOpen ? line : line - 1, isCut: wantedBytes > maxBytes };
}

/** The first whole lines of a long text, or the start of its first line if that is long. */
function startOf(text: string): string {
  const start = sliceText(text, 0, VIEW_LIMITS.startCharacters);
  return start.slice(0, start.lastIndexOf("\n") + 1) || start;
}
