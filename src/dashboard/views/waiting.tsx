import type { JSX } from "preact";
import type { Job, RequestRecord, Wait } from "../../client/index.ts";
import { words } from "../../client/wording.ts";
import { counted, forPeople, headline } from "../format.ts";
import { SHOWN } from "../limits.ts";
import { useScope } from "../state/scope.ts";
import { Card } from "../ui/basics.tsx";
import { LiveText } from "../ui/live.tsx";
import { PendingRequests } from "./requests/request.tsx";

interface Props {
  /** Open jobs. */
  jobs: Job[];
  asks: RequestRecord[];
  /** Whether each job's waits stand under a link to it. On a job's own page they need none. */
  namesJobs?: boolean;
}

/** Why nothing is happening: first what a person must decide, then what each open job waits for. */
export function WaitingOn({ jobs, asks, namesJobs }: Props): JSX.Element {
  const { link } = useScope();
  const asked = new Set(asks.map(({ id }) => id));
  const others = jobs
    .map((job) => ({ job, waits: job.waiting_on.filter(({ id }) => !asked.has(id)) }))
    .filter(({ waits }) => waits.length > 0);

  let verdict = { tone: "", text: "Nothing. The team is idle, which costs nothing." };
  if (jobs.length > 0) verdict = { tone: "busy", text: "The team. Nothing needs you." };
  if (asks.length > 0) verdict = { tone: "ask", text: `You, for ${counted(asks.length, "decision")}.` };

  return (
    <Card
      title="Waiting on"
      tone={`waiting ${verdict.tone}`}
      aside={
        <p class="verdict" role="status">
          {verdict.text}
        </p>
      }
    >
      <PendingRequests pending={asks.slice(0, SHOWN.waits)} />
      {asks.length > SHOWN.waits && (
        <a href={link("approvals")}>{asks.length - SHOWN.waits} more to decide</a>
      )}
      {others.slice(0, SHOWN.waits).map(({ job, waits }) => (
        <div key={job.id} class="waits">
          {namesJobs && (
            <a class="line" href={link("jobs", job.id)}>
              {headline(job.content)}
            </a>
          )}
          <Waits waits={waits} liveIn={namesJobs ? undefined : job.thread} />
        </div>
      ))}
      {others.length > SHOWN.waits && <a href={link("jobs")}>{others.length - SHOWN.waits} more open jobs</a>}
    </Card>
  );
}

/** A list of waits. If `liveIn` names their thread, a wait for the model also shows its text as it is written. */
export function Waits({ waits, liveIn }: { waits: Wait[]; liveIn?: string }): JSX.Element | null {
  if (waits.length === 0) return null;
  return (
    <ul class="causes">
      {waits.slice(0, SHOWN.rows).map(({ kind, id, summary, text }) => (
        <li key={summary}>
          <span class="kind">{words(kind)}</span>
          <div>
            {forPeople(text ?? summary)}
            {liveIn !== undefined && kind === "model" && <LiveText thread={liveIn} member={id} isBrief />}
          </div>
        </li>
      ))}
    </ul>
  );
}
