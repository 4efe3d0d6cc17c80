import type { Job, RequestRecord, TeamEvent } from "../../../client/index.ts";
import { isAbout } from "../../../client/wording.ts";
import { HUMAN } from "../../../records/names.ts";
import { isForPerson } from "../../state/activity.ts";

/** Something said to the team, or by it. */
interface Said {
  kind: "message" | "reply";
  id: string;
  from: string;
  at: string;
  text: string;
  attachments?: string[];
}

export type Turn = Said | { kind: "request"; id: string; request: RequestRecord };

/** Whether `turnsOf` reads this event. */
export function isPartOfConversation(event: TeamEvent): boolean {
  if (event.type === "mail.sent") return event.data.type === "job" || event.data.from === HUMAN;
  return event.type === "job.replied" || (isAbout(event, "request") && isForPerson(event.data));
}

/** What passed between people and the team in one job, in order. Each request has its latest status. */
export function turnsOf(job: Job, events: TeamEvent[]): Turn[] {
  const { id, origin, user, content, created_at, ended_at, result, owner } = job;
  const from = "name" in origin ? `${origin.type}:${origin.name}` : (user ?? HUMAN);
  const opening: Said = { kind: "message", id, from, at: created_at, text: content };
  const turns = new Map<string, Turn>([[id, opening]]);
  let lastReply: string | undefined;

  for (const event of events.filter(isPartOfConversation)) {
    const { id, at } = event;
    if (isAbout(event, "request")) {
      turns.set(event.data.id, { kind: "request", id: event.data.id, request: event.data });
    } else if (event.type === "job.replied") {
      lastReply = event.data.text;
      turns.set(id, { kind: "reply", id, at, from: event.member ?? "", text: lastReply });
    } else if (event.type === "mail.sent") {
      const { type, content: text, attachments } = event.data;
      if (type === "job") opening.attachments = attachments;
      else turns.set(id, { kind: "message", id, at, from: HUMAN, text, attachments });
    }
  }
  // A result that was given to `finish`, or that is a task's, was never sent as a reply.
  if (ended_at !== null && result && result !== lastReply) {
    turns.set("result", { kind: "reply", id: "result", at: ended_at, from: owner ?? "", text: result });
  }
  return [...turns.values()];
}
