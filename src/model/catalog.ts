import * as z from "zod";
import { logError } from "../platform/log.ts";
import { locateModel, ModelFacts, type ProviderConfig } from "../records/team-file/providers.ts";

export const EFFORTS = ["low", "medium", "high", "xhigh", "max"] as const;
export type Effort = (typeof EFFORTS)[number];

/** `efforts` lists the levels that a model takes, if it does not take them all. */
type Facts = ModelFacts & { efforts?: readonly Effort[] };

const LARGE = { context_tokens: 1_000_000, output_tokens: 128_000 };
/** Also assumed for a model whose sizes are not listed. */
const SMALL = { context_tokens: 200_000, output_tokens: 64_000 };
/** A model that lists its window but not its output may write this share of the window in one response. */
const OUTPUT_SHARE = 0.25;

const FABLE_5_2 = { input: 8, output: 40, cache_read: 0.2, ...LARGE };
const FABLE_5_1 = { input: 10, output: 50, cache_read: 0.25, ...LARGE };
const FABLE_5 = { input: 10, output: 50, ...LARGE };
const OPUS_5_5 = { input: 4, output: 20, cache_read: 0.2, ...LARGE };
const OPUS_4_7 = { input: 5, output: 25, ...LARGE };
const SONNET_5_5 = { input: 2, output: 10, cache_read: 0.1, ...LARGE };
const WITHOUT_XHIGH = { efforts: ["low", "medium", "high", "max"] } as const;

/** Every model that the SDK lists. An operator adds to this table, or corrects it, with the MODEL_PRICES variable. */
const MODELS: Record<string, Facts> = {
  "claude-fable-5-2": FABLE_5_2,
  "claude-fable-5-1": FABLE_5_1,
  "claude-fable-5": FABLE_5,
  // No price of Mythos 5.2 is published. Each earlier Mythos costs what its Fable does.
  "claude-mythos-5-2": FABLE_5_2,
  "claude-mythos-5-1": FABLE_5_1,
  "claude-mythos-5": FABLE_5,
  "claude-opus-5-6": OPUS_5_5,
  "claude-opus-5-5": OPUS_5_5,
  "claude-opus-5": OPUS_4_7,
  "claude-opus-4-8": OPUS_4_7,
  "claude-opus-4-7": OPUS_4_7,
  "claude-opus-4-6": { ...OPUS_4_7, ...WITHOUT_XHIGH },
  "claude-opus-4-5": { input: 5, output: 25, ...SMALL, efforts: ["low", "medium", "high"] },
  "claude-sonnet-5-6": SONNET_5_5,
  "claude-sonnet-5-5": SONNET_5_5,
  "claude-sonnet-5": { input: 2, output: 10, ...LARGE },
  "claude-sonnet-4-6": { input: 3, output: 15, ...LARGE, ...WITHOUT_XHIGH },
  "claude-haiku-5-5": {
    input: 0.1,
    output: 0.5,
    cache_read: 0.01,
    long_prompt: { above_tokens: 100_000, multiplier: 5 },
    ...LARGE,
  },
  "claude-haiku-4-5": { input: 1, output: 5, ...SMALL, efforts: [] },
};

/** All that Kumi knows of the model behind a `model` setting. */
export interface Model {
  /** As the team file writes it, such as `local/qwen3`. Usage is recorded under this name. */
  name: string;
  /** As its endpoint is sent it, such as `qwen3`. */
  id: string;
  /** Null for Anthropic's own endpoint. */
  provider: ProviderConfig | null;
  prices: Pick<ModelFacts, "input" | "output" | "long_prompt"> & { cache_read: number };
  contextTokens: number;
  outputTokens: number;
  efforts: readonly Effort[];
}

/** The prices and sizes of models: Kumi's own table, with the operator's additions. */
export class Catalog {
  readonly #models = new Map(Object.entries(MODELS));
  /** An unknown model is charged at the dearest rate in the table, so that a budget still holds. */
  readonly #unknown: Facts;

  constructor(additions: string | undefined) {
    for (const [id, facts] of Object.entries(parseAdditions(additions))) {
      this.#models.set(id, { efforts: this.#lookUp(id)?.efforts, ...facts });
    }
    const all = [...this.#models.values()];
    this.#unknown = {
      input: Math.max(...all.map((facts) => facts.input)),
      output: Math.max(...all.map((facts) => facts.output)),
      cache_read: Math.max(...all.map(cacheReadPrice)),
    };
  }

  /**
   * A provider's prices count only for calls to that provider, so a tenant cannot lower those of the deployment's
   * key.
   */
  model(name: string, providers?: readonly ProviderConfig[]): Model {
    const { provider, id } = locateModel(name, providers);
    const known = this.#lookUp(id);
    const listed = provider && Object.hasOwn(provider.models, id) ? provider.models[id] : undefined;
    const facts = listed ?? known ?? this.#unknown;
    const contextTokens = facts.context_tokens ?? known?.context_tokens ?? SMALL.context_tokens;
    const shareOfWindow = facts.context_tokens ? Math.ceil(contextTokens * OUTPUT_SHARE) : Infinity;
    const { input, output, long_prompt } = facts;
    return {
      name,
      id,
      provider,
      prices: { input, output, long_prompt, cache_read: cacheReadPrice(facts) },
      contextTokens,
      outputTokens: facts.output_tokens ?? Math.min(SMALL.output_tokens, shareOfWindow),
      efforts: provider?.without.includes("effort") ? [] : (known?.efforts ?? EFFORTS),
    };
  }

  #lookUp(id: string): Facts | undefined {
    return this.#models.get(id) ?? this.#models.get(undated(id));
  }
}

/** Whether Kumi has prices of its own for a model id. */
export function isKnownModel(id: string): boolean {
  return Object.hasOwn(MODELS, undated(id));
}

function undated(id: string): string {
  return id.replace(/-\d{8}$/, "");
}

function cacheReadPrice(facts: ModelFacts): number {
  return facts.cache_read ?? facts.input / 10;
}

function parseAdditions(json: string | undefined): Record<string, ModelFacts> {
  try {
    return json ? z.record(z.string(), ModelFacts).parse(JSON.parse(json)) : {};
  } catch (error) {
    logError("model_prices.ignored", error, {
      fix: "MODEL_PRICES must be JSON that maps a model to its prices.",
    });
    return {};
  }
}
