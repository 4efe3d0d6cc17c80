import { createHash } from "node:crypto";
import type { Sql } from "../platform/database.ts";
import { CROWDED_OUT, type WatchMessage } from "../records/events.ts";

/**
 * The sockets of those who watch a team. One that watches a thread hears only of that thread: otherwise each event
 * would make every open chat read the log.
 */

type Sockets = Pick<DurableObjectState, "acceptWebSocket" | "getWebSockets">;

const WHOLE_TEAM = "team";
/**
 * Past this many, a new chat stream closes one of its thread's others. An object holds 32,768 sockets, and one token
 * must not take them all.
 */
export const CHAT_STREAMS_PER_THREAD = 50;

/** The socket is hibernatable, so an open stream does not keep the team awake. */
export function acceptWatcher(sockets: Sockets, socket: WebSocket, request: Request): void {
  const query = new URL(request.url).searchParams;
  const thread = query.get("thread");
  const tag = thread === null ? WHOLE_TEAM : tagOf(thread);
  const chatTags = query.has("chat") ? [`chat ${tag}`] : [];
  const others = chatTags.flatMap((chatTag) => sockets.getWebSockets(chatTag)).filter(isOpen);
  for (const other of others.slice(CHAT_STREAMS_PER_THREAD - 1)) other.close(CROWDED_OUT);
  sockets.acceptWebSocket(socket, [tag, ...chatTags]);
}

export function sendLive(sockets: Sockets, message: WatchMessage): void {
  const thread = message.type === "live" ? message.event.thread : undefined;
  send(sockets, thread === undefined ? [] : [thread], message);
}

/** Tells watchers that the log has grown from `after` to `seq`. */
export function sendStored(sockets: Sockets, sql: Sql, { after, seq }: { after: number; seq: number }): void {
  if (sockets.getWebSockets().length === 0) return;
  const query = "SELECT DISTINCT thread FROM events WHERE seq > ? AND thread IS NOT NULL";
  const threads = sql.all<{ thread: string }>(query, after).map(({ thread }) => thread);
  send(sockets, threads, { type: "stored", seq });
}

function send(sockets: Sockets, threads: string[], message: WatchMessage): void {
  const tags = new Set([WHOLE_TEAM, ...threads.map(tagOf)]);
  for (const socket of [...tags].flatMap((tag) => sockets.getWebSockets(tag))) {
    if (isOpen(socket)) socket.send(JSON.stringify(message));
  }
}

function isOpen(socket: WebSocket): boolean {
  return socket.readyState === WebSocket.OPEN;
}

/** The tag of a thread's sockets. It is a hash, since a thread's key can be longer than a tag may be. */
function tagOf(thread: string): string {
  return createHash("sha1").update(thread).digest("hex");
}
