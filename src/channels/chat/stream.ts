import { EventFeed, type FeedEvent } from "../../api/event-feed.ts";
import { eventStream, type Watcher } from "../../api/event-stream.ts";
import type { Env } from "../../platform/env.ts";
import type { StatusPart } from "../../records/chat.ts";
import type { LiveEvent } from "../../records/events.ts";
import { isUsersTurn, type Progress, statusPart, updateFor } from "./progress.ts";
import type { Reply } from "./turns.ts";

/** The chunks of the AI SDK's UI message stream that a reply is written with. */
type Chunk =
  | { type: "start"; messageId: string; messageMetadata: { job_id: string } }
  | { type: "start-step" | "finish-step" | "reset-step" | "finish" }
  | { type: "text-start" | "text-end"; id: string }
  | { type: "text-delta"; id: string; delta: string }
  | { type: "error"; errorText: string }
  | StatusPart;

const CUT_SHORT = "The connection ended before the reply did. Reload to see the rest.";

/** Streams a reply from its start, until it is the user's turn. The job does not depend on the stream. */
export async function replyStream(
  env: Env,
  teamId: string,
  reply: Reply,
  check: Watcher["check"],
): Promise<Response> {
  const { thread, job_id, through } = reply;
  const feed = new EventFeed(env, teamId, { thread, job_id }, through, "chat");
  const writer = new ReplyWriter(reply, check);
  if (!writer.isDone) await feed.connect();
  const response = eventStream(feed, writer);
  response.headers.set("x-vercel-ai-ui-message-stream", "v1");
  return response;
}

/**
 * Writes each text of a reply as one step. What the owner is writing is shown at once, as a draft. A draft may turn
 * out to be no reply: its call failed, or it stood beside a tool call. `reset-step` then takes it back, at once if
 * it failed, and otherwise when there is something to put in its place.
 */
class ReplyWriter implements Watcher {
  readonly opening: string;
  readonly check: Watcher["check"];
  readonly #owner: string | null;
  #progress: Progress;
  #draft: { message_id: string | undefined; text: string } | null = null;
  /** A step stays open when its draft is taken back, and the next text uses it. */
  #isStepOpen = false;
  #partsBegun = 0;

  constructor({ id, job_id, owner, texts, progress }: Reply, check: Watcher["check"]) {
    this.check = check;
    this.#owner = owner;
    this.#progress = progress;
    this.opening = framesOf([
      { type: "start", messageId: id, messageMetadata: { job_id } },
      // It comes before any step, so that no reset takes it away. Later ones replace it.
      statusPart(progress),
      ...texts.flatMap((text) => this.#finalText(text)),
    ]);
  }

  get isDone(): boolean {
    return isUsersTurn(this.#progress);
  }

  framesOf(event: FeedEvent): string {
    if (this.isDone) return "";
    if (!("seq" in event)) return event.member === this.#owner ? framesOf(this.#liveText(event)) : "";
    const update = updateFor(event);
    if (!update) return "";
    const before = statusPart(this.#progress);
    const { progress, text } = update(this.#progress);
    this.#progress = progress;
    const after = statusPart(progress);
    const isNews = JSON.stringify(after) !== JSON.stringify(before);
    return framesOf([...(text === undefined ? [] : this.#finalText(text)), ...(isNews ? [after] : [])]);
  }

  closing(): string {
    const errorText = this.isDone ? this.#progress.failure : CUT_SHORT;
    const last: Chunk = errorText === undefined ? { type: "finish" } : { type: "error", errorText };
    return `${framesOf([...this.#withdraw(), last])}data: [DONE]\n\n`;
  }

  #liveText({ type, data }: LiveEvent): Chunk[] {
    if (type === "tool.progress") return [];
    const draft = this.#draft?.message_id === data.message_id ? this.#draft : null;
    if (type === "text.end") return draft && data.discarded ? this.#withdraw() : [];
    const { message_id, offset = 0, text } = data;
    const shown = draft?.text.length ?? 0;
    // A piece after a gap is left out. The whole text comes when the reply is stored.
    if (offset > shown) return [];
    return [...(draft ? [] : this.#begin(message_id)), ...this.#append(text.slice(shown - offset))];
  }

  /** Completes the draft if the text continues it, and otherwise replaces it. */
  #finalText(text: string): Chunk[] {
    const begun = this.#draft && text.startsWith(this.#draft.text) ? [] : this.#begin(undefined);
    const rest = this.#append(text.slice(this.#draft?.text.length));
    this.#draft = null;
    this.#isStepOpen = false;
    return [...begun, ...rest, { type: "text-end", id: this.#partId }, { type: "finish-step" }];
  }

  #begin(message_id: string | undefined): Chunk[] {
    const chunks: Chunk[] = this.#isStepOpen ? this.#withdraw() : [{ type: "start-step" }];
    this.#isStepOpen = true;
    this.#draft = { message_id, text: "" };
    this.#partsBegun++;
    return [...chunks, { type: "text-start", id: this.#partId }];
  }

  #append(delta: string): Chunk[] {
    if (!this.#draft || delta === "") return [];
    this.#draft.text += delta;
    return [{ type: "text-delta", id: this.#partId, delta }];
  }

  #withdraw(): Chunk[] {
    if (!this.#draft) return [];
    this.#draft = null;
    return [{ type: "reset-step" }];
  }

  get #partId(): string {
    return `text-${this.#partsBegun}`;
  }
}

function framesOf(chunks: Chunk[]): string {
  return chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join("");
}
