import {
  parseSummary,
  planSummary,
  summaryRequest,
  transcriptAsText,
  USABLE_WINDOW,
} from "../../loop/compaction.ts";
import { estimateTokens, textBlock, wellFormed } from "../../loop/history.ts";
import type { PhaseNamed } from "../../loop/loop.ts";
import type { FrozenPrompt } from "../../loop/prompt.ts";
import type { Outcome, SummaryFault } from "../../loop/query.ts";
import type { ModelFailure } from "../../model/failures.ts";
import type { CompactSummary } from "../../records/messages.ts";
import { LOOP_LIMITS } from "../../util/limits.ts";
import type { ActiveQuery } from "../active-query.ts";
import { restartContext } from "../restart.ts";
import { type Call, historyFor, makeCall } from "./model-call.ts";

/** A context that fills more of the window than this leaves no room for a summary after it. */
const SUMMARIZABLE_WINDOW = 0.9;

const FAULTS: Partial<Record<ModelFailure["kind"], SummaryFault>> = {
  too_long: "too_long",
  bad_history: "rejected",
  rejected: "rejected",
};

/** Whether the context should be compacted before the next call. */
export function isContextFull(active: ActiveQuery): boolean {
  const { transcript, state } = active.member;
  if (!transcript.lastResponse) return false;
  const wanted = active.assignment.config.limits.compact_at_tokens;
  // With a threshold near the size that compaction leaves, every step would compact again.
  return state.live.tokens >= Math.max(wanted, state.live.floor_tokens + wanted / 2) || mustShrink(active);
}

function mustShrink({ member: { state, transcript }, model }: ActiveQuery): boolean {
  const isWindowFull = state.live.tokens >= model.contextTokens * USABLE_WINDOW;
  return isWindowFull || transcript.characters > LOOP_LIMITS.contextCharacters;
}

/** Makes one request for a summary, and restarts the context once it has one or has run out of ways to ask. */
export async function compact(active: ActiveQuery, phase: PhaseNamed<"compact">): Promise<Outcome> {
  const { member, query, model } = active;
  const { cause, faults = [] } = phase;
  const prompt = member.prompt.value;
  const isChoice = cause === "threshold" || cause === "requested";
  const fitsWhole = isChoice && member.state.live.tokens < model.contextTokens * SUMMARIZABLE_WINDOW;
  const plan = planSummary(fitsWhole, faults);
  let summary: CompactSummary | null = null;
  if (prompt && plan && member.transcript.lastResponse) {
    const permit = await active.permit();
    if (!permit) return { type: "in_line" };
    const request = plan.form === "whole" ? asWhole(active, prompt) : asText(active, prompt, plan.halvings);
    const { reading, failure } = await makeCall(active, { purpose: "summary", permit, ...request });
    summary = reading ? parseSummary(reading.text) : null;
    const fault = failure ? FAULTS[failure.kind] : reading.ending === "refusal" ? "rejected" : "unusable";
    // An outage or a bad key is no reason to give up a history.
    if (failure && !fault) return { type: "model_failed", failure };
    if (!summary && fault) return { type: "summary_needed", cause, faults: [...faults, fault] };
  }

  const canWait = isChoice && !mustShrink(active) && faults.length > 0 && faults.at(-1) !== "unusable";
  member.commit(() => {
    if (summary || !canWait) restartContext(active, { cause, summary });
    else putOff(active, cause === "requested");
    // A summary of a context that was full needs no trial.
    if (summary && isChoice) member.trial.confirm(query.job_id);
    query.compaction_focus = null;
    // A crash before this step is stored must not compact a second time.
    query.state = { ...query.state, phase: { name: "call_model" } };
  });
  return { type: "history_changed" };
}

/** Keeps a context that the API would not summarize, and that still fits, until it has grown some more. */
function putOff({ member, query }: ActiveQuery, wasRequested: boolean): void {
  member.state.live.floor_tokens = member.state.live.tokens;
  if (wasRequested)
    member.tell(query.job_id, "No summary could be made, so your context is unchanged. Carry on.");
}

type SummaryCall = Pick<Call, "prompt" | "messages" | "tokens">;

/** Asks for a summary at the end of the history as it is, so that the history is read from the prompt cache. */
function asWhole(active: ActiveQuery, prompt: FrozenPrompt): SummaryCall {
  const request = wellFormed([textBlock(summaryRequest(active.query.compaction_focus))]);
  const tokens = active.member.state.live.tokens + estimateTokens(request);
  return { prompt, messages: historyFor(active, request), tokens };
}

function asText(
  { member, query, model }: ActiveQuery,
  { blocks }: FrozenPrompt,
  halvings: number,
): SummaryCall {
  const room = model.contextTokens * USABLE_WINDOW - estimateTokens(blocks);
  const texts = [
    transcriptAsText(member.transcript.shown, room, halvings),
    summaryRequest(query.compaction_focus),
  ];
  const content = wellFormed(texts.map(textBlock));
  return {
    prompt: { blocks, tools: [] },
    messages: [{ role: "user", content }],
    tokens: estimateTokens([blocks, content]),
  };
}
