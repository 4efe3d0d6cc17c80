import * as z from "zod";
import { Job, JobSpec, JobStatus, Steering } from "../../records/jobs.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { jsonBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { awaitJob, openJob, orAsOpened, retryJob, steerJob } from "../jobs.ts";
import { IdPath, ListQuery, ThreadQuery, threadField } from "../queries.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";
import { findJobOfToken, nameOfUser, userRoute } from "../user-route.ts";

const WaitQuery = z.object({
  wait: z.coerce
    .number()
    .min(0)
    .max(INPUT_LIMITS.waitSeconds)
    .default(0)
    .describe("Seconds to wait for the job to end or need input."),
});

export const jobRoutes: Route[] = [
  teamRoute({
    method: "POST",
    path: "/jobs",
    summary: "Open a job. With ?wait, 200 as soon as it ends or needs input",
    scope: "write",
    query: WaitQuery.extend(ThreadQuery.shape),
    headers: {
      "Idempotency-Key": "The same key gives the same job, or 409 with another body.",
      traceparent: "Makes the job's trace a part of the caller's.",
    },
    body: jsonBody(JobSpec.extend(threadField)),
    replies: { 200: Job, 202: Job },
    async handle({ request, query, body, ...scope }) {
      const spec = { ...body, thread: body.thread ?? query.thread };
      const opened = await openJob(scope, spec, request.headers);
      if (query.wait === 0) return json(opened, 202);
      const job = await orAsOpened(opened, awaitJob(scope.team, opened.id, query.wait));
      return json(job, job.status === "running" ? 202 : 200);
    },
  }),
  teamRoute({
    method: "GET",
    path: "/jobs",
    summary: "List jobs",
    query: ListQuery.omit({ job_id: true }).extend({
      status: JobStatus.optional(),
      user: JobSpec.shape.user,
    }),
    replies: { 200: pageOf(Job) },
    handle: async ({ team, query }) => json(await team.retrying((it) => it.listJobs(query))),
  }),
  teamRoute({
    method: "GET",
    path: "/jobs/{id}",
    summary: "Read a job",
    params: IdPath,
    query: WaitQuery,
    replies: { 200: Job },
    handle: async ({ team, params, query }) => json(await awaitJob(team, params.id, query.wait)),
  }),
  teamRoute({
    method: "POST",
    path: "/jobs/{id}/messages",
    summary: "Steer an open job",
    scope: "write",
    params: IdPath,
    headers: { "Idempotency-Key": "The same key sends the message once, or gives 409 with another body." },
    body: jsonBody(Steering),
    replies: { 202: Job },
    handle: async ({ request, params, body, ...scope }) =>
      json(await steerJob(scope, params.id, body, request.headers), 202),
  }),
  teamRoute({
    method: "POST",
    path: "/jobs/{id}/retry",
    summary: "Open a new job with the spec of one that has ended",
    scope: "write",
    params: IdPath,
    headers: { "Idempotency-Key": "The same key gives the same new job." },
    replies: { 202: Job },
    handle: async ({ request, team, params }) => json(await retryJob(team, params.id, request.headers), 202),
  }),
  userRoute({
    method: "POST",
    path: "/jobs/{id}/cancel",
    summary:
      "Cancel a job. One that has ended is returned unchanged. A token is shown only its id and status",
    scope: "write",
    params: IdPath,
    replies: { 200: Job },
    async handle({ caller, token, team, params: { id } }) {
      if (caller) return json(await team.retrying((it) => it.cancelJob(id, caller.name)));
      if (!(await findJobOfToken(team, token, id))) throw notFound("job", id);
      const { status } = await team.retrying((it) => it.cancelJob(id, nameOfUser(token.user)));
      return json({ id, status });
    },
  }),
];
