import type { TeamEvent } from "../../records/events.ts";
import { RECORDING_LIMITS, type Recording } from "../../records/recording.ts";
import type { JobArchive } from "../../records/rpc/recording.ts";
import { plural } from "../../util/text.ts";
import type { StartingFiles } from "./files.ts";

const NAMED_FILES = 10;

/**
 * Lists each way in which a recording may fall short of its job, so that a difference in its replay is no surprise.
 * `events` are the whole thread's.
 */
export function caveatsOf(
  recording: Omit<Recording, "caveats">,
  { job, team }: JobArchive,
  events: TeamEvent[],
  { changed, newer, tooLarge }: StartingFiles,
): string[] {
  const own = events.filter(({ job_id }) => job_id === job.id);
  const others = new Set(events.flatMap(({ job_id = job.id }) => (job_id === job.id ? [] : [job_id])));
  const caveats = [
    changed && startingStateCaveat(changed),
    newer.length > 0 && `These files were made since the job opened, and are left out: ${someOf(newer)}.`,
    tooLarge.length > 0 && `These files are too large to include: ${someOf(tooLarge)}.`,
    !team.is_original && "The team file that the job ran on was not kept, so this is today's.",
    others.size > 0 &&
      `${plural(others.size, "other job")} ran in the thread at the same time, and may have changed what its members did.`,
    recording.members.some(({ is_stopped }) => is_stopped) &&
      "Members that were shut down before the job are stopped as if by a person, so the lead cannot revive them.",
    own.some(({ type, member }) => type === "task.updated" && !member) &&
      "A person edited a task during the job, which a replay does not repeat.",
    own.some(
      ({ type, data }) => type === "request.created" && data.kind === "question" && data.payload.tool,
    ) && "An MCP server asked a person a question, which a replay does not repeat.",
    recording.memory.length >= RECORDING_LIMITS.memories &&
      `Only the newest ${RECORDING_LIMITS.memories} memories are included.`,
  ];
  return caveats.filter((caveat) => typeof caveat === "string");
}

function someOf(paths: string[]): string {
  const more = paths.length > NAMED_FILES ? `, and ${paths.length - NAMED_FILES} more` : "";
  return paths.slice(0, NAMED_FILES).join(", ") + more;
}

function startingStateCaveat(changed: string[]): string {
  const files =
    changed.length === 0
      ? "None of the files has changed since the job opened, but any that was deleted is missing."
      : `These have been written since the job opened, and may differ: ${someOf(changed)}.`;
  return `The job did not have \`record: true\`, so the files and memories are today's. ${files}`;
}
