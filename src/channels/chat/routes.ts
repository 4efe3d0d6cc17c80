import * as z from "zod";
import { reauthenticate } from "../../api/auth.ts";
import { jsonBody } from "../../api/body.ts";
import { traceparentIn } from "../../api/jobs.ts";
import { json, noContent, pageOf, type Route } from "../../api/route.ts";
import { nameOfUser, type UserGrant, userRoute } from "../../api/user-route.ts";
import { ChatMessage } from "../../records/chat.ts";
import { ThreadKey } from "../../records/ids.ts";
import { MAIN_THREAD } from "../../records/names.ts";
import { PageQuery } from "../../records/page.ts";
import { unwrap } from "../../util/errors.ts";
import { parseInput } from "../../util/problems.ts";
import { listMessages, readOpenReply } from "./history.ts";
import { checkMessage, type IncomingMessage, receiveMessage, type Speaker } from "./receive.ts";
import { CHAT_BODY_BYTES, ChatRequest, KeyFields, newestMessage } from "./request.ts";
import { replyStream } from "./stream.ts";
import { saveUploads } from "./uploads.ts";

const ChatId = ThreadKey.describe("The thread. With a token, this is ignored.");

export const chatRoutes: Route[] = [
  userRoute({
    method: "POST",
    path: "/chat",
    summary: "Send what the AI SDK's useChat sends, and read the reply as its UI message stream",
    scope: "write",
    headers: { traceparent: "Makes the job's trace a part of the caller's. With a token, this is ignored." },
    body: jsonBody(ChatRequest, CHAT_BODY_BYTES),
    replies: { 200: "text/event-stream" },
    async handle(input) {
      const { env, request, identity, team, token, revision, body } = input;
      const { uploads, ...message } = newestMessage(body);
      const incoming: IncomingMessage = {
        ...message,
        revision,
        speaker: speakerOf(input, body),
        is_regeneration: body.trigger === "regenerate-message",
        // An end user could otherwise put their job into another's trace.
        traceparent: token ? undefined : traceparentIn(request.headers),
      };
      const needsFiles = uploads.length > 0 && (await team.retrying(checkMessage.with(incoming)));
      const files = needsFiles ? await saveUploads(env, input, incoming.speaker.thread, uploads) : [];
      const reply = unwrap(await team.retrying(receiveMessage.with({ ...incoming, files })));
      return replyStream(env, identity.team_id, reply, () => reauthenticate(env, request));
    },
  }),
  userRoute({
    method: "GET",
    path: "/chat",
    summary: "Read the end of a conversation as UI messages. The cursor leads to older ones",
    query: PageQuery.omit({ order: true }).extend({ id: ChatId.optional(), thread: ChatId.optional() }),
    replies: { 200: pageOf(ChatMessage) },
    async handle({ team, token, query: { id, thread, ...page } }) {
      const wanted = token?.thread ?? thread ?? id ?? MAIN_THREAD;
      return json(await team.retrying(listMessages.with({ ...page, thread: wanted })));
    },
  }),
  userRoute({
    method: "GET",
    path: "/chat/{id}/stream",
    summary: "Read the reply that is being written, from its start. 204 if there is none",
    params: z.object({ id: ChatId }),
    replies: { 200: "text/event-stream", 204: null },
    async handle({ env, request, identity, team, token, params }) {
      const reply = await team.retrying(readOpenReply.with({ thread: token?.thread ?? params.id }));
      // Hono answers HEAD with a GET route, and nobody would read that stream.
      if (!reply || request.method === "HEAD") return noContent();
      return replyStream(env, identity.team_id, reply, () => reauthenticate(env, request));
    },
  }),
];

function speakerOf({ caller, token }: UserGrant, body: ChatRequest): Speaker {
  if (caller) {
    const { id, ...fields } = parseInput(KeyFields, body);
    return { ...fields, thread: id, name: caller.name };
  }
  const { user, thread, context, daily_usd } = token;
  return { user, thread, context: context ?? undefined, end_user: { daily_usd }, name: nameOfUser(user) };
}
