import { logError } from "../../platform/log.ts";
import { Undeliverable } from "../../platform/sending.ts";
import type { EventOf } from "../../records/event-types.ts";
import { endsJob, type TeamEvent } from "../../records/events.ts";
import { isFinal, type Job } from "../../records/jobs.ts";
import { HUMAN } from "../../records/names.ts";
import type { RequestRecord } from "../../records/requests.ts";
import type { Secrets } from "../../records/secrets.ts";
import { type Destination, sender } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import type { JsonObject } from "../../util/json.ts";
import { OUTPUT_LIMITS } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import { SlackApi, SlackRefusal } from "./api.ts";
import {
  approvalMessages,
  endingText,
  markdownMessages,
  questionText,
  type SlackContent,
  warningText,
} from "./messages.ts";
import { escapeText } from "./text.ts";

/** What a Team says in Slack. A channel has one lane, which keeps its order and shares its rate limit. */

interface SlackPlace {
  channel: string;
  thread_ts?: string | undefined;
  job_id?: string;
}

/** Slack turns Markdown into blocks, and refuses a message if they come out too many or too large. */
const MARKDOWN_REFUSED = ["invalid_blocks", "msg_blocks_too_long"];

interface Post {
  place: SlackPlace;
  content: SlackContent;
  /** The request whose buttons the message holds. */
  buttons_of?: string;
}

interface Hint {
  place: SlackPlace;
  method: "reactions.add" | "chat.postEphemeral";
  fields: JsonObject;
}

export const slackPost = sender<Post>("slack_post", {
  async send(team, { place, content, buttons_of }, secrets) {
    const ts = await post(slackApiOf(team, secrets), place, content);
    if (buttons_of)
      team.sql.run("UPDATE slack_buttons SET ts = ? WHERE request_id = ?", ts ?? null, buttons_of);
  },
  describe,
});

/** Replaces a request's buttons by its verdict. */
export const slackVerdict = sender<Required<Post>>("slack_verdict", {
  async send(team, { place: { channel }, content, buttons_of }, secrets) {
    const query = "SELECT ts FROM slack_buttons WHERE request_id = ?";
    const ts = team.sql.first<{ ts: string | null }>(query, buttons_of)?.ts;
    if (ts) await slackApiOf(team, secrets).write("chat.update", { channel, ts, ...content });
    team.sql.run("DELETE FROM slack_buttons WHERE request_id = ?", buttons_of);
  },
  describe,
});

/** A reaction or a private note. A late one is of no use, so it gets one attempt. */
export const slackHint = sender<Hint>("slack_hint", {
  async send(team, { place: { channel, thread_ts }, method, fields }, secrets) {
    await slackApiOf(team, secrets)
      .write(method, { channel, thread_ts, ...fields })
      .catch((error: unknown) => logError("slack.hint_failed", error, { ...team.identity }));
  },
  describe,
});

export function slackApiOf(team: TeamPort, secrets: Secrets): SlackApi {
  const { slack } = team.config;
  if (!slack) throw new Undeliverable("The team file has no slack section. Add one.");
  return new SlackApi(team.env, secrets.resolve(slack.bot_token));
}

export function postMarkdown(team: TeamPort, place: SlackPlace, markdown: string): void {
  for (const content of markdownMessages(markdown))
    slackPost.enqueue(team, laneOf(place), { place, content });
}

/** Marks a message as seen. */
export function react(team: TeamPort, channel: string, timestamp: string): void {
  slackHint.enqueue(team, hintLaneOf(channel), {
    place: { channel },
    method: "reactions.add",
    fields: { timestamp, name: "eyes" },
  });
}

/** Tells one user something that the others do not see. */
export function postEphemeral(team: TeamPort, place: SlackPlace, user: string, text: string): void {
  slackHint.enqueue(team, hintLaneOf(place.channel), {
    place,
    method: "chat.postEphemeral",
    fields: { user, text: escapeText(text) },
  });
}

