import { applyModifier } from "../loop/batches.ts";
import type { Authority } from "../permissions/decide.ts";
import { callPart } from "../platform/calls.ts";
import type { Emit } from "../records/event-types.ts";
import type { Permissions } from "../records/permissions.ts";
import type { Assignment, PlanGate } from "../records/rpc/teammate.ts";
import type { ContextModifier, MemberContext } from "../records/tools.ts";
import { openSecrets, type SecretsAsRead } from "../store/secrets.ts";
import { shellTools } from "../tools/builtin/shell.ts";
import { toolsOf } from "../tools/list.ts";
import { mcpTools } from "../tools/mcp/tools.ts";
import type { CallSite } from "../tools/pipeline/call-site.ts";
import { hooksOf } from "../tools/pipeline/hooks.ts";
import type { TeamLink } from "../tools/tool.ts";
import { unwrap } from "../util/errors.ts";
import { harnessSite } from "./harness.ts";
import { stream } from "./live.ts";
import type { Member } from "./member.ts";
import { keepStartingState } from "./starting-state.ts";

export interface SiteOptions {
  assignment: Assignment;
  signal: AbortSignal;
  gate(): PlanGate;
  context(): MemberContext;
  /** Those that Team has handed over, which spare a read of D1. */
  secrets?: SecretsAsRead | null;
}

/** Gathers what a member's calls need in one job: its secrets, its tools, and its line to Team. */
export async function openSite(
  member: Member,
  { assignment, signal, gate, context, secrets: handed }: SiteOptions,
): Promise<CallSite> {
  const { env, identity, journal } = member;
  const { config, profile, job } = assignment;
  await keepStartingState(member, assignment);
  const secrets = await callPart("D1", () => openSecrets(env, identity, handed));
  const emit: Emit = (type, data) => {
    if (!signal.aborted) member.emit(job.id, type, secrets.redactJson(data));
  };
  const discovered = await Promise.all([
    callPart("D1", () => mcpTools({ env, identity, config, secrets, signal, emit })),
    shellTools({ env, identity, config, profile }),
  ]);
  return harnessSite(member, {
    env,
    identity,
    assignment,
    secrets,
    signal,
    emit,
    noteBegun: ({ id, name }) =>
      journal.record({ type: "call_begun", job_id: job.id, call_id: id, tool: name }),
    tools: toolsOf({ env, config, profile }, discovered.flat()),
    hooks: hooksOf({ env, secrets, signal }, config),
    authority: (): Authority => ({
      permissions: permissionsNow(member, assignment),
      lineage: profile.lineage,
      gate: gate(),
    }),
    member: context,
    teamLink: (callId) => teamLink(member, job.id, callId, signal),
    storeOutput: (id, text) => journal.ask((team) => team.storeOutput(job.id, id, text)),
    charge: (call_id, item, usd) => journal.record({ type: "charge", job_id: job.id, call_id, item, usd }),
    progress: (data) => void stream(member, { type: "tool.progress", job_id: job.id, data }),
  });
}

/** The permissions that the work began with, and whatever a newer team file forbids. */
function permissionsNow(member: Member, { version, config: { permissions } }: Assignment): Permissions {
  const latest = member.latestPermissions.value;
  if (latest === null || latest.version <= version) return permissions;
  const denials = latest.permissions.rules.filter((rule) => rule.behavior === "deny");
  const mode = latest.permissions.mode === "plan" ? "plan" : permissions.mode;
  return { mode, rules: [...denials, ...permissions.rules] };
}

function teamLink(
  { journal, identity }: Member,
  jobId: string,
  callId: string,
  signal: AbortSignal,
): TeamLink {
  return {
    async operate(operation) {
      signal.throwIfAborted();
      const request = { id: callId, job_id: jobId, operation };
      return unwrap(await journal.exchange((team, entries) => team.operate(entries, request)));
    },
    taskId: async (reference) => unwrap(await journal.ask((team) => team.taskId(jobId, reference))),
    taskToComplete: (id) => journal.ask((team) => team.taskToComplete(identity.member_id, jobId, id)),
    readOutput: async (id, offset) =>
      unwrap(await journal.ask((team) => team.readOutput(identity.member_id, id, offset))),
  };
}

export function applyModifiers(member: Member, modifiers: ContextModifier[]): void {
  const { state } = member;
  for (const modifier of modifiers) {
    state.context = applyModifier(state.context, modifier);
    if (modifier.type !== "set_plan") continue;
    state.turns_since_todos = 0;
    member.journal.record({ type: "todos", todos: modifier.plan.todos });
  }
}
