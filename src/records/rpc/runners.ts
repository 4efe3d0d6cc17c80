import type { Result } from "../../util/errors.ts";
import type { TeamIdentity } from "../ids.ts";
import type { PinApi } from "../pushes.ts";
import type { Manifest, Piece, Receipt, Report } from "../runner-protocol.ts";
import type { RunnerRecord } from "../runners.ts";
import type { SandboxConfig } from "../team-file/runner.ts";
import type { GitRemote, Place, TreeAddress } from "../workspace.ts";
import type { RunOutcome } from "./workspace.ts";

/** What Kumi's other parts ask of a dispatcher: the object that a tenant's runners connect to. */

/** Tells a dispatcher which key a connecting runner has shown. */
export const KEY_ID_HEADER = "kumi-key-id";

/** Where a command or a process runs, and what it may reach. */
export interface RunSetting {
  identity: TeamIdentity;
  pool: string;
  /** As for any call to the workspace. */
  place: Place;
  sandbox: SandboxConfig;
  /** The team's `network.allow`. */
  allowed_hosts: string[];
}

/** One shell line, for a call of a member. */
export interface CommandOrder extends RunSetting {
  /** The id of the call, so that making the call again finds this run. */
  id: string;
  command: string;
  timeout_ms: number;
  /** As the team file has them, with their secrets unresolved. */
  remotes: GitRemote[];
  /** The origin and path of each of those, which is all that the runner learns of them. */
  remote_prefixes: string[];
  /** Who is woken when it begins and ends, and whose `tool.progress` its output is. */
  caller: { member_id: string; name: string; job_id: string; tool: string };
}

/** How a command came out. */
export interface CommandOutcome extends RunOutcome {
  /** Says why it did not run to its end, when that was not a timeout or a stop. */
  fault: string | null;
  /** It began, and its runner was lost. */
  outcome_unknown?: boolean;
  /** What its time in a container cost. */
  usd?: number;
  /** Changes to files that were not stored. Any of these fails the call. */
  losses: string[];
  notes: string[];
}

export type CommandState = { stage: "queued" | "running" } | { stage: "ended"; outcome: CommandOutcome };

export interface CommandApi {
  /** Runs it once, however often it is asked. Answers when it ends, or sooner: the caller is then woken later. */
  runCommand(order: CommandOrder): Promise<Result<CommandState>>;
  /** Like `runCommand`, for one that may have been handed over already. Null if it was not. */
  awaitCommand(id: string): Promise<CommandState | null>;
  /** Their callers have stored the outcomes, or no longer want them. Stops those that have not ended. */
  releaseCommands(ids: string[]): Promise<void>;
}

/** A program that outlives one call, and talks in lines, such as a stdio MCP server. */
export interface ProcessRequest extends RunSetting {
  command: string;
  args: string[];
  /** With secrets resolved. It is passed on to the runner, and never stored. */
  env: Record<string, string>;
  /** The runner stops it after this long without input or output. */
  idle_ms: number;
}

/** One line of the stream that `readProcess` gives, as JSON. `exit` comes last. */
export type ProcessEvent = { line: string } | { exit: { code: number | null; stderr: string } };

/** A process that has ended, or whose runner is gone, is refused as `not_found`. */
export interface ProcessApi {
  /** Returns once a runner has started it. Refused as `unavailable` if the pool has no runner. */
  startProcess(request: ProcessRequest): Promise<Result<{ id: string }>>;
  /** With `sync`, its files are brought up to date before it gets the line. */
  writeProcess(id: string, line: string, options?: { sync?: boolean }): Promise<Result<null>>;
  /** Its events from now on. Every reader gets all of them, and without a reader they are dropped. */
  readProcess(id: string): Promise<Result<ReadableStream<Uint8Array>>>;
  /** Stores the files that it has changed. Returns what a model should be told of that, if anything. */
  collectProcess(id: string): Promise<Result<string[]>>;
  /** Safe to repeat. */
  stopProcess(id: string): Promise<void>;
}

/** A run's right to sync one worktree, for as long as the run lasts. */
export interface Lease {
  id: string;
  identity: TeamIdentity;
  place: Place;
  /** Null for a process. */
  command: string | null;
}

/** What a runner's request may do in the name of a run. */
export interface AdmittedRun extends Lease {
  remotes: GitRemote[];
}

/** A run, as a request of its runner names it. */
export interface RunClaim {
  id: string;
  token: string;
}

/** What became of the changes in a report. */
export interface Landing extends Receipt {
  losses: string[];
  notes: string[];
}

/** What is asked of a team's Workspace on behalf of a runner. */
export interface SyncApi extends PinApi {
  /** From now until the lease closes, the contents that the manifest names are kept. */
  openLease(lease: Lease, cursor: string | null): Promise<Result<Manifest>>;
  readPieces(lease: Lease, pieces: Piece[]): Promise<Result<Uint8Array>>;
  storePieces(lease: Lease, pieces: Piece[], bytes: Uint8Array): Promise<Result<void>>;
  /** Applies a report's changes in one transaction, once. A report with an end closes the lease. */
  landChanges(lease: Lease, report: Report, bytes: Uint8Array): Promise<Result<Landing>>;
  closeLease(id: string): Promise<void>;
}

export interface DispatcherApi extends CommandApi, ProcessApi {
  /** Refuses any runner but the one that has the run. The first request begins the run. */
  admitRun(claim: RunClaim): Promise<Result<AdmittedRun>>;
  reportRun(claim: RunClaim, report: Report, bytes: Uint8Array): Promise<Result<Receipt>>;

  listRunners(): Promise<RunnerRecord[]>;
  /** Disconnects the runners that use a deleted key. Safe to repeat, as are the next three. */
  revokeKey(keyId: string): Promise<void>;
  /** Stops a deleted team's runs, and has runners remove their copies of its files. */
  forgetTeam(teamId: string): Promise<void>;
  /** The same for worktrees that were merged or removed, or erased with their thread. */
  forgetWorktrees(teamId: string, worktrees: TreeAddress[]): Promise<void>;
  /** For a deleted tenant: disconnects every runner, and removes everything. */
  eraseDispatcher(): Promise<void>;
}

/** How one call of a member waits for a run, without keeping the member's object awake. */
export interface RunWaiter {
  /** The Teammate object that the dispatcher wakes. */
  member_id: string;
  /** When the call first began, if it is now being made again. */
  began_at: number | null;
  /** Whether an earlier making of the call may have handed over its run. */
  has_run: boolean;
  /** Call before handing over the run. It stores that, so that the run is stopped if the call is abandoned. */
  expect(): void;
}

/**
 * Thrown by a call whose run has not ended. The call has no result yet, and is made again when its member
 * is woken. It then finds the same run, by its id.
 */
export class CallSuspended extends Error {
  /** The pool in which no runner is free, or null if the run has begun. */
  readonly awaitedPool: string | null;

  constructor(awaitedPool: string | null) {
    super("The call is waiting for a runner.");
    this.awaitedPool = awaitedPool;
  }
}
