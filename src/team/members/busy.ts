import { askersOf, pendingInThread } from "../jobs/requests.ts";
import { runningIn, waitersOf } from "../jobs/runtime-tasks.ts";
import type { MemberRow } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";

/** Whether a member is in a query, or is going to be woken, for one of the jobs that `counts`. */
export function isBusy(team: TeamStore, member: MemberRow, counts: (jobId: string) => boolean): boolean {
  return (member.job_id !== null && counts(member.job_id)) || awaitsNews(team, member, counts);
}

/** Whether mail, a request or a run of one of those jobs is going to wake a member. */
export function awaitsNews(
  team: TeamStore,
  { id, name, thread }: MemberRow,
  counts: (jobId: string) => boolean,
): boolean {
  const mailJobs = (): { job_id: string }[] => {
    team.unreadMail.syncColumns();
    return team.db.all<{ job_id: string }>("SELECT DISTINCT job_id FROM deliveries WHERE member_id = ?", id);
  };
  return (
    mailJobs().some(({ job_id }) => counts(job_id)) ||
    runningIn(team, thread).some((run) => counts(run.record.job_id) && waitersOf(run).includes(name)) ||
    pendingInThread(team, thread).some(
      (request) => counts(request.record.job_id) && askersOf(request).includes(name),
    )
  );
}
