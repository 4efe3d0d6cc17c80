import type { JSONRPCMessage, Transport } from "@modelcontextprotocol/client";
import { accessFor } from "../permissions/decide.ts";
import { dispatcherOf } from "../platform/dispatcher.ts";
import { MCP_LIMITS, type Session, type StdioServerConfig, timeoutOf } from "../records/mcp.ts";
import { LEAD } from "../records/names.ts";
import type { ProcessApi, ProcessEvent } from "../records/rpc/runners.ts";
import { poolOf, sandboxOf } from "../records/team-file/runner.ts";
import { READS } from "../records/tools.ts";
import { unwrap } from "../util/errors.ts";
import { parseOrNull } from "../util/json.ts";
import { oneLine, sliceText } from "../util/text.ts";
import type { ConnectionOptions } from "./exchange.ts";
import { ServerFault } from "./faults.ts";
import { type Link, type LinkOptions, SessionLost } from "./link.ts";
import type { Sdk } from "./sdk.ts";
import type { McpHost } from "./servers.ts";

export const NEEDS_A_RUNNER =
  "A stdio server runs on the team's runner, and the team has none. Add `runner: default`.";

/** The end of what a process printed, which with the sentence before it fits in `last_error`. */
const STDERR_CHARACTERS = MCP_LIMITS.errorCharacters - 100;
/** Stack frames are dropped from what a process printed, or they would push the error's message out of its end. */
const STACK_FRAME = /^[ \t]+at .*$/gm;

/** A server that is a process on the team's runner. Its session is the process. */
export class StdioLink implements Link {
  readonly isProcess = true;
  readonly connectMs: number;
  sessionId: string | null = null;
  readonly #host: McpHost;
  readonly #config: StdioServerConfig;
  readonly #place: ConnectionOptions["place"];
  readonly #processes: ProcessApi;

  /** Without a place, as for a listing, the process sees the team's own files, under the lead's rules. */
  constructor(host: McpHost, config: StdioServerConfig, place: ConnectionOptions["place"]) {
    this.connectMs = Math.max(MCP_LIMITS.startMs, timeoutOf(config));
    this.#host = host;
    this.#config = config;
    this.#place = place;
    this.#processes = dispatcherOf(host.env, host.identity);
  }

  async open(sdk: Sdk, options: LinkOptions): Promise<Transport> {
    this.sessionId = null;
    this.sessionId = options.resume?.id ?? (await this.#start());
    return new ProcessTransport(sdk, this.#processes, this.sessionId, options, (text) => this.redact(text));
  }

  end({ id }: Session): Promise<void> {
    return this.#processes.stopProcess(id);
  }

  redact(text: string): string {
    return this.#host.secrets.redact(text);
  }

  async collectFiles(): Promise<string[]> {
    if (this.sessionId === null) return [];
    const collected = await this.#processes.collectProcess(this.sessionId);
    return collected.ok
      ? collected.value
      : [`Files that the server changed were not stored. ${collected.error.message}`];
  }

  async #start(): Promise<string> {
    const { identity, secrets, config: team } = this.#host;
    const { name, command, args = [], env = {} } = this.#config;
    const pool = poolOf(team);
    if (pool === null) throw new ServerFault("failed", NEEDS_A_RUNNER);
    const lead = { permissions: team.permissions, lineage: [LEAD], gate: null };
    const place = this.#place ?? {
      access: accessFor(lead, { tool: `mcp__${name}__`, input: {}, traits: READS }, false),
    };
    const started = await this.#processes.startProcess({
      identity,
      pool,
      place: { ...place, bundles: { tenant: identity.tenant, skills: team.skills, plugins: team.plugins } },
      sandbox: sandboxOf(team),
      allowed_hosts: team.network.allow,
      command,
      args: args.map((argument) => secrets.resolve(argument)),
      env: secrets.resolveAll(env),
      idle_ms: MCP_LIMITS.idleMs,
    });
    if (!started.ok && started.error.code === "unavailable")
      throw new ServerFault("no_runner", started.error.message);
    return unwrap(started).id;
  }
}

/** JSON-RPC messages, one a line, to and from a process. Closing it leaves the process running. */
class ProcessTransport implements Transport {
  /** Set only for a process that has had its handshake, which tells the client to skip that. */
  readonly sessionId: string | undefined;
  onmessage?: Transport["onmessage"];
  onclose?: Transport["onclose"];
  readonly #sdk: Sdk;
  readonly #processes: ProcessApi;
  readonly #id: string;
  readonly #options: LinkOptions;
  readonly #redact: Link["redact"];
  #reader: ReadableStreamDefaultReader<string> | null = null;
  #reading: Promise<void> | null = null;

  constructor(sdk: Sdk, processes: ProcessApi, id: string, options: LinkOptions, redact: Link["redact"]) {
    this.sessionId = options.resume?.id;
    this.#sdk = sdk;
    this.#processes = processes;
    this.#id = id;
    this.#options = options;
    this.#redact = redact;
  }

  async start(): Promise<void> {
    const output = await this.#processes.readProcess(this.#id);
    if (!output.ok)
      throw this.#options.resume ? new SessionLost() : new ServerFault("failed", output.error.message);
    this.#reader = output.value.pipeThrough(new TextDecoderStream()).getReader();
  }

  /**
   * Output is read only once the first line is in. So a process that had ended before this call is a lost
   * session, which is safe to replace, and one that ends during it is a crash.
   */
  async send(message: JSONRPCMessage): Promise<void> {
    const isFirst = this.#reading === null;
    const sync = isFirst && this.#options.resume !== null;
    const written = await this.#processes.writeProcess(this.#id, JSON.stringify(message), { sync });
    if (!written.ok && written.error.code !== "not_found") unwrap(written);
    if (!written.ok && sync) throw new SessionLost();
    this.#reading ??= this.#read().catch(this.#options.fail);
  }

  async close(): Promise<void> {
    const reader = this.#reader;
    this.#reader = null;
    await reader?.cancel().catch(() => {});
    this.onclose?.();
  }

  async #read(): Promise<void> {
    let partial = "";
    while (this.#reader) {
      const { value } = await this.#reader.read();
      if (value === undefined) break;
      const lines = value.split("\n");
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? "";
      for (const line of lines) await this.#take(JSON.parse(line));
    }
    if (this.#reader) throw new ServerFault("failed", "The server's runner has gone.");
  }

  /** A line that is no message is passed over, since many servers print a banner. */
  async #take(event: ProcessEvent): Promise<void> {
    if ("line" in event) {
      const message = parseOrNull(event.line);
      if (this.#sdk.isSpecType.JSONRPCMessage(message)) this.onmessage?.(message);
      return;
    }
    // A server may answer and exit at once, so the client gets a moment to take that answer.
    await scheduler.wait(0);
    const { code, stderr } = event.exit;
    const printed = oneLine(this.#redact(stderr).replace(STACK_FRAME, ""), Infinity);
    const how = code === null ? "was stopped" : `exited with code ${code}`;
    const tail = printed && ` It printed: ${sliceText(printed, printed.length - STDERR_CHARACTERS)}`;
    throw new ServerFault("failed", `The server's process ${how}.${tail}`);
  }
}
