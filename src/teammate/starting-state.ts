import { callPart, workspaceOf } from "../platform/calls.ts";
import { startingMemoryId } from "../records/recording.ts";
import type { Assignment } from "../records/rpc/teammate.ts";
import { visibleMemories } from "../store/visible-memories.ts";
import { unwrap } from "../util/errors.ts";
import type { Member } from "./member.ts";

/**
 * For a job with `record`, keeps the files and memories as they are before anyone works on it. The owner
 * does this as it starts, since Team cannot await the workspace, and a job may wait behind another.
 */
export async function keepStartingState(member: Member, { job, profile }: Assignment): Promise<void> {
  if (!job.record || job.owner !== profile.name) return;
  const { env, identity, journal } = member;
  const id = startingMemoryId(job.id);
  // The memories are stored last, so finding them means that an earlier query has done all of this.
  if ((await journal.ask((team) => team.readOutput(identity.member_id, id, 0))).ok) return;
  unwrap(await workspaceOf(env, identity).keepSnapshot(job.id, job.layer));
  const memories = await callPart("D1", () => visibleMemories(env.DB, identity, job.user));
  await journal.ask((team) => team.storeOutput(job.id, id, JSON.stringify(memories)));
}
