import { type RestartCause, restartTexts } from "../loop/compaction.ts";
import { todoSection } from "../loop/dynamic.ts";
import { estimateTokens, textBlock } from "../loop/history.ts";
import type { CompactSummary } from "../records/messages.ts";
import type { ActiveQuery } from "./active-query.ts";
import { NOTHING_TOLD } from "./state.ts";

const WHY_LOST: Record<RestartCause, string> = {
  threshold: "its context was full, and no summary of it could be made",
  requested: "it asked for a compaction, and no summary could be made",
  overflow: "its context was too long for the model, and no summary of it could be made",
  broken: "the model's API rejected its context",
  refusals: "the model kept refusing its context",
};

export interface Restart {
  cause: RestartCause;
  summary: CompactSummary | null;
  /** Whether nothing that the old context said may be carried over, since any of it may be what is rejected. */
  isBare?: boolean;
}

/**
 * Restarts the live context, on trial, from a summary and from what code knows for certain. The roster, board,
 * requests and memory follow with the next call, as the new context has been told nothing. Call within `commit`.
 */
export function restartContext(
  { member, query, assignment }: ActiveQuery,
  { cause, summary, isBare = false }: Restart,
): void {
  const { state, transcript, told, prompt, trial } = member;
  const { plan, loaded_skills } = state.context;
  const skills = `You had loaded these skills. Load them again if you still need them: ${loaded_skills.join(", ")}.`;
  const earlierSummary = isBare ? null : told.value.summary;
  const texts = restartTexts({
    cause,
    summary,
    earlierSummary,
    messages: isBare ? [] : transcript.shown,
    facts: [todoSection(plan), loaded_skills.length > 0 ? skills : ""],
    mail: member.inbox.alreadyRead(query.job_id),
    now: Date.now(),
  });
  const lost =
    isBare || transcript.lastResponse ? "its memory of earlier work" : "any attachments and older mail";
  const loss = `${assignment.profile.name} lost ${lost}, because ${WHY_LOST[cause]}. Its transcript is kept.`;
  const tokens_before = state.live.tokens;

  trial.begin();
  transcript.restart();
  transcript.append("user", texts.map(textBlock), query.job_id);
  state.live.floor_tokens = state.live.tokens + estimateTokens(prompt.value);
  prompt.set(null);
  told.set({ ...NOTHING_TOLD, summary: summary ?? earlierSummary });
  trial.noteRestart({
    event: { cause, summarized: summary !== null, tokens_before, first_seq: state.live.first_seq },
    is_bare: isBare,
    loss: summary ? null : loss,
  });
}
