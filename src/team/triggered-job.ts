import { failed, type Result } from "../records/errors.ts";
import { LEAD } from "../records/ids.ts";
import type { JobOpening } from "../records/team-api.ts";
import { createJob, reviveLead, senderOf } from "./jobs.ts";
import { sendMail } from "./mail.ts";
import { requireActive } from "./roster.ts";
import type { JobRow } from "./rows.ts";
import type { TeamStore } from "./store.ts";

/** Opens a job whose owner is also told `background`, which is no part of what was asked. */
export function openJobWithBackground(team: TeamStore, opening: JobOpening, background: string[]): JobRow {
  const { thread, to = LEAD, content, attachments, user } = opening.spec;
  if (to === LEAD) reviveLead(team, thread);
  const owner = requireActive(team, thread, to);
  const job = createJob(team, opening, to);
  const letter = { type: "job", from: senderOf(opening.origin), attachments, user } as const;
  sendMail(team, job, owner, { ...letter, content: [content, ...background].join("\n\n") });
  return job;
}

/** For a trigger with no caller to refuse: a refusal undoes `work` alone, and comes back as a value. */
export function attempt<T>(team: TeamStore, work: () => T): Result<T> {
  try {
    return { ok: true, value: team.db.transaction(work) };
  } catch (error) {
    return failed(error);
  }
}
