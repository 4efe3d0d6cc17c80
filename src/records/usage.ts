import * as z from "zod";

export const Usage = z
  .object({
    model_calls: z.number(),
    input_tokens: z.number(),
    output_tokens: z.number(),
    cache_read_tokens: z.number(),
    cache_write_tokens: z.number(),
    usd: z.number(),
  })
  .meta({ id: "Usage" });
export type Usage = z.infer<typeof Usage>;

export const NO_USAGE: Usage = {
  model_calls: 0,
  input_tokens: 0,
  output_tokens: 0,
  cache_read_tokens: 0,
  cache_write_tokens: 0,
  usd: 0,
};

export function addUsage(a: Usage, b: Usage): Usage {
  return {
    model_calls: a.model_calls + b.model_calls,
    input_tokens: a.input_tokens + b.input_tokens,
    output_tokens: a.output_tokens + b.output_tokens,
    cache_read_tokens: a.cache_read_tokens + b.cache_read_tokens,
    cache_write_tokens: a.cache_write_tokens + b.cache_write_tokens,
    // Rounding to a billionth keeps binary fractions out of the totals that people read.
    usd: Math.round((a.usd + b.usd) * 1e9) / 1e9,
  };
}

/** What one team spent on one model in one UTC day, such as "2026-12-25". */
export interface DailyUsage extends Usage {
  day: string;
  model: string;
}

export const UsageGroup = z.enum(["tenant", "day", "team", "model", "user"]);
export type UsageGroup = z.infer<typeof UsageGroup>;

/** Totals, with the fields that they were grouped by. */
export const UsageTotal = Usage.extend({
  tenant: z.string().optional(),
  day: z.string().optional(),
  team: z.string().optional(),
  model: z.string().optional(),
  user: z.string().nullable().optional().describe("Null for the jobs that named no user."),
}).meta({ id: "UsageTotal" });
export type UsageTotal = z.infer<typeof UsageTotal>;
