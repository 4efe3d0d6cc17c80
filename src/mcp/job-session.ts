import { callPart } from "../platform/calls.ts";
import { sha256Hex } from "../platform/digest.ts";
import { logError } from "../platform/log.ts";
import { isStdio, MCP_LIMITS, type MCPServerConfig, type Session } from "../records/mcp.ts";
import type { WorkspaceAccess } from "../records/permissions.ts";
import { holdSession, readSession, type SessionKey, saveSession } from "../store/mcp-sessions.ts";
import { SECOND } from "../util/limits.ts";
import { duration } from "../util/text.ts";
import { ServerFault } from "./faults.ts";
import { fingerprintOf, keyOf, type McpHost } from "./servers.ts";

/** A hold is renewed well before it lapses. If its holder dies, another call takes over after this long. */
const HOLD_MS = 30 * SECOND;
const RENEW_MS = HOLD_MS / 3;
/** A call that waits for its turn asks again after a pause, which grows from the first to the longest. */
const PAUSE_MS = { first: 20, longest: 2 * SECOND, growth: 1.3 };

interface Caller {
  jobId: string;
  callId: string;
  access: WorkspaceAccess;
  signal: AbortSignal;
}

/**
 * One call's handle on the session that its job has with a server. The members of a job are separate objects,
 * so the session is kept in D1, and a hold on its row lets only one of them open it.
 *
 * A call to a process keeps the hold until it ends. A stdio server does not say which call its questions or
 * its changes to files belong to, so calls to it take turns.
 */
export class JobSession {
  readonly #db: D1Database;
  readonly #key: SessionKey;
  readonly #caller: Caller;
  readonly #takesTurns: boolean;
  #session: Session | null = null;
  /** Set while this call has the hold. */
  #renewal: ReturnType<typeof setInterval> | null = null;

  private constructor(db: D1Database, key: SessionKey, caller: Caller, takesTurns: boolean) {
    this.#db = db;
    this.#key = key;
    this.#caller = caller;
    this.#takesTurns = takesTurns;
  }

  /** Members whose rules on files differ get a process each, so that none reads through another's. */
  static async of(host: McpHost, config: MCPServerConfig, caller: Caller): Promise<JobSession> {
    const { read_only, no_read, no_write } = caller.access;
    const ofServer = await fingerprintOf(host, config);
    const fingerprint = isStdio(config)
      ? await sha256Hex(JSON.stringify([ofServer, read_only, no_read, no_write]))
      : ofServer;
    const key = { ...keyOf(host, config), job_id: caller.jobId, fingerprint };
    return new JobSession(host.env.DB, key, caller, isStdio(config));
  }

  /** The session to resume, other than `lost`. Null if this call is to open one, and then `keep` it. */
  async join(lost: Session | null): Promise<Session | null> {
    const usable = (session: Session | null): Session | null => (session?.id === lost?.id ? null : session);
    const open = this.#takesTurns
      ? null
      : usable(await callPart("D1", () => readSession(this.#db, this.#key)));
    if (open) return open;
    const session = usable(await this.#hold());
    this.#session = session;
    if (session && !this.#takesTurns) await this.leave();
    return session;
  }

  /** Stores the job's new session, or with null that it has none. Returns false if it could not be shared. */
  async keep(session: Session | null): Promise<boolean> {
    this.#session = session;
    return callPart("D1", () => this.#save(this.#takesTurns));
  }

  /** Lets the next call have its turn. Never throws: the hold would lapse by itself. */
  async leave(): Promise<void> {
    if (this.#renewal !== null) await this.#save(false).catch(logFailure);
  }

  async #hold(): Promise<Session | null> {
    const { callId, signal } = this.#caller;
    const deadline = Date.now() + MCP_LIMITS.turnWaitMs;
    for (let pause = PAUSE_MS.first; Date.now() < deadline; pause *= PAUSE_MS.growth) {
      signal.throwIfAborted();
      const row = await callPart("D1", () => holdSession(this.#db, this.#key, callId, Date.now() + HOLD_MS));
      if (row) {
        this.#renewal ??= setInterval(() => this.#save(true).catch(logFailure), RENEW_MS);
        return row.session;
      }
      await scheduler.wait(Math.min(pause, PAUSE_MS.longest));
    }
    const waited = duration(MCP_LIMITS.turnWaitMs);
    throw new ServerFault("timeout", `The server has been busy with this job's other calls for ${waited}.`);
  }

  #save(keepsHold: boolean): Promise<boolean> {
    if (!keepsHold && this.#renewal !== null) {
      clearInterval(this.#renewal);
      this.#renewal = null;
    }
    const row = { ...this.#key, session: this.#session };
    return saveSession(this.#db, row, this.#caller.callId, keepsHold ? Date.now() + HOLD_MS : null);
  }
}

function logFailure(error: unknown): void {
  logError("mcp.session_not_saved", error, {});
}
