import { endsJob, type Job, type StreamEvent } from "../client/index.ts";
import { valueAt } from "../records/match.ts";
import { oneLine, plural } from "../records/text.ts";
import { dollars, paint, printable } from "./output.ts";

const LINE_CHARACTERS = 100;

type Field = (path: string) => string;

/** An event as a few words, or "" for one that a person watching does not need. */
const WORDING: Record<string, (field: Field) => string> = {
  "job.created": (field) => `job: ${field("content")}`,
  "job.replied": (field) => `says: ${field("text")}`,
  "job.needs_input": () => "waiting for a person",
  "member.spawned": (field) => `joins as ${field("role")}`,
  "member.status": () => "",
  "model.completed": () => "",
  "mail.sent": (field) => (field("type") === "job" ? "" : `→ ${field("to")}: ${field("content")}`),
  "notification.delivered": (field) => `← ${field("from")}: ${field("content")}`,
  "query.continued": (field) =>
    /retry|recovery/.test(field("reason")) ? `${field("reason")} ${field("cause")}` : "",
  "tool.started": (field) => `${field("tool")}: ${field("intent") || field("input")}`,
  "tool.finished": (field) =>
    field("is_error") === "true" ? `${field("tool")} failed: ${field("result")}` : "",
};

function fieldsOf({ data }: StreamEvent): Field {
  return (path) => {
    const value = valueAt(data, path) ?? "";
    return typeof value === "object" ? JSON.stringify(value) : String(value);
  };
}

export function describeEvent(event: StreamEvent): string {
  if (event.seq === undefined) return "";
  const field = fieldsOf(event);
  const subject = ["title", "name", "key", "tool", "kind", "ground", "id"].map(field).find(Boolean) ?? "";
  const happening = event.type.replace(/[._]/g, " ");
  const words = WORDING[event.type]?.(field) ?? (subject ? `${happening}: ${subject}` : happening);
  return printable(oneLine(words, LINE_CHARACTERS));
}

export function memberColumn(event: StreamEvent): string {
  return (event.member ?? "").padEnd(10);
}

/** Turns a job's events into lines that say when, at what cost so far, who, and what. */
export class Progress {
  #usd = 0;
  #start: number | undefined;

  line(event: StreamEvent): string | null {
    this.#start ??= Date.parse(event.at);
    if (event.type === "model.completed") this.#usd += Number(valueAt(event.data, "usage.usd") ?? 0);
    const words = describeEvent(event);
    if (words === "" || endsJob(event)) return null;
    const seconds = `${((Date.parse(event.at) - this.#start) / 1000).toFixed(1)}s`.padStart(6);
    return `${paint("dim", `${seconds}  ${dollars(this.#usd)}`)}  ${paint("cyan", memberColumn(event))} ${words}`;
  }
}

export function describeEnding({ status, usage, error }: Job, scripted: boolean): string {
  const cost = scripted
    ? `scripted, so nothing was spent (about ${dollars(usage.usd)} at Claude's prices)`
    : dollars(usage.usd);
  const cause = error ? `\n${error.code}: ${printable(error.message)}` : "";
  const verdict = paint(status === "completed" ? "green" : "red", status);
  return `${verdict}: ${plural(usage.model_calls, "model call")}, ${cost}${cause}`;
}
