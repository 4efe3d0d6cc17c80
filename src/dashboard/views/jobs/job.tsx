import type { JSX } from "preact";
import type { Job } from "../../../client/index.ts";
import { dollars, textOf } from "../../../client/wording.ts";
import { cacheHitRate, duration, headline, threadName } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { useRight } from "../../state/account.ts";
import { isForPerson } from "../../state/activity.ts";
import { useLoading } from "../../state/loading.ts";
import { go } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { Timeline } from "../../timeline/timeline.tsx";
import { Badge, Card, Facts, Fold, When } from "../../ui/basics.tsx";
import { LiveCommands } from "../../ui/live.tsx";
import { Loaded } from "../../ui/loaded.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { Text } from "../../ui/text.tsx";
import { MessageBox } from "../conversation/message-box.tsx";
import { TaskGraph } from "../tasks/task-graph.tsx";
import { WaitingOn } from "../waiting.tsx";
import { CancelJob, DownloadRecording, RetryJob, useJob } from "./controls.tsx";
import { Ending } from "./ending.tsx";

interface Props {
  job: Job;
}

export function JobPage({ id }: { id: string }): JSX.Element {
  const { link } = useScope();
  const loading = useJob(id);
  return (
    <>
      <a class="back" href={link("jobs")}>
        ← Jobs
      </a>
      <Loaded from={loading}>
        {(job) => (
          <>
            <JobHeading job={job} />
            <Ending job={job} />
            {job.ended_at === null ? <JobWaits job={job} /> : <Result job={job} />}
            <LiveCommands job_id={id} />
            <Timeline job={job} />
            <JobTasks id={id} />
            <Reply job={job} />
          </>
        )}
      </Loaded>
    </>
  );
}

function JobHeading({ job }: Props): JSX.Element {
  const { link, linkIn } = useScope();
  const { content, owner, thread, origin, usage, created_at, ended_at, retry_of } = job;
  return (
    <header class="stack">
      <div class="heading">
        <h1>
          {headline(content)} <Badge status={job.status} />
        </h1>
        <div class="buttons">
          {ended_at === null ? <CancelJob job={job} /> : <DownloadRecording job={job} />}
          {ended_at !== null && <RetryJob job={job} />}
        </div>
      </div>
      <Facts
        of={{
          Owner: owner && <a href={linkIn(thread, "members", owner)}>{owner}</a>,
          Conversation: <a href={linkIn(thread, "conversation")}>{threadName(thread)}</a>,
          From: "name" in origin ? `${origin.type} ${origin.name}` : origin.type,
          "Retry of": retry_of && <a href={link("jobs", retry_of)}>an earlier job</a>,
          User: job.user,
          Started: <When at={created_at} />,
          Took: ended_at && duration(Date.parse(ended_at) - Date.parse(created_at)),
          Cost: dollars(usage.usd),
          "Model calls": usage.model_calls,
          "Cache hits": cacheHitRate(usage),
        }}
      />
      {content.trim() !== headline(content) && (
        <Fold summary={<span class="muted">The request in full</span>}>
          <Text>{content}</Text>
        </Fold>
      )}
    </header>
  );
}

function JobWaits({ job }: Props): JSX.Element {
  const { team } = useScope();
  const pending = useLoading(
    () => team.requests.list({ job_id: job.id, status: "pending", limit: SHOWN.choices }),
    { staleOn: /^request\./ },
  );
  return (
    <Loaded from={pending}>{({ data }) => <WaitingOn jobs={[job]} asks={data.filter(isForPerson)} />}</Loaded>
  );
}

function Result({ job: { status, result, output } }: Props): JSX.Element | null {
  const hasOutput = output !== null && output !== undefined;
  if (!result && !hasOutput && status !== "completed") return null;
  return (
    <Card title={status === "completed" ? "Result" : "Last reply"}>
      {result && <Markdown>{result}</Markdown>}
      {hasOutput && <Text isCode>{textOf(output)}</Text>}
      {!result && !hasOutput && <p class="muted">The job ended without a reply.</p>}
    </Card>
  );
}

function JobTasks({ id }: { id: string }): JSX.Element | null {
  const { team, link } = useScope();
  // Every job's task events count, because a restarted task leaves this job with an event of its new one.
  const { value } = useLoading(() => team.tasks.list({ job_id: id, limit: SHOWN.tasks }), {
    staleOn: /^task\./,
  });
  if (!value?.data.length) return null;
  return (
    <Card title="Tasks" aside={value.next_cursor && <a href={link("tasks")}>More on the board</a>}>
      <TaskGraph tasks={value.data} />
    </Card>
  );
}

function Reply({ job }: Props): JSX.Element | null {
  const { link } = useScope();
  if (!useRight("write")) return null;
  const isOpen = job.ended_at === null;
  const note = isOpen
    ? "It is read before the next model call"
    : `It opens a new job in ${threadName(job.thread)}`;
  return (
    <Card title={isOpen ? "Steer" : "Follow up"} aside={<span class="muted">{note}</span>}>
      <MessageBox
        thread={job.thread}
        openJob={isOpen ? job : undefined}
        onSent={({ id }) => go(link("jobs", id))}
      />
    </Card>
  );
}
