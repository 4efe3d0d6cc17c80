import { logError } from "../platform/log.ts";
import { Refusal } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";
import type { EventFeed, FeedEvent } from "./event-feed.ts";

/** Proxies drop a connection that is silent for 30 s or more. */
const HEARTBEAT_MS = 15 * SECOND;
/** How often the watcher's key or token is checked again, and so how long a deleted one still gets events. */
const RECHECK_MS = SECOND;
/** A request may make 1,000 D1 queries. After this many the stream ends, and its client resumes in a new request. */
const CHECKS_PER_STREAM = 900;

const encoder = new TextEncoder();

/** Whom a stream is for, and how it is written. Each text is whole frames of server-sent events. */
export interface Watcher {
  /** Throws once the watcher may no longer watch. */
  check(): Promise<unknown>;
  opening: string;
  /** What the watcher is sent for an event, which may be nothing. */
  framesOf(event: FeedEvent): string;
  /** Set once the watcher needs no more events. */
  readonly isDone?: boolean;
  /** The last frames, whatever ended the stream. */
  closing?(): string;
}

/** Server-sent events from a feed. */
export function eventStream(feed: EventFeed, watcher: Watcher): Response {
  const frames = framesOf(feed, watcher);
  let isCancelled = false;
  const body = new ReadableStream<Uint8Array>(
    {
      async pull(controller) {
        const { done, value } = await frames.next();
        if (isCancelled) return;
        if (done) controller.close();
        else controller.enqueue(encoder.encode(value));
      },
      cancel() {
        isCancelled = true;
        feed.close();
      },
    },
    // Nothing is read ahead for a client that has stalled.
    { highWaterMark: 0 },
  );
  // Compression would hold events back until its buffer fills.
  const headers = { "content-type": "text/event-stream", "cache-control": "no-store, no-transform" };
  return new Response(body, { headers });
}

/** Yields a stream's text. It never throws: a client that reconnects gets the rest, or a status that says why not. */
async function* framesOf(feed: EventFeed, watcher: Watcher): AsyncGenerator<string> {
  let checks = 0;
  let checkedAt = Date.now();
  let sentAt = Date.now();
  try {
    yield watcher.opening;
    while (!watcher.isDone && !feed.isOver && checks < CHECKS_PER_STREAM) {
      const events = await feed.next(Math.max(0, sentAt + HEARTBEAT_MS - Date.now()));
      const frames = events.map((event) => watcher.framesOf(event)).join("");
      if (frames === "" && Date.now() - sentAt < HEARTBEAT_MS) continue;
      if (Date.now() - checkedAt >= RECHECK_MS) {
        await watcher.check();
        checks++;
        checkedAt = Date.now();
      }
      yield frames || ": heartbeat\n\n";
      sentAt = Date.now();
    }
  } catch (error) {
    if (!(error instanceof Refusal)) logError("api.stream_failed", error);
  } finally {
    feed.close();
  }
  if (watcher.closing) yield watcher.closing();
}
