import type {
  Client,
  ElicitRequestParams,
  ElicitResult,
  PriorDiscovery,
  Transport,
} from "@modelcontextprotocol/client";
import { FetchFailure } from "../platform/guarded-fetch.ts";
import { MCP_LIMITS, type Session } from "../records/mcp.ts";
import type { Place } from "../records/workspace.ts";
import { SECOND } from "../util/limits.ts";
import { orAfter, unlessAborted } from "../util/waiting.ts";
import { ServerFault } from "./faults.ts";
import type { JobSession } from "./job-session.ts";
import { endSession, type Link, SessionLost } from "./link.ts";
import type { Sdk } from "./sdk.ts";

const CLIENT_INFO = { name: "kumi", version: "1" };
/** From this revision on there is no handshake and no session. */
const FIRST_STATELESS_VERSION = "2026-07-28";
/** Where the request ids of a resumed session start. Some servers read an id as a 32-bit integer. */
const RESUMED_IDS = { from: 2 ** 30, count: 2 ** 29 };
const HANDSHAKE: PriorDiscovery = { kind: "legacy" };

export interface ConnectionOptions {
  signal?: AbortSignal;
  /** Covers everything, the work included. Default: as long as connecting may take. */
  timeoutMs?: number;
  /** The revision that the server's listing found, so that it need not be negotiated again. */
  protocolVersion?: string;
  /** For an HTTP server. */
  headers?: Record<string, string>;
  /** For a stdio server: the files that it works in, and its rights to them. */
  place?: Pick<Place, "layer" | "access">;
  /** Without this, the work has a session of its own, which ends with it. */
  shared?: JobSession;
  /** Without these, Kumi does not open the stream on which an older server sends questions and notifications. */
  listeners?: {
    elicit(request: ElicitRequestParams, redact: Connection["redact"]): Promise<ElicitResult>;
    toolsChanged(): void;
    /** The work had no effect, and is about to be run again in a new session. */
    sessionLost(): void;
    /** The files that a process changed have been stored. `notes` say what the model should know about that. */
    filesCollected(notes: string[]): void;
  };
}

export interface Connection {
  client: Client;
  hasSession: boolean;
  redact(text: string): string;
}

export type Work<T> = (connection: Connection) => Promise<T>;

/** One use of a server: it connects an MCP client or resumes a session, runs some work, and closes. */
export class Exchange {
  readonly #sdk: Sdk;
  readonly #link: Link;
  readonly #options: ConnectionOptions;
  readonly #resume: Session | null;
  readonly #startedAt = Date.now();
  readonly #failure = new AbortController();
  #opened: { client: Client; transport: Transport } | null = null;
  #isOver = false;
  /** Notifications and answers that are on their way. */
  readonly #sending: Promise<unknown>[] = [];

  constructor(sdk: Sdk, link: Link, options: ConnectionOptions, resume: Session | null) {
    this.#sdk = sdk;
    this.#link = link;
    this.#options = options;
    this.#resume = resume;
  }

