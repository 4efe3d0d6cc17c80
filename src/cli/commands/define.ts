import { type Command, InvalidArgumentError } from "commander";
import type { Globals } from "../connection.ts";

/** A command's own flags, with the global ones. */
export function flagsOf<Own = unknown>(command: Command): Globals & Own {
  return command.optsWithGlobals();
}

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join("\n")}`;
}

/** Collects a flag that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

/** Collects a repeated NAME=VALUE flag. */
export function assignment(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const equals = pair.indexOf("=");
  if (equals < 1) throw new InvalidArgumentError("Write it as NAME=VALUE.");
  return { ...earlier, [pair.slice(0, equals)]: pair.slice(equals + 1) };
}

/** Makes the parser of a flag that counts something, from 1 to `most`. */
export function countUpTo(most: number): (text: string) => number {
  return (text) => {
    if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 1 to ${most}.`);
  };
}

export function amount(text: string): number {
  const value = Number(text);
  if (text.trim() === "" || !Number.isFinite(value) || value < 0) {
    throw new InvalidArgumentError("Give a number.");
  }
  return value;
}

export function commaList(text: string): string[] {
  return text.split(",").flatMap((item) => item.trim() || []);
}
