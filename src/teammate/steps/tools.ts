import { nextBatch } from "../../loop/batches.ts";
import { resultBlock } from "../../loop/history.ts";
import type { Outcome } from "../../loop/query.ts";
import { CallSuspended } from "../../records/rpc/runners.ts";
import type { ToolCall, ToolOutput, TrackedTool } from "../../records/tools.ts";
import type { CallSite } from "../../tools/pipeline/call-site.ts";
import { hasHooks } from "../../tools/pipeline/hooks.ts";
import {
  type AskedCall,
  type CallResult,
  interruptedCall,
  review,
  runCall,
  traitsOf,
} from "../../tools/pipeline/pipeline.ts";
import { INTERRUPTED } from "../../tools/pipeline/results.ts";
import { Unreachable } from "../../util/errors.ts";
import { isJsonObject } from "../../util/json.ts";
import { LOOP_LIMITS } from "../../util/limits.ts";
import { oneLine } from "../../util/text.ts";
import type { ActiveQuery } from "../active-query.ts";
import type { Member } from "../member.ts";
import { applyModifiers } from "../site.ts";
import type { Query } from "../state.ts";

/** One response's results may hold this much in images and PDFs. */
const MEDIA_CHARACTERS = LOOP_LIMITS.contextCharacters / 2;

/** Runs the next batch of the latest response's calls. Once all have results, those join the history together. */
export async function runTools(active: ActiveQuery): Promise<Outcome> {
  const { member, query } = active;
  const site = await active.site();
  const calls = withInputs(member, query);
  const hasCollected = await collectDeferred(active, site, calls);
  const batch = nextBatch(calls, (call) => isConcurrent(site, call));
  const suspended = batch.calls.length > 0 ? await runBatch(active, site, batch.calls) : [];
  if (query.calls.some((call) => call.result === null)) {
    // A subagent or a runner that reported during the batch or a hook is found by one more pass.
    const hasNews = hasCollected || suspended.some((id) => member.runnerCalls.hasNews(id));
    query.is_waiting = batch.calls.length === suspended.length && !hasNews;
    return { type: "calls_remain" };
  }
  const compaction = query.calls
    .flatMap((call) => call.context_modifiers)
    .findLast(({ type }) => type === "compact");
  if (compaction?.type === "compact") query.compaction_focus = compaction.focus;
  answerCalls(member, query, "");
  return { type: "calls_answered", wants_compaction: compaction !== undefined };
}

/** Gives every call of the latest response its result, as the API demands. `whyNot` explains those that have none. */
export function answerCalls(member: Member, query: Query, whyNot: string): void {
  if (query.calls.length === 0) return;
  const blocks = query.calls.map(({ tool_use_id, status, admitted, result }) => {
    const text =
      status === "queued" && !admitted ? `No result: ${whyNot}` : `Its outcome is unknown: ${whyNot}`;
    return resultBlock(result ?? { tool_use_id, text, media: [], is_error: true });
  });
  member.transcript.append("user", blocks, query.job_id);
  for (const { id } of query.calls.splice(0)) member.runnerCalls.release(id);
}

function withInputs(member: Member, query: Query): ToolCall[] {
  const inputs = (member.transcript.lastResponse?.content ?? []).flatMap((block) =>
    block.type === "tool_use" ? [block.input] : [],
  );
  return query.calls.map((tracked, index) => {
    const input = inputs[index];
    return { tracked, input: isJsonObject(input) ? input : {} };
  });
}

function isConcurrent(site: CallSite, { tracked, input }: ToolCall): boolean {
  const traits = traitsOf(site, tracked.name, input);
  return traits?.concurrent ?? traits?.effect === "read";
}

