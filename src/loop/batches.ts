import type { ContextModifier, MemberContext, ToolCall, ToolExecutionBatch } from "../records/tools.ts";
import { LOOP_LIMITS } from "../util/limits.ts";

/**
 * The calls to start now: the first that has not run, with the concurrency-safe calls next to it if it is
 * one itself. Empty when all have started, or when a call that must run alone waits for deferred ones.
 */
export function nextBatch(calls: ToolCall[], isConcurrent: (call: ToolCall) => boolean): ToolExecutionBatch {
  const waiting = calls.filter(({ tracked }) => tracked.status === "queued" || tracked.status === "running");
  const deferred = calls.filter(({ tracked }) => tracked.status === "deferred").length;
  const together: ToolCall[] = [];
  for (const call of waiting) {
    if (together.length + deferred >= LOOP_LIMITS.concurrentCalls || !isConcurrent(call)) break;
    together.push(call);
  }
  if (together.length > 0 || deferred > 0) return { is_concurrency_safe: true, calls: together };
  return { is_concurrency_safe: false, calls: waiting.slice(0, 1) };
}

export function applyModifier(context: MemberContext, modifier: ContextModifier): MemberContext {
  switch (modifier.type) {
    case "set_plan":
      return { ...context, plan: modifier.plan };
    case "set_worktree":
      return { ...context, worktree: modifier.worktree };
    case "leave_worktree":
      return context.worktree === modifier.worktree ? { ...context, worktree: null } : context;
    case "skill_loaded":
      return { ...context, loaded_skills: [...new Set([...context.loaded_skills, modifier.name])] };
    case "compact":
      return context;
  }
}
