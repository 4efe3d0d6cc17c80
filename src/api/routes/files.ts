import * as z from "zod";
import { Name, newId } from "../../records/ids.ts";
import { PageQuery } from "../../records/page.ts";
import { FULL_ACCESS } from "../../records/permissions.ts";
import { FileRecord, WORKSPACE_LIMITS } from "../../records/workspace.ts";
import { rawBody } from "../body.ts";
import { callOnce, callWithRetries } from "../objects.ts";
import { json, noContent, pageOf, type Route, teamRoute } from "../route.ts";

const FilePath = z.object({ path: z.string().min(1) });
const WorktreeQuery = z.object({ worktree: Name.optional().describe("Default: the main worktree.") });
const file = { path: "/files/{path*}", params: FilePath, query: WorktreeQuery };

export const fileRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/files",
    summary: "List files",
    query: PageQuery.extend({
      ...WorktreeQuery.shape,
      prefix: z.string().max(WORKSPACE_LIMITS.pathCharacters).optional().describe("Such as `src/`."),
    }),
    replies: { 200: pageOf(FileRecord) },
    handle: async ({ env, identity, query }) =>
      json(await callWithRetries(() => env.WORKSPACE.getByName(identity.team_id).listFiles(query))),
  }),
  teamRoute({
    ...file,
    method: "GET",
    summary: "Read a file",
    replies: { 200: "application/octet-stream" },
    async handle({ env, identity, params, query }) {
      const request = { ...params, ...query, access: FULL_ACCESS };
      const bytes = await callWithRetries(() => env.WORKSPACE.getByName(identity.team_id).readFile(request));
      return new Response(bytes, { headers: { "content-type": "application/octet-stream" } });
    },
  }),
  teamRoute({
    ...file,
    method: "PUT",
    summary: "Write a file",
    scope: "write",
    body: rawBody(WORKSPACE_LIMITS.fileBytes),
    replies: { 200: FileRecord, 201: FileRecord },
    async handle({ env, identity, params, query, body }) {
      const request = { ...params, ...query, bytes: body, access: FULL_ACCESS, call_id: newId("put") };
      const saved = await callWithRetries(() => env.WORKSPACE.getByName(identity.team_id).writeFile(request));
      return json(saved.file, saved.created ? 201 : 200);
    },
  }),
  teamRoute({
    ...file,
    method: "DELETE",
    summary: "Delete a file",
    scope: "write",
    replies: { 204: null },
    async handle({ env, identity, params, query }) {
      const request = { ...params, ...query, access: FULL_ACCESS };
      await callOnce(() => env.WORKSPACE.getByName(identity.team_id).deleteFile(request));
      return noContent();
    },
  }),
];
