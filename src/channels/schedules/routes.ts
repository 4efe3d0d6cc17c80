import * as z from "zod";
import { jsonBody } from "../../api/body.ts";
import { notFound } from "../../api/errors.ts";
import { json, noContent, pageOf, type Route, type TeamScope, teamRoute } from "../../api/route.ts";
import type { EventOf } from "../../records/event-types.ts";
import { Name, newId } from "../../records/ids.ts";
import { namesItsEndUser } from "../../records/jobs.ts";
import { PageQuery } from "../../records/page.ts";
import {
  hasOneTimeRule,
  Schedule,
  type ScheduleConfig,
  ScheduleFields,
  type ScheduleRecord,
  ScheduleRun,
  TIME_HAS_PASSED,
  toolDeliveryProblems,
} from "../../records/schedules.ts";
import { nextDue } from "../../util/cron.ts";
import { refusalOf } from "../../util/problems.ts";
import { isoTime } from "../../util/text.ts";
import { fire, listRuns } from "./firings.ts";
import { deleteSchedule, findSchedule, listSchedules, saveSchedule, setPaused } from "./store.ts";

const SchedulePath = z.object({ name: Name });
const ScheduleBody = ScheduleFields.extend({
  name: Name.optional(),
  paused: z.boolean().optional().describe("Default: as it is."),
})
  .superRefine(hasOneTimeRule)
  .superRefine(namesItsEndUser);

export const scheduleRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/schedules",
    summary: "List schedules",
    query: PageQuery,
    replies: { 200: pageOf(Schedule) },
    async handle(scope) {
      const page = await listSchedules(scope.env.DB, scope.identity, scope.query);
      return json({ ...page, data: await withRuns(scope, page.data) });
    },
  }),
  teamRoute({
    method: "PUT",
    path: "/schedules/{name}",
    summary: "Create or replace a schedule",
    params: SchedulePath,
    body: jsonBody(ScheduleBody),
    replies: { 200: Schedule, 201: Schedule },
    async handle(scope) {
      const { env, identity, params, body } = scope;
      const before = await findSchedule(env.DB, identity, "name", params.name);
      const definition = {
        ...body,
        name: body.name ?? params.name,
        paused: body.paused ?? before?.definition.paused ?? false,
      };
      const paused = body.paused ?? before?.paused ?? false;
      checkDefinition(definition, params.name, before);
      const saved = await saveSchedule(env.DB, identity, { source: "api", definition, paused });
      await announce(scope, before ? "updated" : "created", params.name);
      return scheduleReply(scope, saved, before ? 200 : 201);
    },
  }),
  teamRoute({
    method: "GET",
    path: "/schedules/{name}",
    summary: "Read a schedule, with its next and latest runs",
    params: SchedulePath,
    replies: { 200: Schedule },
    handle: async (scope) => scheduleReply(scope, await requireSchedule(scope, scope.params.name)),
  }),
  teamRoute({
    method: "DELETE",
    path: "/schedules/{name}",
    summary: "Delete a schedule. Its open jobs go on",
    params: SchedulePath,
    replies: { 204: null },
    async handle(scope) {
      const { name } = scope.params;
      if (!(await deleteSchedule(scope.env.DB, scope.identity, name))) throw notFound("schedule", name);
      await announce(scope, "deleted", name);
      return noContent();
    },
  }),
  teamRoute({
    method: "POST",
    path: "/schedules/{name}/run",
    summary: "Fire a schedule now, and leave its next run as it is. 200 means that it was skipped",
    params: SchedulePath,
    replies: { 200: ScheduleRun, 202: ScheduleRun },
    async handle(scope) {
      const { id: schedule_id, definition } = await requireSchedule(scope, scope.params.name);
      const firing = { id: newId("run"), schedule_id, definition, due_at: Date.now(), manual: true };
      const run = await scope.team.retrying(fire.with(firing));
      return json(run, run.job_id === null ? 200 : 202);
    },
  }),
  pauseRoute("pause", "Stop a schedule from firing"),
  pauseRoute("resume", "Let a paused schedule fire again, from its next due time"),
];

function pauseRoute(action: "pause" | "resume", summary: string): Route {
  return teamRoute({
    method: "POST",
    path: `/schedules/{name}/${action}`,
    summary,
    params: SchedulePath,
    replies: { 200: Schedule },
    async handle(scope) {
      const { env, identity, params } = scope;
      const record = await requireSchedule(scope, params.name);
      const saved = await setPaused(env.DB, identity, record, action === "pause");
      await announce(scope, `${action}d`, params.name);
      return scheduleReply(scope, saved);
    },
  });
}

/**
 * Refuses a schedule that cannot be saved. A one-off that has fired may be saved unchanged, so a PUT can be repeated.
 */
function checkDefinition(definition: ScheduleConfig, name: string, before: ScheduleRecord | null): void {
  const problems = toolDeliveryProblems(definition.job.deliver);
  if (definition.name !== name)
    problems.push({ path: "name", message: "It differs from the URL's. Leave it out." });
  if (nextDue(definition, Date.now()) === null && before?.definition.at !== definition.at) {
    problems.push({ path: "at", message: TIME_HAS_PASSED });
  }
  if (problems.length > 0) throw refusalOf(problems);
}

async function requireSchedule({ env, identity }: TeamScope, name: string): Promise<ScheduleRecord> {
  const record = await findSchedule(env.DB, identity, "name", name);
  if (!record) throw notFound("schedule", name);
  return record;
}

async function announce(
  { team }: TeamScope,
  what: Exclude<EventOf<"schedule">, "fired" | "skipped">,
  name: string,
): Promise<void> {
  await team.once((it) => it.announce({ type: `schedule.${what}`, data: { name } }));
}

async function withRuns({ team }: TeamScope, records: ScheduleRecord[]): Promise<Schedule[]> {
  const runs = await team.retrying(listRuns.with({ schedule_ids: records.map(({ id }) => id) }));
  return records.map(({ definition, next_run_at, ...state }, index) => ({
    ...definition,
    ...state,
    next_run_at: next_run_at === null ? null : isoTime(next_run_at),
    last_runs: runs[index] ?? [],
  }));
}

async function scheduleReply(scope: TeamScope, record: ScheduleRecord, status = 200): Promise<Response> {
  const [schedule] = await withRuns(scope, [record]);
  return json(schedule, status);
}
