import type {
  ContentBlock,
  MediaBlock,
  NormalizedMessage,
  SystemPromptBlock,
  ToolSpec,
} from "../records/messages.ts";
import type { ModelFeature } from "../records/team-file/providers.ts";
import { LOOP_LIMITS } from "../util/limits.ts";
import { EFFORTS, type Effort, type Model } from "./catalog.ts";
import type { ModelRequest } from "./client.ts";

/** What a call asks, whichever model it goes to. */
export interface Question {
  prompt: { blocks: SystemPromptBlock[]; tools: ToolSpec[] };
  messages: NormalizedMessage[];
  /** The size of the prompt and messages together, as counted or estimated. */
  tokens: number;
  effort: Effort | null;
  /** How many responses running have been cut off. Each doubles the output limit. */
  cutOffs: number;
}

const CACHED = { type: "ephemeral" } as const;
/** The levels of effort at which the output limit starts doubled, because thinking counts as output. */
const LONG_EFFORTS: (Effort | undefined)[] = ["xhigh", "max"];

/** The request for a question, with only what the model and its endpoint take. */
export function buildRequest(model: Model, question: Question): ModelRequest {
  const without = model.provider?.without ?? [];
  const { prompt } = question;
  const effort = effortFor(model, question.effort);
  const doublings = question.cutOffs + (LONG_EFFORTS.includes(effort) ? 1 : 0);
  // Anthropic stops a response at the end of the window. Other servers may drop the prompt's start instead.
  const room = model.provider ? model.contextTokens - question.tokens : Infinity;
  const tools = model.provider ? portableTools(prompt.tools, without) : prompt.tools;
  const messages = without.length === 0 ? question.messages : withoutFeatures(question.messages, without);
  const caches = !without.includes("cache");
  // Members made from the same team file share the blocks before memory, so the breakpoint goes there.
  const lastShared = prompt.blocks.findLastIndex((block) => block.cache_scope === "config");
  return {
    model: model.id,
    max_tokens: Math.min(LOOP_LIMITS.outputTokens * 2 ** doublings, model.outputTokens, room),
    system: prompt.blocks.map(({ text }, index) => ({
      type: "text",
      text,
      ...(caches && index === lastShared && { cache_control: CACHED }),
    })),
    ...(tools.length > 0 && { tools }),
    messages: caches ? withCacheBreakpoint(messages) : messages,
    ...(caches && { cache_control: CACHED }),
    ...(effort && { output_config: { effort } }),
  };
}

/** The level that was asked for or, if the model lacks it, the nearest below. */
function effortFor(model: Model, wanted: Effort | null): Effort | undefined {
  if (wanted === null) return undefined;
  return EFFORTS.slice(0, EFFORTS.indexOf(wanted) + 1).findLast((level) => model.efforts.includes(level));
}

/**
 * Puts a cache breakpoint where the previous request ended. The automatic one, on the last block, looks
 * back only 20 blocks, which one response with many calls can outrun.
 */
function withCacheBreakpoint(messages: NormalizedMessage[]): NormalizedMessage[] {
  const index = messages.findLastIndex((message) => message.role === "assistant") - 1;
  const message = messages[index];
  const block = message?.content.at(-1);
  if (message?.role !== "user" || (block?.type !== "text" && block?.type !== "tool_result")) return messages;
  const content = message.content.with(-1, { ...block, cache_control: CACHED });
  return messages.with(index, { ...message, content });
}

/**
 * The tools as a provider is sent them. `eager_input_streaming` is left out, since a gateway may refuse a field that
 * it does not know.
 */
function portableTools(tools: ToolSpec[], without: ModelFeature[]): ToolSpec[] {
  return tools.flatMap((tool): ToolSpec[] => {
    if ("input_schema" in tool) return [{ ...tool, eager_input_streaming: undefined }];
    return without.includes("web_search") ? [] : [tool];
  });
}

/** Puts text in place of each block that the endpoint cannot read. The stored history keeps the block. */
function withoutFeatures(messages: NormalizedMessage[], without: ModelFeature[]): NormalizedMessage[] {
  const lacksSearch = without.includes("web_search");
  const text = (words: string): { type: "text"; text: string } => ({ type: "text", text: words });
  const adaptMedia = (block: MediaBlock): MediaBlock | ReturnType<typeof text> => {
    const [feature, noun] =
      block.type === "image" ? (["images", "An image"] as const) : (["pdf", "A PDF"] as const);
    return without.includes(feature)
      ? text(`[${noun} is left out here, because this model cannot read one.]`)
      : block;
  };
  const adapt = (block: ContentBlock): ContentBlock => {
    if (isMedia(block)) return adaptMedia(block);
    if (block.type === "tool_result" && Array.isArray(block.content))
      return { ...block, content: block.content.map((part) => (isMedia(part) ? adaptMedia(part) : part)) };
    if (!lacksSearch) return block;
    if (block.type === "text") return text(block.text);
    if (block.type === "server_tool_use") return text(`[A web search: ${JSON.stringify(block.input)}]`);
    return block.type === "web_search_tool_result"
      ? text("[The search's results are left out here.]")
      : block;
  };
  return messages.map(({ role, content }) => ({ role, content: content.map(adapt) }));
}

export function isMedia(block: { type: string }): block is MediaBlock {
  return block.type === "image" || block.type === "document";
}
