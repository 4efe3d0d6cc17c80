import { RuntimeTaskState, RuntimeTaskStatus } from "../../records/requests.ts";
import { IdPath, ListQuery } from "../queries.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";

export const runtimeTaskRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/runtime-tasks",
    summary: "List background runs and approved calls",
    query: ListQuery.extend({ status: RuntimeTaskStatus.optional() }),
    replies: { 200: pageOf(RuntimeTaskState) },
    handle: async ({ team, query }) => json(await team.retrying((it) => it.listRuntimeTasks(query))),
  }),
  teamRoute({
    method: "GET",
    path: "/runtime-tasks/{id}",
    summary: "Read a runtime task",
    params: IdPath,
    replies: { 200: RuntimeTaskState },
    handle: async ({ team, params }) => json(await team.retrying((it) => it.readRuntimeTask(params.id))),
  }),
  teamRoute({
    method: "GET",
    path: "/runtime-tasks/{id}/output",
    summary: "Read a runtime task's whole output",
    params: IdPath,
    replies: { 200: "text/plain" },
    async handle({ team, params }) {
      const output = await team.retrying((it) => it.readRuntimeTaskOutput(params.id));
      return new Response(output, { headers: { "content-type": "text/plain; charset=utf-8" } });
    },
  }),
];
