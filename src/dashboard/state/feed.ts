import { Backoff } from "../../client/backoff.ts";
import { type EventType, endsJob, type StreamEvent, type TeamClient } from "../../client/index.ts";
import { isAbout } from "../../client/wording.ts";
import { SHOWN } from "../limits.ts";

export type Connection = "connecting" | "live" | "reconnecting" | "disconnected";

/** The end of what a member is writing, or of what one of its commands is printing. None of it is stored. */
export interface LiveOutput {
  kind: "text" | "command";
  /** The id of the model's response, or of the command's call. */
  id?: string;
  job_id?: string;
  thread?: string;
  member?: string;
  text: string;
}

/** Events after which a member's live text is in its transcript, or was abandoned. */
const ENDS_LIVE_TEXT: EventType[] = ["model.completed", "query.continued", "member.status", "subagent.ended"];

/** Gets each event, or null when the connection's state changes, after which events may have been missed. */
type Listener = (event: StreamEvent | null) => void;

/** A team's one event stream, shared by every view. */
export class Feed {
  connection: Connection = "connecting";
  /** The array is replaced on each change, so that a view can tell whether to draw again. */
  outputs: LiveOutput[] = [];
  readonly #listeners = new Set<Listener>();

  /** Returns a function that stops the listening. */
  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Runs until aborted, or until the server refuses for good, as it does once the team is deleted. */
  async follow(team: TeamClient, signal: AbortSignal): Promise<void> {
    const backoff = new Backoff({ signal, retryForMs: Number.POSITIVE_INFINITY });
    const onConnection = (isOpen: boolean): void => {
      if (!isOpen) return;
      backoff.reset();
      this.#setConnection("live");
    };
    while (!signal.aborted && this.connection !== "disconnected") {
      try {
        const after = await team.events.latestSeq();
        for await (const event of team.events.stream({ after, signal, onConnection, retryForMs: 0 })) {
          this.#receive(event);
        }
      } catch (error) {
        this.#setConnection("reconnecting");
        await backoff.after(error).catch(() => this.#setConnection("disconnected"));
      }
    }
  }

  #setConnection(connection: Connection): void {
    if (connection === this.connection) return;
    this.connection = connection;
    this.outputs = [];
    for (const listener of this.#listeners) listener(null);
  }

  #receive(event: StreamEvent): void {
    if (event.type === "text.delta") this.#append("text", event.data.message_id, event.data.text, event);
    if (event.type === "tool.progress") this.#append("command", event.data.call_id, event.data.text, event);
    const going = this.outputs.filter((output) => !ends(event, output));
    if (going.length < this.outputs.length) this.outputs = going;
    for (const listener of this.#listeners) listener(event);
  }

  #append(kind: LiveOutput["kind"], id: string | undefined, piece: string, event: StreamEvent): void {
    const { job_id, thread, member } = event;
    const earlier = this.outputs.find((output) => output.id === id && isFrom(event, output));
    const text = ((earlier?.text ?? "") + piece).slice(-SHOWN.liveCharacters);
    const output = { kind, id, job_id, thread, member, text };
    this.outputs = earlier
      ? this.outputs.map((other) => (other === earlier ? output : other))
      : [...this.outputs, output];
  }
}

function isFrom(event: StreamEvent, { thread, member }: LiveOutput): boolean {
  return event.thread === thread && event.member === member;
}

/** Whether the event ends this output, which is then no longer shown. */
function ends(event: StreamEvent, output: LiveOutput): boolean {
  if (event.type === "text.end") return event.data.discarded && event.data.message_id === output.id;
  if (event.seq === undefined) return false;
  if (endsJob(event)) return event.job_id === output.job_id;
  if (output.kind === "text") return isFrom(event, output) && ENDS_LIVE_TEXT.includes(event.type);
  if (event.type === "tool.finished") return event.data.call_id === output.id;
  return isAbout(event, "runtime_task") && event.data.id === output.id && event.data.status !== "running";
}
