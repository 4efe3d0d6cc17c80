import type { PhaseNamed } from "../../loop/loop.ts";
import type { Outcome } from "../../loop/query.ts";
import { nextRepair } from "../../loop/repairs.ts";
import type { ActiveQuery } from "../active-query.ts";
import { restartContext } from "../restart.ts";
import { NOTHING_TOLD } from "../state.ts";

/** The API may name only one bad block at a time. After this many tries, a restart is quicker. */
const MAX_OMISSIONS = 12;

/**
 * Makes the smallest change that may get a rejected history accepted: leaves out a suspect, else restarts from a
 * summary, else restarts from nothing. All of it is on trial, and is undone if the query ends with no response.
 */
export function repair(active: ActiveQuery, { rejection }: PhaseNamed<"repair">): Outcome {
  const { member, query } = active;
  const { transcript, trial, told } = member;
  const mayOmit = !trial.restart && query.state.history_repairs <= MAX_OMISSIONS;
  const suspect = mayOmit ? nextRepair(transcript.history, rejection, query.job_id) : null;
  if (suspect) {
    member.commit(() => {
      trial.begin();
      if (suspect === "thinking") return transcript.dropThinking();
      transcript.omit(suspect, "rejected");
      if (!suspect.some(({ block }) => block.type === "text")) return;
      // Kumi's own notes may be among that text, so the member is told them again.
      told.set({ ...NOTHING_TOLD, summary: told.value.summary });
      active.briefedAt = null;
    });
    return { type: "history_changed" };
  }

  if (!trial.restart && transcript.lastResponse)
    return { type: "summary_needed", cause: "broken", faults: [] };
  const hasNothingToLose = member.state.live.first_seq === 1 && !transcript.lastResponse;
  if (hasNothingToLose || trial.restart?.is_bare) return { type: "beyond_repair", rejection };
  const cause = rejection.error.code === "refusal" ? "refusals" : "broken";
  member.commit(() => restartContext(active, { cause, summary: null, isBare: true }));
  return { type: "history_changed" };
}
