import { type EventType, endsJob, type RequestRecord, type TeamEvent } from "../../client/index.ts";
import {
  dollars,
  gistOfCall,
  gistOfRequest,
  isAbout,
  subjectOf,
  troubleOf,
  words,
} from "../../client/wording.ts";
import { HUMAN, SYSTEM } from "../../records/names.ts";
import { duration, forPeople, verdictOf } from "../format.ts";

/** One row of a timeline. It is made from one event, or from the two that start and finish a tool call. */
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

type Description = Pick<Step, "kind" | "label" | "text"> & Partial<Pick<Step, "lane" | "to" | "failed">>;

/** Events that are drawn as failures even when they name no cause. */
const SETBACKS: EventType[] = [
  "mail.bounced",
  "member.declined",
  "task.declined",
  "runtime_task.failed",
  "runtime_task.timed_out",
  "runtime_task.interrupted",
];

/** The reasons for which a query goes on in its ordinary course. */
const ROUTINE_REASONS = ["tool_result_continuation", "next_turn"];

function describeRequest(request: RequestRecord): Description {
  const { kind, status, to, answer, reason } = request;
  const text = gistOfRequest(request);
  if (status === "pending") return { kind: "ask", to, label: words(kind), text };
  const remark = answer || reason;
  return {
    kind: "ask",
    lane: to,
    label: verdictOf(request),
    failed: status !== "approved",
    text: remark ? `${remark} (${text})` : text,
  };
}

function describe(event: TeamEvent, lastReply?: string): Description {
  // A result that was given to `finish`, or that is a task's, was never sent as a reply.
  if (event.type === "job.completed" && event.data.result && event.data.result !== lastReply) {
    return { kind: "mail", to: HUMAN, label: words(event.type), text: event.data.result };
  }
  if (isAbout(event, "request")) return describeRequest(event.data);
  const { type, data } = event;
  switch (type) {
    case "mail.sent": {
      const label = data.type === "message" ? "mail" : data.type;
      return { kind: "mail", lane: data.from, to: data.to, label, text: data.content };
    }
    case "notification.delivered":
      return {
        kind: "mail",
        lane: data.from,
        to: data.to,
        label: words(data.source ?? ""),
        text: data.content,
      };
    case "job.replied":
      return { kind: "mail", to: HUMAN, label: "reply", text: data.text };
    case "model.completed": {
      const text = `${data.model}, ${duration(data.duration_ms ?? 0)}, ${dollars(data.usage.usd)}`;
      return { kind: "note", label: "model call", text };
    }
    case "tool.started":
      return { kind: "tool", label: data.tool, text: gistOfCall(data) };
    case "tool.finished":
      return { kind: "tool", label: data.tool, text: data.result, failed: data.is_error };
    default:
      return {
        kind: isAbout(event, "task") ? "task" : "note",
        label: words(type),
        text: forPeople(troubleOf(event)) || subjectOf(event),
        failed: troubleOf(event) !== "" || SETBACKS.includes(type),
      };
  }
}

/** Whether an event is hidden by default: bookkeeping, or what the lanes already show in another way. */
function isQuiet({ type, data }: TeamEvent): boolean {
  if (type === "query.continued") return ROUTINE_REASONS.includes(data.reason);
  return ["member.status", "model.completed", "job.created", "job.needs_input"].includes(type);
}

function callOf({ member, data }: TeamEvent<"tool.started" | "tool.finished">): string {
  return `${member}/${data.call_id}`;
}

export function stepsOf(events: TeamEvent[], showsAll: boolean): Step[] {
  const steps: Step[] = [];
  const calls = new Map<string, Step>();
  let lastReply: string | undefined;
  for (const event of events) {
    if (!showsAll && isQuiet(event)) continue;
    const started = event.type === "tool.finished" && calls.get(callOf(event));
    if (started) {
      started.events.push(event);
      started.failed = event.data.is_error && !event.data.held;
      calls.delete(callOf(event));
      continue;
    }
    if (event.type === "job.replied") lastReply = event.data.text;
    const { lane, ...described } = describe(event, lastReply);
    const at = Date.parse(event.at);
    const step = { ...described, lane: lane || event.member || SYSTEM, seq: event.seq, at, events: [event] };
    if (event.type === "tool.started") calls.set(callOf(event), step);
    steps.push(step);
  }
  return steps;
}

/** When each member was in a query, and when each request was pending with its addressee. */
export function stretchesOf(events: TeamEvent[]): Stretch[] {
  const stretches: Stretch[] = [];
  const open = new Map<string, Stretch>();
  /** Closes the open stretch of this name, if there is one, and opens the next. */
  const mark = (name: string, seq: number, opened: Pick<Stretch, "lane" | "kind"> | false): void => {
    const earlier = open.get(name);
    if (earlier) earlier.to = seq;
    open.delete(name);
    if (!opened) return;
    const stretch = { ...opened, from: seq, to: Number.POSITIVE_INFINITY };
    open.set(name, stretch);
    stretches.push(stretch);
  };
  for (const event of events) {
    const { seq, member = "" } = event;
    if (endsJob(event)) {
      for (const name of open.keys()) mark(name, seq, false);
    } else if (event.type === "member.status") {
      mark(member, seq, event.data.status === "working" && { lane: member, kind: "working" });
    } else if (isAbout(event, "subagent")) {
      const { name } = event.data;
      mark(name, seq, event.type === "subagent.started" && { lane: name, kind: "working" });
    } else if (isAbout(event, "request")) {
      mark(event.data.id, seq, event.type === "request.created" && { lane: event.data.to, kind: "asked" });
    }
  }
  return stretches;
}
