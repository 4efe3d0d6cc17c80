import type { JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { HUMAN, SYSTEM } from "../../records/names.ts";
import { duration, headline } from "../format.ts";
import { colourOf, Who } from "../ui/basics.tsx";
import type { Step, Stretch } from "./steps.ts";

const LANE_HEIGHT = 36;
const AXIS_HEIGHT = 22;
const AXIS_LABELS = 6;

/** The room on either side of the marks, in percent of the width. */
const MARGIN = 2;

/** A gap this long takes about twice the room of none. */
const NOTICEABLE_GAP_MS = 100;

interface Props {
  steps: Step[];
  stretches: Stretch[];
  startedAt: number;
  chosen?: number;
  onChoose(seq: number): void;
}

/**
 * Where each step goes, in percent. A job mixes calls of a millisecond with approvals that take hours,
 * so a gap takes room by its logarithm.
 */
function placesOf(steps: Step[]): number[] {
  let end = 0;
  const offsets = steps.map(({ at }, index) => {
    const before = steps[index - 1];
    if (before) end += 1 + Math.log1p(Math.max(0, at - before.at) / NOTICEABLE_GAP_MS);
    return end;
  });
  // One step's room is left at the end, where a stretch that is still going shows.
  return offsets.map((offset) => MARGIN + ((100 - 2 * MARGIN) * offset) / (end + 1));
}

/** Sorts people's lane to the top and Kumi's to the bottom. Members keep the order in which they first appear. */
function rankOf(lane: string): number {
  return Number(lane === SYSTEM) - Number(lane === HUMAN);
}

/** A lane for each member, with when it worked, what it did, and an arrow for each piece of mail. */
export function Lanes({ steps, stretches, startedAt, chosen, onChoose }: Props): JSX.Element {
  const places = placesOf(steps);
  const [first, last] = [steps[0]?.seq ?? 0, steps.at(-1)?.seq ?? 0];
  const visible = stretches.filter(({ from, to }) => to >= first && (from <= last || to === Infinity));
  const named = [...steps.flatMap(({ lane, to }) => [lane, to ?? lane]), ...visible.map(({ lane }) => lane)];
  const lanes = [...new Set(named)].toSorted((a, b) => rankOf(a) - rankOf(b));
  const yOf = (lane: string): number => (lanes.indexOf(lane) + 0.5) * LANE_HEIGHT;

  /** An event's place, in percent. One that is not drawn as a step lies halfway between the steps around it. */
  const xOf = (seq: number): number => {
    const next = steps.findIndex((step) => step.seq >= seq);
    if (next < 0) return seq === Infinity ? 100 : ((places.at(-1) ?? 0) + 100) / 2;
    const place = places[next] ?? 0;
    return steps[next]?.seq === seq ? place : (place + (places[next - 1] ?? -place)) / 2;
  };
  const labelled = new Set(
    Array.from({ length: AXIS_LABELS }, (_, n) => places.findIndex((x) => x >= (n * 100) / AXIS_LABELS)),
  );
  const height = lanes.length * LANE_HEIGHT;

  // Where the drawing is wider than the screen, it opens at its end, as the list of steps does.
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    frame.current?.scrollTo(frame.current.scrollWidth, 0);
  }, []);

  return (
    <div class="lanes">
      <ul aria-label="Lanes">
        {lanes.map((lane) => (
          <li key={lane} style={{ height: `${LANE_HEIGHT}px` }}>
            <Who name={lane} />
          </li>
        ))}
      </ul>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: the keyboard must be able to scroll it */}
      <div class="wide" ref={frame} tabIndex={0}>
        <svg
          height={height + AXIS_HEIGHT}
          style={{ "--steps": steps.length }}
          role="img"
          aria-label="Who did what, and the mail between them. The list below tells the same in words."
        >
          <marker
            id="mail-arrow"
            viewBox="0 0 6 6"
            refX="5"
            refY="3"
            markerWidth="5"
            markerHeight="5"
            orient="auto"
          >
            <path d="M0,0 6,3 0,6Z" />
          </marker>
          {lanes.map((lane) => (
            <line key={lane} class="rail" x1="0" x2="100%" y1={yOf(lane)} y2={yOf(lane)} />
          ))}
          {visible.map(({ lane, kind, from, to }) => (
            <rect
              key={from}
              class={`stretch hued ${kind}`}
              style={colourOf(lane)}
              x={`${xOf(from)}%`}
              width={`${Math.max(xOf(to) - xOf(from), 0.6)}%`}
              y={yOf(lane) - 9}
              height="18"
              rx="6"
            />
          ))}
          {steps.map((step, index) => (
            <Mark
              key={step.seq}
              step={step}
              x={`${places[index]}%`}
              yOf={yOf}
              isChosen={step.seq === chosen}
              onChoose={() => onChoose(step.seq)}
            />
          ))}
          {steps.map(
            ({ seq, at }, index) =>
              labelled.has(index) && (
                <text key={seq} x={`${places[index]}%`} dx="-4" y={height + AXIS_HEIGHT - 6}>
                  {duration(at - startedAt)}
                </text>
              ),
          )}
        </svg>
      </div>
    </div>
  );
}

interface MarkProps {
  step: Step;
  x: string;
  yOf(lane: string): number;
  isChosen: boolean;
  onChoose(): void;
}

function Mark({ step, x, yOf, isChosen, onChoose }: MarkProps): JSX.Element {
  const y = yOf(step.lane);
  const target = step.to === undefined ? y : yOf(step.to);
  const classes = ["mark hued", step.kind, step.failed ? "failed" : "", isChosen ? "chosen" : ""];
  return (
    // biome-ignore lint/a11y/noStaticElementInteractions: a shortcut to the step's row, which the keyboard reaches
    <g class={classes.join(" ")} style={colourOf(step.lane)} onClick={onChoose}>
      <title>{`${step.label}: ${headline(step.text)}`}</title>
      <circle class="halo" cx={x} cy={y} r="10" />
      {target !== y && (
        <line x1={x} x2={x} y1={y} y2={target - 5 * Math.sign(target - y)} marker-end="url(#mail-arrow)" />
      )}
      {step.kind === "tool" ? (
        <rect x={x} y={y} width="9" height="9" rx="2" transform="translate(-4.5 -4.5)" />
      ) : (
        <circle cx={x} cy={y} r="3.5" />
      )}
    </g>
  );
}
