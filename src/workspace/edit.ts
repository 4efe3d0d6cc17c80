import { Buffer } from "node:buffer";
import { utf16fromString } from "@exodus/bytes/utf16.js";
import type { EditedFile, TextEdit } from "../records/rpc/workspace.ts";
import { encodingOf } from "../util/encoding.ts";
import { Refusal } from "../util/errors.ts";
import { asBuffer, countNewlines, NEWLINE } from "./bytes.ts";
import type { Filesystem } from "./filesystem.ts";

const CARRIAGE_RETURN = 0x0d;

/** Replaces one piece of a file. Its encoding, its line endings and the rest of its bytes stay as they are. */
export function editFile(fs: Filesystem, path: string, edit: TextEdit): EditedFile {
  const has_changed = fs.reads.hasChanged(fs.open(path));
  const stored = fs.read(path);
  const encoding = encodingOf(stored);
  const bytes = encoding === "utf-8" ? asBuffer(stored) : fromUtf16(path, stored, encoding);
  const { old_text, new_text } = inLineEndingsOf(bytes, edit);
  const old = Buffer.from(old_text);
  const start = findOnce(path, bytes, old);
  const edited = Buffer.concat([
    bytes.subarray(0, start),
    Buffer.from(new_text),
    bytes.subarray(start + old.length),
  ]);
  fs.write(path, encoding === "utf-8" ? edited : toUtf16(edited, encoding));
  return { path, line: lineAt(bytes, start), has_changed };
}

function findOnce(path: string, bytes: Buffer, old: Buffer): number {
  const start = bytes.indexOf(old);
  if (start === -1) {
    const advice = "Read the file, and copy the text exactly, spaces included.";
    throw new Refusal("conflict", `old_text was not found in ${path}, so nothing changed. ${advice}`);
  }
  const again = bytes.indexOf(old, start + 1);
  if (again === -1) return start;
  const cause = `old_text matches more than once in ${path} (at lines ${lineAt(bytes, start)} and ${lineAt(bytes, again)})`;
  throw new Refusal("conflict", `${cause}, so nothing changed. Add the lines around it, to make it unique.`);
}

/** A model writes LF whatever it has read, so in a file of CRLF lines its LF is turned into CRLF. */
function inLineEndingsOf(bytes: Buffer, edit: TextEdit): TextEdit {
  const withCrlf = (text: string): string => text.replace(/\r?\n/g, "\r\n");
  const converted = { old_text: withCrlf(edit.old_text), new_text: withCrlf(edit.new_text) };
  const start = bytes.indexOf(converted.old_text);
  if (start === -1) return edit;
  const nextBreak = bytes.indexOf(NEWLINE, start);
  const nearestBreak = nextBreak === -1 ? bytes.lastIndexOf(NEWLINE) : nextBreak;
  return bytes[nearestBreak - 1] === CARRIAGE_RETURN ? converted : edit;
}

/** The number of the line that holds the byte at `index`. */
function lineAt(bytes: Buffer, index: number): number {
  return countNewlines(bytes.subarray(0, index)) + 1;
}

/** The same text in UTF-8, with its BOM. A damaged file is refused, since saving it would change other bytes. */
function fromUtf16(path: string, bytes: Uint8Array, encoding: string): Buffer {
  try {
    return Buffer.from(new TextDecoder(encoding, { fatal: true, ignoreBOM: true }).decode(bytes));
  } catch {
    throw new Refusal(
      "invalid_request",
      `${path} is damaged UTF-16, so it cannot be edited. Write it whole.`,
    );
  }
}

function toUtf16(utf8: Buffer, encoding: string): Uint8Array {
  const text = utf8.toString();
  return encoding === "utf-16be" ? utf16fromString(text, "uint8-be") : utf16fromString(text, "uint8-le");
}
