/** What the channels in which people talk to a team, chat and Slack, have in common. */
import type { RequestRecord } from "../records/requests.ts";
import type { TeamPort } from "../team/channels/port.ts";

export const NO_WORDS = "[This message has no text.]";

/** Introduces files or context that a question's answer could not carry. */
export const BESIDE_ANSWER = "[This came with the answer to your question.]";

/** The questions of a job that a person's next message could answer. */
export function openQuestions(team: TeamPort, jobId: string): RequestRecord[] {
  return team
    .pendingRequests(jobId)
    .filter(({ kind, expires_at }) => kind === "question" && Date.parse(expires_at) > Date.now());
}
