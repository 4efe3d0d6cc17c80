import { senderOf } from "../../records/jobs.ts";
import { HUMAN } from "../../records/names.ts";
import type { ClaimPolicy } from "../../records/tasks.ts";
import { preview } from "../../util/text.ts";
import { changeOwner } from "../jobs/answers.ts";
import { runningIn, waitersOf } from "../jobs/runtime-tasks.ts";
import { recheckThread } from "../jobs/threads.ts";
import { warn } from "../jobs/warnings.ts";
import { sendMail } from "../members/mail.ts";
import { enlist, isActive, participantOf, roster, type Seat } from "../members/roster.ts";
import type { JobRow, MemberRow, TaskRow } from "../storage/rows.ts";
import { stageOf, type TeamStore } from "../storage/store.ts";
import { audiencesOf, emitTask, nameOf, publishTask, setTaskStatus, tasksAt } from "./tasks.ts";

/** A briefing shares this many characters among its dependencies' results. The rest is read by `read_output`. */
const RESULTS_CHARACTERS = 100_000;
const LEAST_RESULT_CHARACTERS = 500;

/** The names under which a member looks for offers. Tasks given to it by name come first. */
function audiencesFor({ name, role, may_claim }: ClaimPolicy): string[] {
  return [`owner:${name}`, `role:${role.toLowerCase()}`, ...may_claim.map((label) => `label:${label}`)];
}

/** The members, busy or not, that a task could go to. */
export function eligibleFor(task: TaskRow, seats: Seat[]): Seat[] {
  const audiences = audiencesOf(task);
  return seats.filter(
    (seat) =>
      isActive(seat) &&
      !task.excluded.includes(seat.name) &&
      audiencesFor(seat).some((audience) => audiences.includes(audience)),
  );
}

/** Gives each idle member of a thread the oldest ready task that fits it. Those that expect no mail choose first. */
export function handOutTasks(team: TeamStore, thread: string): void {
  if (!team.tasks.has("thread = ? AND stage != 'closed'", thread)) return;
  const seats = roster(team, thread);
  for (const { row } of seats) {
    // Has each held task's job looked at again, since its holder may have been waiting for a member that has moved on.
    if (row?.task_id) team.unsettled.jobs.add(team.tasks.require(row.task_id).record.job_id);
  }
  // A run's end is mail too. Counting it already keeps the choice from depending on the moment that the run ends.
  const awaitingRuns = runningIn(team, thread).flatMap(waitersOf);
  const expectsMail = ({ name, row }: Seat): number =>
    Number((row !== null && team.unreadMail.has("member_id = ?", row.id)) || awaitingRuns.includes(name));
  const idle = seats.filter((seat) => isActive(seat) && !seat.row?.job_id && !seat.row?.task_id);
  for (const seat of idle.sort((a, b) => expectsMail(a) - expectsMail(b))) {
    const task = oldestOffer(team, seat);
    if (task) assign(team, task, enlist(team, seat));
  }
}

function oldestOffer(team: TeamStore, seat: Seat): TaskRow | undefined {
  const [own, ...others] = audiencesFor(seat).map((audience) =>
    team.db.first<{ task_id: string; task_seq: number }>(
      "SELECT task_id, task_seq FROM offers WHERE thread = ? AND audience = ? AND instr(excluded, ?) = 0 ORDER BY task_seq LIMIT 1",
      seat.thread,
      audience,
      ` ${seat.name} `,
    ),
  );
  const offer =
    own ?? others.filter((other) => other !== undefined).sort((a, b) => a.task_seq - b.task_seq)[0];
  return offer && team.tasks.require(offer.task_id);
}

/** Claims a task for a member and wakes it. The mail is from whoever made the task. */
function assign(team: TeamStore, task: TaskRow, member: MemberRow): void {
  const job = team.jobs.require(task.record.job_id);
  const { spec, origin } = team.jobTexts.require(job.id);
  const { created_by } = task.record;
  const from = participantOf(job, created_by) ? created_by : senderOf(origin);
  const opensJob = job.task_id === task.id;
  claim(team, task, member);
  const asked =
    opensJob && origin.type === "schedule" && spec.content !== task.record.title ? `\n\n${spec.content}` : "";
  sendMail(team, job, member, {
    type: "task",
    from,
    content: briefing(team, task) + asked,
    attachments: opensJob ? spec.attachments : [],
    user: from === HUMAN ? spec.user : null,
  });
}

