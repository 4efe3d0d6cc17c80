// How the command and the dashboard put the API's data to people. The package does not export it.
import { parseJson } from "./errors.ts";

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Any value from an event or a payload, as text. */
export function textOf(value: unknown): string {
  if (value === null || value === undefined) return "";
  return typeof value === "string" ? value : JSON.stringify(value, null, 2);
}

/** A name from the API, such as `needs_input`, as words. */
export function words(name: string): string {
  return name.replace(/[._]/g, " ");
}

/** Kumi's sentences are also for models and programs, which need a task's id or a route. A person does not. */
export function plainly(sentence: string): string {
  return sentence
    .replace(/\btask_\w+ \(("(?:[^"\\]|\\.)*")\)/g, "$1")
    .replace(/, with POST \/requests\/\w+\/decision/, "")
    .replace(/\bis in_progress\b/g, "is in progress");
}

/** A tool's input as a line: its intent if it has one, else its fields. */
export function gist(input: unknown): string {
  if (!isRecord(input)) return textOf(input);
  const fields = Object.entries(input).map(([name, value]) => {
    return `${name}: ${typeof value === "string" ? value : JSON.stringify(value)}`;
  });
  return textOf(input.intent) || fields.join(" · ");
}

/** The same from a tool's event, which holds only the start of a long input. That is then no longer JSON. */
export function gistOfCall({ intent, input }: Record<string, unknown>): string {
  return textOf(intent) || gist(parseJson(textOf(input)) ?? input);
}
