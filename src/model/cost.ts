import * as z from "zod";
import { addUsage, NO_USAGE, type Usage } from "../records/usage.ts";
import type { Model } from "./catalog.ts";

/** A guess, for text that the API has not counted. */
export const CHARACTERS_PER_TOKEN = 4;

const CACHE_WRITE_FACTOR = { fiveMinutes: 1.25, oneHour: 2 };
const US_ONLY_FACTOR = 1.1;
const WEB_SEARCH_USD = 0.01;

/** What a call that was lost in a crash is taken to have read, at least, and written. */
const LOST_CALL = { leastInputTokens: 4000, outputTokens: 1000 };

/** What is reserved for a call's output. Few responses are longer, and those that are raise the next estimate. */
const RESERVED_OUTPUT_TOKENS = 8000;

/** An impossible count is read as none, so that a tenant's own endpoint cannot report its way under a cap. */
const Count = z.number().int().nonnegative().default(0).catch(0);

/** The part of a response's `usage` that decides its cost. */
export const ReportedUsage = z.object({
  input_tokens: Count,
  output_tokens: Count,
  cache_read_input_tokens: Count,
  cache_creation_input_tokens: Count,
  cache_creation: z.object({ ephemeral_1h_input_tokens: Count }).nullable().default(null).catch(null),
  server_tool_use: z.object({ web_search_requests: Count }).nullable().default(null).catch(null),
  inference_geo: z.string().nullable().default(null).catch(null),
});
export type ReportedUsage = z.infer<typeof ReportedUsage>;

/** All the tokens of a call's request, cached or not. */
export function promptTokens(usage: ReportedUsage): number {
  return usage.input_tokens + usage.cache_read_input_tokens + usage.cache_creation_input_tokens;
}

/** One call's tokens and cost. */
export function costOf({ prices }: Model, usage: ReportedUsage): Usage {
  const { input_tokens, output_tokens } = usage;
  const { cache_read_input_tokens: read, cache_creation_input_tokens: written } = usage;
  const writtenForAnHour = Math.min(written, usage.cache_creation?.ephemeral_1h_input_tokens ?? 0);
  const writes =
    (written - writtenForAnHour) * CACHE_WRITE_FACTOR.fiveMinutes +
    writtenForAnHour * CACHE_WRITE_FACTOR.oneHour;
  const microdollars =
    (input_tokens + writes) * prices.input + read * prices.cache_read + output_tokens * prices.output;
  const { long_prompt } = prices;
  const forLength =
    long_prompt && promptTokens(usage) > long_prompt.above_tokens ? long_prompt.multiplier : 1;
  const forRegion = usage.inference_geo === "us" ? US_ONLY_FACTOR : 1;
  const searches = usage.server_tool_use?.web_search_requests ?? 0;
  return addUsage(NO_USAGE, {
    model_calls: 1,
    input_tokens,
    output_tokens,
    cache_read_tokens: read,
    cache_write_tokens: written,
    usd: (microdollars * forLength * forRegion) / 1e6 + searches * WEB_SEARCH_USD,
  });
}

/** What to charge for a call that was made, but never reported its usage. */
export function costOfLostCall(model: Model, contextTokens: number): Usage {
  const input_tokens = Math.max(contextTokens, LOST_CALL.leastInputTokens);
  return costOf(model, ReportedUsage.parse({ input_tokens, output_tokens: LOST_CALL.outputTokens }));
}

/** The dollars to reserve for a call before it is made: a context that is not yet cached, and a long response. */
export function estimateOfCall({ prices, outputTokens }: Model, contextTokens: number): number {
  const input = Math.max(contextTokens, LOST_CALL.leastInputTokens) * CACHE_WRITE_FACTOR.fiveMinutes;
  return (input * prices.input + Math.min(RESERVED_OUTPUT_TOKENS, outputTokens) * prices.output) / 1e6;
}
