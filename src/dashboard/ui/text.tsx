import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { isRecord } from "../../client/wording.ts";
import { counted, reveal } from "../format.ts";
import { SHOWN } from "../limits.ts";

/** The start of a long text, and a button that shows the rest. */
export function useShortened(text: string, characters: number): [shown: string, button: JSX.Element | false] {
  const [isWhole, setWhole] = useState(false);
  if (isWhole || text.length <= characters) return [text.trimEnd(), false];
  return [
    `${text.slice(0, characters).toWellFormed()}… `,
    <button key="all" type="button" class="plain" onClick={() => setWhole(true)}>
      Show all {counted(text.length, "character")}
    </button>,
  ];
}

/** Text from a model, a tool or a person, exactly as it is, with its line breaks. */
export function Text({ children, isCode }: { children: string; isCode?: boolean }): JSX.Element {
  return <div class={isCode ? "text code" : "text"}>{useShortened(children, SHOWN.characters)}</div>;
}

/** A string of several lines is shown as its lines. All else is JSON, so that "84" and 84 differ. */
function exactly(value: unknown): string {
  const isLines = typeof value === "string" && value.includes("\n");
  return reveal(isLines ? value : JSON.stringify(value, null, 2));
}

/** A tool's input, field by field, with nothing shortened or hidden. */
export function ExactInput({ input }: { input: unknown }): JSX.Element {
  const fields = isRecord(input) ? Object.entries(input) : [];
  if (fields.length === 0 || fields.length > SHOWN.fields) {
    return <div class="text code">{exactly(input ?? {})}</div>;
  }
  return (
    <dl class="fields code">
      {fields.map(([name, value]) => (
        <div key={name}>
          <dt>{reveal(name)}</dt>
          <dd class="text">{exactly(value)}</dd>
        </div>
      ))}
    </dl>
  );
}
