import { dispatcherOf } from "../platform/dispatcher.ts";
import { isStdio, type MCPServerConfig, type Session } from "../records/mcp.ts";
import { takeSessions } from "../store/mcp-sessions.ts";
import { Unreachable } from "../util/errors.ts";
import { DAY } from "../util/limits.ts";
import { type ConnectionOptions, Exchange, type Work } from "./exchange.ts";
import { explainFailure, ServerFault } from "./faults.ts";
import { HttpLink } from "./http-link.ts";
import { endSession, SessionLost } from "./link.ts";
import { loadSdk } from "./sdk.ts";
import { fingerprintOf, type McpHost, teamServers } from "./servers.ts";
import { StdioLink } from "./stdio-link.ts";

/** A call that is cut short can store a session after its job has ended. A later job deletes rows this old. */
const ORPHAN_MS = 30 * DAY;

/**
 * Connects, works and closes, since an open stream would keep an object awake. Throws a ServerFault or a
 * ServerRefusal, both redacted, or Unreachable, or the reason of the caller's signal.
 */
export async function withConnection<T>(
  host: McpHost,
  config: MCPServerConfig,
  options: ConnectionOptions,
  work: Work<T>,
): Promise<T> {
  const { shared, listeners, signal } = options;
  const sdk = await loadSdk();
  const link = isStdio(config)
    ? new StdioLink(host, config, options.place)
    : new HttpLink(host, config, options.headers);
  try {
    let lost: Session | null = null;
    for (let attempt = 1; ; attempt++) {
      const resume: Session | null = (await shared?.join(lost)) ?? null;
      try {
        return await new Exchange(sdk, link, options, resume).run(work);
      } catch (error) {
        if (!(error instanceof SessionLost)) throw error;
        listeners?.sessionLost();
        if (attempt > 1) throw new ServerFault("failed", "The server keeps losing its sessions.");
        lost = resume;
      }
    }
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof Unreachable ? error : explainFailure(sdk, error, (text) => link.redact(text));
  } finally {
    await shared?.leave();
  }
}

/** Ends the sessions of a job that has ended, and stops its processes. Safe to repeat. */
export async function endJobSessions(host: McpHost, jobId: string): Promise<void> {
  const { env, identity, config } = host;
  const rows = await takeSessions(env.DB, identity.team_id, jobId, Date.now() - ORPHAN_MS);
  if (rows.length === 0) return;
  const servers = await teamServers(env.DB, identity.tenant, config);
  const ending = rows.map(async ({ server, fingerprint, session }) => {
    if (session?.is_process) return dispatcherOf(env, identity).stopProcess(session.id);
    const known = servers.find((each) => each.config.name === server)?.config;
    // If its address or credentials have changed, Kumi cannot reach the session, and the server lets it expire.
    if (!session || !known || isStdio(known) || (await fingerprintOf(host, known)) !== fingerprint) return;
    await endSession(new HttpLink(host, known), session);
  });
  await Promise.all(ending);
}
