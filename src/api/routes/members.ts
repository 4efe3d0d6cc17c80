import * as z from "zod";
import { UnreadMail } from "../../records/mail.ts";
import { NewMember, TeamMember } from "../../records/members.ts";
import { MemberPrompt } from "../../records/messages.ts";
import { PageQuery } from "../../records/page.ts";
import { JsonObject } from "../../util/json.ts";
import { isoTime } from "../../util/text.ts";
import { jsonBody } from "../body.ts";
import { objectHandle } from "../objects.ts";
import { ThreadQuery, threadField } from "../queries.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";
import { jsonFor } from "../tenant-memory.ts";

const MemberPath = z.object({ name: z.string().toLowerCase() });
const ThreadPageQuery = PageQuery.extend(ThreadQuery.shape);

const Message = z
  .object({
    seq: z.number(),
    role: z.enum(["user", "assistant"]),
    content: z.array(JsonObject).describe("Content blocks of the Messages API."),
    job_id: z.string(),
    at: z.string(),
  })
  .meta({ id: "Message" });

export const memberRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/members",
    summary: "List a thread's members",
    query: ThreadPageQuery,
    replies: { 200: pageOf(TeamMember) },
    handle: async ({ team, query }) => json(await team.retrying((it) => it.listMembers(query.thread, query))),
  }),
  teamRoute({
    method: "POST",
    path: "/members",
    summary: "Add a member to a thread, or revive one that was shut down",
    query: ThreadQuery,
    body: jsonBody(NewMember.extend(threadField)),
    replies: { 200: TeamMember, 201: TeamMember },
    async handle({ team, query, body }) {
      const { thread = query.thread, ...wanted } = body;
      const { member, created } = await team.once((it) => it.addMember(thread, wanted));
      return json(member, created ? 201 : 200);
    },
  }),
  teamRoute({
    method: "GET",
    path: "/members/{name}",
    summary: "Read a member",
    params: MemberPath,
    query: ThreadQuery,
    replies: { 200: TeamMember },
    handle: async ({ team, params, query }) =>
      json(await team.retrying((it) => it.readMember(query.thread, params.name))),
  }),
  teamRoute({
    method: "GET",
    path: "/members/{name}/messages",
    summary: "List a member's transcript",
    params: MemberPath,
    query: ThreadPageQuery,
    replies: { 200: pageOf(Message) },
    async handle({ env, caller, team, params, query }) {
      const { identity } = await team.retrying((it) => it.locateMember(query.thread, params.name));
      const member = objectHandle(env.TEAMMATE, identity.member_id);
      return jsonFor(caller, await member.retrying((it) => it.listMessages(query)));
    },
  }),
  teamRoute({
    method: "GET",
    path: "/members/{name}/inbox",
    summary: "List a member's unread mail",
    params: MemberPath,
    query: ThreadPageQuery,
    replies: { 200: pageOf(UnreadMail) },
    async handle({ env, team, params, query }) {
      const { identity } = await team.retrying((it) => it.locateMember(query.thread, params.name));
      // Team learns from the member's journal which mail has been read.
      await objectHandle(env.TEAMMATE, identity.member_id).retrying((it) => it.flushJournal());
      const page = await team.retrying((it) => it.listInbox(query.thread, params.name, query));
      const data = page.data.map((mail): UnreadMail => ({ ...mail, timestamp: isoTime(mail.timestamp) }));
      return json({ ...page, data });
    },
  }),
  teamRoute({
    method: "GET",
    path: "/members/{name}/prompt",
    summary: "Read a member's system prompt and tools",
    params: MemberPath,
    query: ThreadQuery,
    replies: { 200: MemberPrompt },
    async handle({ env, caller, team, params, query }) {
      const address = await team.retrying((it) => it.locateMember(query.thread, params.name));
      const member = objectHandle(env.TEAMMATE, address.identity.member_id);
      return jsonFor(caller, await member.retrying((it) => it.readPrompt(address)));
    },
  }),
  teamRoute({
    method: "POST",
    path: "/members/{name}/stop",
    summary: "Shut a member down, until POST /members revives it",
    params: MemberPath,
    query: ThreadQuery,
    replies: { 200: TeamMember },
    handle: async ({ caller, team, params, query }) =>
      json(await team.retrying((it) => it.stopMember(query.thread, params.name, caller.name))),
  }),
];
