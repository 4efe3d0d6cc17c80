import type { TeamEvent } from "../../records/events.ts";
import type { TeamPort } from "../../team/channels/port.ts";
import { OBJECT_LIMITS } from "../../util/limits.ts";
import { clip } from "../../util/text.ts";
import { isOver, type Progress, updateFor } from "./progress.ts";

/**
 * A conversation as its user has seen it, kept in the Team. A turn is one message of the user's, and the texts of
 * its reply. A job that the user steers, or that asks a question, has several turns.
 */

export const CHAT_MIGRATIONS = [
  `CREATE TABLE chat_turns (
    seq INTEGER PRIMARY KEY, thread TEXT NOT NULL, job_id TEXT NOT NULL, user TEXT, message_id TEXT NOT NULL,
    text TEXT NOT NULL, files TEXT NOT NULL, progress TEXT NOT NULL
  );
  CREATE INDEX chat_turns_by_thread ON chat_turns (thread);
  CREATE INDEX chat_turns_by_job ON chat_turns (job_id);
  CREATE TABLE chat_texts (turn INTEGER, seq INTEGER, text TEXT NOT NULL, PRIMARY KEY (turn, seq)) WITHOUT ROWID;`,
];

export interface ChatFile {
  filename: string;
  mediaType: string;
  /** In the workspace. */
  path: string;
}

export interface Turn {
  /** The `seq` of its `chat.received` event. */
  seq: number;
  thread: string;
  job_id: string;
  user: string | null;
  /** Chosen by the client, and the same when it sends the message again. */
  message_id: string;
  text: string;
  files: ChatFile[];
  progress: Progress;
}

/** A reply so far, and what a stream needs to follow the rest. */
export interface Reply {
  id: string;
  thread: string;
  job_id: string;
  owner: string | null;
  texts: string[];
  progress: Progress;
  /** The reply reflects every event up to this `seq`. */
  through: number;
}

type TurnRow = Omit<Turn, "files" | "progress"> & { files: string; progress: string };

/** The turns that meet a condition, newest first. Each is read when it is needed, since each may be large. */
export function* turnsWhere(
  team: TeamPort,
  condition: string,
  ...values: SqlStorageValue[]
): Generator<Turn> {
  const query = `SELECT * FROM chat_turns WHERE seq < ? AND ${condition} ORDER BY seq DESC LIMIT 1`;
  for (let before = Number.MAX_SAFE_INTEGER; ; ) {
    const row = team.sql.first<TurnRow>(query, before, ...values);
    if (!row) return;
    yield { ...row, files: JSON.parse(row.files), progress: JSON.parse(row.progress) };
    before = row.seq;
  }
}

export function addTurn(team: TeamPort, turn: Turn): void {
  const { seq, thread, job_id, user, message_id, text, files, progress } = turn;
  team.sql.run(
    "INSERT INTO chat_turns (seq, thread, job_id, user, message_id, text, files, progress) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
    ...[seq, thread, job_id, user, message_id, text, JSON.stringify(files), JSON.stringify(progress)],
  );
}

export function deleteTurns(team: TeamPort, column: "seq" | "job_id", value: string | number): void {
  team.sql.run(
    `DELETE FROM chat_texts WHERE turn IN (SELECT seq FROM chat_turns WHERE ${column} = ?)`,
    value,
  );
  team.sql.run(`DELETE FROM chat_turns WHERE ${column} = ?`, value);
}

export function replyTo(team: TeamPort, turn: Turn): Reply {
  const { thread, job_id, progress } = turn;
  const owner = team.job(job_id)?.owner ?? null;
  return {
    id: replyIdOf(turn),
    thread,
    job_id,
    owner,
    texts: textsOf(team, turn),
    progress,
    through: team.lastEventSeq,
  };
}

/** The id of a turn's reply. It is made from ids that the user has, since a `seq` would show how busy the team is. */
export function replyIdOf({ job_id, message_id }: Turn): string {
  return `${job_id}:${message_id}`;
}

export function textsOf(team: TeamPort, { seq }: Turn): string[] {
  const query = "SELECT text FROM chat_texts WHERE turn = ? ORDER BY seq";
  return team.sql.all<{ text: string }>(query, seq).map(({ text }) => text);
}

/** Adds an event to its job's newest turn, if the job is a chat's. */
export function recordEvent(team: TeamPort, event: TeamEvent): void {
  const { job_id } = event;
  if (job_id === undefined) return;
  if (event.type === "job.created" && event.data.retry_of) reopenTurn(team, event.data.retry_of, job_id);
  const update = updateFor(event);
  if (!update) return;
  const [turn] = turnsWhere(team, "job_id = ?", job_id);
  if (!turn || isOver(turn.progress)) return;
  const { progress, text } = update(turn.progress);
  team.sql.run("UPDATE chat_turns SET progress = ? WHERE seq = ?", JSON.stringify(progress), turn.seq);
  if (text === undefined) return;
  const insert = "INSERT INTO chat_texts (turn, seq, text) VALUES (?, ?, ?)";
  team.sql.run(insert, turn.seq, event.seq, clip(text, OBJECT_LIMITS.chunkCharacters));
}

/** When an operator retries a chat's job, the new job replies to the old one's last message. */
function reopenTurn(team: TeamPort, endedId: string, jobId: string): void {
  const progress: Progress = { status: "working", question_ids: [], last_reply: null };
  const [turn] = turnsWhere(team, "job_id = ?", endedId);
  if (!turn) return;
  deleteTurns(team, "seq", turn.seq);
  addTurn(team, { ...turn, job_id: jobId, progress });
}
