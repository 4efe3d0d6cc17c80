import { createHash } from "node:crypto";
import type { Outcome } from "../../loop/query.ts";
import { NO_REPEATS, REPEAT_LIMITS, roundsOf, withResponse } from "../../loop/repeats.ts";
import type { TrackedTool } from "../../records/tools.ts";
import { canonicalJson, isJsonObject } from "../../util/json.ts";
import type { ActiveQuery } from "../active-query.ts";
import { runTools } from "./tools.ts";

/**
 * A fingerprint is short, because it is stored at every step, and a chance match would have to recur for many rounds
 * to matter.
 */
const FINGERPRINT_CHARACTERS = 8;

/** Runs the tools. Once a response's calls are all answered, tells a member that is repeating itself, or stops it. */
export async function runToolsUnlessRepeating(active: ActiveQuery): Promise<Outcome> {
  const { member, query } = active;
  // Answering the calls empties the list.
  const calls = [...query.calls];
  const outcome = await runTools(active);
  if (outcome.type !== "calls_answered" || calls.length === 0) return outcome;

  const before = query.repeats ?? NO_REPEATS;
  query.repeats = withResponse(before, fingerprint(active, calls));
  const rounds = roundsOf(query.repeats);
  const { roundsUntilTold, roundsUntilStopped } = REPEAT_LIMITS;
  if (rounds >= roundsUntilStopped) {
    const tools = [...new Set(calls.map((call) => call.name))].join(", ");
    const message = `Stopped after making the same calls with the same results ${rounds} times running, last to ${tools}. See the transcript for what it was stuck on.`;
    return { type: "failed", error: { code: "repeating", message } };
  }
  if (rounds === roundsUntilTold && roundsOf(before) < rounds) {
    member.tell(
      query.job_id,
      `You have made the same calls ${rounds} times running, with the same results. Try something else, or say what is in your way. If you are waiting for a teammate, an approval or a background run, end your turn, and you will be woken. If this goes on for ${roundsUntilStopped} rounds, you will be stopped.`,
    );
  }
  return outcome;
}

/**
 * Hashes a response's calls and results. Ids and `intent` are left out, since they differ between calls that are
 * really the same.
 */
function fingerprint({ member }: ActiveQuery, calls: TrackedTool[]): string {
  const hash = createHash("sha1");
  for (const block of member.transcript.lastResponse?.content ?? []) {
    if (block.type !== "tool_use" || !isJsonObject(block.input)) continue;
    hash.update(canonicalJson([block.name, { ...block.input, intent: null }]));
  }
  for (const { id, result } of calls) {
    hash.update(JSON.stringify([result?.text.replaceAll(id, ""), result?.media]));
  }
  return hash.digest("hex").slice(0, FINGERPRINT_CHARACTERS);
}
