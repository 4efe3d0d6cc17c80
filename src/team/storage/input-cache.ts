import { logError } from "../../platform/log.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import type { MemoryOwner } from "../../records/memory.ts";
import type { Preload } from "../../records/rpc/preload.ts";
import { shelfOf } from "../../store/memory.ts";
import { FRESH_MS } from "../../store/secrets.ts";
import { type Allowance, readInputs, readStanding, type TeamInputs } from "../../store/team-inputs.ts";
import { TEAM_LIMITS } from "../../util/limits.ts";
import { isoTime } from "../../util/text.ts";

interface Host {
  env: { DB: D1Database };
  identity: TeamIdentity;
  memoryVersion: { value: number };
}

/** When D1 was asked. */
interface Check {
  at: number;
  /** How many calls from outside Team had had by then. */
  calls: number;
}

interface CachedInputs extends TeamInputs {
  /** Team's own count of changes to memory, as the read began. */
  memoryVersion: number;
  allowanceAt: number;
  check: Check;
}

/**
 * A Team's copy, in memory, of its allowance, its encrypted secrets and its memories.
 *
 * Secrets and memories are handed over only if D1 has confirmed the copy's revision within the last second, and
 * since the call from outside that caused the work. So whoever changes a secret and then opens a job finds the
 * change in force. The query that checks a caller's key gives the revision too, which is usually all that it takes.
 */
export class InputCache {
  readonly #host: Host;
  #copy: CachedInputs | null = null;
  #calls = 0;
  /** Whether the copy is known to be behind, so that asking for the revision alone would be a wasted trip. */
  #isBehind = false;
  #reading: Promise<void> | null = null;

  constructor(host: Host) {
    this.#host = host;
  }

  /** Notes a call from outside that may start work, with the revision if its caller has just read that. */
  noteCall(revision?: string | null): void {
    this.#calls++;
    if (!this.#copy || !revision) return;
    if (revision === this.#copy.revision) this.#copy.check = { at: Date.now(), calls: this.#calls };
    else this.#isBehind = true;
  }

  /** Starts any read that a member's first permit will need, while the mail that wakes it is on its way. */
  warm(): void {
    if (!this.#isCurrent(this.#calls) || !this.#hasAllowance)
      this.#read().catch((error: unknown) => this.#log(error));
  }

  /**
   * The tenant's monthly cap and spending. If D1 is down the last value serves, since jobs and days still have their
   * own caps.
   */
  async allowance(): Promise<Allowance> {
    try {
      if (!this.#hasAllowance) await this.#read();
    } catch (error) {
      if (!this.#copy) throw error;
      this.#copy.allowanceAt = Date.now();
    }
    if (!this.#copy) throw new Error("A read of D1 left no copy.");
    return this.#copy.allowance;
  }

  /**
   * Brings the copy up to date for a query that is starting. The result gives what is on some owners' shelves, or
   * nothing if the copy could not be confirmed or has since gone stale.
   */
  async forNewQuery(): Promise<(owners: MemoryOwner[]) => Preload | undefined> {
    const calls = this.#calls;
    try {
      // A read that is under way may have begun too early to count.
      if (!this.#isCurrent(calls)) await this.#reading;
      if (!this.#isCurrent(calls)) await this.#read();
    } catch (error) {
      this.#log(error);
    }
    return (owners) => (this.#copy && this.#isCurrent(calls) ? this.#preload(this.#copy, owners) : undefined);
  }

  #preload({ secrets, memories, check }: CachedInputs, owners: MemoryOwner[]): Preload {
    const shelves = owners.map((owner) => shelfOf(this.#host.identity, owner));
    return {
      secrets: secrets && { rows: secrets, age_ms: Date.now() - check.at },
      memories: memories?.filter(({ shelf }) => shelves.includes(shelf)) ?? null,
    };
  }

  get #hasAllowance(): boolean {
    return this.#copy !== null && Date.now() - this.#copy.allowanceAt < TEAM_LIMITS.usageSyncMs;
  }

  #isCurrent(calls: number): boolean {
    const copy = this.#copy;
    if (copy?.memoryVersion !== this.#host.memoryVersion.value) return false;
    return copy.check.calls >= calls && Date.now() - copy.check.at < FRESH_MS;
  }

  #read(): Promise<void> {
    this.#reading ??= this.#refresh().finally(() => {
      this.#reading = null;
    });
    return this.#reading;
  }

  async #refresh(): Promise<void> {
    const { env, identity } = this.#host;
    const memoryVersion = this.#host.memoryVersion.value;
    const check = { at: Date.now(), calls: this.#calls };
    const month = isoTime(check.at).slice(0, 7);
    const kept = this.#copy?.memoryVersion === memoryVersion && !this.#isBehind ? this.#copy : null;
    this.#isBehind = false;
    const standing = kept && (await readStanding(env.DB, identity, month));
    const inputs =
      kept && standing?.revision && standing.revision === kept.revision
        ? { ...kept, ...standing }
        : await readInputs(env.DB, identity, month);
    this.#copy = { ...inputs, memoryVersion, check, allowanceAt: check.at };
  }

  #log(error: unknown): void {
    logError("inputs.unread", error, { ...this.#host.identity });
  }
}
