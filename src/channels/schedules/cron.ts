import type { Env } from "../../platform/env.ts";
import { log, logError } from "../../platform/log.ts";
import type { QueuedFiring, ScheduleRecord } from "../../records/schedules.ts";
import { nextDue } from "../../util/cron.ts";
import { fire } from "./firings.ts";
import { advanceSchedule, type DueSchedule, findSchedule, listDue } from "./store.ts";

/**
 * How a due schedule reaches its Team. A row stays due until its firing is stored there, so whatever is
 * lost on the way is sent again by the next tick.
 */

const DUE_PER_QUERY = 1000;
/** Keeps a tick well within an invocation's 1,000 D1 queries and 10,000 subrequests. The rest waits for the next. */
const QUERIES_PER_TICK = 20;
/** The most that `sendBatch` takes. */
const MESSAGES_PER_BATCH = 100;

/** Queues a firing for each schedule that is due. It runs at each tick of the Cron Trigger. */
export async function queueDueSchedules(env: Pick<Env, "DB" | "QUEUE">, now: number): Promise<void> {
  let last: DueSchedule | undefined;
  for (let query = 0; query < QUERIES_PER_TICK; query++) {
    const due = await listDue(env.DB, now, last, DUE_PER_QUERY);
    for (let start = 0; start < due.length; start += MESSAGES_PER_BATCH) {
      await queueBatch(env.QUEUE, due.slice(start, start + MESSAGES_PER_BATCH), now);
    }
    if (due.length < DUE_PER_QUERY) return;
    last = due.at(-1);
  }
  log("schedules.backlog", { queued: QUERIES_PER_TICK * DUE_PER_QUERY });
}

/** Has a schedule's Team open its job, and then moves the schedule to its next time. It is safe to repeat. */
export async function fireSchedule(env: Pick<Env, "DB" | "TEAM">, firing: QueuedFiring): Promise<void> {
  const { team_id, schedule_id, due_at, tick_at } = firing;
  const record = await findSchedule(env.DB, firing, "id", schedule_id);
  // It has fired already, or was deleted, paused or given another time since the tick.
  if (record?.next_run_at !== due_at) return;
  const outcome = await fire.with({
    id: `${schedule_id}:${due_at}`,
    schedule_id,
    due_at,
    definition: record.definition,
    manual: false,
  })(env.TEAM.getByName(team_id));
  if (!outcome.ok) log("schedule.refused", { team_id, schedule_id, code: outcome.error.code });
  await advanceSchedule(env.DB, firing, record, nextOrNever(record, Math.max(tick_at, Date.now())));
}

async function queueBatch(queue: Queue, due: DueSchedule[], tick_at: number): Promise<void> {
  const firings = due.map((schedule): QueuedFiring => ({ type: "firing", ...schedule, tick_at }));
  try {
    await queue.sendBatch(firings.map((body) => ({ body })));
  } catch (error) {
    logError("schedules.unqueued", error, { count: due.length });
  }
}

/** The next due time. A rule that cannot be read, as when its zone was withdrawn, gets none, or it would stay due. */
function nextOrNever({ id, definition }: ScheduleRecord, after: number): number | null {
  try {
    return nextDue(definition, after);
  } catch (error) {
    logError("schedule.broken", error, { schedule_id: id });
    return null;
  }
}
