import { Graph, layout, type Point } from "@dagrejs/dagre";
import type { JSX } from "preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { TaskRecord } from "../../../client/index.ts";
import { SHOWN } from "../../limits.ts";
import { useScope } from "../../state/scope.ts";
import { Badge, Who } from "../../ui/basics.tsx";

const BOX = { width: 216, height: 68 };

interface Edge {
  from: string;
  to: string;
}

interface Drawing {
  width: number;
  height: number;
  centres: Map<string, Point>;
  arrows: (Edge & { points: Point[] })[];
}

export function isOpen({ status }: TaskRecord): boolean {
  return status === "pending" || status === "in_progress";
}

/** A task's status, or for a pending one, a word that says why it has not started. */
export function stateOf({ status, blocked_by, declines, owner }: TaskRecord): string {
  if (status !== "pending") return status;
  if (blocked_by.length > 0) return "blocked";
  return declines.length > 0 && owner === null ? "declined" : "ready";
}

/** Lays the graph out, so that each task stands to the right of all that it depends on. */
function arrange(tasks: TaskRecord[]): Drawing {
  const graph = new Graph().setGraph({
    rankdir: "LR",
    nodesep: 14,
    edgesep: 6,
    ranksep: 52,
    marginx: 4,
    marginy: 4,
  });
  for (const { id } of tasks) graph.setNode(id, { ...BOX });
  const edges = tasks
    .flatMap(({ id, dependencies }) => dependencies.map((from) => ({ from, to: id })))
    .filter(({ from }) => graph.hasNode(from))
    .slice(0, SHOWN.edges);
  for (const { from, to } of edges) graph.setEdge(from, to, {});
  layout(graph);

  const arrows = edges.map((edge) => {
    const [start, end] = [graph.node(edge.from), graph.node(edge.to)];
    const bends: Point[] = graph.edge(edge.from, edge.to).points.slice(1, -1);
    const tail = { x: start.x + BOX.width / 2, y: start.y };
    const head = { x: end.x - BOX.width / 2 - 2, y: end.y };
    // Dagre gives an arrow between neighbouring columns one bend, without which its curve is smoother.
    return { ...edge, points: [tail, ...(bends.length > 1 ? bends : []), head] };
  });
  const { width, height } = graph.graph();
  return { width, height, arrows, centres: new Map(tasks.map(({ id }) => [id, graph.node(id)])) };
}

/** A curve that is level at each of its points. */
function curve(points: Point[]): string {
  const segments = points.map(({ x, y }, index) => {
    const before = points[index - 1];
    if (!before) return `M${x},${y}`;
    const middle = (before.x + x) / 2;
    return `C${middle},${before.y} ${middle},${y} ${x},${y}`;
  });
  return segments.join("");
}

export function TaskGraph({ tasks, chosen }: { tasks: TaskRecord[]; chosen?: string }): JSX.Element {
  const { link } = useScope();
  const shape = JSON.stringify(tasks.map(({ id, dependencies }) => [id, dependencies]));
  const { width, height, centres, arrows } = useMemo(() => arrange(tasks), [shape]);
  const blockers = new Map(tasks.map(({ id, blocked_by }) => [id, blocked_by]));

  // A large graph opens at the chosen task, or else at the first that is still to do.
  const frame = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const centre = centres.get(chosen ?? (tasks.find(isOpen) ?? tasks[0])?.id ?? "");
    const box = frame.current;
    if (centre && box) box.scrollTo(centre.x - box.clientWidth / 2, centre.y - box.clientHeight / 2);
  }, []);

  return (
    <div class="graph" ref={frame}>
      {arrows.length === SHOWN.edges && <p class="muted">Only {SHOWN.edges} of the arrows are drawn.</p>}
      <div style={{ width: `${width}px`, height: `${height}px` }}>
        <svg width={width} height={height} aria-hidden="true">
          <marker id="task-arrow" viewBox="0 0 6 6" refX="5" refY="3" markerWidth="5" orient="auto">
            <path d="M0,0 6,3 0,6Z" />
          </marker>
          {arrows.map(({ from, to, points }) => (
            <path
              key={from + to}
              class={blockers.get(to)?.includes(from) ? "edge unmet" : "edge"}
              d={curve(points)}
              marker-end="url(#task-arrow)"
            />
          ))}
        </svg>
        {tasks.map((task) => (
          <a
            key={task.id}
            class="node"
            href={link("tasks", task.id)}
            title={task.title}
            aria-current={task.id === chosen}
            style={boxAround(centres.get(task.id))}
          >
            <span class="line">{task.title}</span>
            <span class="title">
              <Badge status={stateOf(task)} />
              {task.owner && <Who name={task.owner} />}
            </span>
          </a>
        ))}
      </div>
    </div>
  );
}

function boxAround({ x, y }: Point = { x: 0, y: 0 }): Record<string, string> {
  const { width, height } = BOX;
  return {
    left: `${x - width / 2}px`,
    top: `${y - height / 2}px`,
    width: `${width}px`,
    height: `${height}px`,
  };
}
