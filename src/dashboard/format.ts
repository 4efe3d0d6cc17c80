import type { RequestRecord, Usage } from "../client/index.ts";
import { DAY, HOUR, MINUTE, SECOND } from "../util/limits.ts";
import { SHOWN } from "./limits.ts";

const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** Characters that draw nothing, or that reorder their neighbours. Tabs and line breaks are plain to see. */
const UNSEEN = /(?![\t\n ])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

export function compactNumber(count: number): string {
  return compact.format(count);
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${count === 1 ? noun : `${noun}s`}`;
}

export function fileSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function duration(ms: number): string {
  if (ms < SECOND) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < MINUTE) return `${(ms / SECOND).toFixed(1)} s`;
  if (ms < 2 * HOUR) return `${Math.round(ms / MINUTE)} min`;
  return ms < 2 * DAY ? `${Math.round(ms / HOUR)} h` : `${Math.round(ms / DAY)} days`;
}

export function relativeTime(iso: string, now: number): string {
  const ahead = Date.parse(iso) - now;
  if (ahead >= MINUTE) return `in ${duration(ahead)}`;
  if (ahead <= -MINUTE) return `${duration(-ahead)} ago`;
  return ahead > 5 * SECOND ? "within a minute" : "just now";
}

/** A date and time with its zone's name. The zone is the reader's unless one is given. */
export function dateAndTime(iso: string, timeZone?: string): string {
  const time = new Date(iso);
  if (Number.isNaN(time.getTime())) return iso;
  return time.toLocaleString(undefined, { dateStyle: "medium", timeStyle: "long", timeZone });
}

/** The share of all input tokens that was read from the prompt cache. */
export function cacheHitRate(usage: Usage): string {
  const input = usage.input_tokens + usage.cache_read_tokens + usage.cache_write_tokens;
  return input === 0 ? "–" : `${Math.round((100 * usage.cache_read_tokens) / input)}%`;
}

/** The start of a text, as one line. */
export function headline(text: string): string {
  const whole = text.trim();
  const start = whole.slice(0, SHOWN.lineCharacters).replace(/\s+/g, " ").toWellFormed();
  return whole.length > SHOWN.lineCharacters ? `${start}…` : start;
}

/** A sentence, with its ISO 8601 times in the reader's zone. */
export function withLocalTimes(sentence: string): string {
  return sentence.replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, (iso) => dateAndTime(iso));
}

/** Spells out what a reader could not see, so that what they approve is what they read. */
export function reveal(text: string): string {
  return text.replace(UNSEEN, (character) => {
    const code = (character.codePointAt(0) ?? 0).toString(16).toUpperCase();
    return `⟨U+${code.padStart(4, "0")}⟩`;
  });
}

/** A thread's key, with the spaces that a page would drop or merge made visible, so that two keys never look alike. */
export function threadName(key: string): string {
  const spelt = reveal(key).replaceAll("\t", "⇥").replaceAll("\n", "↵");
  return spelt.replace(/^ +| +$| {2,}/g, (spaces) => "␣".repeat(spaces.length));
}

/** A request's status in words. The API stores an answered question as approved, and a declined one as rejected. */
export function verdictOf({ kind, status }: RequestRecord): string {
  if (kind !== "question") return status;
  if (status === "approved") return "answered";
  return status === "rejected" ? "declined" : status;
}

/**
 * One of Kumi's own messages, for a person who uses no terminal: without the ids of calls and requests, and
 * without a remedy that names an API route, for which the page has a control. The first sentence always stays.
 */
export function forPeople(message: string): string {
  const [cause = "", ...rest] = message.replace(/ \((?:req|call|job)_\w+\)/g, "").split(/(?<=\.) (?=[A-Z])/);
  const remedies = rest.filter((sentence) => !/\b(?:GET|PUT|POST|PATCH|DELETE) \//.test(sentence));
  return withLocalTimes([cause, ...remedies].join(" "));
}
