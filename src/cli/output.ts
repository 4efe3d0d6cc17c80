import { styleText } from "node:util";
import { asEscapes } from "../util/text.ts";

export { dollars } from "../client/wording.ts";

type Style = "bold" | "dim" | "green" | "red" | "yellow" | "cyan";

/** Control characters and direction overrides, with which a model's text could redraw the terminal. */
const UNSAFE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Text from a model, tool or user, with anything that a terminal would obey spelled out. */
export function printable(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(UNSAFE, asEscapes);
}

/** Colour for stderr, unless it is not a terminal or NO_COLOR is set. */
export function paint(style: Style, text: string): string {
  return styleText(style, text, { stream: process.stderr });
}

/** Progress and advice go to stderr, so that stdout holds only results. */
export function tell(line = ""): void {
  process.stderr.write(`${line}\n`);
}

export function warn(warnings: string[]): void {
  for (const warning of warnings) tell(paint("yellow", printable(warning)));
}

/** A result. A pipe gets it exactly. */
export function print(text = ""): void {
  process.stdout.write(`${process.stdout.isTTY ? printable(text) : text}\n`);
}

/** Prints `value` as one line of JSON with --json, and otherwise the text for people. */
export function show({ json }: { json?: boolean }, value: unknown, text: string): void {
  print(json ? JSON.stringify(value) : text);
}

export function table(headings: string[], rows: string[][], whenEmpty: string): string {
  if (rows.length === 0) return whenEmpty;
  const all = [headings, ...rows];
  const widths = headings.map((_, column) =>
    all.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const pad = (row: string[]): string =>
    row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ");
  return all.map((row) => pad(row).trimEnd()).join("\n");
}
