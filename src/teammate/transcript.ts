import { estimateTokens, wellFormed } from "../loop/history.ts";
import { applyOmissions, type OmissionReason, type Placed } from "../loop/omissions.ts";
import type { History } from "../loop/repairs.ts";
import { pack, unpack } from "../platform/chunks.ts";
import type { Database } from "../platform/database.ts";
import type { ContentBlock, Message } from "../records/messages.ts";
import { numericCursor, type Page, type PageQuery, takePage } from "../records/page.ts";
import { isoTime } from "../util/text.ts";
import type { LiveContext } from "./state.ts";

/** All of a member's messages. Only the live context is ever read into memory. */
export class Transcript {
  readonly #db: Database;
  readonly #context: () => LiveContext;
  #live: Message[] | null = null;
  #unwritten: Message[] = [];
  #lastSeq: number | null = null;
  #characters = 0;

  constructor(db: Database, context: () => LiveContext) {
    this.#db = db;
    this.#context = context;
    db.register(this);
  }

  get live(): readonly Message[] {
    return this.#loadLive();
  }

  /** The live context, with what is left out of it. */
  get history(): History {
    return { messages: this.live, view: this.#context() };
  }

  /** The live context without its omitted blocks. */
  get shown(): Message[] {
    return applyOmissions(this.live, this.#context().omitted ?? {});
  }

  /** The model's latest response in the live context, if it has given one. */
  get lastResponse(): Message | undefined {
    return this.live.findLast((message) => message.role === "assistant");
  }

  /** The size of the live context as JSON, images included. */
  get characters(): number {
    this.#loadLive();
    return this.#characters;
  }

  get nextSeq(): number {
    this.#lastSeq ??=
      this.#db.first<{ seq: number | null }>("SELECT max(seq) AS seq FROM messages")?.seq ?? 0;
    return this.#lastSeq + 1;
  }

  /** Adds a message, which is stored at the next commit. */
  append(role: Message["role"], content: ContentBlock[], jobId: string): void {
    const live = this.#loadLive();
    const message = {
      seq: this.nextSeq,
      role,
      content: wellFormed(content),
      job_id: jobId,
      at: isoTime(Date.now()),
    };
    this.#lastSeq = message.seq;
    this.#unwritten.push(message);
    this.#characters += JSON.stringify(message).length;
    this.#context().tokens += estimateTokens(content);
    live.push(message);
  }

  /** Starts an empty live context. What came before stays readable. */
  restart(): void {
    const first_seq = this.nextSeq;
    Object.assign(this.#context(), {
      first_seq,
      thinking_from_seq: first_seq,
      tokens: 0,
      omitted: undefined,
    });
    this.#live = [];
    this.#characters = 0;
  }

  dropThinking(): void {
    this.#context().thinking_from_seq = this.nextSeq;
  }

  /** Stops sending these blocks. Thinking is signed against all before it, so any that follows them goes too. */
  omit(blocks: Placed[], reason: OmissionReason): void {
    if (blocks.length === 0) return;
    const context = this.#context();
    const added = blocks.map(({ position }) => [position, reason] as const);
    context.omitted = { ...context.omitted, ...Object.fromEntries(added) };
    if (blocks.some(({ seq }) => seq <= (this.lastResponse?.seq ?? 0))) this.dropThinking();
  }

  /** Reads the live context afresh, after its start has been moved back. Call within `commit`. */
  reload(): void {
    this.write();
    this.#live = null;
  }

  /** Frees the memory of an idle member, since many share one isolate. */
  unload(): void {
    if (this.#unwritten.length === 0) this.#live = null;
  }

  page(query: PageQuery): Page<Message> {
    const { after, direction, start } = numericCursor(query);
    const keys = this.#db.all<{ seq: number }>(
      `SELECT seq FROM messages WHERE seq ${after} ? ORDER BY seq ${direction} LIMIT ${query.limit + 1}`,
      start,
    );
    const messages = keys.values().flatMap(({ seq }) => this.#read("seq = ?", seq));
    return takePage(messages, query.limit, (message) => message.seq);
  }

  write(): void {
    for (const message of this.#unwritten.splice(0)) {
      this.#db.run("INSERT INTO messages (seq, data) VALUES (?, ?)", message.seq, pack(this.#db, message));
    }
  }

  discard(): void {
    this.#live = null;
    this.#lastSeq = null;
    this.#unwritten = [];
  }

  #loadLive(): Message[] {
    if (this.#live) return this.#live;
    this.#live = this.#read("seq >= ? ORDER BY seq", this.#context().first_seq);
    this.#characters = this.#live.reduce((sum, message) => sum + JSON.stringify(message).length, 0);
    return this.#live;
  }

  #read(clause: string, seq: number): Message[] {
    const rows = this.#db.all<{ data: string }>(`SELECT data FROM messages WHERE ${clause}`, seq);
    return rows.map((row) => unpack<Message>(this.#db, row.data));
  }
}
