import type { ContainerApi } from "../records/containers.ts";
import type { TeamIdentity } from "../records/ids.ts";
import type { DispatcherApi, SyncApi } from "../records/rpc/runners.ts";
import { workspaceObject } from "./calls.ts";
import type { Env } from "./env.ts";

/**
 * The name of the object that a tenant's runners connect to. It is one more instance of the Workspace class, so
 * that a Worker needs no further class or binding.
 */
export function dispatcherName({ tenant }: Pick<TeamIdentity, "tenant">): string {
  return `runners:${tenant}`;
}

export function dispatcherOf(env: Env, identity: Pick<TeamIdentity, "tenant">): DispatcherApi {
  return workspaceObject(env, dispatcherName(identity), "The dispatcher of runners");
}

/** A team's workspace, as a runner's requests use it. */
export function syncOf(env: Env, { team_id }: Pick<TeamIdentity, "team_id">): SyncApi {
  return workspaceObject(env, team_id, "The workspace");
}

/** The object that holds a team's container. */
export function containerObjectOf(env: Env, { team_id }: Pick<TeamIdentity, "team_id">): ContainerApi {
  return workspaceObject(env, `container:${team_id}`, "The container");
}
