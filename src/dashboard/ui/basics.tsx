import type { ComponentChildren, JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { words } from "../../client/wording.ts";
import { localTime, relativeTime } from "../format.ts";
import { PACE } from "../limits.ts";

export interface Parent {
  children?: ComponentChildren;
}

/** A status that is not listed is drawn grey. */
const TONES = {
  busy: ["running", "working", "in_progress", "live"],
  ask: ["needs_input", "pending", "incomplete", "reconnecting"],
  good: ["completed", "approved"],
  bad: ["failed", "rejected", "declined", "disconnected"],
};

export function toneOf(status: string): string {
  return Object.entries(TONES).find(([, statuses]) => statuses.includes(status))?.[0] ?? "";
}

export function Badge({ status }: { status: string }): JSX.Element {
  return <span class={`badge ${toneOf(status)}`}>{words(status)}</span>;
}

interface CardProps extends Parent {
  title: string;
  /** Controls or a note, beside the title. */
  aside?: ComponentChildren;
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

export function Empty({ title, children }: Parent & { title: string }): JSX.Element {
  return (
    <div class="empty">
      <strong>{title}</strong>
      <p>{children}</p>
    </div>
  );
}

/** The style that gives a name the same colour wherever it appears. Those who are no members are grey. */
export function colourOf(name: string): Record<string, number> {
  let hue = 0;
  for (const character of name) hue = (hue * 47 + (character.codePointAt(0) ?? 0) * 7) % 360;
  return { "--hue": hue, "--chroma": /^(human|system)$|:/.test(name) ? 0 : 0.11 };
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
    <time dateTime={at} title={localTime(at)}>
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

interface ChoiceProps {
  label: string;
  value: string;
  options: string[];
  /** How an option reads. */
  name?(option: string): string;
  onChoose(option: string): void;
}

export function Choice({ label, value, options, name = String, onChoose }: ChoiceProps): JSX.Element {
  return (
    <label class="choice">
      <span>{label}</span>
      <select aria-label={label} value={value} onChange={(event) => onChoose(event.currentTarget.value)}>
        {[...new Set([...options, value])].map((option) => (
          <option key={option} value={option}>
            {name(option)}
          </option>
        ))}
      </select>
    </label>
  );
}

/** Its content is drawn only while it is open. */
export function Fold({ summary, children }: Parent & { summary: ComponentChildren }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="fold" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {isOpen && children}
    </details>
  );
}
