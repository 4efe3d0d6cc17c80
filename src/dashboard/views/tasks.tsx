import type { JSX } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import type { TaskRecord } from "../../client/index.ts";
import { words } from "../../client/wording.ts";
import { SHOWN } from "../limits.ts";
import { useLoading, usePaging } from "../state/loading.ts";
import { useScope } from "../state/scope.ts";
import { Badge, Card, Choice, Empty, Facts, When, Who } from "../ui/basics.tsx";
import { ActionButton, Loaded, NEWEST_FIRST, Paged } from "../ui/loaded.tsx";
import { Text } from "../ui/text.tsx";
import type { ViewProps } from "./list.ts";
import { activeNames, useRoster } from "./roster.tsx";
import { stateOf, TaskGraph } from "./task-graph.tsx";

const staleOn = /^task\./;

/** The newest job's tasks come first, in the order in which they were made. */
function byJob(newestFirst: TaskRecord[]): TaskRecord[] {
  const jobs = Map.groupBy(newestFirst, (task) => task.job_id);
  return [...jobs.values()].flatMap((tasks) => tasks.toReversed());
}

export function Tasks({ id }: ViewProps): JSX.Element {
  const { team, thread } = useScope();
  const tasks = usePaging((page) => team.tasks.list({ ...page, thread, order: "desc", limit: SHOWN.tasks }), {
    staleOn,
  });
  const isAnyBlocked = tasks.value?.some(({ blocked_by }) => blocked_by.length > 0);
  const legend = isAnyBlocked && <span class="muted">A dashed arrow still blocks its task</span>;
  const empty = (
    <Empty title="The board is empty">
      When a member splits its work into tasks, they are drawn here with what each depends on.
    </Empty>
  );
  return (
    <>
      <h1>Tasks</h1>
      <Card title="Board" aside={legend}>
        <Paged from={tasks} empty={empty} turns={NEWEST_FIRST}>
          {(newestFirst) => <TaskGraph tasks={byJob(newestFirst)} chosen={id} />}
        </Paged>
      </Card>
      {id !== undefined && <ChosenTask key={id} id={id} known={tasks.value ?? []} />}
    </>
  );
}

function ChosenTask({ id, known }: { id: string; known: TaskRecord[] }): JSX.Element {
  const { team } = useScope();
  const task = useLoading(() => team.tasks.get(id), { staleOn });
  const frame = useRef<HTMLDivElement>(null);
  useEffect(() => void frame.current?.scrollIntoView({ block: "nearest" }), [task.value?.id]);
  return (
    <div ref={frame}>
      <Loaded from={task}>{(value) => <TaskDetails task={value} known={known} />}</Loaded>
    </div>
  );
}

function TaskDetails({ task, known }: { task: TaskRecord; known: TaskRecord[] }): JSX.Element {
  const { link } = useScope();
  const dependencies = task.dependencies.map((id) => (
    <a key={id} class="line" href={link("tasks", id)}>
      {known.find((other) => other.id === id)?.title ?? id}
      {task.blocked_by.includes(id) && " (blocking)"}
    </a>
  ));
  return (
    <Card title={task.title} aside={<Badge status={stateOf(task)} />}>
      {task.description && <Text>{task.description}</Text>}
      <Facts
        of={{
          Owner: task.owner && <Who name={task.owner} />,
          "For the role": task.role,
          Labels: task.labels.join(", "),
          "Made by": task.created_by,
          Updated: <When at={task.updated_at} />,
          Job: <a href={link("jobs", task.job_id)}>Open it</a>,
          Thread: task.thread,
          Check: task.check && <code>{task.check}</code>,
          "Depends on": dependencies.length > 0 && dependencies,
        }}
      />
      {task.declines.map(({ member, ground, reason }) => (
        <Text key={member}>{`${member} declined it (${words(ground)}): ${reason}`}</Text>
      ))}
      {task.result && <Text isCode>{task.result}</Text>}
      {task.status === "pending" && <Assignment task={task} />}
    </Card>
  );
}

/** The way out for a task that no member may claim. */
function Assignment({ task: { id, thread, owner } }: { task: TaskRecord }): JSX.Element {
  const { team } = useScope();
  const roster = useRoster(thread);
  const [to, setTo] = useState(owner ?? "lead");
  return (
    <div class="buttons">
      <Choice label="Give it to" value={to} options={activeNames(roster)} onChoose={setTo} />
      <ActionButton work={() => team.tasks.edit(id, { owner: to })}>Assign</ActionButton>
    </div>
  );
}
