import type { TeamIdentity } from "../records/ids.ts";
import type { WorkspaceApi } from "../records/rpc/workspace.ts";
import { messageOf, Refusal, Unreachable } from "../util/errors.ts";
import type { Env } from "./env.ts";

/**
 * Calls another of Kumi's parts, and throws Unreachable if it fails in a way that may pass. By default any failure
 * but a Refusal counts as one, since work in the background can only try again.
 */
export async function callPart<T>(
  part: string,
  call: () => Promise<T>,
  mayPass: (error: unknown) => boolean = () => true,
): Promise<T> {
  try {
    return await call();
  } catch (error) {
    if (error instanceof Refusal || error instanceof Unreachable || !mayPass(error)) throw error;
    throw new Unreachable(`${part} did not answer: ${messageOf(error)}`, { cause: error });
  }
}

export function workspaceOf(env: Env, { team_id }: TeamIdentity): WorkspaceApi {
  return workspaceObject(env, team_id, "The workspace");
}

/** An instance of the Workspace class. Each call takes a fresh stub, because one that has thrown stays broken. */
export function workspaceObject<Api extends object>(env: Env, name: string, part: string): Api {
  return new Proxy({} as Api, {
    get:
      (_, method) =>
      (...parameters: unknown[]): Promise<unknown> =>
        callPart(part, () => Reflect.get(env.WORKSPACE.getByName(name), method)(...parameters)),
  });
}
