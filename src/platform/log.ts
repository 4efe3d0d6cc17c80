/** Ids, names, counts and codes. Never a message, a file, a tool's input or a secret. */
export type LogFields = Record<string, string | number | boolean | null | undefined>;

export function log(event: string, fields: LogFields): void {
  console.log(JSON.stringify({ event, ...fields }));
}

/** Logs an error's class and stack frames. Its message may quote content, so only platform wording is kept. */
export function logError(event: string, error: unknown, fields: LogFields = {}): void {
  const { name, message, stack = "" } = error instanceof Error ? error : new Error();
  const frames = stack.split("\n").filter((line) => /^\s+at /.test(line));
  const where = frames.slice(0, 6).map((frame) => frame.trim());
  console.error(JSON.stringify({ event, ...fields, error: name, cause: withoutQuotes(message), where }));
}

function withoutQuotes(message: string): string {
  return message.slice(0, 200).replace(/((?<!\p{L})'|["`]|https?:).*$/su, "…");
}
