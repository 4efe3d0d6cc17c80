import { APIError } from "@anthropic-ai/sdk";
import * as z from "zod";
import { retryAfterMs } from "../platform/sending.ts";
import { messageOf, Refusal } from "../util/errors.ts";
import { clip } from "../util/text.ts";
import { MalformedResponse } from "./response.ts";

/** Why a model call gave no response, sorted by what can be done about it. */
export interface ModelFailure {
  /**
   * - `transient`: may work later.
   * - `too_long`: the context must shrink.
   * - `bad_history`: the API points at something in the history.
   * - `rejected`: a 400 that points at nothing.
   * - `over_budget`: the key that would pay has reached Kumi's cap.
   * - `fatal`: a person must fix something.
   */
  kind: "transient" | "too_long" | "bad_history" | "rejected" | "over_budget" | "fatal";
  message: string;
  retryAfterMs?: number;
  /** The endpoint refused the call for its rate limit, so the team should make fewer at once. */
  isRateLimit?: boolean;
  /** The blocks that the API refused, such as `messages.3.content.0`. */
  paths?: string[];
}

/** Who answered a call: a provider or, if that is null, Anthropic. */
export interface Origin {
  provider: string | null;
  requestId?: string | null | undefined;
}

/** How much of an endpoint's own message is quoted. */
const QUOTED_CHARACTERS = 1000;

const RETRIED_STATUSES = [408, 409, 429];
/** The same for an error in mid-stream, which has a type but no status. */
const RETRIED_TYPES = [
  "rate_limit_error",
  "api_error",
  "timeout_error",
  "overloaded_error",
  "conflict_error",
];

const SPEND_LIMIT_CODES = [
  "enforced_spend_limit_reached",
  "contract_spend_limit_reached",
  "linked_organization_spend_limit_reached",
];
const TOO_LONG_CODES = [
  "document_text_limit_exceeded",
  "request_body_too_large_after_decoding",
  "request_json_values_limit_exceeded",
];
const MEDIA_CODES = ["image_dimensions_too_large", "media_processing_failed"];
/** llama.cpp gives an overflow a type of its own. */
const TOO_LONG_TYPES = ["request_too_large", "exceed_context_size_error"];
/** Anthropic gives a long prompt no code, so this one cause has to be told by its wording. */
const TOO_LONG_WORDING =
  /(prompt|input) is too long|exceeds? (the )?(available )?context (limit|window|size)|too many (total )?(messages|images)/i;

/** A validation error begins with the path of the field that it is about. */
const HISTORY_PATH = /^messages\.\d+(\.content\.\d+){0,2}/;
const CONFIG_PATH = /^(tools|system|model|output_config|max_tokens|cache_control)[.:]/;

const Details = z.object({ paths: z.array(z.string()) }).catch({ paths: [] });

const ANTHROPIC_FIXES: Partial<Record<string, string>> = {
  authentication_error: "Check the API key: the tenant's ANTHROPIC_API_KEY secret, or else the deployment's.",
  billing_error: "Check the billing details of the Anthropic account.",
  permission_error:
    "The API key may not use this model. Change `model` in the team file, or the key. A key of a whole organization also needs ANTHROPIC_WORKSPACE_ID.",
  not_found_error: "Check `model` in the team file, and ANTHROPIC_BASE_URL.",
  forbidden:
    "Anthropic refuses calls from some regions, and this member's Durable Object may be in one. Set the deployment's LOCATION_HINT, such as to wnam, and make the team again, since objects never move.",
};

export function classify(error: unknown, origin: Origin): ModelFailure {
  const source = sourceOf(origin);
  const cause = error instanceof APIError ? error.cause : error;
  if (cause instanceof Refusal) {
    return { kind: "fatal", message: `${source} was not called. ${cause.message}` };
  }
  if (cause instanceof MalformedResponse) {
    const message = `${source} did not answer as the Messages API does: ${cause.message}. ${fixFor(null, origin)}`;
    return { kind: "fatal", message };
  }
  if (error instanceof APIError && (error.status !== undefined || error.type !== null)) {
    return classifyAnswer(error, { ...origin, requestId: error.requestID ?? origin.requestId });
  }
  const message = `${source} could not be reached, or broke off${requestOf(origin)}: ${messageOf(cause ?? error)}`;
  return { kind: "transient", message: asSentence(message) };
}

/** The failure of a stream that ended, with no error, before its last event. */
export function cutShort(origin: Origin): ModelFailure {
  const message = `${sourceOf(origin)} ended its response before it was complete${requestOf(origin)}.`;
  return { kind: "transient", message };
}

function classifyAnswer(error: APIError, origin: Origin): ModelFailure {
  const { status } = error;
  const [type, code] = [error.type ?? "", error.errorCode ?? ""];
  const said = clip(error.apiMessage ?? error.message, QUOTED_CHARACTERS);
  const label = [status, type].filter(Boolean).join(" ");
  const message = asSentence(`${sourceOf(origin)} answered ${label}${requestOf(origin)}: ${said}`);
  const fatal = (fix: string): ModelFailure => ({ kind: "fatal", message: `${message} ${fix}` });

  if (SPEND_LIMIT_CODES.includes(code))
    return fatal("Raise the spend limit or add credit in the Anthropic Console.");
  if (status === 413 || TOO_LONG_CODES.includes(code) || TOO_LONG_TYPES.includes(type))
    return { kind: "too_long", message };
  if (
    status === undefined ? RETRIED_TYPES.includes(type) : RETRIED_STATUSES.includes(status) || status >= 500
  )
    return {
      kind: "transient",
      message,
      retryAfterMs: retryAfterMs(error.headers),
      ...((status === 429 || type === "rate_limit_error") && { isRateLimit: true }),
    };
  if (status !== 400 && type !== "invalid_request_error") return fatal(fixFor(error, origin));
  if (MEDIA_CODES.includes(code))
    return { kind: "bad_history", message, paths: Details.parse(error.details).paths };
  if (TOO_LONG_WORDING.test(said)) return { kind: "too_long", message };

  const [path] = HISTORY_PATH.exec(said) ?? [];
  if (path) return { kind: "bad_history", message, paths: [path] };
  const fix = origin.provider
    ? "If the endpoint lacks a feature, list that under the provider's `without`."
    : "Check the team file's model settings and tools.";
  return CONFIG_PATH.test(said) ? fatal(fix) : { kind: "rejected", message: `${message} ${fix}` };
}

function fixFor(error: APIError | null, { provider }: Origin): string {
  if (provider) return "Check that provider's `url` and `api_key` in the team file, and the model's name.";
  // A 403 that lacks the API's own type comes from in front of it, where regions are refused.
  const type = error?.status === 403 && error.type !== "permission_error" ? "forbidden" : error?.type;
  return ANTHROPIC_FIXES[type ?? ""] ?? "Check ANTHROPIC_BASE_URL and the key.";
}

function sourceOf({ provider }: Origin): string {
  return provider ? `The provider ${provider}` : "The Anthropic API";
}

/** Names the request in a message, since Anthropic's support asks for its id. */
function requestOf({ requestId }: Origin): string {
  return requestId ? ` (request ${clip(requestId, 100)})` : "";
}

function asSentence(text: string): string {
  return text.replace(/\.?$/, ".");
}
