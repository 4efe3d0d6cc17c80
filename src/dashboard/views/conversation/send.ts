import type { Job, TeamClient } from "../../../client/index.ts";
import { PACE } from "../../limits.ts";
import { hasCode } from "../../state/api.ts";
import type { ChosenFile } from "../../ui/transfer.tsx";
import { hasFilesPerThread } from "../files/workspace.ts";

export interface Message {
  content: string;
  thread: string;
  files: ChosenFile[];
}

/** How a message is sent. It is kept until the server confirms, so that sending again does not deliver it twice. */
export interface Attempt {
  idempotencyKey: string;
  /** The open job that the message joins. */
  joins?: string;
  /** Who owns the job that it opens, if it joins none or that job has ended. */
  to: string;
}

/** How much of the idempotency key names the attachments' folder: enough that two messages do not share one. */
const FOLDER_CHARACTERS = 8;

/** Delivers a message, and returns the job that has it. */
export async function deliver(team: TeamClient, message: Message, attempt: Attempt): Promise<Job> {
  const { content, thread } = message;
  const { idempotencyKey, joins, to } = attempt;
  const folder = `attachments/${idempotencyKey.slice(0, FOLDER_CHARACTERS)}`;
  const attachments = await upload(team, message, folder);
  const options = { idempotencyKey, retryForMs: PACE.sendMs };
  if (joins !== undefined) {
    try {
      return await team.jobs.steer(joins, { content, attachments }, options);
    } catch (error) {
      // If the job has ended meanwhile, the message opens a new one.
      if (!hasCode(error, "conflict") || (await team.jobs.get(joins)).ended_at === null) throw error;
    }
  }
  return team.jobs.create({ content, thread, to, attachments }, options);
}

async function upload(team: TeamClient, { files, thread }: Message, folder: string): Promise<string[]> {
  if (files.length === 0) return [];
  const place = hasFilesPerThread(await team.get()) ? { thread } : {};
  const paths = [];
  for (const { path, file } of files)
    paths.push((await team.files.write(`${folder}/${path}`, file, place)).path);
  return paths;
}
