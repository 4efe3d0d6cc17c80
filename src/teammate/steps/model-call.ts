import { normalize } from "../../loop/history.ts";
import { type Reading, readResponse } from "../../loop/responses.ts";
import type { Model } from "../../model/catalog.ts";
import { sendRequest } from "../../model/client.ts";
import { costOf, costOfLostCall, type ReportedUsage } from "../../model/cost.ts";
import { type Endpoint, endpointOf } from "../../model/endpoint.ts";
import type { ModelFailure } from "../../model/failures.ts";
import { buildRequest, type Question } from "../../model/request.ts";
import type { ContentBlock, NormalizedMessage } from "../../records/messages.ts";
import type { CallSite } from "../../tools/pipeline/call-site.ts";
import { Refusal } from "../../util/errors.ts";
import { numeral } from "../../util/text.ts";
import type { ActiveQuery, GrantedPermit } from "../active-query.ts";
import { LiveText } from "../live.ts";

/** A provider is not called with less of its window free than this, since a response could hardly begin. */
const LEAST_OUTPUT_TOKENS = 256;

export interface Call extends Pick<Question, "prompt" | "messages" | "tokens"> {
  purpose: "turn" | "summary";
  permit: GrantedPermit;
}

export type ModelCallResult =
  | { reading: Reading; usage: ReportedUsage | null; failure?: undefined }
  | { failure: ModelFailure; reading?: undefined };

/** The member's history as its next call is to send it, followed by `request` if there is one. */
export function historyFor(
  { member, model, query }: ActiveQuery,
  request?: ContentBlock[],
): NormalizedMessage[] {
  const { transcript, state } = member;
  // Thinking is signed by the endpoint that wrote it, and no other can check it.
  const { provider } = model;
  const endpoint = provider ? JSON.stringify([provider.name, provider.url, provider.without]) : undefined;
  if (endpoint !== state.live.endpoint) transcript.dropThinking();
  state.live.endpoint = endpoint;
  if (!request) return normalize(transcript.live, state.live);
  const asked = {
    seq: transcript.nextSeq,
    role: "user" as const,
    content: request,
    job_id: query.job_id,
    at: "",
  };
  return normalize([...transcript.live, asked], state.live);
}

/** Spends a permit on one model call, and records what it cost even if the query is abandoned meanwhile. */
export async function makeCall(active: ActiveQuery, call: Call): Promise<ModelCallResult> {
  const { member, query, model, signal } = active;
  const { purpose, permit } = call;
  const site = await active.site();
  const endpoint = admit(site, model, call);
  if ("kind" in endpoint) return { failure: endpoint };

  const cutOffs = query.state.max_output_tokens_recovery_count;
  const request = buildRequest(model, { ...call, effort: active.params.effort, cutOffs });
  const live = purpose === "turn" ? new LiveText(member, query.job_id, permit) : null;
  const [startedAt, message_seq] = [Date.now(), member.transcript.nextSeq];
  active.spendPermit();
  active.isCalling = true;
  const result = await sendRequest(endpoint, request, { signal, onText: live?.add });
  active.isCalling = false;

  const answer: ModelCallResult = result.response
    ? { reading: readResponse(result.response), usage: result.usage }
    : { failure: { ...result.failure, message: withoutSecrets(result.failure.message, site) } };
  const text = live?.end(signal.aborted || !answer.reading?.content.length);
  // The API bills a call that was abandoned before it answered, though it never says how much.
  const unreported = signal.aborted ? costOfLostCall(model, call.tokens) : null;
  const usage = result.usage ? costOf(model, result.usage) : unreported;
  const stop_reason = result.response?.stop_reason ?? null;
  const data = { purpose, message_seq, stop_reason, duration_ms: Date.now() - startedAt };
  const rate_limited_ms = result.failure?.isRateLimit ? (result.failure.retryAfterMs ?? 0) : undefined;
  member.journal.record(
    usage
      ? { type: "usage", permit_id: permit.id, model: model.name, usage, data, text }
      : { type: "permit_unused", permit_id: permit.id, rate_limited_ms },
  );
  signal.throwIfAborted();
  return answer;
}

/** The endpoint for a call, or why it must not be made. */
function admit(site: CallSite, model: Model, { permit, tokens }: Call): Endpoint | ModelFailure {
  // Ollama cuts a prompt that is too long and says nothing, so a provider's window is kept to here.
  if (model.provider && tokens + LEAST_OUTPUT_TOKENS > model.contextTokens) {
    const message = `The prompt has about ${numeral(tokens)} tokens, and the window of ${model.name} holds ${numeral(model.contextTokens)}.`;
    return { kind: "too_long", message };
  }
  try {
    const endpoint = endpointOf(model.provider, site.env, site.secrets);
    const refusal = endpoint.isDeployments ? permit.deployment_key_refusal : undefined;
    return refusal === undefined ? endpoint : { kind: "over_budget", message: refusal };
  } catch (error) {
    if (error instanceof Refusal) return { kind: "fatal", message: error.message };
    throw error;
  }
}

function withoutSecrets(text: string, { env, secrets }: CallSite): string {
  const key = env.ANTHROPIC_API_KEY?.trim();
  return secrets.redact(key ? text.replaceAll(key, "[the deployment's key]") : text);
}
