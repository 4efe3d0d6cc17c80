import * as z from "zod";
import { callPart } from "../../platform/calls.ts";
import { dispatcherName, dispatcherOf, syncOf } from "../../platform/dispatcher.ts";
import { KEY_ID_HEADER } from "../../records/rpc/runners.ts";
import {
  BATCH_LIMITS,
  Batch,
  Manifest,
  PROTOCOL_VERSION,
  parseWithPieces,
  Receipt,
  Report,
  SyncRequest,
} from "../../records/runner-protocol.ts";
import { RUNNER_LIMITS, RunnerRecord } from "../../records/runners.ts";
import { unwrap } from "../../util/errors.ts";
import { INPUT_LIMITS } from "../../util/limits.ts";
import { type BodyReader, jsonBody, rawBody } from "../body.ts";
import { BYTES, binary, json, noContent, pageOf, type Route, tenantRoute } from "../route.ts";
import { runnerGitRoutes } from "./runner-git.ts";
import { claimOf, RUN_HEADERS, RUNNER_HEADERS, RunPath, runnerRoute, runRoute } from "./runner-guards.ts";

/** A body of JSON that `schema` checks, followed by the bytes of the pieces that it lists. */
function withPieces<Head extends z.infer<typeof Batch>>(
  schema: z.ZodType<Head>,
  limitBytes: number,
): BodyReader<{ head: Head; bytes: Uint8Array }> {
  return { ...rawBody(limitBytes), decode: (body) => parseWithPieces(schema, body) };
}

export const runnerRoutes: Route[] = [
  tenantRoute({
    method: "GET",
    path: "/runners",
    summary: "List runners",
    replies: { 200: pageOf(RunnerRecord) },
    handle: async ({ env, tenant }) =>
      json({ data: await dispatcherOf(env, { tenant }).listRunners(), next_cursor: null }),
  }),

  runnerRoute({
    method: "GET",
    path: "/connect",
    summary: "For `kumi runner`: open the WebSocket on which runs are offered",
    headers: RUNNER_HEADERS,
    replies: {
      200: z.object({ protocol: z.number() }).describe("To a request that is not an upgrade."),
      101: null,
    },
    async handle({ env, request, runner }) {
      if (request.headers.get("upgrade")?.toLowerCase() !== "websocket")
        return json({ protocol: PROTOCOL_VERSION });
      const headers = { upgrade: "websocket", [KEY_ID_HEADER]: runner.key_id };
      const dispatcher = env.WORKSPACE.getByName(dispatcherName(runner));
      return callPart("The dispatcher of runners", () => dispatcher.fetch(request.url, { headers }));
    },
  }),
  runRoute({
    method: "POST",
    path: "/sync",
    summary: "For `kumi runner`: begin a run, and list what has changed in its worktree",
    headers: RUN_HEADERS,
    params: RunPath,
    body: jsonBody(SyncRequest),
    replies: { 200: Manifest },
    handle: async ({ env, lease, body }) =>
      json(unwrap(await syncOf(env, lease.identity).openLease(lease, body.cursor))),
  }),
  runRoute({
    method: "POST",
    path: "/download",
    summary: "For `kumi runner`: fetch pieces of contents",
    headers: RUN_HEADERS,
    params: RunPath,
    body: jsonBody(Batch),
    replies: { 200: BYTES },
    async handle({ env, lease, body }) {
      return binary(unwrap(await syncOf(env, lease.identity).readPieces(lease, body.pieces)));
    },
  }),
  runRoute({
    method: "POST",
    path: "/upload",
    summary: "For `kumi runner`: send pieces of contents, ahead of a report",
    headers: RUN_HEADERS,
    params: RunPath,
    body: withPieces(Batch, BATCH_LIMITS.bytes + INPUT_LIMITS.bodyBytes),
    replies: { 204: null },
    async handle({ env, lease, body }) {
      unwrap(await syncOf(env, lease.identity).storePieces(lease, body.head.pieces, body.bytes));
      return noContent();
    },
  }),
  // The dispatcher checks the run's token itself, in the call that stores the report.
  runnerRoute({
    method: "POST",
    path: "/runs/{id}/report",
    summary: "For `kumi runner`: store a run's changes and its outcome",
    headers: RUN_HEADERS,
    params: RunPath,
    body: withPieces(Report, RUNNER_LIMITS.reportBytes),
    replies: { 200: Receipt },
    async handle({ env, request, runner, params, body }) {
      const claim = claimOf(request, params.id);
      return json(unwrap(await dispatcherOf(env, runner).reportRun(claim, body.head, body.bytes)));
    },
  }),
  ...runnerGitRoutes,
];
