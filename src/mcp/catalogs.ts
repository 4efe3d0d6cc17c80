import { logError } from "../platform/log.ts";
import type { Emit, EventBody } from "../records/event-types.ts";
import { isStdio, MCP_LIMITS, type MCPServerConfig, type ServerCatalog } from "../records/mcp.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import {
  type ConnectionRow,
  claimRefresh,
  readConnections,
  saveConnection,
  saveStatus,
} from "../store/mcp.ts";
import { messageOf } from "../util/errors.ts";
import { clip } from "../util/text.ts";
import { orAfter } from "../util/waiting.ts";
import { ServerFault } from "./faults.ts";
import { listServer } from "./listing.ts";
import { fingerprintOf, keyOf, type McpHost, type TeamServer, takesOAuth, teamServers } from "./servers.ts";

/**
 * When servers are listed. Nothing polls: whoever reads a row that is due refreshes it.
 *
 * | The row                   | The reader                                         |
 * | ------------------------- | -------------------------------------------------- |
 * | is missing                | waits for the listing                              |
 * | is not due                | uses it                                            |
 * | is due, and has a catalog | uses it, and it is refreshed in the background     |
 * | is due, and has none      | waits a moment, then leaves the listing to go on   |
 */

/** A retry is put off by this many times what the failure took, so a server that hangs is seldom waited for. */
const SLOWNESS_FACTOR = 6;

interface CatalogReader extends Omit<McpHost, "config"> {
  /** Logs the changes that are found while the reader waits. Later ones are sent to the team's log. */
  emit?: Emit;
  /** How long to wait for a first listing. Default: until it ends. */
  waitMs?: number;
  /** Keeps a Worker alive for a listing that goes on after its reply. A Durable Object needs no such thing. */
  waitUntil?(work: Promise<unknown>): void;
}

export interface KnownServer extends TeamServer {
  /** Null if the server is disabled, or has not answered yet. */
  row: ConnectionRow | null;
}

/** The team's servers, each with what Kumi last learned of it. Those that are due are listed again. */
export async function knownServers(reader: CatalogReader, config: TeamConfig): Promise<KnownServer[]> {
  if (config.mcp_servers.length === 0 && config.plugins.length === 0) return [];
  const { env, identity } = reader;
  const [servers, rows] = await Promise.all([
    teamServers(env.DB, identity.tenant, config),
    readConnections(env.DB, identity.team_id),
  ]);
  const host = { ...reader, config };
  const withRow = async (server: TeamServer): Promise<KnownServer> => {
    if (server.config.disabled) return { ...server, row: null };
    const fingerprint = await fingerprintOf(host, server.config);
    const stored = rows.find((row) => row.server === server.config.name && row.fingerprint === fingerprint);
    return { ...server, row: await upToDate(host, server.config, stored ?? null) };
  };
  return Promise.all(servers.map(withRow));
}

async function upToDate(
  reader: CatalogReader & McpHost,
  config: MCPServerConfig,
  row: ConnectionRow | null,
): Promise<ConnectionRow | null> {
  const { env, identity, secrets, waitMs } = reader;
  const host = { env, identity, secrets, config: reader.config };
  if (!row) {
    if (waitMs === undefined) return relist(host, config, null, reader.emit);
    return orAfter(waitMs, inBackground(reader, relist(host, config, null)));
  }
  if (row.refresh_at > Date.now()) return row;
  const refresh = async (): Promise<ConnectionRow | null> => {
    const listingMs = isStdio(config) ? MCP_LIMITS.startMs : MCP_LIMITS.connectMs;
    const isClaimed = await claimRefresh(env.DB, row, Date.now() + 2 * listingMs);
    return isClaimed ? relist(host, config, row) : null;
  };
  if (!row.catalog) return (await orAfter(MCP_LIMITS.retryWaitMs, inBackground(reader, refresh()))) ?? row;
  inBackground(reader, scheduler.wait(MCP_LIMITS.refreshDelayMs).then(refresh));
  return row;
}

/** Lets a listing outlive its reader. If it is lost, its claim expires and a later reader starts another. */
function inBackground<T>({ identity, waitUntil }: CatalogReader, work: Promise<T>): Promise<T | null> {
  const settled = work.catch((error) => {
    logError("mcp.refresh_failed", error, { ...identity });
    return null;
  });
  waitUntil?.(settled);
  return settled;
}

