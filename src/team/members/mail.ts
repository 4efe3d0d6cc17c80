import { newId } from "../../records/ids.ts";
import type { MessageEnvelope, NotificationRecord } from "../../records/mail.ts";
import { EVERYONE, HUMAN } from "../../records/names.ts";
import { Refusal } from "../../util/errors.ts";
import { OUTPUT_LIMITS, SECOND } from "../../util/limits.ts";
import { clip, preview } from "../../util/text.ts";
import { storeOutput } from "../jobs/outputs.ts";
import type { JobRow, MemberRow, Participant, UnreadMailRow } from "../storage/rows.ts";
import { type TeamStore, within } from "../storage/store.ts";
import { enlist, findActive, isActive, participantOf, requireActive, roster } from "./roster.ts";

/** A notification that has not been stored by then is queued again. */
const RESEND_MS = 5 * SECOND;
/** After this many tries the Queue is taken to be down, and the notification goes directly. */
const MOST_TIMES_QUEUED = 4;

export type Letter = Pick<MessageEnvelope, "type" | "from" | "content"> &
  Partial<Pick<MessageEnvelope, "attachments" | "user" | "asks_for">>;

/** Sends mail, which keeps its job open until it is read. */
export function sendMail(team: TeamStore, job: JobRow, to: MemberRow, letter: Letter): void {
  sendHeldReports(team, job, to);
  const { envelope } = addUnreadMail(team, job, to, letter, null);
  const { id, type, from, content } = envelope;
  team.toMembers.put(to.id, { type: "mail", envelope });
  team.emit("mail.sent", within(job, participantOf(job, from) ? from : null), {
    id,
    type,
    from,
    to: to.name,
    // A person's further words are part of the conversation, and nothing else that the API shows holds them whole.
    content: from === HUMAN && type === "message" ? content : clip(content, OUTPUT_LIMITS.eventCharacters),
    ...(envelope.attachments.length > 0 && { attachments: envelope.attachments }),
  });
  const sender = participantOf(job, from);
  if (sender && !sender.mailed.includes(to.name)) sender.mailed.push(to.name);
  // Mail to its own subagent is no report, since it reaches no teammate.
  if (!to.subagent) noteReported(job, from, sender?.parent === to.name ? to : undefined);
}

/** Notes that a member owes no report now. Its reader owes one in turn, or an answer could stop halfway up unnoticed. */
function noteReported(job: JobRow, from: string, to: MemberRow | null | undefined): void {
  const sender = participantOf(job, from);
  const reader = to && participantOf(job, to.name);
  if (sender?.owes_report && reader?.parent) reader.owes_report = true;
  delete sender?.owes_report;
}

/** Sends a notification through the Queue, or with any reports that were held for its recipient. */
export function notify(
  team: TeamStore,
  job: JobRow,
  to: MemberRow,
  { from, content, ...record }: NotificationRecord & Pick<Letter, "from" | "content">,
): void {
  const send = sendHeldReports(team, job, to) ? sendDirectly : queue;
  const letter = { type: "notification", from, content: fitForNotification(team, job, content) } as const;
  send(team, addUnreadMail(team, job, to, letter, record));
}

/** A long text is stored whole, and travels as a preview. */
export function fitForNotification(team: TeamStore, job: JobRow, content: string): string {
  const outputId = newId("out");
  const shown = preview(content, OUTPUT_LIMITS.notificationCharacters, outputId);
  if (shown !== content) storeOutput(team, job.id, outputId, content);
  return shown;
}

/**
 * Sends the reports that were held for a member, and returns whether there were any. They go directly, in one
 * batch with whatever else it is sent now, since the Queue would hand them over one by one and wake it for each.
 */
export function sendHeldReports(team: TeamStore, job: JobRow, to: MemberRow): boolean {
  if (!job.has_held_reports) return false;
  const texts = team.jobTexts.require(job.id);
  const { due = [], kept } = Object.groupBy(texts.held_reports ?? [], ({ from }) =>
    reportsTo(team, job, from) === to ? "due" : "kept",
  );
  texts.held_reports = kept;
  job.has_held_reports = kept !== undefined;
  for (const { from, content } of due) {
    const record = { source: "report", subject_id: from, failed: false } as const;
    sendDirectly(team, addUnreadMail(team, job, to, { type: "notification", from, content }, record));
  }
  return due.length > 0;
}

/** Sends a member's report up the job's tree: to its parent, or else to the owner. Reports never go down or across. */
export function report(team: TeamStore, job: JobRow, from: string, content: string, failed = false): void {
  const to = reportsTo(team, job, from);
  noteReported(job, from, to);
  if (to) notify(team, job, to, { source: "report", subject_id: from, failed, from, content });
}

