import { newId } from "../../records/ids.ts";
import type { Idempotency } from "../../records/rpc/team.ts";
import { Refusal } from "../../util/errors.ts";
import { openTaskJob } from "../board/edits.ts";
import type { JobRow } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";
import { findJob, openJob } from "./jobs.ts";

/** Opens a new job with the spec and origin of one that has ended, so that its outcome goes to the same places. */
export function retryJob(team: TeamStore, ended: JobRow, idempotency?: Idempotency): JobRow {
  const earlier = idempotency && findJob(team, idempotency);
  if (earlier) return earlier;
  if (ended.ended_at === null)
    throw new Refusal("conflict", "The job is still open. Cancel it first, or steer it.");
  const { spec, origin, background } = team.jobTexts.require(ended.id);
  const opening = { spec, origin, idempotency, retry_of: ended.id };
  if (origin.type === "webhook" && !background)
    throw new Refusal(
      "conflict",
      "Release 0.1.0 did not keep this webhook's body. Have its sender deliver it again.",
    );
  if (ended.task_id === null && ended.owner === null)
    throw new Refusal("conflict", "This job only graded another. Ask for a new grading.");
  if (ended.task_id === null) return openJob(team, opening, background);

  const task = team.tasks.get(ended.task_id);
  if (!task || task.record.job_id !== ended.id)
    throw new Refusal("conflict", "The job's task has been restarted in another job. Retry that one.");
  const { title, description, labels, key, role, check, dependencies } = task.record;
  const id = newId("task");
  const owner = task.first_owner === undefined ? task.record.owner : task.first_owner;
  const again = {
    title,
    description,
    labels,
    dependencies,
    key: key ?? undefined,
    owner: owner ?? undefined,
    role: role ?? undefined,
    check: check ?? undefined,
  };
  const opened = openTaskJob(
    team,
    { ...opening, origin: origin.type === "task" ? { ...origin, task_id: id } : origin },
    again,
    id,
  );
  // The check is the same, so it runs with the rights of the same author.
  opened.author = task.author;
  return team.jobs.require(opened.record.job_id);
}