  async run<T>(work: Work<T>): Promise<T> {
    const link = this.#link;
    const { shared, listeners, timeoutMs = link.connectMs } = this.#options;
    let isShared = this.#resume !== null;
    try {
      const client = await this.#within(link.connectMs, () => this.#negotiate());
      if (shared && !isShared) isShared = await shared.keep(this.#session);
      const redact = (text: string): string => link.redact(text);
      const result = await this.#within(timeoutMs, () =>
        work({ client, redact, hasSession: link.sessionId !== null }),
      );
      listeners?.filesCollected(await link.collectFiles());
      return result;
    } catch (error) {
      if (await this.#isSessionLost(error)) throw new SessionLost();
      // A process that does not answer may be stuck, and would hold up every later call.
      if (link.isProcess && this.#isTimeout(error)) isShared = false;
      throw error;
    } finally {
      const session = this.#session;
      await this.#close();
      if (session && !isShared) await endSession(link, session);
    }
  }

  get #session(): Session | null {
    const id = this.#link.sessionId;
    const protocol_version = this.#opened?.client.getNegotiatedProtocolVersion() ?? "";
    return id === null ? null : { id, protocol_version, is_process: this.#link.isProcess };
  }

  /** Runs `work` until it ends, the exchange fails, the caller gives up, or the exchange is `ms` old. */
  async #within<T>(ms: number, work: () => Promise<T>): Promise<T> {
    const signal = AbortSignal.any([this.#failure.signal, this.#options.signal ?? []].flat());
    const timer = setTimeout(() => this.#failure.abort(timedOut(ms)), this.#startedAt + ms - Date.now());
    return unlessAborted(signal, work).finally(() => clearTimeout(timer));
  }

  /**
   * Over HTTP, Kumi asks for the current revision first. Some older servers answer a method that they do not
   * know with a 500, or with no JSON-RPC at all. Older processes may crash or fall silent at it, so there
   * the handshake comes first, and a server that refuses it is asked for the current revision.
   */
  async #negotiate(): Promise<Client> {
    const { SdkError, SdkErrorCode, ProtocolError } = this.#sdk;
    const known = this.#resume?.protocol_version ?? this.#options.protocolVersion;
    if (known) return this.#connect(priorOf(known));
    const { isProcess } = this.#link;
    const [first, second] = isProcess ? [HANDSHAKE, undefined] : [undefined, HANDSHAKE];
    try {
      return await this.#connect(first);
    } catch (error) {
      const isOtherEra = isProcess
        ? error instanceof ProtocolError
        : error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed;
      if (!isOtherEra || this.#isOver || this.#failure.signal.aborted) throw error;
      if (this.#session) await endSession(this.#link, this.#session);
      return this.#connect(second);
    }
  }

  async #connect(prior: PriorDiscovery | undefined): Promise<Client> {
    const transport = await this.#link.open(this.#sdk, {
      resume: this.#resume,
      listens: this.#options.listeners !== undefined,
      fail: (error) => this.#failure.abort(error),
    });
    if (this.#isOver) {
      if (this.#session && !this.#resume) await endSession(this.#link, this.#session);
      throw new Error("The exchange ended while its process was starting.");
    }
    const send = transport.send.bind(transport);
    transport.send = (message, options) => {
      const sent = send(message, options);
      if (!this.#sdk.isJSONRPCRequest(message)) this.#sending.push(sent);
      return sent;
    };
    const client = this.#newClient();
    this.#opened = { client, transport };
    await client.connect(transport, { prior, timeout: this.#link.connectMs });
    return client;
  }

  #newClient(): Client {
    const { listeners } = this.#options;
    const client = new this.#sdk.Client(CLIENT_INFO, {
      capabilities: { elicitation: { form: {}, url: {} } },
      versionNegotiation: { mode: "auto" },
      // The client's warnings quote what servers say, which has no place in a log.
      logger: {},
    });
    // A session must never see one id twice, but every client counts from 0, and has no option to do otherwise.
    const firstId = RESUMED_IDS.from + Math.floor(Math.random() * RESUMED_IDS.count);
    if (this.#resume) Object.assign(client, { _requestMessageId: firstId });
    client.setRequestHandler(
      "elicitation/create",
      ({ params }) => listeners?.elicit(params, (text) => this.#link.redact(text)) ?? { action: "decline" },
    );
    client.setNotificationHandler("notifications/tools/list_changed", () => listeners?.toolsChanged());
    client.onerror = ({ cause }) => {
      if (cause instanceof FetchFailure && cause.kind === "too_large") this.#failure.abort(cause);
    };
    return client;
  }

  /** MCP says 404 for an unknown session. Many servers say 400, as they do for a bad request, so a ping decides. */
  async #isSessionLost(error: unknown): Promise<boolean> {
    const statusOf = (error: unknown): number | null =>
      error instanceof this.#sdk.SdkHttpError ? error.status : null;
    if (!this.#resume || !this.#opened) return false;
    if (statusOf(error) !== 400) return statusOf(error) === 404;
    return this.#opened.client.ping({ timeout: MCP_LIMITS.connectMs }).then(
      () => false,
      (again) => statusOf(again) === 400,
    );
  }

  #isTimeout(error: unknown): boolean {
    const { SdkError, SdkErrorCode } = this.#sdk;
    if (error instanceof ServerFault) return error.kind === "timeout";
    // The client also reports a request that its caller broke off as timed out, but without the timeout as its data.
    return (
      error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout && error.data !== undefined
    );
  }

  /** Lets a cancellation reach the server, and aborts whatever is still open. */
  async #close(): Promise<void> {
    this.#isOver = true;
    if (!this.#opened) return;
    await orAfter(MCP_LIMITS.closeMs, Promise.allSettled(this.#sending));
    await this.#opened.client.close();
    await this.#opened.transport.close();
  }
}

function priorOf(version: string): PriorDiscovery {
  if (version < FIRST_STATELESS_VERSION) return HANDSHAKE;
  const capabilities = { tools: {}, resources: {}, prompts: {} };
  return { kind: "modern", discover: { supportedVersions: [version], capabilities } };
}

function timedOut(ms: number): ServerFault {
  return new ServerFault("timeout", `The server did not answer within ${ms / SECOND} seconds.`);
}
