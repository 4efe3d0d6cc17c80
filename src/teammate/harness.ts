import { resultBlock } from "../loop/history.ts";
import type { Transition } from "../loop/transitions.ts";
import { plainPart } from "../mcp/schemas.ts";
import { type RecordedTool, readResult } from "../records/recording.ts";
import { type Cue, HARNESS_ORIGIN, type Harness, type Position } from "../records/rpc/harness.ts";
import type { TaskToComplete } from "../records/rpc/teammate.ts";
import { type CallTraits, READS, type TrackedTool } from "../records/tools.ts";
import { mayUse } from "../tools/pipeline/allowed.ts";
import type { CallSite } from "../tools/pipeline/call-site.ts";
import { failure } from "../tools/pipeline/results.ts";
import { invalidInput, type PreparedCall, type Tool } from "../tools/tool.ts";
import { mismatches } from "../util/json-schema.ts";
import type { ActiveQuery } from "./active-query.ts";
import type { Member } from "./member.ts";

/**
 * A member's side of `kumi replay` and `kumi eval`. The harness may answer its tool calls, and in a replay
 * it also says when each step is taken. Unless `HARNESS` is set, both functions here change nothing.
 */

/** How often a replay looks for the mail that a cue names. That has been sent already, so the wait is short. */
const MAIL_POLL_MS = 2;

type Asked<Method extends keyof Harness> = Parameters<Harness[Method]>[0];
type Answer<Method extends keyof Harness> = Awaited<ReturnType<Harness[Method]>>;

async function ask<Method extends keyof Harness>(
  method: Method,
  request: Asked<Method>,
): Promise<Answer<Method>> {
  const response = await fetch(`${HARNESS_ORIGIN}/${method}`, {
    method: "POST",
    body: JSON.stringify(request),
  });
  if (!response.ok) throw new Error(`The harness answered HTTP ${response.status}: ${await response.text()}`);
  return response.json<Answer<Method>>();
}

/** Gives a member what it knew before the recorded job, and routes its calls past the harness. */
export async function harnessSite(member: Member, site: CallSite): Promise<CallSite> {
  if (!member.env.HARNESS) return site;
  const { config, profile } = site.assignment;
  const {
    history,
    tools: recorded,
    intercepted,
    skips_checks,
  } = await ask("setUp", { member: profile.name });
  if (member.transcript.nextSeq === 1) {
    for (const { role, content } of history) member.transcript.append(role, content, "");
  }
  const standIns = recorded.filter(({ name }) => mayUse(config, profile.lineage, name)).map(standInFor);
  const tools = [...site.tools.values(), ...standIns].map((tool) => {
    const isAlwaysAsked = tool.route.source !== "native" || intercepted.includes(tool.name);
    return [tool.name, intercept(tool, isAlwaysAsked)] as const;
  });
  const teamLink: CallSite["teamLink"] = (callId) => {
    const link = site.teamLink(callId);
    return skips_checks
      ? { ...link, taskToComplete: async (id) => withoutCheck(await link.taskToComplete(id)) }
      : link;
  };
  return { ...site, teamLink, tools: new Map(tools) };
}

function withoutCheck(task: TaskToComplete | null): TaskToComplete | null {
  return task && { ...task, check: null };
}

/** Lets the harness answer a tool's calls. Validation, hooks and rules still see the real tool. */
function intercept(tool: Tool, isAlwaysAsked: boolean): Tool {
  const prepare: Tool["prepare"] = (input, config) => {
    const prepared = tool.prepare(input, config);
    if (!prepared.ok) return prepared;
    const call = prepared.value;
    const run: PreparedCall["run"] = async (context) => {
      const { profile, callId, detached, signal } = context;
      if (!isAlwaysAsked && !detached) return call.run(context);
      const output = await ask("answerCall", {
        member: profile.name,
        call_id: callId,
        tool: tool.name,
        input,
        source: tool.route.source,
        destination: call.traits.destination,
        detached,
      });
      signal.throwIfAborted();
      return output ?? call.run(context);
    };
    // What a push would send cannot be looked up in a repository whose clone was only replayed.
    const pin: PreparedCall["pin"] = async (context) =>
      isAlwaysAsked && context.env.HARNESS === "replay" ? null : ((await call.pin?.(context)) ?? null);
    return { ok: true, value: { ...call, run, pin } };
  };
  return { ...tool, prepare };
}

