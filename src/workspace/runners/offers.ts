import { createHash } from "node:crypto";
import type { RunSetting } from "../../records/rpc/runners.ts";
import type { Offer } from "../../records/runner-protocol.ts";
import { MAIN_WORKTREE, type TreeAddress } from "../../records/workspace.ts";
import type { RunRow } from "./store.ts";

/** Builds the offer that a runner gets for a run. */

/** What a runner is told of a run besides its setting. */
export type Work = Pick<Offer, "task" | "remotes" | "author"> & { env?: Offer["env"] };

/** Names a worktree's folder on a runner. Each thread with a layer has folders of its own, and so its own HOME. */
export function copyIdOf(teamId: string, { layer, worktree }: TreeAddress): string {
  return `${teamId}${layer ? `.${layer}` : ""}.${digest(worktree ?? MAIN_WORKTREE)}`;
}

export function copyOf({ identity, place }: RunSetting): string {
  return copyIdOf(identity.team_id, place);
}

export function offerOf({ id, order }: RunRow, token: string, work: Work): Offer {
  const { no_read, no_write, read_only } = order.place.access;
  const patterns = [no_read, no_write].map((barriers) => barriers.map(({ pattern }) => pattern));
  return {
    ...work,
    type: "offer",
    run: id,
    token,
    copy: copyOf(order),
    view: digest(JSON.stringify(patterns)),
    read_only: read_only !== null,
    env: { ...order.sandbox.env, ...work.env },
    local_paths: order.sandbox.local_paths,
    allowed_hosts: read_only === null ? order.allowed_hosts : [],
  };
}

export function workOf({ order }: RunRow): Work | null {
  if (order.kind !== "command") return null;
  const { command, timeout_ms, caller, remote_prefixes } = order;
  return { task: { kind: "command", command, timeout_ms }, remotes: remote_prefixes, author: caller.name };
}

export function digest(text: string): string {
  return createHash("sha1").update(text).digest("hex").slice(0, 16);
}
