import * as z from "zod";
import type { Result } from "../util/errors.ts";
import type { JsonObject } from "../util/json.ts";
import type { ShellRequest } from "./rpc/workspace.ts";

/** One change to a remote's ref that a shell line would make. */
export const PinnedPush = z.object({
  url: z.string(),
  /** In full, such as `refs/heads/main`. */
  ref: z.string(),
  action: z.enum(["update", "force", "delete"]),
  /** The id that the ref will get. It is null for a deletion, and when the line itself makes the commit or tag. */
  commit: z.string().nullable(),
  /**
   * Stands for all that is sent. It equals `commit` if that is known. The id of a commit that the line makes depends
   * on the time, so this is then a hash of everything else: its files, message, author and parents.
   */
  fingerprint: z.string().nullable(),
  /** What a forced push or a deletion throws away: the remote's ref as last fetched, if it ever was. */
  replaces: z.string().nullable(),
});
export type PinnedPush = z.infer<typeof PinnedPush>;

/** What a person approves with a line that pushes. `summary` says it in words, with the commits and a diffstat. */
export const PushPin = z.object({ summary: z.string(), pushes: z.array(PinnedPush) });
export type PushPin = z.infer<typeof PushPin>;

export interface PinRequest extends ShellRequest {
  /** Whether the line will run on a runner. Programs that the interpreter lacks are then taken to succeed. */
  on_runner: boolean;
}

export interface PinApi {
  /** Finds what a line would push, and changes nothing. */
  pinPushes(request: PinRequest): Promise<Result<PushPin>>;
}

/** The pushes that a person approved with a `bash` call. Undefined if the call was never held. */
export function approvedPushes(pinned: JsonObject | null): PinnedPush[] | undefined {
  return pinned ? PushPin.parse(pinned).pushes : undefined;
}
