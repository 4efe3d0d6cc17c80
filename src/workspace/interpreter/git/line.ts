import type { PinnedPush } from "../../../records/pushes.ts";
import type { ShellRequest } from "../../../records/rpc/workspace.ts";

/** A trial of a line, in which nothing sleeps and nothing is pushed. */
export interface Rehearsal {
  /** Collects the pushes that the line reaches. */
  pushes: { push: PinnedPush; summary: string }[];
  /** Collects the git commands, such as `pull`, that did not run because they would reach a remote before approval. */
  withheld: Set<string>;
  /** Whether the line is meant for a runner, whose programs then get stand-ins. */
  onRunner: boolean;
}

/** What the git commands of one shell line share. */
export interface GitLine extends Pick<ShellRequest, "remotes" | "author"> {
  /** The ids of the commits and tags that the line has made. */
  made: Set<string>;
  rehearsal: Rehearsal | undefined;
}
