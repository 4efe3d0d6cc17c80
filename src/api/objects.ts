import { callPart } from "../platform/calls.ts";
import type { Env, Namespace } from "../platform/env.ts";
import type { TeamApi } from "../records/rpc/team.ts";
import type { WorkspaceApi } from "../records/rpc/workspace.ts";
import { Refusal, type Result, Unreachable, unwrap } from "../util/errors.ts";

/** The pauses between attempts. A reset object is usually back within a second. */
const RETRY_DELAYS_MS = [50, 250, 1000];

/**
 * How a request calls one Durable Object: `await team.retrying((it) => it.readConfig())`. Both methods throw the
 * Refusal that the object returns, and Unreachable if it does not answer.
 */
export interface ObjectHandle<Api> {
  /** For reads, and changes that are safe to repeat. */
  retrying<T>(call: (object: Api) => Promise<Result<T>>): Promise<T>;
  /** For a change that must not happen twice. */
  once<T>(call: (object: Api) => Promise<Result<T>>): Promise<T>;
}

export type TeamHandle = ObjectHandle<TeamApi>;

export function teamHandle(env: Env, teamId: string): TeamHandle {
  return objectHandle(env.TEAM, teamId);
}

export function workspaceHandle(env: Env, teamId: string): ObjectHandle<WorkspaceApi> {
  return objectHandle(env.WORKSPACE, teamId);
}

export function objectHandle<Api>(namespace: Namespace<Api>, name: string): ObjectHandle<Api> {
  // Each call takes a fresh stub, because one that has thrown stays broken.
  const once: ObjectHandle<Api>["once"] = async (call) =>
    unwrap(await callPart("An object", () => call(namespace.getByName(name)), isObjectFailure));
  return {
    once,
    async retrying(call) {
      for (const delay of RETRY_DELAYS_MS) {
        try {
          return await once(call);
        } catch (error) {
          if (!(error instanceof Unreachable) || hasFlag(error.cause, "overloaded")) throw error;
          await scheduler.wait(delay);
        }
      }
      return once(call);
    },
  };
}

/** Turns a `not_found` into null. A Team gives that answer to any call before its first file, and once it is erased. */
export async function nullIfNotFound<T>(call: Promise<T>): Promise<T | null> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof Refusal && error.code === "not_found") return null;
    throw error;
  }
}

/** Whether the platform failed a call to an object, as opposed to the object's code throwing. */
export function isObjectFailure(error: unknown): boolean {
  return ["retryable", "overloaded", "durableObjectReset"].some((flag) => hasFlag(error, flag));
}

function hasFlag(error: unknown, flag: string): boolean {
  return error instanceof Error && Reflect.get(error, flag) === true;
}
