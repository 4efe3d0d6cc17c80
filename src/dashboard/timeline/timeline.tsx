import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { parseJson } from "../../client/errors.ts";
import type { Job, TeamEvent } from "../../client/index.ts";
import { textOf } from "../../client/wording.ts";
import { counted, duration, headline, withLocalTimes } from "../format.ts";
import { EVENTS_KEPT, SHOWN } from "../limits.ts";
import { readJobEvents } from "../state/api.ts";
import { useLoading } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Card, Fold, Who } from "../ui/basics.tsx";
import { isScrolledToEnd } from "../ui/history.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { ExactInput, Text } from "../ui/text.tsx";
import { Lanes } from "./lanes.tsx";
import { type Step, stepsOf, stretchesOf } from "./steps.ts";

export function Timeline({ job }: { job: Job }): JSX.Element {
  const { team } = useScope();
  const [showsAll, setShowsAll] = useState(false);
  const events = useLoading<TeamEvent[]>((known) => readJobEvents(team, job.id, known), {
    staleOn: (event) => event.job_id === job.id,
  });
  const toggle = (
    <>
      <span class="legend muted">
        Bars: at work · Squares: tool calls · Arrows: mail · Long waits are shortened
      </span>
      <label class="check muted">
        <input type="checkbox" onChange={(event) => setShowsAll(event.currentTarget.checked)} />
        Show every event
      </label>
    </>
  );
  return (
    <Card title="Timeline" aside={toggle}>
      <Loaded from={events}>
        {(all) => (
          <Steps key={showsAll} events={all} showsAll={showsAll} startedAt={Date.parse(job.created_at)} />
        )}
      </Loaded>
    </Card>
  );
}

interface StepsProps {
  events: TeamEvent[];
  showsAll: boolean;
  startedAt: number;
}

/** Draws a window of the steps, which follows the newest until the slider moves it or a step is opened. */
function Steps({ events, showsAll, startedAt }: StepsProps): JSX.Element {
  const all = useMemo(() => stepsOf(events, showsAll), [events, showsAll]);
  const stretches = useMemo(() => stretchesOf(events), [events]);
  // The index of the window's first step, while the window is not following the newest.
  const [held, setHeld] = useState<number>();
  const [chosen, setChosen] = useState<number>();
  const latest = Math.max(0, all.length - SHOWN.steps);
  const start = Math.min(held ?? latest, latest);
  const steps = all.slice(start, start + SHOWN.steps);

  const choose = (seq: number): void => {
    setChosen(seq === chosen ? undefined : seq);
    if (seq !== chosen) setHeld(start);
    else if (start === latest) setHeld(undefined);
  };

  const list = useRef<HTMLOListElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (held === undefined && isAtEnd.current) list.current?.scrollTo(0, list.current.scrollHeight);
  }, [all, held]);
  const slide = (to: number): void => {
    isAtEnd.current = to === latest;
    setHeld(to < latest ? to : undefined);
    if (to < latest) list.current?.scrollTo(0, 0);
  };
  const onScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }): void => {
    isAtEnd.current = isScrolledToEnd(box);
    // Rows must not leave the top of the list while someone who has scrolled up reads them.
    if (!isAtEnd.current && held === undefined) setHeld(start);
    if (isAtEnd.current && chosen === undefined && start === latest) setHeld(undefined);
  };

  return (
    <>
      <Lanes steps={steps} stretches={stretches} startedAt={startedAt} chosen={chosen} onChoose={choose} />
      {latest > 0 && (
        <label class="slider muted">
          <input
            type="range"
            aria-label="First step shown"
            min={0}
            max={latest}
            value={start}
            onInput={(event) => slide(event.currentTarget.valueAsNumber)}
          />
          {start + 1} to {start + steps.length} of {events.length >= EVENTS_KEPT && "the latest "}
          {counted(all.length, "step")}
        </label>
      )}
      <ol class="steps" aria-label="Steps" ref={list} onScroll={onScroll}>
        {steps.map((step) => (
          <StepRow
            key={step.seq}
            step={step}
            startedAt={startedAt}
            isOpen={step.seq === chosen}
            onToggle={() => choose(step.seq)}
          />
        ))}
      </ol>
    </>
  );
}

interface RowProps {
  step: Step;
  startedAt: number;
  isOpen: boolean;
  onToggle(): void;
}

function StepRow({ step, startedAt, isOpen, onToggle }: RowProps): JSX.Element {
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (isOpen) row.current?.scrollIntoView({ block: "nearest" });
  }, [isOpen]);
  return (
    <li ref={row}>
      <button type="button" class="step" aria-expanded={isOpen} onClick={onToggle}>
        <span class="elapsed">{duration(step.at - startedAt)}</span>
        <span class="line parties">
          <Who name={step.lane} />
          {step.to !== undefined && [" → ", <Who key="to" name={step.to} />]}
        </span>
        <span class={`kind ${step.kind} ${step.failed ? "bad" : ""}`}>{step.label}</span>
        <span class="line">{withLocalTimes(headline(step.text))}</span>
      </button>
      {isOpen && <StepDetails step={step} />}
    </li>
  );
}

function StepDetails({ step: { text, events } }: { step: Step }): JSX.Element {
  const input = events.find((event) => event.type === "tool.started")?.data.input;
  const finished = events.find((event) => event.type === "tool.finished")?.data;
  const parsed = input && parseJson(input);
  return (
    <div class="stack step-details">
      {parsed ? <ExactInput input={parsed} /> : <Text>{input || text}</Text>}
      {finished && (
        <>
          <span class="muted">Result, after {duration(finished.duration_ms ?? 0)}</span>
          <Text isCode>{finished.result}</Text>
        </>
      )}
      <Fold summary={<span class="muted">As JSON</span>}>
        <Text isCode>{events.map(textOf).join("\n")}</Text>
      </Fold>
    </div>
  );
}
