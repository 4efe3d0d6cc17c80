import type { Transport } from "@modelcontextprotocol/client";
import { MCP_LIMITS, type Session } from "../records/mcp.ts";
import { orAfter } from "../util/waiting.ts";
import type { Sdk } from "./sdk.ts";

/** How messages reach one server: over HTTP, or through a process on a runner. */
export interface Link {
  readonly isProcess: boolean;
  /** How long opening a session may take. */
  readonly connectMs: number;
  /** The session of the transport that was opened last. Null if the server keeps none. */
  readonly sessionId: string | null;
  open(sdk: Sdk, options: LinkOptions): Promise<Transport>;
  /** Stores the files that the server has changed, and returns what a model should be told of that. */
  collectFiles(): Promise<string[]>;
  /** Asks the server to drop a session. It may throw or hang, so call it through `endSession`. */
  end(session: Session): Promise<void>;
  /** Takes the team's secrets and this server's tokens out of what the server said. */
  redact(text: string): string;
}

export interface LinkOptions {
  /** Null to begin a new session. */
  resume: Session | null;
  /** Whether the caller wants the server's own questions and notifications. */
  listens: boolean;
  /** Ends the exchange at once with this error. Left to the MCP client, it would be wrapped or end in a timeout. */
  fail(error: unknown): void;
}

/** The server no longer has the session that was to be resumed, and has done nothing with the request. */
export class SessionLost extends Error {}

/** Asks the server to end a session. One that is left open only expires, so this neither throws nor waits long. */
export async function endSession(link: Link, session: Session): Promise<void> {
  await orAfter(MCP_LIMITS.closeMs, link.end(session)).catch(() => {});
}
