import type { Client, Progress, RequestOptions } from "@modelcontextprotocol/client";
import { type KnownServer, noteCall, relist } from "../../mcp/catalogs.ts";
import { withConnection } from "../../mcp/connection.ts";
import { Content } from "../../mcp/content.ts";
import { ServerFault, ServerRefusal } from "../../mcp/faults.ts";
import { JobSession } from "../../mcp/job-session.ts";
import { logError } from "../../platform/log.ts";
import { addressOf, MCP_LIMITS, type MCPServerConfig, timeoutOf } from "../../records/mcp.ts";
import type { CallTraits, ToolOutput } from "../../records/tools.ts";
import type { JsonObject } from "../../util/json.ts";
import { OUTPUT_LIMITS, SECOND } from "../../util/limits.ts";
import { clip, isBlank } from "../../util/text.ts";
import { failure, inDoubt } from "../pipeline/results.ts";
import type { Tool, ToolUseContext } from "../tool.ts";
import { Elicitation } from "./elicitation.ts";

const STATE_LOST =
  "The server's earlier session in this job has ended, so this call ran in a new one. Whatever that session held, such as an open page, is gone.";

/** A server, as the caller of its tools knows it. */
export interface CalledServer extends KnownServer {
  /** Whether a call joins its job's session. One that is made after the job has ended has its own. */
  sharesSession: boolean;
}

/** The traits of an MCP tool do not depend on its input, so a recording can list them. */
export type McpTool = Tool & { traits: CallTraits };

export interface ServerCall {
  server: CalledServer;
  /** The tool's name, as the model knows it. */
  name: string;
  input: JsonObject;
  traits: CallTraits;
}

/** Makes the request, and puts its answer in `content`. */
export type ServerRequest = (tools: {
  client: Client;
  options: RequestOptions;
  content: Content;
}) => Promise<{ is_error?: boolean }>;

export function destinationOf(config: MCPServerConfig, what: string): string {
  return `${what} at ${addressOf(config)}`;
}

/** One call, in its job's session with the server. What it shows of the server's state is kept for `GET /mcp`. */
export async function callServer(
  context: ToolUseContext,
  call: ServerCall,
  request: ServerRequest,
): Promise<ToolOutput> {
  const { server } = call;
  const elicitation = new Elicitation(context, call);
  const seen = { wasSent: false, toolsChanged: false };
  const notes: string[] = [];
  const connection = {
    shared: await sessionOf(context, server),
    place: { layer: context.job.layer, access: context.access },
    signal: context.signal,
    headers: context.headers,
    timeoutMs: MCP_LIMITS.longestCallMs,
    protocolVersion: server.row?.catalog?.protocol_version,
    listeners: {
      elicit: elicitation.answer,
      toolsChanged: () => {
        seen.toolsChanged ||= seen.wasSent;
      },
      sessionLost: () => {
        seen.wasSent = false;
        notes.push(STATE_LOST);
      },
      filesCollected: (told: string[]) => notes.push(...told),
    },
  };
  let output: ToolOutput;
  let fault: ServerFault | null = null;
  try {
    output = await withConnection(context, server.config, connection, async ({ client, redact }) => {
      const content = new Content();
      seen.wasSent = true;
      const options = requestOptions(context, server.config, elicitation.signal, redact);
      const { is_error = false } = await request({ client, options, content });
      const state = is_error ? "Failed: the tool reported an error." : "Done.";
      const text = isBlank(content.text) ? state : `${state}\n${redact(content.text)}`;
      return { text, is_error, media: content.media };
    });
  } catch (error) {
    context.signal.throwIfAborted();
    if (elicitation.signal.aborted) return elicitation.askPerson();
    if (error instanceof ServerFault) fault = error;
    else if (!(error instanceof ServerRefusal)) throw error;
    output = fault ? faultOutput(call, fault, seen.wasSent) : failure(`Failed: ${error.message}`);
    // The tool may be gone, or its schema changed.
    seen.toolsChanged ||= fault === null;
  }
  await updateServerStatus(context, server, fault, seen.toolsChanged);
  return { ...output, text: [output.text, ...notes].join("\n\n") };
}

async function sessionOf(context: ToolUseContext, server: CalledServer): Promise<JobSession | undefined> {
  if (!server.sharesSession || server.row?.catalog?.has_sessions === false) return undefined;
  const { job, callId, access, signal } = context;
  return JobSession.of(context, server.config, { jobId: job.id, callId, access, signal });
}

function requestOptions(
  context: ToolUseContext,
  config: MCPServerConfig,
  interrupted: AbortSignal,
  redact: (text: string) => string,
): RequestOptions {
  const startedAt = Date.now();
  let reports = 0;
  return {
    signal: AbortSignal.any([context.signal, interrupted]),
    timeout: timeoutOf(config),
    resetTimeoutOnProgress: true,
    onprogress(progress) {
      if (reports >= MCP_LIMITS.progressBurst + Math.floor((Date.now() - startedAt) / SECOND)) return;
      reports += 1;
      context.progress(clip(redact(describeProgress(progress)), OUTPUT_LIMITS.eventCharacters));
    },
  };
}

function describeProgress({ progress, total, message }: Progress): string {
  const count = total === undefined ? String(progress) : `${progress} of ${total}`;
  return message ? `${message} (${count})` : count;
}

function faultOutput({ server, traits }: ServerCall, fault: ServerFault, wasSent: boolean): ToolOutput {
  const mayHaveRun = wasSent && fault.kind !== "needs_auth";
  const text = `Failed at the MCP server ${server.config.name}: ${fault.message}`;
  const advice = mayHaveRun ? "It is safe to try again." : "The call did not run.";
  const output = mayHaveRun && !traits.repeatable ? inDoubt(text) : failure(`${text} ${advice}`);
  return { ...output, timed_out: fault.kind === "timeout", cause: fault };
}

/**
 * Stores what the call showed of its server. It never throws, since the call has run and its result must not be
 * lost.
 */
async function updateServerStatus(
  context: ToolUseContext,
  server: KnownServer,
  fault: ServerFault | null,
  toolsChanged: boolean,
): Promise<void> {
  try {
    if (toolsChanged && !fault) server.row = await relist(context, server.config, server.row, context.emit);
    else await noteCall(context, server, fault);
  } catch (error) {
    logError("mcp.note_failed", error, { ...context.identity });
  }
}
