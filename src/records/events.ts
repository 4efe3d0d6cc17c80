import * as z from "zod";
import type { JsonObject } from "../util/json.ts";
import { EVENT_DATA, type EventBody, type EventType, type LiveEventBody } from "./event-types.ts";
import { FinalStatus } from "./jobs.ts";

const Envelope = z.object({
  id: z.string(),
  seq: z.number().describe("Rises by 1 within a team."),
  at: z.string(),
  tenant: z.string(),
  team: z.string(),
  thread: z.string().optional(),
  job_id: z.string().optional(),
  member: z.string().optional(),
});
/** `data` is also an open object, since a later release may add fields to it. */
type Envelope = z.infer<typeof Envelope> & { data: JsonObject };

/** An entry of a team's log. `TeamEvent<"job.replied">` is one of that type. */
export type TeamEvent<Type extends EventType = EventType> = Envelope & EventBody<Type>;

/** The same as a schema, for OpenAPI. It is built on first use, to keep start-up quick. */
export const TeamEvent = z
  .lazy(() =>
    z.union(
      Object.entries(EVENT_DATA).map(([type, data]) => Envelope.extend({ type: z.literal(type), data })),
    ),
  )
  .meta({ id: "Event" });

/** An event that is streamed, and never stored. */
export type LiveEvent = Omit<Envelope, "seq"> & LiveEventBody;

/** What Team sends down a watcher's WebSocket: that the log has grown to `seq`, or a live event. */
export type WatchMessage = { type: "stored"; seq: number } | { type: "live"; event: LiveEvent };

/** The code with which Team closes a watcher's socket to make room for another. That watcher must not reconnect. */
export const CROWDED_OUT = 4000;

/** Whether an event ends its job. Its data is then the Job. */
export function endsJob(event: TeamEvent): event is TeamEvent<`job.${FinalStatus}`> {
  return FinalStatus.options.some((status) => event.type === `job.${status}`);
}
