import * as z from "zod";
import { MessageText } from "../../records/ids.ts";
import { Job } from "../../records/jobs.ts";
import { Recording } from "../../records/recording.ts";
import { jsonBody } from "../body.ts";
import { IdPath } from "../queries.ts";
import { readStartingFile } from "../recordings/files.ts";
import { recordJob } from "../recordings/recording.ts";
import { BYTES, binary, json, type Route, teamRoute } from "../route.ts";
import { jsonFor } from "../tenant-memory.ts";

export const recordingRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/jobs/{id}/recording",
    summary: "Read all that is needed to run an ended job again, with no secret in it",
    params: IdPath,
    replies: { 200: Recording },
    async handle(scope) {
      const { caller, params } = scope;
      const recording = await recordJob(scope, params.id);
      // As at /memory, a key that is limited to some teams does not read what the tenant's teams share.
      const memory = recording.memory.filter((entry) => entry.scope !== "tenant" || caller.teams === null);
      return jsonFor(caller, { ...recording, memory });
    },
  }),
  teamRoute({
    method: "GET",
    path: "/jobs/{id}/recording/files/{path*}",
    summary: "Read a file as a job with `record` found it, or else as it is now, with no secret in it",
    params: IdPath.extend({ path: z.string().min(1) }),
    replies: { 200: BYTES },
    handle: async ({ params, ...scope }) => binary(await readStartingFile(scope, params.id, params.path)),
  }),
  teamRoute({
    method: "POST",
    path: "/jobs/{id}/grade",
    summary: "Open a job that grades an ended one. It completes if the grader is satisfied",
    scope: "write",
    params: IdPath,
    body: jsonBody(z.strictObject({ rubric: MessageText })),
    replies: { 202: Job },
    handle: async ({ team, params, body }) =>
      json(await team.once((it) => it.gradeJob(params.id, body.rubric)), 202),
  }),
];
