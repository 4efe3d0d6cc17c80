import type { JSX } from "preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import type { Job, TeamEvent } from "../../../client/index.ts";
import { dollars, textOf } from "../../../client/wording.ts";
import { readJobEvents } from "../../state/api.ts";
import { useLoading } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { Badge } from "../../ui/basics.tsx";
import { LiveCommands, LiveText } from "../../ui/live.tsx";
import { Failure } from "../../ui/loaded.tsx";
import { Speech } from "../../ui/speech.tsx";
import { Text } from "../../ui/text.tsx";
import { CancelJob, RetryJob, useJob } from "../jobs/controls.tsx";
import { Ending } from "../jobs/ending.tsx";
import { RequestCard } from "../requests/request.tsx";
import { Waits } from "../waiting.tsx";
import { isPartOfConversation, turnsOf } from "./turns.ts";

/** A job's events. New ones come straight from the stream, so that a reply appears just as its live text goes. */
function useEvents(jobId: string): { events?: TeamEvent[]; error?: unknown } {
  const { team, feed } = useScope();
  const { value: loaded, error } = useLoading<TeamEvent[]>((known) => readJobEvents(team, jobId, known));
  const [streamed, setStreamed] = useState<TeamEvent[]>([]);
  useEffect(
    () =>
      feed.listen((event) => {
        if (event?.seq === undefined || event.job_id !== jobId || !isPartOfConversation(event)) return;
        setStreamed((earlier) => [...earlier, event]);
      }),
    [feed, jobId],
  );
  const events = useMemo(
    () => loaded && [...loaded, ...streamed.filter(({ seq }) => seq > (loaded.at(-1)?.seq ?? 0))],
    [loaded, streamed],
  );
  return { events, error };
}

/** One job within its thread's conversation. `listed` is the job as the list gave it, shown until it is read again. */
export function Exchange({ listed }: { listed: Job }): JSX.Element {
  const { team, link } = useScope();
  const job = useJob(listed.id).value ?? listed;
  const { events, error } = useEvents(job.id);
  const turns = useMemo(() => turnsOf(job, events ?? []), [job, events]);
  const isOpen = job.ended_at === null;
  const asked = new Set(turns.map(({ id }) => id));
  return (
    <div class="exchange">
      {turns.map((turn) =>
        turn.kind === "request" ? (
          <RequestCard key={turn.id} team={team} request={turn.request} />
        ) : (
          <Speech key={turn.id} {...turn}>
            {!!turn.attachments?.length && <Attachments paths={turn.attachments} thread={job.thread} />}
          </Speech>
        ),
      )}
      {job.output !== null && job.output !== undefined && <Text isCode>{textOf(job.output)}</Text>}
      {isOpen && job.owner !== null && <LiveText job_id={job.id} member={job.owner} />}
      {isOpen && <LiveCommands job_id={job.id} />}
      {isOpen && <Waits waits={job.waiting_on.filter(({ id }) => !asked.has(id))} />}
      <Ending job={job} />
      {!events && <Failure error={error} />}
      <footer class="buttons">
        <Badge status={job.status} />
        <span class="grow muted">
          {dollars(job.usage.usd)} · <a href={link("jobs", job.id)}>Details</a>
        </span>
        {isOpen && <CancelJob job={job} />}
        {(job.status === "failed" || job.status === "cancelled") && <RetryJob job={job} />}
      </footer>
    </div>
  );
}

function Attachments({ paths, thread }: { paths: string[]; thread: string }): JSX.Element {
  const { linkIn } = useScope();
  return (
    <ul class="chips" aria-label="Attachments">
      {paths.map((path) => (
        <li key={path}>
          <a href={linkIn(thread, "files", path)}>{path.split("/").at(-1)}</a>
        </li>
      ))}
    </ul>
  );
}
