import type { JSX } from "preact";
import type { Schedule, ScheduleRun } from "../../client/index.ts";
import { localTime } from "../format.ts";
import { SHOWN } from "../limits.ts";
import { usePaging } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Badge, Card, Empty, Facts, When } from "../ui/basics.tsx";
import { ActionButton, Paged } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";

export function Schedules(): JSX.Element {
  const { team } = useScope();
  const schedules = usePaging((page) => team.schedules.list({ ...page, limit: SHOWN.rows }), {
    staleOn: /^(schedule|job|team)\./,
  });
  const empty = (
    <div class="card">
      <Empty title="No schedules">
        Add <code>schedules</code> to the team file, or ask the lead to do something every morning.
      </Empty>
    </div>
  );
  return (
    <>
      <h1>Schedules</h1>
      <Paged from={schedules} empty={empty}>
        {(rows) => rows.map((schedule) => <ScheduleCard key={schedule.id} schedule={schedule} />)}
      </Paged>
    </>
  );
}

function ScheduleCard({ schedule }: { schedule: Schedule }): JSX.Element {
  const { team } = useScope();
  const { name, cron, at, timezone, paused, next_run_at, last_runs } = schedule;
  const controls = (
    <div class="buttons">
      <ActionButton work={() => (paused ? team.schedules.resume(name) : team.schedules.pause(name))}>
        {paused ? "Resume" : "Pause"}
      </ActionButton>
      <ActionButton work={() => team.schedules.run(name)}>Run now</ActionButton>
    </div>
  );
  const noNextRun = paused ? "Paused" : "None";
  return (
    <Card title={name} aside={controls}>
      <Text>{schedule.task_template.title}</Text>
      <Facts
        of={{
          Rule: <code>{cron ?? at}</code>,
          "Time zone": timezone,
          "Next run": next_run_at
            ? [<When key="when" at={next_run_at} />, `, ${localTime(next_run_at)}`]
            : noNextRun,
          Thread: schedule.job.thread,
          "On overlap": schedule.overlap,
        }}
      />
      {last_runs.length === 0 && <p class="muted">It has not run yet.</p>}
      <ul class="rows" aria-label="Latest runs">
        {last_runs.toReversed().map((run) => (
          <Run key={run.due_at} run={run} />
        ))}
      </ul>
    </Card>
  );
}

function Run({ run: { due_at, manual, status, job_id, reason } }: { run: ScheduleRun }): JSX.Element {
  const { link } = useScope();
  const time = localTime(due_at);
  return (
    <li class="row">
      {job_id && status ? <a href={link("jobs", job_id)}>{time}</a> : <span>{time}</span>}
      <span class="grow muted">{reason ?? (manual && "run by hand")}</span>
      <Badge status={status ?? "erased"} />
    </li>
  );
}