/** Returns the ids of the calls that are suspended until a runner has news. */
async function runBatch(active: ActiveQuery, site: CallSite, calls: ToolCall[]): Promise<string[]> {
  const { member, query } = active;
  const summary = calls.map(({ tracked, input }) => describe(tracked.name, input.intent)).join("; ");
  active.show({ kind: "tool", id: calls[0]?.tracked.id ?? "", summary: site.secrets.redact(summary) });
  const outcomes = await active.unlessAbandoned(
    Promise.allSettled(calls.map((call) => runOne(active, site, call))),
  );
  const suspended: string[] = [];
  for (const [index, { tracked }] of calls.entries()) {
    const outcome = outcomes[index];
    if (outcome?.status === "fulfilled") {
      recordResult(query, tracked, outcome.value);
      applyModifiers(member, tracked.context_modifiers);
      member.runnerCalls.release(tracked.id);
      continue;
    }
    if (!(outcome?.reason instanceof CallSuspended)) throw outcome?.reason;
    const pool = outcome.reason.awaitedPool;
    if (pool !== null) active.show({ kind: "runner", id: tracked.id, pool });
    suspended.push(tracked.id);
  }
  return suspended;
}

function describe(tool: string, intent: unknown): string {
  return typeof intent === "string" ? `${tool} (${oneLine(intent, 200)})` : tool;
}

async function runOne(
  active: ActiveQuery,
  site: CallSite,
  { tracked, input }: ToolCall,
): Promise<CallResult> {
  const { id, name } = tracked;
  const hasBegun = (): boolean => tracked.status === "running";
  try {
    if (!hasBegun()) return await runCall(site, asked(active, tracked), input);
  } catch (error) {
    if (!(error instanceof Unreachable && hasBegun())) throw error;
  }
  site.emit("tool.finished", interruptedCall(id, name));
  return INTERRUPTED;
}

function asked({ member, query, assignment }: ActiveQuery, tracked: TrackedTool): AskedCall {
  const { id, name, admitted } = tracked;
  return {
    id,
    name,
    admitted,
    detached: false,
    approver: null,
    waiter: member.runnerCalls.waiter(id),
    followsHeld: query.calls.some((call) => call.status === "held"),
    admit(admission) {
      tracked.admitted = admission;
      // Without hooks, asking again would give the same answer, so this can wait for the next commit.
      if (hasHooks(member.env, assignment.config)) member.commit();
    },
    cannotRepeat() {
      tracked.status = "running";
      member.commit();
    },
  };
}

function recordResult(query: Query, tracked: TrackedTool, result: CallResult): void {
  if (result.deferred) {
    tracked.status = "deferred";
    return;
  }
  const { text, media = [], is_error = false, modifiers = [] } = withinMediaLimit(query, result);
  tracked.status = result.held ? "held" : "done";
  tracked.result = { tool_use_id: tracked.tool_use_id, text, media, is_error };
  tracked.context_modifiers = modifiers;
  tracked.admitted = null;
}

function withinMediaLimit({ calls }: Query, output: ToolOutput): ToolOutput {
  if (!output.media?.length) return output;
  const earlier = calls.flatMap((call) => call.result?.media ?? []);
  if (earlier.length === 0 || JSON.stringify([earlier, output.media]).length <= MEDIA_CHARACTERS)
    return output;
  return {
    ...output,
    media: [],
    text: `${output.text}\nNot shown: this response has read too many images. Ask again.`,
  };
}

/** Takes the reports of subagents that have ended as the results of their calls. Returns whether there were any. */
async function collectDeferred(active: ActiveQuery, site: CallSite, calls: ToolCall[]): Promise<boolean> {
  const { member, query } = active;
  let hasCollected = false;
  for (const { tracked, input } of calls) {
    const answer = tracked.status === "deferred" ? member.inbox.answerTo(tracked.id) : undefined;
    if (!answer) continue;
    const askedAt = Date.parse(member.transcript.lastResponse?.at ?? "");
    const report = { text: answer.content, is_error: answer.notification?.failed };
    const event = {
      tool_name: tracked.name,
      input: tracked.admitted?.rewritten ?? input,
      duration_ms: Math.max(0, answer.timestamp - askedAt),
    };
    const result = await active.unlessAbandoned(
      review(site, { id: tracked.id, approver: null }, report, event),
    );
    member.commit(() => {
      recordResult(query, tracked, result);
      member.consume([answer]);
    });
    hasCollected = true;
  }
  return hasCollected;
}
