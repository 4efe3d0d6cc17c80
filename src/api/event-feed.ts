import type { Env } from "../platform/env.ts";
import { Signal } from "../platform/signal.ts";
import { CROWDED_OUT, type LiveEvent, type TeamEvent, type WatchMessage } from "../records/events.ts";
import type { Filter, TeamApi } from "../records/rpc/team.ts";
import { KB, MB } from "../util/limits.ts";
import { type ObjectHandle, objectHandle } from "./objects.ts";

/**
 * A stalled client holds one read of the log, and the live events that wait for it. Later live events are
 * dropped, since the log has their outcome.
 */
const BYTES_PER_READ = 256 * KB;
const WAITING_CHARACTERS = MB;
const EVENTS_PER_READ = 500;
/** A request may make 10,000 subrequests. After this many the feed ends, and its client resumes in a new request. */
const CALLS_PER_FEED = 8000;

export type FeedEvent = TeamEvent | LiveEvent;

/** Who is watching. The Team limits how many chat feeds one thread may have open. */
type Audience = "program" | "chat";

/** A message from the Team, with the size of its JSON. */
type Received = WatchMessage & { size: number };

/**
 * A team's stored and live events, in the order that they happened. It listens on a WebSocket, which lets the
 * Team hibernate, and reads the log only when told how far it goes, which the Team does first on each socket.
 */
export class EventFeed {
  readonly #team: ObjectHandle<TeamApi & Pick<Fetcher, "fetch">>;
  readonly #filter: Filter;
  readonly #audience: Audience;
  #socket: WebSocket | null = null;
  readonly #messages: Received[] = [];
  /** The total size of the live events in `#messages`. */
  #waitingCharacters = 0;
  readonly #news = new Signal();
  /** The log has been read this far. What was read ahead of its `stored` message waits in `#unsent`. */
  #readThrough: number;
  #unsent: TeamEvent[] = [];
  #isClosed = false;
  #calls = 0;

  constructor(env: Env, teamId: string, filter: Filter, after: number, audience: Audience = "program") {
    this.#team = objectHandle(env.TEAM, teamId);
    this.#filter = filter;
    this.#audience = audience;
    this.#readThrough = after;
  }

  get isOver(): boolean {
    return this.#isClosed || this.#calls >= CALLS_PER_FEED;
  }

  /** Opens the socket. The log is read only after that, so no event can fall between the two. */
  async connect(): Promise<void> {
    const url = new URL("https://team/watch");
    if (this.#filter.thread !== undefined) url.searchParams.set("thread", this.#filter.thread);
    if (this.#audience === "chat") url.searchParams.set("chat", "");
    const socket = await this.#team.retrying(async (team) => {
      this.#calls++;
      const { webSocket } = await team.fetch(url.href, { headers: { upgrade: "websocket" } });
      if (webSocket) return { ok: true, value: webSocket };
      return { ok: false, error: { code: "not_found", message: "The team has been deleted." } };
    });
    socket.addEventListener("message", ({ data }) => this.#receive(String(data)));
    socket.addEventListener("close", ({ code }) =>
      code === CROWDED_OUT ? this.close() : this.#hangUp(socket),
    );
    socket.addEventListener("error", () => this.#hangUp(socket));
    socket.accept();
    this.#socket = socket;
    if (this.#isClosed) this.close();
  }

  /** The next events. None, if a filter took them or if nothing came for `waitMs`. */
  async next(waitMs: number): Promise<FeedEvent[]> {
    if (this.#messages.length === 0 && this.#socket) await this.#news.wait(waitMs);
    if (this.#messages.length > 0) return this.#takeMessages();
    if (!this.#socket && !this.#isClosed) await this.connect();
    return [];
  }

  close(): void {
    this.#isClosed = true;
    if (this.#socket) this.#hangUp(this.#socket);
  }

  /** Takes the run of live messages at the front, or else one page for the `stored` message there. */
  async #takeMessages(): Promise<FeedEvent[]> {
    const [first] = this.#messages;
    if (first?.type !== "stored") {
      const end = this.#messages.findIndex((message) => message.type === "stored");
      const taken = this.#messages.splice(0, end === -1 ? this.#messages.length : end);
      for (const { size } of taken) this.#waitingCharacters -= size;
      return taken.flatMap((message) => (message.type === "live" ? [message.event] : []));
    }
    const { seq } = first;
    if (seq > this.#readThrough && !(await this.#read()))
      this.#readThrough = Math.max(this.#readThrough, seq);
    if (first.seq <= this.#readThrough) this.#messages.shift();
    const later = this.#unsent.findIndex((event) => event.seq > first.seq);
    return this.#unsent.splice(0, later === -1 ? this.#unsent.length : later);
  }

  /** Reads one page of the log, and returns whether more follows. */
  async #read(): Promise<boolean> {
    const query = {
      ...this.#filter,
      after: this.#readThrough,
      limit: EVENTS_PER_READ,
      max_bytes: BYTES_PER_READ,
      order: "asc",
    } as const;
    const page = await this.#team.retrying((team) => {
      this.#calls++;
      return team.listEvents(query);
    });
    this.#unsent.push(...page.data);
    this.#readThrough = page.data.at(-1)?.seq ?? this.#readThrough;
    return page.next_cursor !== null;
  }

  #receive(json: string): void {
    const message: Received = { ...JSON.parse(json), size: json.length };
    const last = this.#messages.at(-1);
    if (message.type === "live") {
      if (this.#waitingCharacters >= WAITING_CHARACTERS || !this.#isWanted(message.event)) return;
      this.#waitingCharacters += message.size;
      this.#messages.push(message);
    } else if (last?.type === "stored") {
      last.seq = Math.max(last.seq, message.seq);
    } else {
      this.#messages.push(message);
    }
    this.#news.notify();
  }

  #isWanted(event: LiveEvent): boolean {
    const { thread = event.thread, job_id = event.job_id } = this.#filter;
    return thread === event.thread && job_id === event.job_id;
  }

  #hangUp(socket: WebSocket): void {
    if (socket !== this.#socket) return;
    this.#socket = null;
    this.#news.notify();
    try {
      socket.close(1000);
    } catch {
      // It has closed already.
    }
  }
}
