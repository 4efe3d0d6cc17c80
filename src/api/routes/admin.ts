import { callPart } from "../../platform/calls.ts";
import { DeadLetter, Rotation } from "../../records/operations.ts";
import { PageQuery } from "../../records/page.ts";
import { deleteDeadLetter, listDeadLetters, readDeadLetter } from "../../store/dead-letters.ts";
import { rotateSecrets } from "../../store/rotation.ts";
import { notFound } from "../errors.ts";
import { IdPath } from "../queries.ts";
import { adminRoute, json, noContent, pageOf, type Route } from "../route.ts";

export const adminRoutes: Route[] = [
  adminRoute({
    method: "POST",
    path: "/admin/secrets/rotate",
    summary: "Encrypt under SECRETS_KEY what SECRETS_KEY_PREVIOUS encrypted",
    replies: { 200: Rotation },
    handle: async ({ env }) => json(await rotateSecrets(env)),
  }),
  adminRoute({
    method: "GET",
    path: "/admin/dead-letters",
    summary: "List queue messages that failed every retry",
    query: PageQuery,
    replies: { 200: pageOf(DeadLetter) },
    handle: async ({ env, query }) => json(await listDeadLetters(env.DB, query)),
  }),
  adminRoute({
    method: "POST",
    path: "/admin/dead-letters/{id}/replay",
    summary: "Put a dead letter back on the queue",
    params: IdPath,
    replies: { 202: DeadLetter },
    async handle({ env, params }) {
      const letter = await readDeadLetter(env.DB, params.id);
      if (!letter) throw notFound("dead letter", params.id);
      // It is sent before it is deleted, because a receiver drops a repeat, while nothing would notice a loss.
      await callPart("The queue", () => env.QUEUE.send(letter.body));
      await deleteDeadLetter(env.DB, letter.id);
      return json(letter, 202);
    },
  }),
  adminRoute({
    method: "DELETE",
    path: "/admin/dead-letters/{id}",
    summary: "Discard a dead letter",
    params: IdPath,
    replies: { 204: null },
    async handle({ env, params }) {
      if (!(await deleteDeadLetter(env.DB, params.id))) throw notFound("dead letter", params.id);
      return noContent();
    },
  }),
];
