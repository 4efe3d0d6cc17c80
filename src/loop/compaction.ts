import * as z from "zod";
import type { MessageEnvelope } from "../records/mail.ts";
import { CompactSummary, type ContentBlock, type Message } from "../records/messages.ts";
import { HUMAN } from "../records/names.ts";
import { clip, isBlank, sliceText } from "../util/text.ts";
import { frameMail, note } from "./frames.ts";
import type { CompactionCause, SummaryFault } from "./query.ts";
import { jsonObjectIn } from "./responses.ts";

/** The part of a model's window that a context may fill. The rest is for its response, or its summary. */
export const USABLE_WINDOW = 0.8;

/** Sizes, in characters, of what a restarted context is made from. */
const SIZES = {
  /** A longer summary would defeat its purpose, and is cut. */
  summaryField: 8000,
  /** The latest messages, as text, when there is no summary. */
  tail: 12_000,
  /** The history, as text, when it cannot be sent for summary as it is. */
  transcript: 300_000,
  /** One block of that text. Blocks are cut shorter, down to the least, before any message is left out. */
  transcriptBlock: { most: 4000, least: 250 },
  /** All of the job's mail that is quoted again. People's words come first, and whole. */
  mail: 300_000,
  peerMail: 4000,
} as const;

const RECENT_PEER_MAIL = 5;
/** For fitting text into a window. It is a low guess, so that text with many numbers or symbols still fits. */
const LEAST_CHARACTERS_PER_TOKEN = 3;
/** The first message holds the summary before this one, so it gets this share of the text whatever its length. */
const OPENING_SHARE = 0.25;
/** How often a summary is asked for: twice for a bad answer, and with half the text each time that it is too long. */
const SUMMARY_TRIES = { unusable: 2, too_long: 5 } as const;

export type RestartCause = CompactionCause | "refusals";

const WHY_RESTARTED: Record<RestartCause, string> = {
  threshold: "to make room",
  requested: "as you asked",
  overflow: "because it had grown too long for the model",
  broken: "because the model's API rejected it",
  refusals: "because the model kept refusing it",
};

/** How to ask for a summary next, given what went wrong with the earlier requests. Null when it is no use to. */
export function planSummary(
  fitsWhole: boolean,
  faults: readonly SummaryFault[],
): { form: "whole" } | { form: "text"; halvings: number } | null {
  if (fitsWhole && faults.length === 0) return { form: "whole" };
  const count = (among: readonly SummaryFault[], fault: SummaryFault): number =>
    among.filter((one) => one === fault).length;
  const ofText = fitsWhole ? faults.slice(1) : faults;
  const halvings = count(ofText, "too_long");
  const isHopeless =
    ofText.includes("rejected") ||
    count(faults, "unusable") >= SUMMARY_TRIES.unusable ||
    halvings >= SUMMARY_TRIES.too_long;
  return isHopeless ? null : { form: "text", halvings };
}

export function summaryRequest(focus: string | null): string {
  const request = `Your context is about to restart. Write the summary from which you will carry on: nothing else of this conversation will remain.
Call no tools. Answer with one JSON object and nothing else:
{"task_overview": "what was asked, by whom, and what counts as done", "current_state": "what is done and what you learned, with exact paths, ids, names and figures", "key_decisions": ["each decision or constraint, with its reason"], "next_steps": ["what remains, in order"]}
Keep what matters from earlier jobs and earlier summaries too. Stay under 1,500 words.${focus ? `\nTake most care over: ${focus}` : ""}`;
  return note(request, { kind: "summary" });
}

const Lines = z.union([z.array(z.string()), z.string().transform((line) => [line])]).catch([]);
const LooseSummary = CompactSummary.extend({ key_decisions: Lines, next_steps: Lines });

/** The summary in a response's text, fenced or not, or null if there is none. */
export function parseSummary(text: string): CompactSummary | null {
  const summary = LooseSummary.safeParse(jsonObjectIn(text)).data;
  return summary && !isBlank(summary.task_overview + summary.current_state) ? summary : null;
}

