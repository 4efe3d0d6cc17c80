import { type HookHost, runHooks } from "../../loop/hooks.ts";
import { type Authority, accessFor, decide } from "../../permissions/decide.ts";
import { workspaceOf } from "../../platform/calls.ts";
import type { Env } from "../../platform/env.ts";
import { agentSpanKey } from "../../platform/trace-context.ts";
import type { Emit, LiveEventData } from "../../records/event-types.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { HUMAN } from "../../records/names.ts";
import type { WorkspaceAccess } from "../../records/permissions.ts";
import type { RunWaiter } from "../../records/rpc/runners.ts";
import type { Assignment } from "../../records/rpc/teammate.ts";
import type { Secrets } from "../../records/secrets.ts";
import type { HookEvent, HookKind } from "../../records/team-file/hooks.ts";
import type { MemberContext } from "../../records/tools.ts";
import { Refusal } from "../../util/errors.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import type { TeamLink, ToolDispatchMap, ToolUseContext } from "../tool.ts";
import { mayUse } from "./allowed.ts";
import { callContext, contextHeaders } from "./headers.ts";
import type { SiteHook } from "./hooks.ts";

/** Where calls are made from: one member, working on one job. */
export interface CallSite {
  env: Env;
  identity: TeamIdentity;
  assignment: Assignment;
  secrets: Secrets;
  tools: ToolDispatchMap;
  hooks: SiteHook[];
  signal: AbortSignal;
  /** Asked for at each decision, because new deny rules apply at once. */
  authority(): Authority;
  member(): MemberContext;
  teamLink(callId: string): TeamLink;
  storeOutput(id: string, text: string): Promise<void>;
  emit: Emit;
  /** Tells Team that a call is about to take effect, so that the job is warned if it is cut short. */
  noteBegun(call: Pick<CallOrigin, "id" | "name">): void;
  charge(callId: string, item: string, usd: number): void;
  progress(data: LiveEventData["tool.progress"]): void;
}

/** One call, as the runtime that makes it knows it. */
export interface CallOrigin {
  id: string;
  name: string;
  detached: boolean;
  approver: string | null;
  waiter?: RunWaiter | undefined;
  /** Stores that the call has begun, so that it is not run again after a crash. */
  cannotRepeat(): void;
}

export function toolUseContext(
  site: CallSite,
  call: CallOrigin,
  { intent, access, pinned }: Pick<ToolUseContext, "intent" | "access" | "pinned">,
): ToolUseContext {
  const { env, identity, secrets, signal, assignment } = site;
  const { config, profile, job } = assignment;
  const about = callContext(identity, assignment, call);
  return {
    env,
    identity,
    config,
    profile,
    job,
    secrets,
    signal,
    intent,
    access,
    pinned,
    member: site.member(),
    team: site.teamLink(call.id),
    get workspace() {
      return workspaceOf(env, identity);
    },
    callId: call.id,
    detached: call.detached,
    waiter: call.waiter,
    call: about,
    headers: contextHeaders(about),
    cannotRepeat() {
      site.noteBegun(call);
      call.cannotRepeat();
    },
    emit: site.emit,
    charge: (item, usd) => site.charge(call.id, item, usd),
    progress: (text) => site.progress({ call_id: call.id, tool: call.name, text: secrets.redact(text) }),
    accessOf: (lineage, command) => shellAccess(site, lineage, command),
    async confirmCompletion(task, result) {
      const { decision, reason } = await fireHooks(site, call, "task_completed", { input: task, result });
      if (decision) throw new Refusal("forbidden", `A hook refused the completion: ${reason}`);
    },
  };
}

/** Runs the team's hooks for one event. `about.id` keeps the Idempotency-Key the same if the event is sent again. */
export function fireHooks(
  site: CallSite,
  about: Pick<CallOrigin, "id" | "approver">,
  kind: HookKind,
  fields: Partial<HookEvent>,
): ReturnType<typeof runHooks> {
  const { profile, job } = site.assignment;
  const host: HookHost = {
    hooks: site.hooks,
    callId: about.id,
    isPrivate: site.tools.get(fields.tool_name ?? "")?.private,
    emit: site.emit,
    ask: (index, event) =>
      site.hooks[index]?.ask(
        event,
        callContext(site.identity, site.assignment, {
          ...about,
          id: `${about.id}.${kind}.${index}`,
          span: agentSpanKey(job.id, profile.name),
        }),
      ) ?? {},
  };
  const blank = { tool_name: null, input: null, error: null, duration_ms: null };
  const result = typeof fields.result === "string" ? clip(fields.result, INPUT_LIMITS.messageBytes) : null;
  return runHooks(host, { kind, ...blank, ...fields, result, member: profile.name, job: job.id });
}

/** The access of a task's check, which runs under the rules of its author, `lineage`. Throws if they may not run it. */
function shellAccess(site: CallSite, lineage: string[], command: string): WorkspaceAccess {
  const holder = site.authority();
  // Any key that may write can make a task, so a person's check is also bound by the rules that name its holder.
  const isByPerson = lineage.every((name) => name === HUMAN);
  const authority: Authority = {
    ...holder,
    lineage: isByPerson ? [...lineage, ...holder.lineage] : lineage,
    gate: null,
  };
  const traits = { effect: "shell", repeatable: false, command } as const;
  const attempt = { tool: "bash", input: { command }, traits };
  const { behavior, reason } = decide(authority, attempt);
  if (behavior !== "allow")
    throw new Refusal(
      "forbidden",
      `${isByPerson ? "You" : "Its author"} may not run that command. ${reason}`,
    );
  if (!mayUse(site.assignment.config, lineage, "bash"))
    throw new Refusal("forbidden", "Its author has no shell.");
  return { ...accessFor(authority, attempt, false), may_push: false };
}
