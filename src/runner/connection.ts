import { setTimeout as sleep } from "node:timers/promises";
import {
  CLOSED_FOR_GOOD,
  type Hello,
  KumiMessage,
  PING,
  PONG,
  parseMessage,
  type RunnerMessage,
} from "../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../records/runners.ts";
import { messageOf } from "../util/errors.ts";
import { addressOf, backoff, errorOf, headersFor, Refused, type Server } from "./kumi-api.ts";

/** After this many heartbeats without an answer, the socket is dead although nothing has closed it. */
const MISSED_HEARTBEATS = 2;

export interface Listener {
  hello(): Hello;
  receive(message: KumiMessage): void;
  log(line: string): void;
}

/** A runner's WebSocket to Kumi, which it opens again whenever it is lost. */
export class Connection {
  readonly #server: Server;
  readonly #listener: Listener;
  readonly #closing = new AbortController();
  #socket: WebSocket | null = null;
  #failures = 0;

  constructor(server: Server, listener: Listener) {
    this.#server = server;
    this.#listener = listener;
  }

  /** Resolves after `close`. Rejects with Refused if Kumi will not have this runner. */
  async keepOpen(): Promise<void> {
    const { signal } = this.#closing;
    while (!signal.aborted) {
      try {
        await this.#check();
        await this.#listen();
      } catch (error) {
        if (error instanceof Refused) throw error;
        if (this.#failures++ === 0 && !signal.aborted) {
          this.#listener.log(`Not connected to ${this.#server.url} (${messageOf(error)}). Trying again.`);
        }
        await sleep(backoff(this.#failures), undefined, { signal }).catch(() => {});
      }
    }
  }

  /** Drops the message if there is no connection. The next hello tells Kumi the runner's state, but output is lost. */
  send(message: RunnerMessage): void {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(message));
  }

  /** Bytes that have been sent, and have not left this machine yet. */
  get backlog(): number {
    return this.#socket?.bufferedAmount ?? 0;
  }

  close(): void {
    this.#closing.abort();
  }

  /** A WebSocket does not tell why it was refused, so the same route is first asked by plain HTTP. */
  async #check(): Promise<void> {
    const signal = AbortSignal.any([this.#closing.signal, AbortSignal.timeout(RUNNER_LIMITS.claimMs)]);
    const response = await fetch(addressOf(this.#server, "connect"), {
      headers: headersFor(this.#server),
      signal,
    });
    if (response.status === 404) {
      throw new Refused(
        404,
        "The server has no route for runners. Check the URL, or upgrade the deployment.",
      );
    }
    if (!response.ok) throw await errorOf(response);
  }

  /** Serves one socket. Rejects when that is lost. */
  async #listen(): Promise<void> {
    const { promise, resolve, reject } = Promise.withResolvers<void>();
    const address = addressOf(this.#server, "connect").replace(/^http/i, "ws");
    const socket = new WebSocket(address, { headers: headersFor(this.#server) });
    let missed = 0;
    const heartbeat = setInterval(() => {
      if (missed++ >= MISSED_HEARTBEATS) reject(new Error("the server is silent"));
      else if (socket.readyState === WebSocket.OPEN) socket.send(PING);
    }, RUNNER_LIMITS.heartbeatMs);
    const stop = (): void => resolve();
    this.#closing.signal.addEventListener("abort", stop);
    socket.onopen = () => {
      this.#socket = socket;
      this.send(this.#listener.hello());
    };
    socket.onmessage = ({ data }) => {
      missed = 0;
      if (data !== PONG) this.#receive(data);
    };
    socket.onclose = ({ code, reason }) =>
      reject(code === CLOSED_FOR_GOOD ? new Refused(403, reason) : new Error("the connection was closed"));
    try {
      await promise;
    } finally {
      clearInterval(heartbeat);
      this.#closing.signal.removeEventListener("abort", stop);
      Object.assign(socket, { onopen: null, onmessage: null });
      socket.close();
    }
  }

  #receive(data: unknown): void {
    try {
      const message = parseMessage(KumiMessage, data);
      if (message.type === "welcome") this.#failures = 0;
      this.#listener.receive(message);
    } catch (error) {
      this.#listener.log(`Ignored a message from Kumi: ${messageOf(error)}`);
    }
  }
}
