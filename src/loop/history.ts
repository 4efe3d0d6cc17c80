import { CHARACTERS_PER_TOKEN } from "../model/cost.ts";
import type { ContentBlock, Message, NormalizedMessage } from "../records/messages.ts";
import type { ToolResultEnvelope } from "../records/tools.ts";
import { isJsonObject } from "../util/json.ts";
import { isBlank } from "../util/text.ts";
import { applyOmissions, type Omissions } from "./omissions.ts";

/** A guess, for an image or PDF that the API has not counted yet. */
const TOKENS_PER_MEDIA_BLOCK = 2000;

export function isThinking(block: { type: string }): boolean {
  return block.type === "thinking" || block.type === "redacted_thinking";
}

export function textBlock(text: string): ContentBlock {
  return { type: "text", text };
}

export function resultBlock({ tool_use_id, text, media, is_error }: ToolResultEnvelope): ContentBlock {
  const content = [{ type: "text" as const, text: isBlank(text) ? "Done, with no output." : text }, ...media];
  return { type: "tool_result", tool_use_id, content, ...(is_error && { is_error }) };
}

/** Replaces half characters, which the API refuses anywhere in a request. */
export function wellFormed<T>(value: T): T {
  const json = JSON.stringify(value);
  // JSON.stringify writes a lone surrogate, and nothing else in that range, as an escape.
  if (!json.includes("\\ud")) return value;
  const repaired = json.replace(/\\(?:\\|ud[89a-f][0-9a-f]{2})/g, (found) =>
    found === "\\\\" ? found : "\ufffd",
  );
  return repaired === json ? value : JSON.parse(repaired);
}

/** What is left out of a history when it is sent. The stored messages never change. */
export interface HistoryView {
  /** Thinking before this message is dropped for good, since its signatures no longer hold. */
  thinking_from_seq: number;
  omitted?: Omissions;
}

/** The history as the API is sent it. Neighbours of one role stay apart: the API joins them itself. */
export function normalize(messages: readonly Message[], view: HistoryView): NormalizedMessage[] {
  const shown = view.omitted ? applyOmissions(messages, view.omitted) : messages;
  const sent = shown.map(({ seq, role, content }) => ({
    role,
    content: seq < view.thinking_from_seq ? content.filter((block) => !isThinking(block)) : content,
  }));
  return withoutAbandonedSearches(sent).filter(({ content }) => content.length > 0);
}

/**
 * A search that has no result yet is deferred: Anthropic runs it in the next call, provided that only tool
 * results follow it. Where anything else had to follow, as after a cancel, the search is left out.
 */
function withoutAbandonedSearches(messages: NormalizedMessage[]): NormalizedMessage[] {
  return messages.map((message, index) => {
    const deferred = deferredSearches(message);
    if (deferred.length === 0 || isOnlyAnswered(messages.slice(index + 1))) return message;
    const content = message.content.filter((block) => !deferred.includes(block));
    return { ...message, content: content.every(isThinking) ? [] : content };
  });
}

/** Whether Anthropic has a search to run in the next call, so that nothing may be added to the history yet. */
export function awaitsSearch(messages: readonly NormalizedMessage[]): boolean {
  const index = messages.findLastIndex((message) => message.role === "assistant");
  const response = messages[index];
  if (!response || deferredSearches(response).length === 0) return false;
  return isOnlyAnswered(messages.slice(index + 1));
}

function deferredSearches({ content }: NormalizedMessage): ContentBlock[] {
  const hasResult = (id: string): boolean =>
    content.some((block) => "tool_use_id" in block && block.tool_use_id === id);
  return content.filter((block) => block.type === "server_tool_use" && !hasResult(block.id));
}

/** Whether these messages hold nothing but tool results, up to the next response. */
function isOnlyAnswered(later: readonly NormalizedMessage[]): boolean {
  const next = later.findIndex((message) => message.role === "assistant");
  const between = next < 0 ? later : later.slice(0, next);
  return between.every(({ content }) => content.every((block) => block.type === "tool_result"));
}

export function estimateTokens(value: unknown): number {
  if (typeof value === "string") return Math.ceil(value.length / CHARACTERS_PER_TOKEN);
  if (isJsonObject(value) && value.type === "base64") return TOKENS_PER_MEDIA_BLOCK;
  if (!Array.isArray(value) && !isJsonObject(value)) return 0;
  return Object.values(value).reduce((sum: number, item) => sum + estimateTokens(item), 0);
}
