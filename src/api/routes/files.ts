import * as z from "zod";
import type { Env } from "../../platform/env.ts";
import { downloadFile, uploadFile } from "../../platform/file-streams.ts";
import { Name, newId, type TeamIdentity, ThreadKey } from "../../records/ids.ts";
import { PageQuery } from "../../records/page.ts";
import { FULL_ACCESS } from "../../records/permissions.ts";
import type { Preconditions } from "../../records/rpc/workspace.ts";
import { etagOf, FileRecord, type Layer, WORKSPACE_LIMITS, WorktreeRecord } from "../../records/workspace.ts";
import { Refusal } from "../../util/errors.ts";
import { reauthenticate } from "../auth.ts";
import { streamedBody } from "../body.ts";
import { notFound } from "../errors.ts";
import { IF_MATCH } from "../etags.ts";
import { nullIfNotFound, type TeamHandle, workspaceHandle } from "../objects.ts";
import { ADMISSION_MS, BYTES, binary, json, noContent, pageOf, type Route, teamRoute } from "../route.ts";

const FilePath = z.object({ path: z.string().min(1) });
const LayerQuery = z.object({
  thread: ThreadKey.optional().describe(
    "With `workspace: per_thread`, a thread's files. Default: the team's.",
  ),
});
const TreeQuery = LayerQuery.extend({ worktree: Name.optional().describe("Default: the main worktree.") });
const file = { path: "/files/{path*}", params: FilePath, query: TreeQuery };

export const fileRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/files",
    summary: "List files",
    query: PageQuery.extend({
      ...TreeQuery.shape,
      prefix: z.string().max(WORKSPACE_LIMITS.pathCharacters).optional().describe("Such as `src/`."),
    }),
    replies: { 200: pageOf(FileRecord) },
    async handle({ env, identity, team, query: { thread, ...query } }) {
      const layer = await layerToRead(team, thread);
      const workspace = workspaceHandle(env, identity.team_id);
      return json(await workspace.retrying((it) => it.listFiles({ ...query, layer })));
    },
  }),
  teamRoute({
    ...file,
    method: "GET",
    summary: "Read a file",
    replies: { 200: BYTES },
    async handle({ env, identity, team, params, query: { thread, worktree } }) {
      const request = { ...params, worktree, layer: await layerToRead(team, thread), access: FULL_ACCESS };
      const workspace = workspaceHandle(env, identity.team_id);
      const { body, ...content } = await downloadFile(workspace.retrying, request);
      // With a declared length, a client can tell a download that broke off from a whole one.
      const sized = body instanceof Uint8Array ? body : body.pipeThrough(new FixedLengthStream(content.size));
      return binary(sized, { etag: etagOf(content) });
    },
  }),
  teamRoute({
    ...file,
    method: "PUT",
    summary: "Write a file",
    scope: "write",
    headers: {
      ...IF_MATCH,
      "If-None-Match": "`*` writes the file only if it is new, and gives 412 otherwise.",
    },
    body: streamedBody(WORKSPACE_LIMITS.fileBytes),
    replies: { 200: FileRecord, 201: FileRecord },
    async handle({ env, identity, team, request, params, query: { thread, worktree }, body }) {
      const write = {
        ...params,
        worktree,
        layer: await layerToWrite(team, thread),
        ...preconditionsOf(request),
        access: FULL_ACCESS,
        call_id: newId("put"),
      };
      const workspace = workspaceHandle(env, identity.team_id);
      const upload = uploadFile(workspace.retrying, write, thenCheckKey(body, env, request));
      const { file, created } = await upload.finally(() => refuseIfDeleted(env, identity, team));
      return Response.json(file, { status: created ? 201 : 200, headers: { etag: file.etag } });
    },
  }),
  teamRoute({
    ...file,
    method: "DELETE",
    summary: "Delete a file",
    scope: "write",
    headers: IF_MATCH,
    replies: { 204: null },
    async handle({ env, identity, team, request, params, query: { thread, worktree } }) {
      const layer = await layerToWrite(team, thread);
      const removal = { ...params, worktree, layer, ...preconditionsOf(request), access: FULL_ACCESS };
      await workspaceHandle(env, identity.team_id).once((it) => it.deleteFile(removal));
      return noContent();
    },
  }),
  teamRoute({
    method: "GET",
    path: "/worktrees",
    summary: "List worktrees",
    query: PageQuery.extend(LayerQuery.shape),
    replies: { 200: pageOf(WorktreeRecord) },
    async handle({ env, identity, team, query: { thread, ...query } }) {
      const layer = await layerToRead(team, thread);
      const workspace = workspaceHandle(env, identity.team_id);
      return json(await workspace.retrying((it) => it.listWorktrees({ ...query, layer })));
    },
  }),
];

async function layerToRead(team: TeamHandle, thread: string | undefined): Promise<Layer | undefined> {
  return thread === undefined ? undefined : team.retrying((it) => it.layerOf(thread));
}

/** Refuses a thread of a team that shares its files, since what is meant for one thread would reach them all. */
async function layerToWrite(team: TeamHandle, thread: string | undefined): Promise<Layer | undefined> {
  if (thread === undefined) return undefined;
  const layer = await team.retrying((it) => it.openLayer(thread));
  if (layer !== undefined) return layer;
  throw new Refusal(
    "conflict",
    "All of this team's threads share its files. Leave out `thread`, or put `workspace: per_thread` in the team file.",
  );
}

function preconditionsOf({ headers }: Request): Preconditions {
  return {
    if_match: headers.get("if-match") ?? undefined,
    if_none_match: headers.get("if-none-match") ?? undefined,
  };
}

/** Passes a body on, and fails at its end if it was slow and its key has been deleted meanwhile. */
async function* thenCheckKey(
  body: AsyncIterable<Uint8Array>,
  env: Env,
  request: Request,
): AsyncGenerator<Uint8Array> {
  const startedAt = Date.now();
  yield* body;
  if (Date.now() - startedAt >= ADMISSION_MS) await reauthenticate(env, request);
}

/** Refuses an upload whose team was deleted while it arrived, and erases the workspace that it made again. */
async function refuseIfDeleted(env: Env, identity: TeamIdentity, team: TeamHandle): Promise<void> {
  if (await nullIfNotFound(team.retrying((it) => it.readConfig()))) return;
  await env.WORKSPACE.getByName(identity.team_id).erase();
  throw notFound("team", identity.team);
}
