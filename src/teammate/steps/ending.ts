import type { PhaseNamed } from "../../loop/loop.ts";
import type { Outcome } from "../../loop/query.ts";
import { hasHooks } from "../../tools/pipeline/hooks.ts";
import type { ActiveQuery } from "../active-query.ts";
import { answerCalls } from "./tools.ts";

const NOT_DELIVERED =
  "Your closing text has not been delivered. Any new one replaces it, so make that complete on its own.";

/** The model has stopped. Mail of its job keeps it going; so does a stop hook, but only once in a query. */
export async function checkStop(active: ActiveQuery): Promise<Outcome> {
  const { member, query } = active;
  const hasTurnsLeft = query.state.turn_count < (active.params.max_turns ?? Infinity);
  if (hasTurnsLeft && member.inbox.unread(query.job_id).length > 0) {
    if (query.closing_text !== "") {
      member.journal.record({ type: "said", job_id: query.job_id, text: query.closing_text });
      Object.assign(query, { closing_text: "", earlier_text: undefined, stale_text: undefined });
    }
    return { type: "mail_waiting" };
  }
  if (query.state.stop_hook_active || !hasHooks(member.env, active.assignment.config, "stop"))
    return { type: "may_close" };
  const site = await active.site();
  const id = `${query.id}.${query.state.turn_count}`;
  const hooks = await active.askHooks("stop", id, { result: query.closing_text });
  if (hooks.decision !== "block") return { type: "may_close" };
  refuseEnding(
    active,
    site.secrets.redact([`A hook refused your ending: ${hooks.reason}`, ...hooks.context].join("\n")),
  );
  return { type: "ending_refused", by: "hook" };
}

/** Asks Team to accept the ending. Team refuses it if the member has left something undone. */
export async function close(active: ActiveQuery, phase: PhaseNamed<"close">): Promise<Outcome> {
  const { member, query } = active;
  const { error } = phase;
  active.returnPermit();
  answerCalls(member, query, error?.message ?? "");
  // Mail that a failed query never got to read would only start the same failure again.
  if (error && !query.has_started) member.commit(() => member.consume(member.inbox.unread(query.job_id)));
  const request = {
    id: `${query.id}.${query.state.turn_count}.${error?.code ?? "end"}`,
    job_id: query.job_id,
    operation: {
      type: "end_query",
      query_id: query.id,
      text: query.closing_text + query.unfinished_text,
      earlier_text: query.earlier_text,
      stale_text: query.stale_text,
      error,
    } as const,
  };
  const verdict = await active.unlessAbandoned(
    member.journal.exchange((team, journal) => team.operate(journal, request)),
  );
  if (!verdict.ok && verdict.error.code === "conflict") {
    refuseEnding(active, verdict.error.message);
    return { type: "ending_refused", by: "team" };
  }
  recordEnding(active, phase);
  return { type: "closed" };
}

function refuseEnding({ member, query }: ActiveQuery, why: string): void {
  member.tell(query.job_id, query.closing_text === "" ? why : `${why}\n${NOT_DELIVERED}`);
}

/**
 * Notes in the member's history how its query ended. It is also called when Team aborts a failed job before it has
 * answered the ending.
 */
export function recordEnding(
  { member, query }: ActiveQuery,
  { error, was_rejected }: PhaseNamed<"close">,
): void {
  member.state.rejections = was_rejected ? member.state.rejections + 1 : 0;
  if (error && query.has_started) {
    member.tell(
      query.job_id,
      `Your work on job ${query.job_id} ended unfinished. ${error.message} Do not resume it unasked.`,
    );
  }
}
