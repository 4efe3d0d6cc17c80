import { endsJob, type TeamEvent } from "../../client/index.ts";
import { gistOfCall, isRecord, textOf, words } from "../../client/wording.ts";
import { dollars, span } from "../format.ts";

/** The lane of whoever outside the team sends it work and decides its requests. */
export const PERSON = "human";

/** The lane of Kumi's own code. */
export const SYSTEM = "system";

/** One thing that happened, told from one event, or from the two around a tool call. */
export interface Step {
  seq: number;
  at: number;
  lane: string;
  /** For mail: the lane that it goes to. */
  to?: string;
  kind: "mail" | "tool" | "ask" | "task" | "note";
  label: string;
  text: string;
  failed?: boolean;
  events: TeamEvent[];
}

/** A stretch of a lane, between two seqs. One that is still going ends at infinity. */
export interface Stretch {
  lane: string;
  kind: "working" | "asked";
  from: number;
  to: number;
}

type Telling = Pick<Step, "kind" | "label" | "text"> & Partial<Pick<Step, "lane" | "to" | "failed">>;
type Field = (name: string) => string;

const LETTER_LABELS: Record<string, string> = { job: "job", message: "mail" };

function tellMail(field: Field): Telling {
  const label = LETTER_LABELS[field("type")] ?? (field("type") || words(field("source")));
  return { kind: "mail", lane: field("from"), to: field("to"), label, text: field("content") };
}

function tellRequest({ type, data }: TeamEvent, field: Field): Telling {
  const payload = isRecord(data.payload) ? data.payload : {};
  const text = textOf(payload.tool ?? payload.question ?? payload.plan ?? payload.reason);
  if (type === "request.created") return { kind: "ask", to: field("to"), label: words(field("kind")), text };
  const status = field("status");
  const remark = field("answer") || field("reason");
  return {
    kind: "ask",
    lane: field("to"),
    label: status,
    failed: status !== "approved",
    text: remark ? `${remark} (${text})` : text,
  };
}

function tellModelCall({ data }: TeamEvent, field: Field): Telling {
  const cost = dollars(isRecord(data.usage) ? Number(data.usage.usd) : 0);
  const text = `${field("model")}, ${span(Number(data.duration_ms ?? 0))}, ${cost}`;
  return { kind: "note", label: "model call", text };
}

function tell(event: TeamEvent): Telling {
  const { type, data } = event;
  const field: Field = (name) => textOf(data[name]);
  if (type === "mail.sent" || type === "notification.delivered") return tellMail(field);
  if (type === "job.replied") return { kind: "mail", to: PERSON, label: "reply", text: field("text") };
  if (type.startsWith("request.")) return tellRequest(event, field);
  if (type === "model.completed") return tellModelCall(event, field);
  if (type.startsWith("tool.")) {
    const text = gistOfCall(data) || field("result");
    return { kind: "tool", label: field("tool"), text, failed: data.is_error === true };
  }
  const cause = isRecord(data.error) ? textOf(data.error.message) : field("error");
  const subject = ["title", "cause", "reason", "tool", "name", "key"].map(field).find(Boolean);
  return {
    kind: type.startsWith("task.") ? "task" : "note",
    label: words(type),
    text: cause || subject || (type === "member.status" ? field("status") : ""),
    failed: cause !== "" || /failed|bounced|declined|timed_out/.test(type),
  };
}

/** Bookkeeping, or what the lanes already show in another way. */
function isQuiet({ type, data }: TeamEvent): boolean {
  if (type === "query.continued") return !/retry|recovery|stop_hook/.test(textOf(data.reason));
  return /^(member\.status|model\.completed|job\.(created|needs_input))$/.test(type);
}

export function stepsOf(events: TeamEvent[], showsAll: boolean): Step[] {
  const steps: Step[] = [];
  const calls = new Map<string, Step>();
  for (const event of events) {
    if (!showsAll && isQuiet(event)) continue;
    const call = `${event.member}/${event.data.call_id}`;
    const started = event.type === "tool.finished" ? calls.get(call) : undefined;
    if (started) {
      started.events.push(event);
      started.failed = event.data.is_error === true && event.data.held !== true;
      calls.delete(call);
      continue;
    }
    const { lane, ...told } = tell(event);
    const at = Date.parse(event.at);
    const step = { ...told, lane: lane || event.member || SYSTEM, seq: event.seq, at, events: [event] };
    if (event.type === "tool.started") calls.set(call, step);
    steps.push(step);
  }
  return steps;
}

/** When each member was in a query, and when each request was pending with its addressee. */
export function stretchesOf(events: TeamEvent[]): Stretch[] {
  const stretches: Stretch[] = [];
  const open = new Map<string, Stretch>();
  const turn = (name: string, seq: number, opened: Pick<Stretch, "lane" | "kind"> | false): void => {
    const earlier = open.get(name);
    if (earlier) earlier.to = seq;
    open.delete(name);
    if (!opened) return;
    const stretch = { ...opened, from: seq, to: Number.POSITIVE_INFINITY };
    open.set(name, stretch);
    stretches.push(stretch);
  };
  for (const event of events) {
    const { type, seq, member = "", data } = event;
    if (endsJob(event)) {
      for (const name of open.keys()) turn(name, seq, false);
    } else if (type === "member.status") {
      turn(member, seq, data.status === "working" && { lane: member, kind: "working" });
    } else if (type.startsWith("subagent.")) {
      turn(
        textOf(data.name),
        seq,
        type === "subagent.started" && { lane: textOf(data.name), kind: "working" },
      );
    } else if (type.startsWith("request.")) {
      turn(textOf(data.id), seq, type === "request.created" && { lane: textOf(data.to), kind: "asked" });
    }
  }
  return stretches;
}
