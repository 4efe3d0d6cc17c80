import * as z from "zod";
import { TeamEvent } from "../../records/events.ts";
import { TeamStatus } from "../../records/rpc/team.ts";
import { SECOND } from "../../util/limits.ts";
import { parseInput } from "../../util/problems.ts";
import { reauthenticate } from "../auth.ts";
import { EventFeed, type FeedEvent } from "../event-feed.ts";
import { eventStream } from "../event-stream.ts";
import { FilterQuery, ListQuery } from "../queries.ts";
import { json, pageOf, type Route, teamRoute } from "../route.ts";
import { maySee } from "../tenant-memory.ts";

const Seq = z.coerce.number().int().nonnegative();
const ResumeHeader = z.object({ "Last-Event-ID": Seq.optional() });

export const eventRoutes: Route[] = [
  teamRoute({
    method: "GET",
    path: "/events",
    summary: "List the team's events, or with Accept: text/event-stream, follow them",
    query: ListQuery.extend({ after: Seq.optional().describe("Only events with a higher seq.") }),
    headers: { "Last-Event-ID": "Resumes a stream after this seq. Overrides `after`." },
    replies: { 200: [pageOf(TeamEvent), "text/event-stream"] },
    async handle({ env, request, caller, identity, team, query }) {
      if (!wantsStream(request)) {
        const page = await team.retrying((it) => it.listEvents(query));
        return json({ ...page, data: page.data.filter((event) => maySee(caller, event)) });
      }
      const resume = parseInput(ResumeHeader, {
        "Last-Event-ID": request.headers.get("last-event-id") || undefined,
      });
      const after = resume["Last-Event-ID"] ?? query.after ?? 0;
      const { thread, job_id } = query;
      const feed = new EventFeed(env, identity.team_id, { thread, job_id }, after);
      await feed.connect();
      return eventStream(feed, {
        check: () => reauthenticate(env, request),
        opening: `retry: ${SECOND}\n\n`,
        framesOf: (event) => (maySee(caller, event) ? frameOf(event) : ""),
      });
    },
  }),
  teamRoute({
    method: "GET",
    path: "/status",
    summary: "Show working members and open jobs, each with what it waits for",
    query: FilterQuery,
    replies: { 200: TeamStatus },
    handle: async ({ team, query }) => json(await team.retrying((it) => it.status(query))),
  }),
];

function frameOf(event: FeedEvent): string {
  const id = "seq" in event ? `id: ${event.seq}\n` : "";
  return `${id}event: ${event.type}\ndata: ${JSON.stringify(event)}\n\n`;
}

/** Whether to stream. Hono also answers HEAD with a GET route, and nobody would read that stream. */
function wantsStream(request: Request): boolean {
  return request.method === "GET" && /text\/event-stream/i.test(request.headers.get("accept") ?? "");
}
