import type Anthropic from "@anthropic-ai/sdk";
import * as z from "zod";
import { isJsonObject, type JsonObject, parseOrNull } from "../util/json.ts";
import { CHARACTERS_PER_TOKEN, ReportedUsage } from "./cost.ts";

/** What the loop relies on in a block, which an endpoint other than Anthropic's may get wrong. */
const USABLE_BLOCKS = new Map<string, z.ZodType>([
  ["text", z.object({ text: z.string() })],
  ["tool_use", z.object({ id: z.string().min(1), name: z.string() })],
]);
const AnyBlock = z.object({ type: z.string() });

/** The endpoint answered, but not in the form of the Messages API. */
export class MalformedResponse extends Error {}

export interface ModelResponse {
  content: Anthropic.ContentBlock[];
  /** A string, because the API may add reasons. */
  stop_reason: string | null;
  stop_details: Anthropic.RefusalStopDetails | null;
  /** Whether some call's input was not a whole JSON object. */
  has_broken_call: boolean;
}

/**
 * Puts a response together from its stream. The SDK's own accumulator parses a call's partial input
 * leniently at every delta, which is quadratic and would make a cut-off call look whole.
 */
export class ResponseBuilder {
  readonly response: ModelResponse = {
    content: [],
    stop_reason: null,
    stop_details: null,
    has_broken_call: false,
  };
  isComplete = false;
  readonly #onText: ((text: string) => void) | undefined;
  /** By the stream's own index, which other endpoints do not always count from 0 without gaps. */
  readonly #blocks = new Map<number, Anthropic.ContentBlock>();
  readonly #inputs = new Map<Anthropic.ContentBlock, string>();
  #reported: JsonObject | null = null;
  #streamedCharacters = 0;

  constructor(onText?: (text: string) => void) {
    this.#onText = onText;
  }

  /** Null until the API has accepted the call. A broken stream never reports its output, so that is counted here. */
  get usage(): ReportedUsage | null {
    if (!this.#reported) return null;
    const usage = ReportedUsage.parse(this.#reported);
    if (this.isComplete) return usage;
    const streamed = Math.ceil(this.#streamedCharacters / CHARACTERS_PER_TOKEN);
    return { ...usage, output_tokens: Math.max(usage.output_tokens, streamed) };
  }

  add(event: Anthropic.RawMessageStreamEvent): void {
    switch (event.type) {
      case "message_start":
        this.#addUsage(event.message.usage);
        break;
      case "content_block_start":
        this.#startBlock(event.index, event.content_block);
        break;
      case "content_block_delta":
        this.#addDelta(event.index, event.delta);
        break;
      case "message_delta":
        this.response.stop_reason = event.delta.stop_reason;
        this.response.stop_details = event.delta.stop_details ?? null;
        this.#addUsage(event.usage);
        break;
      case "message_stop":
        for (const [block, json] of this.#inputs) this.#parseInput(block, json);
        this.isComplete = true;
        break;
    }
  }

  #startBlock(index: number, block: Anthropic.ContentBlock): void {
    const { content } = this.response;
    if (!(USABLE_BLOCKS.get(block?.type) ?? AnyBlock).safeParse(block).success)
      throw new MalformedResponse(`its content block ${content.length} is incomplete`);
    // llama.cpp opens a call with no input.
    if (block.type === "tool_use") block.input ??= {};
    // Text that resumes after a search is a new paragraph, as it is in the reply.
    const resumesText = content.at(-1)?.type !== "text" && content.some(({ type }) => type === "text");
    if (block.type === "text" && resumesText) this.#onText?.("\n\n");
    this.#blocks.set(index, block);
    content.push(block);
  }

  #addDelta(index: number, delta: Anthropic.RawContentBlockDelta): void {
    const block = this.#blocks.get(index);
    if (!block) return;
    if (delta.type === "text_delta" && block.type === "text") {
      block.text += delta.text;
      this.#streamedCharacters += delta.text.length;
      this.#onText?.(delta.text);
    } else if (delta.type === "input_json_delta") {
      this.#inputs.set(block, (this.#inputs.get(block) ?? "") + delta.partial_json);
      this.#streamedCharacters += delta.partial_json.length;
    } else if (delta.type === "citations_delta" && block.type === "text") {
      block.citations = [...(block.citations ?? []), delta.citation];
    } else if (delta.type === "thinking_delta" && block.type === "thinking") {
      block.thinking += delta.thinking;
    } else if (delta.type === "signature_delta" && block.type === "thinking") {
      block.signature = delta.signature;
    }
  }

  /** The counts are cumulative, and null where they have not changed. */
  #addUsage(usage: Anthropic.MessageDeltaUsage | undefined): void {
    const given = Object.entries(usage ?? {}).filter(([, value]) => value !== null && value !== undefined);
    this.#reported = { ...this.#reported, ...Object.fromEntries(given) };
  }

  #parseInput(block: Anthropic.ContentBlock, json: string): void {
    if (json === "" || !("input" in block)) return;
    const input = parseOrNull(json);
    if (isJsonObject(input)) block.input = input;
    else this.response.has_broken_call = true;
  }
}
