import { Buffer } from "node:buffer";

/** As git does, a file counts as binary if a NUL comes this early. */
const SNIFFED_BYTES = 8000;

export const NEWLINE = 0x0a;

/** The most bytes of UTF-8 that one UTF-16 unit takes. */
export const BYTES_PER_CHARACTER = 3;

/** The same memory, with Buffer's searches and encodings. */
export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
}

export function isBinary(bytes: Uint8Array): boolean {
  return bytes.subarray(0, SNIFFED_BYTES).includes(0);
}

export function countNewlines(bytes: Uint8Array): number {
  let count = 0;
  for (let at = bytes.indexOf(NEWLINE); at !== -1; at = bytes.indexOf(NEWLINE, at + 1)) count++;
  return count;
}

/** The text, with its BOM if it has one, or null if the bytes are not UTF-8. */
export function strictUtf8(bytes: Uint8Array): string | null {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return null;
  }
}
