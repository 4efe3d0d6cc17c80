import type { JSX } from "preact";
import { SHOWN } from "../limits.ts";
import { useLoading } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Card } from "../ui/basics.tsx";
import { Loaded } from "../ui/loaded.tsx";
import { JOB_EVENTS, JobRows, NoJobs } from "./jobs/jobs.tsx";
import type { ViewProps } from "./list.ts";
import { Roster, useRoster } from "./members/roster.tsx";
import { WaitingOn } from "./waiting.tsx";

export function Overview({ activity }: ViewProps): JSX.Element {
  const { team, thread, link } = useScope();
  const roster = useRoster(thread);
  const recent = useLoading(() => team.jobs.list({ thread, order: "desc", limit: SHOWN.recentJobs }), {
    staleOn: JOB_EVENTS,
  });
  return (
    <>
      <h1>{team.name}</h1>
      <Loaded from={activity}>
        {({ jobs, asks, members }) => (
          <>
            <WaitingOn jobs={jobs} asks={asks} namesJobs />
            <div class="columns">
              <Card title="Recent jobs" aside={<a href={link("jobs")}>All jobs</a>}>
                <Loaded from={recent}>
                  {({ data }) => (data.length > 0 ? <JobRows jobs={data} /> : <NoJobs />)}
                </Loaded>
              </Card>
              <Card title="Members">
                <Roster roster={roster} working={members} />
              </Card>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
