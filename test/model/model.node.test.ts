import { expect, test } from "vitest";
import { Catalog } from "../../src/model/catalog.ts";
import { ModelClient } from "../../src/model/client.ts";
import { brain } from "../support/model.ts";

const MILLION = 1_000_000;

test.each([
  ["claude-sonnet-5-6", { input_tokens: MILLION, output_tokens: MILLION }, 12],
  ["claude-sonnet-5-6", { cache_read_input_tokens: MILLION, cache_creation_input_tokens: MILLION }, 2.6],
  [
    "claude-sonnet-5-6",
    { cache_creation_input_tokens: MILLION, cache_creation: { ephemeral_1h_input_tokens: MILLION } },
    4,
  ],
  ["claude-sonnet-5-6", { server_tool_use: { web_search_requests: 3 } }, 0.03],
  ["claude-haiku-5-5", { input_tokens: 100_000 }, 0.01],
  ["claude-haiku-5-5", { input_tokens: 200_000 }, 0.1],
  ["claude-haiku-4-5-20251001", { output_tokens: MILLION }, 5],
  ["an-unknown-model", { input_tokens: MILLION, output_tokens: MILLION }, 48],
])("%s with %j costs $%d", (model, usage, usd) => {
  expect(new Catalog(undefined).price(model, { input_tokens: 0, output_tokens: 0, ...usage }).usd).toBe(usd);
});

test("an operator can add prices, and a broken table changes none", () => {
  const usage = { input_tokens: MILLION, output_tokens: 0 };
  expect(new Catalog('{"mine": {"input": 3, "output": 9}}').price("mine", usage).usd).toBe(3);
  expect(new Catalog("{").price("mine", usage).usd).toBe(8);
});

test("a stream that goes silent is a transient failure, and is charged for what arrived", async () => {
  const { mark } = brain(() => ({ say: "word ".repeat(100), interrupt: "stall" }));
  const client = new ModelClient({
    apiKey: "not-a-key",
    baseUrl: "http://127.0.0.1:9/anthropic",
    streamIdleMs: 300,
  });
  const request = {
    model: "claude-sonnet-5-6",
    max_tokens: 100,
    messages: [{ role: "user", content: mark }],
  };
  const { failure, usage } = await client.call(request, new AbortController().signal, () => {});
  expect(failure.kind).toBe("transient");
  expect(usage.output_tokens).toBeGreaterThan(50);
});

test("with no key and no base URL, no call is made", async () => {
  const { failure } = await new ModelClient({}).call({}, new AbortController().signal, () => {});
  expect(failure).toMatchObject({ kind: "fatal", message: expect.stringContaining("ANTHROPIC_API_KEY") });
});
