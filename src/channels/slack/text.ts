import { characterBoundary, isBlank } from "../../util/text.ts";

/** Makes any text safe to post, and cuts it to Slack's sizes. */

/** A message holds 12,000 characters of Markdown. The rest is room to close and reopen a code block. */
const MARKDOWN_CHARACTERS = 11_500;
/** Longer lines are not taken for fences, which bounds what reopening one adds. */
const FENCE = /^ {0,3}(`{3,20}|~{3,20})([^`\n]{0,100})$/gm;
const WORD_JOINER = "\u2060";
const LONGEST_ENTITY = "&amp;".length;

/** Escapes a text for `text` and mrkdwn, in which Slack shows these entities as the characters. */
export function escapeText(text: string): string {
  return text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
}

/** Disarms whatever could ping people in Markdown. Escaping everything would spoil quotes and code. */
export function defusePings(markdown: string): string {
  const defused = markdown
    .replace(
      /<([@!](?!--|\[|doctype)[^<>\n]*)(>?)/gi,
      (_, inside: string, end: string) => `&lt;${inside}${end && "&gt;"}`,
    )
    // Slack's own form of the link [x](!here) would be <!here|x>.
    .replace(/\](\(\s*|:\s*)(?=[@!]\w)/g, `]$1${WORD_JOINER}`);
  return breakBarePings(defused);
}

/** A whole Markdown text, as messages. A code block that spans two is closed in one and reopened in the next. */
export function markdownPieces(markdown: string): string[] {
  let open: Fence | null = null;
  return splitText(defusePings(markdown), MARKDOWN_CHARACTERS)
    .filter((piece) => !isBlank(piece))
    .map((piece) => {
      const text = open ? `${open.line}\n${piece}` : piece;
      open = unclosedFence(text);
      return open ? `${text.replace(/\n$/, "")}\n${open.marker}` : text;
    });
}

/** Pieces that join to `text`. It cuts between paragraphs, lines or words if it can, and never in a character or an entity. */
export function splitText(text: string, characters: number): string[] {
  const pieces: string[] = [];
  let rest = text;
  while (rest.length > characters) {
    const end = cutPoint(rest, characters);
    pieces.push(rest.slice(0, end));
    rest = rest.slice(end);
  }
  return [...pieces, rest];
}

function cutPoint(text: string, characters: number): number {
  const head = text.slice(0, characters);
  for (const separator of ["\n\n", "\n", " "]) {
    const index = head.lastIndexOf(separator);
    if (index >= characters / 2) return index + separator.length;
  }
  const entity = head.lastIndexOf("&");
  return entity > characters - LONGEST_ENTITY ? entity : characterBoundary(text, characters);
}

/** Breaks up @channel, @here and @everyone, since Slack does not say whether Markdown turns those into pings. */
function breakBarePings(text: string): string {
  return text.replace(/(?<![\w/])@(?=(?:channel|here|everyone)\b)/gi, `@${WORD_JOINER}`);
}

interface Fence {
  line: string;
  marker: string;
}

function unclosedFence(markdown: string): Fence | null {
  let open: Fence | null = null;
  for (const [line, marker = "", info = ""] of markdown.matchAll(FENCE)) {
    if (open === null) open = { line, marker };
    else if (marker.startsWith(open.marker) && isBlank(info)) open = null;
  }
  return open;
}