/** The history as plain text that fits `roomTokens`, for a summary request that cannot carry the history itself. */
export function transcriptAsText(messages: readonly Message[], roomTokens: number, halvings: number): string {
  const [first, ...later] = messages;
  const opening = first ? messageText(first, Infinity) : "";
  const sizeAt = (blockSize: number): number =>
    later.reduce((sum, message) => sum + messageText(message, blockSize).length + 1, 0);
  let blockSize: number = SIZES.transcriptBlock.most;
  const most = Math.min(SIZES.transcript, Math.max(0, roomTokens) * LEAST_CHARACTERS_PER_TOKEN);
  const room = halvings === 0 ? most : Math.min(most, opening.length + sizeAt(blockSize)) / 2 ** halvings;
  const head = clip(opening, Math.ceil(room * OPENING_SHARE) + 1);
  const roomLeft = Math.floor(room - head.length);
  while (blockSize > SIZES.transcriptBlock.least && sizeAt(blockSize) > roomLeft) blockSize /= 2;
  const tail = transcriptTail(later, roomLeft, blockSize);
  return note(`This is your conversation so far, shortened.\n\n${head}\n\n${tail}`);
}

interface Restart {
  cause: RestartCause;
  summary: CompactSummary | null;
  /** An older summary, for when this one failed. */
  earlierSummary: CompactSummary | null;
  /** Quoted when there is no summary. */
  messages: readonly Message[];
  facts: string[];
  /** The mail of the current job that the member has read. */
  mail: MessageEnvelope[];
  now: number;
}

/** The texts of the message that a compacted context starts with. */
export function restartTexts(restart: Restart): string[] {
  const { cause, summary, earlierSummary, messages, facts, mail, now } = restart;
  const parts = [
    `Your context was restarted ${WHY_RESTARTED[cause]}. Carry on from here, and do not redo finished work.`,
  ];
  if (summary) {
    parts.push(`Your own summary:\n${summaryText(summary)}`);
  } else {
    parts.push(
      "No summary could be made, so you know only what follows. If you need something that is lost, check the files or say so. Do not guess it.",
    );
    if (earlierSummary) parts.push(`Your summary from some time before:\n${summaryText(earlierSummary)}`);
    const tail = transcriptTail(messages, SIZES.tail);
    if (tail !== "") parts.push(`Your latest messages, as a record:\n${tail}`);
  }
  parts.push(...facts.filter((fact) => fact !== ""));
  const quoted = mailToQuote(mail).map((envelope) => frameMail(envelope, now));
  if (quoted.length > 0) parts.push("What follows is mail of the current job that you had already received.");
  return [note(parts.join("\n\n"), { kind: "restart" }), ...quoted];
}

function summaryText(summary: CompactSummary): string {
  const list = (lines: string[]): string => lines.map((line) => `\n- ${line}`).join("");
  return [
    `Overview: ${summary.task_overview}`,
    `State: ${summary.current_state}`,
    `Decisions:${list(summary.key_decisions)}`,
    `Next:${list(summary.next_steps)}`,
  ]
    .map((field) => clip(field, SIZES.summaryField))
    .join("\n");
}

/** The mail that brought the member into the job, all that people wrote, and the latest from teammates. */
function mailToQuote(mail: MessageEnvelope[]): MessageEnvelope[] {
  const [first, ...later] = mail;
  if (!first) return [];
  const fromPeople = later.filter((envelope) => envelope.from === HUMAN);
  const fromPeers = later
    .filter((envelope) => envelope.from !== HUMAN)
    .slice(-RECENT_PEER_MAIL)
    .map((envelope) => ({ ...envelope, content: clip(envelope.content, SIZES.peerMail) }));
  let room: number = SIZES.mail;
  const quoted = [];
  for (const envelope of [first, ...fromPeople.reverse(), ...fromPeers]) {
    if (room > 0) quoted.push({ ...envelope, content: clip(envelope.content, room) });
    room -= envelope.content.length;
  }
  return quoted.sort((a, b) => a.seq - b.seq);
}

function transcriptTail(
  messages: readonly Message[],
  characters: number,
  blockSize: number = SIZES.transcriptBlock.most,
): string {
  const texts: string[] = [];
  let size = 0;
  for (const message of messages.toReversed()) {
    if (size >= characters) break;
    texts.unshift(messageText(message, blockSize));
    size += texts[0]?.length ?? 0;
  }
  const text = texts.join("\n");
  return sliceText(text, text.length - characters);
}

function messageText({ role, content }: Message, blockSize: number): string {
  const speaker = role === "assistant" ? "You" : "Received";
  const texts = content.map(blockText).filter((text) => text !== "");
  return texts.map((text) => `${speaker}: ${clip(text, blockSize)}`).join("\n");
}

function blockText(block: ContentBlock): string {
  if (block.type === "text") return block.text;
  if (block.type === "tool_use") return `called ${block.name} ${JSON.stringify(block.input)}`;
  if (block.type !== "tool_result") return "";
  if (!Array.isArray(block.content)) return block.content ?? "";
  return block.content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n");
}
