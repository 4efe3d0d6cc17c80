import { FetchFailure, guardedFetch } from "../platform/guarded-fetch.ts";
import { httpFailure } from "../platform/sending.ts";
import type { Secrets } from "../records/secrets.ts";
import type { HttpToolConfig } from "../records/team-file/config.ts";
import { type CallTraits, READS, type ToolOutput } from "../records/tools.ts";
import { Refusal } from "../util/errors.ts";
import type { JsonObject } from "../util/json.ts";
import { asDraft2020, mismatches } from "../util/json-schema.ts";
import { OUTPUT_LIMITS, SECOND } from "../util/limits.ts";
import { isBlank } from "../util/text.ts";
import { mergeHeaders } from "./pipeline/headers.ts";
import { failure, inDoubt } from "./pipeline/results.ts";
import { invalidInput, type Tool, type ToolUseContext } from "./tool.ts";

/** A `{field}`, as opposed to a `${secret:NAME}`. */
const FIELD = /(?<!\$)\{([^{}]+)\}/g;

/** One of the team file's `http_tools`. */
export function httpTool(config: HttpToolConfig): Tool {
  return {
    name: config.name,
    description: config.description,
    input_schema: asDraft2020(config.input_schema),
    route: { source: "http", target: config.name },
    essential: false,
    offered: () => true,
    prepare(input) {
      const faults = [...mismatches(config.input_schema, input), ...faultsInUrlFields(config, input)];
      if (faults.length > 0) return invalidInput(faults);
      return {
        ok: true,
        value: { traits: httpTraits(config, input), run: (context) => callHttpTool(context, config, input) },
      };
    },
  };
}

function httpTraits(config: HttpToolConfig, input: JsonObject): CallTraits {
  const destination = `${config.method} ${fillFields(config.url, input)}`;
  if (config.read_only) return { ...READS, destination };
  const asks = `${config.name} can change things outside the team.`;
  return { effect: "change", repeatable: config.idempotent, asks, destination };
}

async function callHttpTool(
  { env, secrets, headers, signal }: ToolUseContext,
  config: HttpToolConfig,
  input: JsonObject,
): Promise<ToolOutput> {
  const hasBody = config.method !== "GET";
  const contentType: Record<string, string> = hasBody ? { "content-type": "application/json" } : {};
  let wasSent = false;
  try {
    const response = await guardedFetch(env, urlFor(config, input, secrets), {
      method: config.method,
      headers: mergeHeaders(contentType, secrets.resolveAll(config.headers), headers),
      body: hasBody ? JSON.stringify(input) : null,
      timeoutMs: config.timeout_seconds * SECOND,
      maxBytes: OUTPUT_LIMITS.storedCharacters,
      signal,
      // This is asked just before each request leaves.
      refuse() {
        wasSent = true;
        return null;
      },
    });
    return await outputOf(config, response);
  } catch (error) {
    if (error instanceof FetchFailure) return unanswered(config, error);
    // The service has had the request, and only its redirect was refused.
    if (error instanceof Refusal && wasSent && !config.read_only)
      return { ...inDoubt(`Failed: ${error.message}`), cause: error };
    throw error;
  }
}

async function outputOf({ name, read_only }: HttpToolConfig, response: Response): Promise<ToolOutput> {
  const body = await response.text().catch((error: unknown) => {
    // The change was made, and the model would make it again if this were reported as a failure.
    if (response.ok && !read_only && error instanceof FetchFailure)
      return `Its answer could not be read. ${error.message}`;
    throw error;
  });
  const state = response.ok
    ? `Done: HTTP ${response.status}.`
    : `Failed: ${name} answered HTTP ${response.status}.`;
  return {
    text: isBlank(body) ? state : `${state}\n${body}`,
    is_error: !response.ok,
    cause: response.ok ? undefined : httpFailure(name, response),
  };
}

/** Even an idempotent tool is left in doubt, because a model's second call would carry another Idempotency-Key. */
function unanswered({ read_only }: HttpToolConfig, error: FetchFailure): ToolOutput {
  const text = `Failed: ${error.message}`;
  const advice = error.kind === "too_large" ? "Ask for less." : "It is safe to try again.";
  return {
    ...(read_only ? failure(`${text} ${advice}`) : inDoubt(text)),
    cause: error.kind === "too_large" ? undefined : error,
    timed_out: error.kind === "timeout",
  };
}

function urlFields(template: string): string[] {
  return [...template.matchAll(FIELD)].map((match) => match[1] ?? "");
}

function faultsInUrlFields(config: HttpToolConfig, input: JsonObject): string[] {
  return urlFields(config.url).flatMap((field) => {
    const value = input[field];
    if (!["string", "number", "boolean"].includes(typeof value))
      return [`${field}: The URL needs it, as text or a number.`];
    // URL parsing resolves these as path steps, even when they are percent-encoded.
    return ["", ".", ".."].includes(String(value)) ? [`${field}: "${value}" cannot stand in a URL.`] : [];
  });
}

/** Encoding also makes sure that a value can never form a `${secret:NAME}`. */
function fillFields(template: string, input: JsonObject): string {
  return template.replace(FIELD, (_, field: string) =>
    encodeURIComponent(String(input[field]).toWellFormed()),
  );
}

/** A GET has no body, so the fields that the URL does not use go in its query, beside those that it fixes. */
function urlFor(config: HttpToolConfig, input: JsonObject, secrets: Secrets): URL {
  const url = URL.parse(secrets.resolve(fillFields(config.url, input)));
  if (!url)
    throw new Refusal("invalid_request", `The URL of ${config.name} is not valid. Check the team file.`);
  if (config.method !== "GET") return url;
  const taken = [...urlFields(config.url), ...url.searchParams.keys()];
  for (const [field, value] of Object.entries(input).filter(([name]) => !taken.includes(name))) {
    for (const item of [value].flat())
      url.searchParams.append(field, typeof item === "string" ? item : JSON.stringify(item));
  }
  return url;
}
