import { workspaceOf } from "../../platform/calls.ts";
import { JobSpec } from "../../records/jobs.ts";
import { HUMAN } from "../../records/names.ts";
import { isQuestionForUser } from "../../records/requests.ts";
import type { Layer } from "../../records/workspace.ts";
import { sender, teamAction } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { Refusal } from "../../util/errors.ts";
import { OBJECT_LIMITS } from "../../util/limits.ts";
import { parseInput } from "../../util/problems.ts";
import { BESIDE_ANSWER, NO_WORDS, openQuestions } from "../conversation.ts";
import { type ContextRequest, fetchContext, type SlackContext } from "./context.ts";
import type { SlackClick, SlackMessage } from "./events.ts";
import { postEphemeral, postMarkdown, react, slackApiOf } from "./outbound.ts";

/**
 * What a Team hears from Slack. A message is only stored before Slack is acknowledged. It then waits in its
 * thread's lane while its context is fetched, so that a later message cannot overtake it.
 */

interface SlackArrival {
  message: SlackMessage;
  received_at: number;
  /** Where its files are saved, under `workspace: per_thread`. */
  layer?: Layer | undefined;
}

/**
 * Stores a message once, though Slack reports a mention twice and retries. A message that is not for the team is
 * dropped without noting its id, so that it cannot hide the mention that has the same id.
 */
export const acceptMessage = teamAction("slack_message", (team, message: SlackMessage): void => {
  const thread = threadOf(message);
  const isFollowUp = team.config.slack?.follow_ups === "all" && findThread(team, thread) !== undefined;
  if (!message.is_addressed && !isFollowUp) return;
  const now = Date.now();
  const insert = "INSERT OR IGNORE INTO slack_messages (id, at, is_handled) VALUES (?, ?, 0) RETURNING id";
  if (!team.sql.first(insert, idOf(message), now)) return;
  team.sql.run("DELETE FROM slack_messages WHERE at < ?", now - OBJECT_LIMITS.seenIdsMs);
  team.sql.run("INSERT OR IGNORE INTO slack_threads (thread) VALUES (?)", thread);
  team.touchThread(thread);
  react(team, message.channel, message.ts);
  slackArrival.enqueue(team, laneOf(thread), { message, received_at: now, layer: team.openLayer(thread) });
});

/** Fetches a stored message's context, and then hands it to the team, once. */
export const slackArrival = sender<SlackArrival>("slack_arrival", {
  async send(team, { message, received_at, layer }, secrets) {
    const context = await fetchContext({
      slack: slackApiOf(team, secrets),
      workspace: workspaceOf(team.env, team.identity),
      layer,
      unheard: unheardBefore(team, message),
      message,
      received_at,
    });
    team.transaction(() => {
      const claim = "UPDATE slack_messages SET is_handled = 1 WHERE id = ? AND NOT is_handled RETURNING id";
      if (!team.sql.first(claim, idOf(message))) return;
      const jobId = findThread(team, threadOf(message)) ? handOver(team, message, context) : null;
      team.keepFiles(jobId, context.attachments, layer);
    });
  },
  describe: ({ message }) => ({ kind: "slack", channel: message.channel }),
});

/** Decides the request whose button was clicked, or else tells the one who clicked why not. */
export const handleClick = teamAction("slack_click", (team, click: SlackClick): void => {
  const { user, request_id, approve, channel, thread_ts } = click;
  const decided = team.attempt(() => {
    if (!team.config.slack?.approvers.includes(user)) {
      throw new Refusal(
        "forbidden",
        `Only the team's approvers can decide this, and ${user} is not among them.`,
      );
    }
    if (team.request(request_id).to !== HUMAN)
      throw new Refusal("forbidden", "This request is not for a person.");
    team.decide(request_id, { approve }, user);
  });
  if (decided.ok || channel === null) return;
  postEphemeral(team, { channel, thread_ts: thread_ts ?? undefined }, user, decided.error.message);
});

export function forgetSlackThread(team: TeamPort, thread: string): void {
  team.sql.run("DELETE FROM slack_threads WHERE thread = ?", thread);
  team.sql.run("DELETE FROM slack_buttons WHERE thread = ?", thread);
  team.clearLane(laneOf(thread));
}

/** Gives a message to the team, and returns the id of the job that took it. If none can, the thread is told why. */
function handOver(team: TeamPort, message: SlackMessage, context: SlackContext): string | null {
  const { channel, thread_ts, ts } = message;
  const routed = team.attempt(() => routeMessage(team, message, context));
  if (!routed.ok) {
    postMarkdown(team, { channel, thread_ts }, `The team cannot take this: ${routed.error.message}`);
    return null;
  }
  team.sql.run("UPDATE slack_threads SET heard_ts = ? WHERE thread = ?", ts, threadOf(message));
  return routed.value;
}

/** Answers a pending question (an operator's only for an approver), or else steers the open job, or else opens the next. */
function routeMessage(team: TeamPort, message: SlackMessage, { attachments, notes }: SlackContext): string {
  const { channel, thread_ts, ts, user } = message;
  const thread = threadOf(message);
  const spec = parseInput(JobSpec, { content: message.text || NO_WORDS, thread, user, attachments });
  // A job that the API or a schedule opened in the thread does not reply to Slack, so Slack does not steer it.
  const job = team.openJobsIn(thread).find(({ origin }) => origin.type === "slack");
  if (!job) return team.openJob({ spec, origin: { type: "slack", channel, thread_ts, ts } }, notes).id;
  const isApprover = team.config.slack?.approvers.includes(user);
  const question = openQuestions(team, job.id).find((request) => isApprover || isQuestionForUser(request));
  if (!question) {
    team.steer(job.id, { content: [spec.content, ...notes].join("\n\n"), user, attachments });
  } else if (question.payload.tool === undefined) {
    const files = attachments.map((path) => `Attached, in the workspace: ${path}`);
    team.decide(question.id, { answer: [spec.content, ...files, ...notes].join("\n\n") }, user);
  } else {
    // An MCP server gets the answer with no model in between, so whatever came with it goes to the member instead.
    team.decide(question.id, { answer: spec.content }, user);
    const content = [BESIDE_ANSWER, ...notes].join("\n\n");
    if (attachments.length + notes.length > 0)
      team.steer(job.id, { to: question.from, content, user, attachments });
  }
  return job.id;
}

function unheardBefore(team: TeamPort, message: SlackMessage): ContextRequest["unheard"] {
  if (message.ts === message.thread_ts) return null;
  const after = findThread(team, threadOf(message))?.heard_ts ?? null;
  return after === null || team.config.slack?.follow_ups === "mention" ? { after } : null;
}

function findThread(team: TeamPort, thread: string): { heard_ts: string | null } | undefined {
  return team.sql.first("SELECT heard_ts FROM slack_threads WHERE thread = ?", thread);
}

function threadOf({ channel, thread_ts }: SlackMessage): string {
  return `slack:${channel}:${thread_ts}`;
}

function idOf({ channel, ts }: SlackMessage): string {
  return `${channel}:${ts}`;
}

function laneOf(thread: string): string {
  return `heard:${thread}`;
}