/** Lists a server now, stores what came of it, and logs what changed. Never throws because of the server. */
export async function relist(
  host: McpHost,
  config: MCPServerConfig,
  before: ConnectionRow | null,
  emit?: Emit,
): Promise<ConnectionRow> {
  const attempt = {
    ...keyOf(host, config),
    fingerprint: await fingerprintOf(host, config),
    checked_at: Date.now(),
  };
  const row = await listServer(host, config).then(
    ({ catalog, freshMs }): ConnectionRow => {
      return { ...attempt, ...connected(catalog), catalog, failures: 0, refresh_at: Date.now() + freshMs };
    },
    (error): ConnectionRow => {
      const failures = (before?.failures ?? 0) + 1;
      const catalog = failures < MCP_LIMITS.failuresBeforeDrop ? (before?.catalog ?? null) : null;
      // A missing runner is retried with no delay, so that its servers work at the first job after it starts.
      const lacksRunner = error instanceof ServerFault && error.kind === "no_runner";
      const refresh_at =
        Date.now() + (lacksRunner ? 0 : retryDelay(failures, Date.now() - attempt.checked_at));
      return { ...attempt, ...failedWith(error), catalog, failures, refresh_at };
    },
  );
  await saveConnection(host.env.DB, row);
  for (const event of changes(before, row)) {
    if (emit) emit(event.type, event.data);
    else await host.env.TEAM.getByName(row.team_id).announce(event);
  }
  return row;
}

function retryDelay(failures: number, tookMs: number): number {
  const backoff = MCP_LIMITS.firstRetryMs * 2 ** (failures - 1);
  return Math.min(Math.max(backoff, tookMs * SLOWNESS_FACTOR), MCP_LIMITS.longestRetryMs);
}

/** Updates a server's status after a call to it. `fault` is null if the server answered. */
export async function noteCall(
  { env, emit }: McpHost & { emit: Emit },
  server: KnownServer,
  fault: ServerFault | null,
): Promise<void> {
  const { row: before, config } = server;
  if (!before?.catalog || (!fault && before.status === "connected")) return;
  // A call that works without a sign-in leaves the status as it is, since other tools may still need one.
  if (!fault && before.status === "needs_auth" && takesOAuth(config)) return;
  const holdsMs = fault?.kind === "needs_auth" ? MCP_LIMITS.signInMs : MCP_LIMITS.shortestFreshMs;
  const outcome = fault ? failedWith(fault) : connected(before.catalog);
  const row = { ...before, ...outcome, checked_at: Date.now(), refresh_at: Date.now() + holdsMs };
  server.row = row;
  const { type, data } = statusEvent(row);
  if (await saveStatus(env.DB, row)) emit(type, data);
}

type Outcome = Pick<ConnectionRow, "status" | "last_error" | "challenge">;

function connected({ left_out }: ServerCatalog): Outcome {
  const notes = left_out.map(({ tool, reason }) => `The tool ${tool} is left out: ${reason}`).join(" ");
  return {
    status: "connected",
    last_error: clip(notes, MCP_LIMITS.errorCharacters) || null,
    challenge: null,
  };
}

function failedWith(error: unknown): Outcome {
  const last_error = clip(messageOf(error), MCP_LIMITS.errorCharacters);
  if (error instanceof ServerFault && error.kind === "needs_auth")
    return { status: "needs_auth", last_error, challenge: error.challenge };
  return { status: "failed", last_error, challenge: null };
}

function statusEvent({ status, server, last_error, catalog }: ConnectionRow): EventBody {
  return { type: `mcp.${status}`, data: { server, status, last_error, tools: catalog?.tools.length ?? 0 } };
}

function changes(before: ConnectionRow | null, row: ConnectionRow): EventBody[] {
  const { server, catalog } = row;
  const events: EventBody[] = before?.status === row.status ? [] : [statusEvent(row)];
  if (before?.catalog && JSON.stringify(before.catalog.tools) !== JSON.stringify(catalog?.tools))
    events.push({ type: "mcp.tools_changed", data: { server, tools: catalog?.tools.length ?? 0 } });
  for (const { tool, reason } of catalog?.left_out ?? []) {
    const wasKnown = before?.catalog?.left_out.some((known) => known.tool === tool);
    if (!wasKnown) events.push({ type: "mcp.tool_left_out", data: { server, tool, reason } });
  }
  return events;
}
