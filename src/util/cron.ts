import { Cron, CronDate } from "croner";
import { messageOf } from "./errors.ts";

/** The full names of days and months. They are shortened to three letters, which is all that Croner reads. */
const FULL_NAME =
  /\b((sun|mon|tues|wednes|thurs|fri|satur)day|(jan|febr)uary|march|april|june|july|august|(septem|octo|novem|decem)ber)\b/gi;

/** When a schedule is due: by `cron`, or once `at` a time. */
export interface TimeRule {
  cron?: string | undefined;
  at?: string | undefined;
  timezone: string;
}

/** The first due time that is later than `after`, or null if there is none. */
export function nextDue({ cron, at, timezone }: TimeRule, after: number): number | null {
  if (cron !== undefined) return parseCron(cron, timezone).nextRun(new Date(after))?.getTime() ?? null;
  const time = new CronDate(at, timezone).getTime();
  return time > after ? time : null;
}

/** What is wrong with a cron expression, or null. */
export function cronFault(cron: string): string | null {
  const advice = 'Give minute, hour, day, month and weekday, such as "0 7 * * MON-FRI".';
  // Croner would read anything with a colon as a date.
  if (cron.includes(":")) return `This is not a cron expression. ${advice} For one time, use at.`;
  try {
    return parseCron(cron, "UTC").nextRun() ? null : "This never fires. Check its day and month.";
  } catch (error) {
    const cause = messageOf(error).replace(/^CronPattern: |\.$/g, "");
    return `This is not a cron expression (${cause}). ${advice}`;
  }
}

export function isTimeZone(timeZone: string): boolean {
  try {
    new Intl.DateTimeFormat("en", { timeZone });
    return true;
  } catch {
    return false;
  }
}

/**
 * With `no-wildcard`, as in Vixie cron, a rule that names its hours and minutes fires once on a day that
 * skips or repeats them, and one with a `*` in either follows the clock.
 */
function parseCron(cron: string, timezone: string): Cron {
  const abbreviated = cron.replace(FULL_NAME, (name) => name.slice(0, 3));
  return new Cron(abbreviated, {
    timezone,
    mode: "5-part",
    fixedTimeRule: "no-wildcard",
    sloppyRanges: true,
  });
}
