import { NewTask, TaskEdit, TaskRecord, TaskStatus } from "../../records/tasks.ts";
import { listTasks, readTask } from "../../store/tasks.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { IdPath, ListQuery, ThreadQuery, threadField } from "../queries.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";

export const taskRoutes: Route[] = [
  teamRoute({
    method: "POST",
    path: "/tasks",
    summary: "Put a task on a thread's board, in a job that its taker will own",
    scope: "write",
    query: ThreadQuery,
    body: jsonBody(NewTask.extend(threadField)),
    replies: { 201: TaskRecord },
    async handle({ team, query, body }) {
      const { thread = query.thread, ...task } = body;
      return json(await team.once((it) => it.createTask(thread, task)), 201);
    },
  }),
  teamRoute({
    method: "GET",
    path: "/tasks",
    summary: "List tasks",
    query: ListQuery.extend({ status: TaskStatus.optional() }),
    replies: { 200: pageOf(TaskRecord) },
    async handle({ env, identity, team, query }) {
      await team.retrying((it) => it.flushRecords());
      return json(await listTasks(env.DB, identity, query));
    },
  }),
  teamRoute({
    method: "GET",
    path: "/tasks/{id}",
    summary: "Read a task",
    params: IdPath,
    replies: { 200: TaskRecord },
    async handle({ env, identity, team, params }) {
      await team.retrying((it) => it.flushRecords());
      const task = await readTask(env.DB, identity, params.id);
      if (!task) throw notFound("task", params.id);
      return json(task);
    },
  }),
  teamRoute({
    method: "PATCH",
    path: "/tasks/{id}",
    summary: "Change a task",
    scope: "write",
    params: IdPath,
    body: jsonBody(TaskEdit),
    replies: { 200: TaskRecord },
    handle: async ({ team, params, body }) => json(await team.once((it) => it.editTask(params.id, body))),
  }),
];
