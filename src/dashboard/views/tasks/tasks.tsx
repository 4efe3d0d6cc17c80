import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { TaskRecord } from "../../../client/index.ts";
import { words } from "../../../client/wording.ts";
import { threadName } from "../../format.ts";
import { SHOWN } from "../../limits.ts";
import { useLoading, usePaging } from "../../state/loading.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, Card, Empty, Facts, When, Who } from "../../ui/basics.tsx";
import { Loaded, NEWEST_FIRST, Paged } from "../../ui/loaded.tsx";
import { Markdown } from "../../ui/markdown.tsx";
import { Text } from "../../ui/text.tsx";
import type { ViewProps } from "../list.ts";
import { TaskControls } from "./controls.tsx";
import { isOpen, stateOf, TaskGraph } from "./task-graph.tsx";

const staleOn = /^task\./;

/** The newest job's tasks come first, in the order in which they were made. */
function byJob(newestFirst: TaskRecord[]): TaskRecord[] {
  const jobs = Map.groupBy(newestFirst, (task) => task.job_id);
  return [...jobs.values()].flatMap((tasks) => tasks.toReversed());
}

export function Tasks({ id }: ViewProps): JSX.Element {
  const { team, thread } = useScope();
  const tasks = usePaging(
    "tasks",
    (page) => team.tasks.list({ ...page, thread, order: "desc", limit: SHOWN.tasks }),
    { staleOn },
  );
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
      {task.description && <Markdown>{task.description}</Markdown>}
      <Facts
        of={{
          Owner: task.owner && <Who name={task.owner} />,
          "For the role": task.role,
          Labels: task.labels.join(", "),
          "Made by": task.created_by,
          Updated: <When at={task.updated_at} />,
          Job: <a href={link("jobs", task.job_id)}>Open it</a>,
          Thread: threadName(task.thread),
          Check: task.check && <code>{task.check}</code>,
          "Depends on": dependencies.length > 0 && dependencies,
        }}
      />
      {task.declines.map(({ member, ground, reason }) => (
        <Text key={member}>{`${member} declined it (${words(ground)}): ${reason}`}</Text>
      ))}
      {task.result && (
        <>
          <h3>Result</h3>
          <Markdown>{task.result}</Markdown>
        </>
      )}
      {isOpen(task) && <TaskControls task={task} />}
    </Card>
  );
}
