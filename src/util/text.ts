import { KB, MB } from "./limits.ts";

const encoder = new TextEncoder();

export function byteLength(text: string): number {
  return encoder.encode(text).length;
}

export function isBlank(text: string): boolean {
  return !/\S/.test(text);
}

/** Moves `index` back by one if it falls between the halves of a surrogate pair. */
export function characterBoundary(text: string, index: number): number {
  const before = text.codePointAt(index - 1) ?? 0;
  return before > 0xffff ? index - 1 : index;
}

/** Like `text.slice`, but never splits a character. */
export function sliceText(text: string, start: number, end: number = text.length): string {
  return text.slice(characterBoundary(text, Math.max(0, start)), characterBoundary(text, end));
}

/** The start of `text`, with an ellipsis if more follows. */
export function clip(text: string, characters: number): string {
  return text.length <= characters ? text : `${sliceText(text, 0, characters - 1)}…`;
}

export function oneLine(text: string, characters: number): string {
  return clip(text.replace(/\s+/g, " ").trim(), characters);
}

/** Room for the note in the middle of a preview. */
const PREVIEW_NOTE_CHARACTERS = 250;

/** The head and tail of a long text, around a note that says how to read the rest. */
export function preview(text: string, characters: number, outputId: string): string {
  if (text.length <= characters) return text;
  const room = characters - PREVIEW_NOTE_CHARACTERS;
  const head = sliceText(text, 0, Math.floor(room * 0.7));
  const tail = sliceText(text, text.length - Math.floor(room * 0.3));
  const omitted = text.length - head.length - tail.length;
  const next = `read_output {"id": "${outputId}", "offset": ${head.length}}`;
  return `${head}\n\n[${omitted} of ${text.length} characters are left out here. To read them: ${next}]\n\n${tail}`;
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

export function isoTime(epochMs: number): string {
  return new Date(epochMs).toISOString();
}

/** A span of time, rounded down, in the largest unit of which it holds at least two: "90 seconds", "3 minutes". */
export function duration(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  if (seconds < 120) return plural(seconds, "second");
  if (seconds < 7200) return plural(Math.floor(seconds / 60), "minute");
  if (seconds < 172_800) return plural(Math.floor(seconds / 3600), "hour");
  return plural(Math.floor(seconds / 86_400), "day");
}

/** A size for a message, such as "256 KB" or "1.5 MB". */
export function byteSize(bytes: number): string {
  const [unit, name] = bytes >= MB ? [MB, "MB"] : [KB, "KB"];
  return `${Number((bytes / unit).toFixed(1))} ${name}`;
}

/** A count for a message, such as "10,000". */
export function numeral(count: number): string {
  return count.toLocaleString("en-US");
}

/** Writes each UTF-16 unit as JSON's escape for it, such as \u202e. */
export function asEscapes(text: string): string {
  return text
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");
}

/** Spells out the characters that are invisible or reorder text, for a person who must see all that they approve. */
export function spellOutInvisible(text: string): string {
  return text.replace(/[\p{Cf}\p{Zl}\p{Zp}]/gu, asEscapes);
}