/** Makes a member the task's holder. One transaction on one object decides this, so a task never has two. */
export function claim(team: TeamStore, task: TaskRow, member: MemberRow): void {
  const job = team.jobs.require(task.record.job_id);
  Object.assign(task.record, { status: "in_progress", owner: member.name });
  Object.assign(task, { endings: 0, was_holder_reminded: false });
  publishTask(team, task);
  member.task_id = task.id;
  delete participantOf(job, member.name)?.setback;
  if (job.task_id === task.id && job.owner !== member.name) changeOwner(team, job, member.name);
  emitTask(team, task, "claimed", member.name);
}

/** What the holder of a task needs to do it. */
export function briefing(team: TeamStore, task: TaskRow): string {
  const { description, dependencies, check } = task.record;
  const share = Math.max(LEAST_RESULT_CHARACTERS, Math.floor(RESULTS_CHARACTERS / dependencies.length));
  const results = dependencies
    .flatMap((id) => team.tasks.get(id) ?? [])
    .map(
      (done) =>
        `Result of ${nameOf(done)}:\n${preview(done.record.result ?? "None was given.", share, done.id)}`,
    );
  return [
    `You now hold the task ${nameOf(task)}.`,
    description,
    ...results,
    check === null ? "" : `It can be completed only when this command exits 0: ${check}`,
    'When it is done, call task_update with status "completed" and a result. If you should not or cannot do it, decline it.',
  ]
    .filter((part) => part !== "")
    .join("\n\n");
}

/** Takes a task from a member that declined or lost it, and does not offer it to that member again. */
export function takeBack(team: TeamStore, task: TaskRow, name: string): void {
  if (!task.excluded.includes(name)) task.excluded.push(name);
  if (task.record.status === "in_progress") setTaskStatus(team, task, "pending", name);
  if (task.record.owner === name) task.record.owner = null;
  publishTask(team, task);
  recheckThread(team, task.record.thread);
}

/** Frees the task that a member holds. Returns the line for its report. */
export function loseClaim(team: TeamStore, member: MemberRow, why: string): string {
  const task = team.tasks.require(member.task_id ?? "");
  takeBack(team, task, member.name);
  emitTask(team, task, "released", member.name, { reason: why });
  const cause = why.replace(/\.?$/, ".");
  warn(
    team,
    team.jobs.require(task.record.job_id),
    "task_lost",
    `${member.name} did not finish the task ${JSON.stringify(task.record.title)}: ${cause}`,
  );
  return `Lost ${nameOf(task)}: ${cause} It is not done. ${prospects(team, task)}`;
}

/** What will become of a pending task, in a sentence. */
export function prospects(team: TeamStore, task: TaskRow): string {
  const names = eligibleFor(task, roster(team, task.record.thread)).map((seat) => seat.name);
  if (names.length === 0) return "No member may claim it as it stands: give it an owner, or cancel it.";
  const { blocked_by } = task.record;
  const when = blocked_by.length > 0 ? `once ${blocked_by.join(", ")} completed` : "when idle";
  return `It goes to ${names.join(" or ")} ${when}.`;
}

/** Whether some pending task of a job has a member to take it, and dependencies that can still finish. */
export function canStillStart(team: TeamStore, job: JobRow): boolean {
  if (!job.has_tasks) return false;
  const seats = roster(team, job.thread);
  const stranded = new Set<string>();
  const canFinish = (start: TaskRow): boolean => {
    const waitedFor = new Set([start.id]);
    for (const id of waitedFor) {
      const task = stranded.has(id) ? undefined : team.tasks.get(id);
      if (!task || !isAlive(task, seats)) {
        stranded.add(id).add(start.id);
        return false;
      }
      for (const dependency of task.record.blocked_by) waitedFor.add(dependency);
    }
    return true;
  };
  return tasksAt(team, job, "ready").some(canFinish) || tasksAt(team, job, "blocked").some(canFinish);
}

function isAlive(task: TaskRow, seats: Seat[]): boolean {
  const stage = stageOf(task);
  if (stage === "closed" || stage === "parked") return false;
  return stage === "held" || eligibleFor(task, seats).length > 0;
}
