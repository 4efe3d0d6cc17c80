import { costOfLostCall } from "../../model/cost.ts";
import type { JournalEntry } from "../../records/rpc/teammate.ts";
import { addUsage, type DailyUsage, NO_USAGE, type Usage } from "../../records/usage.ts";
import { DAY, SECOND, TEAM_LIMITS } from "../../util/limits.ts";
import { dayOf, takeChangedTotals } from "../copies.ts";
import { D1_LANE } from "../outboxes/transports.ts";
import { leaveLine, noteAnswer } from "../permits/slots.ts";
import type { MemberRow } from "../storage/rows.ts";
import { type TeamStore, within } from "../storage/store.ts";

/** Days of usage that a Team keeps for its caps. D1 keeps them all. */
const KEPT_DAYS = 32;
const LATE_USAGE_MS = 5 * SECOND;

/** What the team has spent today and this month, in dollars. */
export interface Spent {
  daily: number;
  monthly: number;
}

export function spentSoFar(team: TeamStore): Spent {
  const day = dayOf(Date.now());
  const query =
    "SELECT total(iif(day = ?, usd, 0)) AS daily, total(usd) AS monthly FROM usage WHERE day >= ?";
  const { daily = 0, monthly = 0 } =
    team.db.first<{ daily: number; monthly: number }>(query, day, day.slice(0, 7)) ?? {};
  return { daily, monthly };
}

/** Closes a member's permit, and charges what its call cost, if it was made. */
export function closePermit(
  team: TeamStore,
  member: MemberRow,
  call: Omit<Extract<JournalEntry, { type: "usage" }>, "type" | "permit_id"> | null,
): void {
  team.live.endText(member, call?.text);
  const job = team.jobs.get(member.permit?.job_id ?? "");
  member.permit = null;
  if (job) job.calls_in_flight--;
  if (member.call?.stage === "calling") leaveLine(team, member);
  if (!call) return;
  const { model, usage, data } = call;
  addToDay(team, model, usage);
  if (data.stop_reason) noteAnswer(team, model, usage.usd);
  if (!job) return;
  job.usage = addUsage(job.usage, usage);
  team.emit("model.completed", within(job, member.name), { model, usage, ...data });
}

/** Charges an estimate for the member's permit, if it still has one: the member has moved on, so that call was lost. */
export function chargeLostCall(team: TeamStore, member: MemberRow): void {
  if (!member.permit) return;
  const { model, context_tokens } = member.permit;
  closePermit(team, member, {
    model,
    usage: costOfLostCall(team.catalog.model(model, team.config.providers), context_tokens),
    data: { estimated: true },
  });
}

/** Gives an abandoned call a moment to report its usage. If its member crashes first, an estimate is charged. */
export function awaitLateUsage(team: TeamStore, member: MemberRow): void {
  if (member.permit)
    team.timers.set("late_usage", `${member.id} ${member.permit.id}`, Date.now() + LATE_USAGE_MS);
}

export function giveUpOnLateUsage(team: TeamStore, subject: string): void {
  const [memberId = "", permitId] = subject.split(" ");
  const member = team.members.get(memberId);
  if (member && member.permit?.id === permitId) chargeLostCall(team, member);
}

/** Adds to what the team has spent today, under the name of a model or of whatever else is charged for. */
export function addToDay(team: TeamStore, model: string, usage: Usage): void {
  const day = dayOf(Date.now());
  const row = team.db.first<{ data: string; is_synced: number }>(
    "SELECT data, is_synced FROM usage WHERE day = ? AND model = ?",
    day,
    model,
  );
  const total: DailyUsage = { day, model, ...addUsage(row ? JSON.parse(row.data) : NO_USAGE, usage) };
  team.db.run(
    `INSERT INTO usage (day, model, usd, is_synced, data) VALUES (?1, ?2, ?3, 0, ?4)
     ON CONFLICT (day, model) DO UPDATE SET usd = ?3, is_synced = 0, data = ?4`,
    day,
    model,
    total.usd,
    JSON.stringify(total),
  );
  if (row?.is_synced !== 0) team.timers.setBy("usage", "", Date.now() + TEAM_LIMITS.usageSyncMs);
}

/** Queues the totals that D1 does not have yet. */
export function syncUsage(team: TeamStore): void {
  for (const copy of takeChangedTotals(team)) team.toD1.put(D1_LANE, copy);
  const changed = team.db.all<{ data: string }>(
    "UPDATE usage SET is_synced = 1 WHERE is_synced = 0 RETURNING data",
  );
  if (changed.length === 0) return;
  team.toD1.put(D1_LANE, { type: "usage", rows: changed.map((row) => JSON.parse(row.data)) });
  team.timers.cancel("usage", "");
  team.db.run("DELETE FROM usage WHERE day < ?", dayOf(Date.now() - KEPT_DAYS * DAY));
}
