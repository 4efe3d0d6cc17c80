import type { ModelResponse } from "../model/response.ts";
import type { ContentBlock } from "../records/messages.ts";
import { isJsonObject, parseOrNull } from "../util/json.ts";
import { INPUT_LIMITS } from "../util/limits.ts";
import { isBlank } from "../util/text.ts";
import { isThinking } from "./history.ts";
import type { Ending } from "./query.ts";

/** What a response amounts to, and the part of it that may enter the history. */
export interface Reading {
  ending: Ending;
  /** Empty if nothing is kept: the API refuses an empty assistant message. */
  content: ContentBlock[];
  text: string;
  /** Why the model refused, if it says. */
  detail: string | undefined;
}

const ORDINARY_STOPS = ["end_turn", "stop_sequence", "tool_use"];

export function readResponse(response: ModelResponse): Reading {
  const blocks = withoutBlankText(response.content);
  const ending = endingOf(response, blocks);
  const content = keptOf(ending, blocks);
  const { category, explanation } = response.stop_details ?? {};
  const detail = [category, explanation].filter(Boolean).join(": ") || undefined;
  return { ending, content, text: textWithSources(content), detail };
}

/**
 * The JSON object that a model was asked to answer with, even if it put a fence or words around it. Null if there is
 * none.
 */
export function jsonObjectIn(text: string): unknown {
  return parseOrNull(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1));
}

/**
 * Drops blank text blocks, which the API refuses. One between two cited spans is the space between them, and joins
 * the second.
 */
function withoutBlankText(blocks: ContentBlock[]): ContentBlock[] {
  const kept: ContentBlock[] = [];
  let space = "";
  for (const block of blocks) {
    if (block.type === "text" && isBlank(block.text)) {
      if (kept.at(-1)?.type === "text") space += block.text;
      continue;
    }
    kept.push(block.type === "text" && space !== "" ? { ...block, text: space + block.text } : block);
    space = "";
  }
  return kept;
}

function endingOf({ stop_reason, has_broken_call }: ModelResponse, blocks: ContentBlock[]): Ending {
  if (stop_reason === "refusal") return "refusal";
  if (stop_reason === "model_context_window_exceeded") return "overflow";
  if (stop_reason === "max_tokens") return "cut_off";
  if (stop_reason === "schema_enforcement_failed" || has_broken_call) return "unusable";
  const calls = blocks.filter((block) => block.type === "tool_use");
  if (calls.length === 0) return stop_reason === "pause_turn" ? "paused" : "stopped";
  if (calls.some((call) => isDeeperThan(call.input, INPUT_LIMITS.jsonDepth))) return "unusable";
  // Calls are not run after a stop reason that Kumi does not know, since they may be incomplete.
  return [...ORDINARY_STOPS, "pause_turn"].includes(stop_reason ?? "") ? "calls" : "unusable";
}

function keptOf(ending: Ending, blocks: ContentBlock[]): ContentBlock[] {
  if (ending === "refusal" || ending === "overflow" || ending === "unusable") return [];
  if (ending !== "cut_off") return blocks.every(isThinking) ? [] : blocks;
  // Only a prefix can be kept, because a thinking block is signed against all that precedes it.
  const firstCall = blocks.findIndex((block) => block.type !== "text" && !isThinking(block));
  const prefix = firstCall < 0 ? blocks : blocks.slice(0, firstCall);
  return prefix.slice(0, prefix.findLastIndex((block) => block.type === "text") + 1);
}

function isDeeperThan(value: unknown, depth: number): boolean {
  if (!Array.isArray(value) && !isJsonObject(value)) return false;
  return depth === 0 || Object.values(value).some((item) => isDeeperThan(item, depth - 1));
}

/** A response's text. Citations split it mid-sentence, and their pages are listed at the end. */
function textWithSources(content: ContentBlock[]): string {
  let text = "";
  const sources = new Set<string>();
  for (const [index, block] of content.entries()) {
    if (block.type !== "text") continue;
    const followsText = content[index - 1]?.type === "text";
    text += followsText || text === "" ? block.text : `\n\n${block.text}`;
    for (const citation of block.citations ?? []) {
      if (citation.type === "web_search_result_location") sources.add(citation.url);
    }
  }
  return sources.size === 0
    ? text
    : `${text}\n\nSources:\n${[...sources].map((url) => `- ${url}`).join("\n")}`;
}