export function reportsTo(team: TeamStore, job: JobRow, name: string): MemberRow | null {
  if (name === job.owner) return null;
  return (
    findActive(team, job.thread, participantOf(job, name)?.parent ?? null) ??
    findActive(team, job.thread, job.owner)
  );
}

/** The `send_message` tool. */
export function sendMessage(
  team: TeamStore,
  job: JobRow,
  sender: MemberRow,
  to: string,
  content: string,
): string {
  if (to === sender.name)
    throw new Refusal("invalid_request", "That is your own name. For notes to yourself, use todo_write.");
  if (to === HUMAN) {
    throw new Refusal(
      "invalid_request",
      "Mail is for teammates. To reach a person use ask_human, or your reply if you own the job.",
    );
  }
  const others = (): MemberRow[] =>
    roster(team, job.thread)
      .filter((seat) => isActive(seat) && seat.name !== sender.name)
      .map((seat) => enlist(team, seat));
  const recipients = to === EVERYONE ? others() : [requireActive(team, job.thread, to)];
  if (recipients.length === 0)
    throw new Refusal("not_found", "The team has no other active member to send to.");
  for (const recipient of recipients) {
    if (to === EVERYONE) sendMail(team, job, recipient, { type: "message", from: sender.name, content });
    else delegate(team, job, recipient, { from: sender.name, content });
  }
  return `Sent to ${recipients.map((recipient) => recipient.name).join(", ")}. Any answer will come as mail.`;
}

/** Sends one member a teammate's message. If that brings it into the job, it is expected to report. */
export function delegate(
  team: TeamStore,
  job: JobRow,
  to: MemberRow,
  letter: Pick<Letter, "from" | "content">,
): void {
  const isNew = !participantOf(job, to.name);
  sendMail(team, job, to, { type: "message", ...letter });
  if (isNew) join(job, to.name, letter.from).owes_report = true;
}

/** A member's place in a job. `broughtBy` becomes its parent, if it is new to the job and that member is not. */
export function join(job: JobRow, name: string, broughtBy: string | null): Participant {
  const parent = broughtBy !== null && broughtBy !== name && participantOf(job, broughtBy) ? broughtBy : null;
  const participant = participantOf(job, name) ?? {
    parent,
    mailed: [],
    has_created_tasks: false,
    is_plan_approved: false,
  };
  job.participants[name] = participant;
  return participant;
}

/** The recipient has stored a notification, so it need not be sent again. */
export function markStored(team: TeamStore, mail: UnreadMailRow): void {
  if (mail.times_queued === null) return;
  const { id, from, to, job_id, content, notification } = mail.envelope;
  mail.times_queued = null;
  team.timers.cancel("resend", id);
  team.emit("notification.delivered", within(team.jobs.require(job_id), to), {
    id,
    from,
    to,
    ...notification,
    content: clip(content, OUTPUT_LIMITS.eventCharacters),
  });
}

export function closeMail(team: TeamStore, mail: UnreadMailRow): void {
  if (mail.times_queued !== null) team.timers.cancel("resend", mail.id);
  team.unreadMail.delete(mail);
  team.unsettled.jobs.add(mail.envelope.job_id);
}

export function resend(team: TeamStore, id: string): void {
  const mail = team.unreadMail.get(id);
  if (!mail || mail.times_queued === null) return;
  if (mail.times_queued < MOST_TIMES_QUEUED) queue(team, mail);
  else sendDirectly(team, mail);
}

function sendDirectly(team: TeamStore, mail: UnreadMailRow): void {
  mail.times_queued ??= 0;
  team.toMembers.put(mail.member_id, { type: "mail", envelope: mail.envelope });
}

function queue(team: TeamStore, mail: UnreadMailRow): void {
  const { tenant, team_id } = team.identity;
  const { id, member_id, envelope } = mail;
  mail.times_queued = (mail.times_queued ?? 0) + 1;
  team.toQueue.put(member_id, { type: "notification", tenant, team_id, member_id, envelope });
  team.timers.set("resend", id, Date.now() + RESEND_MS);
}

function addUnreadMail(
  team: TeamStore,
  job: JobRow,
  to: MemberRow,
  { type, from, content, attachments = [], user = null, asks_for }: Letter,
  notification: NotificationRecord | null,
): UnreadMailRow {
  if (!to.subagent) join(job, to.name, from);
  const earlier = team.unreadMail.last("member_id = ? AND job_id = ? AND sender = ?", to.id, job.id, from);
  const [id, seq] = [newId("mail"), team.sequence.next()];
  const envelope: MessageEnvelope = {
    id,
    seq,
    type,
    from,
    to: to.name,
    job_id: job.id,
    content,
    attachments,
    user,
    ...(asks_for && { asks_for }),
    notification,
    timestamp: Date.now(),
    after: earlier?.id ?? null,
  };
  team.unsettled.jobs.add(job.id);
  return team.unreadMail.add({ id, seq, member_id: to.id, envelope, times_queued: null });
}
