import type { JSX } from "preact";
import { useCallback, useState } from "preact/hooks";
import { isRecord } from "../../client/wording.ts";
import { counted, reveal } from "../format.ts";
import { SHOWN } from "../limits.ts";
import type { Feed } from "../state/feed.ts";
import { useFeed } from "../state/scope.ts";

/** Text from a model, a tool or a person, with its line breaks. It is never read as Markdown or HTML. */
export function Text({ children, isCode }: { children: string; isCode?: boolean }): JSX.Element {
  const [isWhole, setWhole] = useState(false);
  const isCut = !isWhole && children.length > SHOWN.characters;
  return (
    <div class={isCode ? "text code" : "text"}>
      {isCut ? `${children.slice(0, SHOWN.characters).toWellFormed()}… ` : children.trimEnd()}
      {isCut && (
        <button type="button" class="plain" onClick={() => setWhole(true)}>
          Show all {counted(children.length, "character")}
        </button>
      )}
    </div>
  );
}

/** More fields than this are shown as one JSON text, which costs one element. */
const MOST_FIELDS = 30;

/** A string of several lines is shown as its lines. All else is JSON, so that "84" and 84 differ. */
function exactly(value: unknown): string {
  const isLines = typeof value === "string" && value.includes("\n");
  return reveal(isLines ? value : JSON.stringify(value, null, 2));
}

/** A tool's input, field by field, with nothing shortened or hidden. */
export function ExactInput({ input }: { input: unknown }): JSX.Element {
  const fields = isRecord(input) ? Object.entries(input) : [];
  if (fields.length === 0 || fields.length > MOST_FIELDS) {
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

interface LiveTextProps {
  thread: string;
  member: string;
  /** Shows only the last few lines. */
  isBrief?: boolean;
}

/** What a member is writing at this moment. */
export function LiveText({ thread, member, isBrief }: LiveTextProps): JSX.Element | null {
  const text = useFeed(useCallback((feed: Feed) => feed.liveText(thread, member), [thread, member]));
  if (text === "") return null;
  return (
    <div class={isBrief ? "live-text brief" : "live-text"}>
      <div class="text">{text}</div>
    </div>
  );
}
