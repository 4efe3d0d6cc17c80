import type { JSX } from "preact";
import type { Job, JobStatus } from "../../../client/index.ts";
import { dollars, words } from "../../../client/wording.ts";
import { headline, threadName } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { usePaging } from "../../state/loading.ts";
import { useChoice } from "../../state/route.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, Card, Empty, When } from "../../ui/basics.tsx";
import { Choice } from "../../ui/fields.tsx";
import { NEWEST_FIRST, Paged } from "../../ui/loaded.tsx";
import type { ViewProps } from "../list.ts";
import { JobPage } from "./job.tsx";

/** Events that change a job's status or cost. */
export const JOB_EVENTS = /^(job|request|model|member)\./;

const STATUSES: JobStatus[] = ["running", "needs_input", "completed", "incomplete", "failed", "cancelled"];

export function Jobs({ id }: ViewProps): JSX.Element {
  return id === undefined ? <JobList /> : <JobPage id={id} />;
}

function JobList(): JSX.Element {
  const { team, thread } = useScope();
  const [chosen, setStatus] = useChoice("status");
  const status = STATUSES.find((known) => known === chosen);
  const jobs = usePaging(
    "jobs",
    (page) => team.jobs.list({ ...page, thread, status, order: "desc", limit: SHOWN.rows }),
    { staleOn: JOB_EVENTS, inputs: [status] },
  );
  const filter = (
    <Choice
      label="Status"
      value={status ?? ""}
      options={["", ...STATUSES]}
      name={(option) => words(option || "any")}
      onChoose={setStatus}
    />
  );
  const empty = status ? <Empty title="No job has this status" /> : <NoJobs />;
  return (
    <>
      <h1>Jobs</h1>
      <Card title="Newest first" aside={filter}>
        <Paged from={jobs} empty={empty} turns={NEWEST_FIRST}>
          {(rows) => <JobRows jobs={rows} />}
        </Paged>
      </Card>
    </>
  );
}

export function NoJobs(): JSX.Element {
  const { link } = useScope();
  return (
    <Empty title="No jobs yet">
      Jobs come from <a href={link("conversation")}>a conversation</a>, the API, Slack, webhooks and
      schedules.
    </Empty>
  );
}

export function JobRows({ jobs }: { jobs: Job[] }): JSX.Element {
  const { link } = useScope();
  return (
    <ul class="rows">
      {jobs.map((job) => (
        <li key={job.id}>
          <a class="row" href={link("jobs", job.id)}>
            <div class="grow">
              <span class="line">{headline(job.content)}</span>
              <span class="line muted">
                <When at={job.created_at} /> · {job.owner ?? "unclaimed"} in {threadName(job.thread)} ·{" "}
                {dollars(job.usage.usd)}
              </span>
            </div>
            <Badge status={job.status} />
          </a>
        </li>
      ))}
    </ul>
  );
}