/** An MCP server's tool, with no server behind it. */
function standInFor({ is_read_only, asks, destination, ...spec }: RecordedTool): Tool {
  const traits: CallTraits = is_read_only ? READS : { effect: "change", repeatable: false, asks };
  return {
    ...spec,
    essential: false,
    offered: () => true,
    prepare(input) {
      const faults = mismatches(plainPart(spec.input_schema), input);
      if (faults.length > 0) return invalidInput(faults);
      const run = async () => failure("Failed: the recording has no answer to this call.");
      return { ok: true, value: { traits: { ...traits, destination }, run } };
    },
  };
}

/** The calls that each query's last step worked on. They are reported with its next request, to save one. */
const lastCalls = new WeakMap<ActiveQuery, TrackedTool[]>();

const cuesGivenAhead = new WeakMap<ActiveQuery, Cue>();

/** Takes a step of the loop. In a replay it first waits for its turn, and reads only the mail that it is told to. */
export function onCue(active: ActiveQuery, step: () => Promise<Transition>): Promise<Transition> {
  return active.member.env.HARNESS === "replay" ? stepOnCue(active, step) : step();
}

async function stepOnCue(active: ActiveQuery, step: () => Promise<Transition>): Promise<Transition> {
  const { member, query } = active;
  // A member learns its name with its first permit, but the mail that starts its query has it.
  const name = member.assignment.value?.profile.name ?? member.inbox.unread(query.job_id)[0]?.to ?? "";
  const report = (phase: string | null, is_over: boolean): Promise<Cue | null> => {
    const calls = (query.calls.length > 0 ? query.calls : (lastCalls.get(active) ?? [])).map(callReport);
    return ask("awaitCue", { member: name, query_id: query.id, phase, is_over, calls });
  };
  if (!lastCalls.has(active)) {
    lastCalls.set(active, []);
    // A query can also be abandoned between two steps. If the harness has gone, nobody needs to know.
    active.signal.addEventListener("abort", () => void report(null, true).catch(() => {}));
  }
  try {
    const awaitCue = (): Promise<Cue | null> => active.unlessAbandoned(report(query.state.phase.name, false));
    let cue = cuesGivenAhead.get(active) ?? (await awaitCue());
    cuesGivenAhead.delete(active);
    if (cue?.is_start) {
      await active.permit();
      cue = await awaitCue();
    }
    if (!cue) throw new Error("The replay is over.");
    lastCalls.set(active, [...query.calls]);
    await awaitMail(active, cue.mail);
    const next = await step();
    active.signal.throwIfAborted();
    if (cue.for_calls && next.state?.phase.name === "run_tools") cuesGivenAhead.set(active, cue.for_calls);
    if (cue.flush) await member.journal.exchange((team, journal) => team.record(journal));
    if (!next.state || query.is_waiting) await report(null, !next.state);
    return next;
  } catch (error) {
    if (!active.signal.aborted) await report(null, true);
    throw error;
  } finally {
    member.inbox.only = null;
  }
}

async function awaitMail(active: ActiveQuery, ids: string[] | null): Promise<void> {
  if (ids === null) return;
  const { inbox } = active.member;
  inbox.only = new Set(ids);
  while (inbox.unread(active.query.job_id).length < ids.length)
    await active.unlessAbandoned(scheduler.wait(MAIL_POLL_MS));
}

/** Describes a call for the harness. Its result is in the transcript's form, since that is what a recording holds. */
function callReport({ id, status, result }: TrackedTool): Position["calls"][number] {
  return { id, status, result: result && readResult(resultBlock({ ...result, media: [] })) };
}
