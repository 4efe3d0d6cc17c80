import { MINUTE } from "../util/limits.ts";

/** The time is told again when this much has passed. */
const CLOCK_STEP_MS = 10 * MINUTE;

/** An instant, and the zone in which it is told. */
export interface LocalTime {
  at: number;
  zone: string;
}

/** A formatter for each time zone. They are kept, since making one costs more than a whole step. */
const formats = new Map<string, Intl.DateTimeFormat>();

function partsOf({ at, zone }: LocalTime): Partial<Record<Intl.DateTimeFormatPartTypes, string>> {
  const format =
    formats.get(zone) ??
    new Intl.DateTimeFormat("en-US", {
      timeZone: zone,
      timeZoneName: "longOffset",
      weekday: "long",
      year: "numeric",
      month: "2-digit",
      day: "2-digit",
      hour: "2-digit",
      minute: "2-digit",
      hourCycle: "h23",
    });
  formats.set(zone, format);
  return Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]));
}

export function timeSection(time: LocalTime): string {
  const { weekday, year, month, day, hour, minute, timeZoneName = "" } = partsOf(time);
  const local = `The time is ${weekday} ${year}-${month}-${day} ${hour}:${minute}`;
  if (time.zone === "UTC") return `${local} UTC.`;
  const offset = timeZoneName.replace("GMT", "UTC");
  return `${local} in ${time.zone} (${offset}). Give dates and times in that zone unless you are asked for another.`;
}

/** Whether a member that was last told the time at `toldAt` should be told again: a while has passed, or midnight. */
export function isTimeStale(toldAt: number, now: LocalTime): boolean {
  // Days begin on a whole minute, and formatting is slow.
  if (Math.floor(now.at / MINUTE) === Math.floor(toldAt / MINUTE)) return false;
  return now.at - toldAt >= CLOCK_STEP_MS || partsOf({ ...now, at: toldAt }).day !== partsOf(now).day;
}
