import { newId } from "../../records/ids.ts";
import { type KumiMessage, PING, PONG } from "../../records/runner-protocol.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import type { RunnerRow } from "./store.ts";

/** A socket that has missed this many heartbeats is taken for dead, although it has not been closed. */
export const SILENT_MS = 3 * RUNNER_LIMITS.heartbeatMs;

const OPEN = 1;
/** The standard code for an end that is leaving a connection. */
const GOING_AWAY = 1001;

/** The WebSockets of a dispatcher. They stay open while the object hibernates, so they are found by their tags. */
export class Sockets {
  readonly #state: DurableObjectState;

  constructor(state: DurableObjectState) {
    this.#state = state;
  }

  accept(socket: WebSocket, keyId: string): void {
    this.#state.setWebSocketAutoResponse(new WebSocketRequestResponsePair(PING, PONG));
    this.#state.acceptWebSocket(socket, [newId("connection"), keyId]);
  }

  tagsOf(socket: WebSocket): Pick<RunnerRow, "connection" | "key_id"> {
    const tags = this.#state.getTags(socket);
    const connection = tags.find((tag) => tag.startsWith("connection_")) ?? "";
    return { connection, key_id: tags.find((tag) => tag !== connection) ?? "" };
  }

  /** The open sockets with a connection's or a key's id, or else all of them. */
  find(tag?: string): WebSocket[] {
    return this.#state.getWebSockets(tag).filter((socket) => socket.readyState === OPEN);
  }

  /** When the runner was last heard from, or null if it is not connected. */
  heardAt(runner: RunnerRow): number | null {
    const [socket] = this.find(runner.connection);
    if (!socket) return null;
    return this.#state.getWebSocketAutoResponseTimestamp(socket)?.getTime() ?? runner.connected_at;
  }

  isAlive(runner: RunnerRow): boolean {
    return runner.lost_at === null && Date.now() - (this.heardAt(runner) ?? 0) < SILENT_MS;
  }

  /** Drops the message if the runner is not connected. Offers, stops and drops are sent again after its next hello. */
  send(runner: RunnerRow, message: KumiMessage): void {
    for (const socket of this.find(runner.connection)) socket.send(JSON.stringify(message));
  }

  /** Closes a runner's socket in a way that makes it connect again. */
  closeAsDead(runner: RunnerRow): void {
    this.close(runner.connection, GOING_AWAY, "The runner has not been heard from.");
  }

  close(tag: string | undefined, code: number, reason: string): void {
    for (const socket of this.find(tag)) socket.close(code, reason);
  }
}
