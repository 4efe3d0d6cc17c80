import { log } from "../../platform/log.ts";
import { CHAT_ORIGIN, isChatJobOf } from "../../records/chat.ts";
import { type Job, JobSpec } from "../../records/jobs.ts";
import { isQuestionForUser } from "../../records/requests.ts";
import type { Person } from "../../records/rpc/team.ts";
import { teamAction } from "../../team/channels/listener.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { type Problem, Refusal, type Result } from "../../util/errors.ts";
import { isBlank } from "../../util/text.ts";
import { BESIDE_ANSWER, NO_WORDS, openQuestions } from "../conversation.ts";
import { isOver } from "./progress.ts";
import { addTurn, type ChatFile, deleteTurns, type Reply, replyTo, type Turn, turnsWhere } from "./turns.ts";

/** What a Team does with a chat's newest message. */

/** Who is speaking, and where. For a token all of it comes from the token. */
export type Speaker = Pick<JobSpec, "thread" | "user" | "context" | "to" | "end_user"> & { name: Person };

export interface IncomingMessage {
  speaker: Speaker;
  message_id: string;
  text: string;
  /** The user asks for another reply to a message that has had one. */
  is_regeneration: boolean;
  traceparent: string | undefined;
  revision: string | undefined;
}

/** Says whether a message's files are needed, and refuses one over the cap, before anything is stored. */
export const checkMessage = teamAction("chat_check", (team, incoming: IncomingMessage): boolean => {
  if (findEarlier(team, incoming)?.text === incoming.text) return false;
  refuseOverCap(team, incoming.speaker);
  return true;
});

/**
 * Takes a message once, however often it is sent. It returns a refusal instead of throwing it, so that the transaction
 * still commits the deletion of the message's files.
 */
export const receiveMessage = teamAction(
  "chat_message",
  (team, { files, ...incoming }: IncomingMessage & { files: ChatFile[] }): Result<Reply> => {
    const taken = team.attempt(() => addMessage(team, incoming, files));
    const paths = files.map(({ path }) => path);
    // If the same message came twice at once, only the first one's files are used.
    const jobId = taken.ok && taken.value.files[0]?.path === paths[0] ? taken.value.job_id : null;
    if (paths.length > 0) team.keepFiles(jobId, paths, team.openLayer(incoming.speaker.thread));
    return taken.ok ? { ok: true, value: replyTo(team, taken.value) } : taken;
  },
);

function addMessage(team: TeamPort, incoming: IncomingMessage, newFiles: ChatFile[]): Turn {
  const { speaker, message_id, text, is_regeneration } = incoming;
  const earlier = findEarlier(team, incoming);
  const isRepeat = earlier?.text === text;
  if (isRepeat && !(is_regeneration && isOver(earlier.progress))) return earlier;
  refuseOverCap(team, speaker);

  const { thread, user = null } = speaker;
  const files = isRepeat ? earlier.files : newFiles;
  const routed = team.attempt(() => routeMessage(team, incoming, files));
  if (!routed.ok) throw refusalFor(team, speaker, routed.error);
  const job_id = routed.value;
  const [previous] = turnsWhere(team, "job_id = ?", job_id);
  team.emit("chat.received", job_id, { message_id, user });
  // A message that was edited, or is answered anew, takes the place of the old one.
  if (earlier) deleteTurns(team, "seq", earlier.seq);
  const progress = {
    status: "working" as const,
    question_ids: [],
    last_reply: previous?.progress.last_reply ?? null,
  };
  const turn = { seq: team.lastEventSeq, thread, job_id, user, message_id, text, files, progress };
  addTurn(team, turn);
  return turn;
}

function findEarlier(
  team: TeamPort,
  { speaker: { thread, user }, message_id }: IncomingMessage,
): Turn | undefined {
  const [turn] = turnsWhere(
    team,
    "thread = ? AND user IS ? AND message_id = ?",
    thread,
    user ?? null,
    message_id,
  );
  return turn;
}

function refuseOverCap(team: TeamPort, { user, end_user }: Speaker): void {
  if (user === undefined || team.spentByUser(user) < (end_user?.daily_usd ?? Infinity)) return;
  throw new Refusal("rate_limited", "You have reached today's limit. Try again after 00:00 UTC.");
}

/** Answers the pending questions, or else steers the open job, or else opens the next. Returns the job's id. */
function routeMessage(
  team: TeamPort,
  { speaker, text, traceparent, revision }: IncomingMessage,
  files: ChatFile[],
): string {
  const { name, ...fields } = speaker;
  const content = isBlank(text) ? NO_WORDS : text;
  const attachments = files.map(({ path }) => path);
  const job = team.openJobsIn(speaker.thread).find((open) => maySteer(team, speaker, open));
  if (!job) {
    const spec = JobSpec.parse({ ...fields, content, attachments });
    return team.openJob({ spec, origin: CHAT_ORIGIN, traceparent, revision }).id;
  }
  const questions = openQuestions(team, job.id).filter(isQuestionForUser);
  for (const { id } of questions) team.decide(id, { answer: content }, name);
  const [question] = questions;
  if (!question) team.steer(job.id, { content, attachments });
  else if (files.length > 0) team.steer(job.id, { to: question.from, content: BESIDE_ANSWER, attachments });
  return job.id;
}

/**
 * Whether a message may join an open job. A job has its user's memory and limits, so nobody else's message joins it,
 * and a token's message never joins a key's job.
 */
function maySteer(team: TeamPort, { thread, user, end_user }: Speaker, job: Job): boolean {
  if (!isChatJobOf({ thread, user: user ?? null }, job)) return false;
  return Boolean(end_user) === Boolean(team.openingOf(job.id)?.spec.end_user);
}

/** The refusal that a speaker is given. The team's own names its members and limits, so an end user is not shown it. */
function refusalFor(
  team: TeamPort,
  { end_user }: Speaker,
  { code, message, details }: Pick<Refusal, "code" | "message"> & { details?: Problem[] },
): Refusal {
  if (!end_user) return new Refusal(code, message, details);
  log("chat.refused", { ...team.identity, code, cause: message });
  return new Refusal(code, "The team cannot take a message now. Try again later.");
}
