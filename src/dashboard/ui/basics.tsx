import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { words } from "../../client/wording.ts";
import { HUMAN, SYSTEM } from "../../records/names.ts";
import { dateAndTime, relativeTime } from "../format.ts";
import { PACE } from "../limits.ts";

export interface Parent {
  children?: ComponentChildren;
}

/** A status that is not listed is drawn grey. */
const TONES = {
  busy: ["running", "working", "in_progress", "live"],
  ask: ["needs_input", "pending", "incomplete", "reconnecting"],
  good: ["completed", "approved", "answered", "online"],
  bad: ["failed", "rejected", "declined", "disconnected"],
};

function toneOf(status: string): string {
  return Object.entries(TONES).find(([, statuses]) => statuses.includes(status))?.[0] ?? "";
}

export function Badge({ status }: { status: string }): JSX.Element {
  return <span class={`badge ${toneOf(status)}`}>{words(status)}</span>;
}

interface CardProps extends Parent {
  title: string;
  /** Controls or a note, beside the title. */
  aside?: ComponentChildren;
  /** More CSS classes, such as a colour's. */
  tone?: string;
}

export function Card({ title, aside, tone = "", children }: CardProps): JSX.Element {
  return (
    <section class={`card ${tone}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

/** A view's heading, with its controls. */
export function Heading({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <header class="heading">
      <h1>{title}</h1>
      <div class="buttons">{children}</div>
    </header>
  );
}

/** Content that scrolls sideways when it is wider than the page. The keyboard can scroll it too. */
export function Wide({ children }: Parent): JSX.Element {
  return (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it
    <div class="wide" tabIndex={0}>
      {children}
    </div>
  );
}

export type Column<Row> = [title: string, cell: (row: Row) => ComponentChildren];

/** A table of figures. Its first column names each row. */
export function Table<Row>({ columns, rows }: { columns: Column<Row>[]; rows: Row[] }): JSX.Element {
  return (
    <Wide>
      <table class="figures">
        <thead>
          <tr>
            {columns.map(([title]) => (
              <th key={title}>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map(([title, cell]) => (
                <td key={title}>{cell(row)}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </Wide>
  );
}

export function Empty({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** The style that gives a name the same colour wherever it appears. People, Kumi, schedules and webhooks are grey. */
export function colourOf(name: string): Record<string, number> {
  let hue = 0;
  for (const character of name) hue = (hue * 47 + (character.codePointAt(0) ?? 0) * 7) % 360;
  const isMember = name !== HUMAN && name !== SYSTEM && !name.includes(":");
  return { "--hue": hue, "--chroma": isMember ? 0.11 : 0 };
}

export function Who({ name }: { name: string }): JSX.Element {
  return (
    <span class="who hued" style={colourOf(name)}>
      {name}
    </span>
  );
}

export function When({ at }: { at: string }): JSX.Element {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), PACE.clockMs);
    return () => clearInterval(timer);
  }, []);
  return (
    <time dateTime={at} title={dateAndTime(at)}>
      {relativeTime(at, Date.now())}
    </time>
  );
}

/** Labelled values in a row. Those without a value are left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): JSX.Element {
  const facts = Object.entries(of).filter(([, value]) => value || value === 0);
  return (
    <dl class="facts">
      {facts.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A `details` element whose content is drawn only while it is open. */
export function Fold({ summary, children }: Parent & { summary: ComponentChildren }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  );
}