/** Passes on the replies, requests and ending of a job that came from Slack. */
export function postJobEvent(team: TeamPort, event: TeamEvent): void {
  const { job_id, thread } = event;
  if (!team.config.slack || job_id === undefined || !/^(job|request|warning)\./.test(event.type)) return;
  const origin = team.openingOf(job_id)?.origin;
  if (origin?.type !== "slack") return;
  const place = { channel: origin.channel, thread_ts: origin.thread_ts, job_id };
  if (event.type === "job.replied") {
    const { text } = event.data;
    team.sql.run(
      "UPDATE slack_threads SET last_reply = ? WHERE thread = ?",
      replyFingerprint(job_id, text),
      thread ?? "",
    );
    postMarkdown(team, place, text);
  } else if (endsJob(event)) {
    postEnding(team, place, event.data);
  } else if (event.type === "warning.raised") {
    // A warning that is raised while the job is open is posted with its ending.
    if (isFinal(team.statusOf(job_id) ?? "running")) postMarkdown(team, place, warningText(event.data));
  } else if (isRequestEvent(event) && event.data.to === HUMAN) {
    postRequest(team, place, event.data);
  }
}

function isRequestEvent(event: TeamEvent): event is TeamEvent<`request.${EventOf<"request">}`> {
  return event.type.startsWith("request.");
}

/** Says how a job ended, unless its last reply has said it all. */
function postEnding(team: TeamPort, place: SlackPlace, job: Job): void {
  const { id, thread, status, result } = job;
  const query = "SELECT 1 FROM slack_threads WHERE thread = ? AND last_reply = ?";
  const wasPosted =
    result !== null && team.sql.first(query, thread, replyFingerprint(id, result)) !== undefined;
  const isAllSaid = status === "completed" && wasPosted;
  const text = isAllSaid
    ? job.warnings.map(warningText).join("\n\n")
    : endingText(job, wasPosted ? null : result);
  if (text !== "") postMarkdown(team, place, text);
}

function postRequest(team: TeamPort, place: SlackPlace, request: RequestRecord): void {
  const { id, kind, status, thread } = request;
  if (kind === "question") {
    const needsMention = team.config.slack?.follow_ups === "mention";
    if (status === "pending") postMarkdown(team, place, questionText(request, needsMention));
    return;
  }
  const messages = approvalMessages(request, team.config.slack?.approvers ?? []);
  const last = messages.pop();
  if (!last) return;
  if (status !== "pending") {
    slackVerdict.enqueue(team, laneOf(place), { place, content: last, buttons_of: id });
    return;
  }
  team.sql.run("INSERT INTO slack_buttons (request_id, thread) VALUES (?, ?)", id, thread);
  for (const content of messages) slackPost.enqueue(team, laneOf(place), { place, content });
  slackPost.enqueue(team, laneOf(place), { place, content: last, buttons_of: id });
}

/** Returns the new message's `ts`. Links are not unfurled, since fetching one could carry data out. */
async function post(
  slack: SlackApi,
  { channel, thread_ts }: SlackPlace,
  content: SlackContent,
): Promise<string | undefined> {
  const fields = { channel, thread_ts, unfurl_links: false, unfurl_media: false };
  try {
    return (await slack.write("chat.postMessage", { ...fields, ...content })).ts;
  } catch (error) {
    const isRefused = error instanceof SlackRefusal && MARKDOWN_REFUSED.includes(error.code);
    if (!isRefused || !("markdown_text" in content)) throw error;
    return (await slack.write("chat.postMessage", { ...fields, text: escapeText(content.markdown_text) })).ts;
  }
}

function describe({ place }: { place: SlackPlace }): Destination {
  return { kind: "slack", job_id: place.job_id, channel: place.channel };
}

function laneOf({ channel }: SlackPlace): string {
  return `slack:${channel}`;
}

/** Hints have a lane of their own, so that they never wait behind a long reply. */
function hintLaneOf(channel: string): string {
  return `slack-hints:${channel}`;
}

/** A short text by which a posted reply is recognised when it comes again as the job's result. */
function replyFingerprint(jobId: string, text: string): string {
  return `${jobId} ${text.length} ${clip(text, OUTPUT_LIMITS.eventCharacters)}`;
}
