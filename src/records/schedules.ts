import * as z from "zod";
import { cronFault, type TimeRule } from "../util/cron.ts";
import type { Problem } from "../util/errors.ts";
import { Name } from "./ids.ts";
import { type Delivery, JobSpec, JobStatus, namesItsEndUser, TimeZone } from "./jobs.ts";
import { NewTask } from "./tasks.ts";

export const SCHEDULE_LIMITS = {
  /** Twice what a team file may hold, so that a full file leaves room for the API and for members. */
  perTeam: 1000,
  /** Shown with each schedule. Older runs are in the event log. */
  keptRuns: 10,
  /** What `schedule_list` gives at once, so that it fits what a model is shown. */
  perPage: 100,
} as const;

const CronExpression = z
  .string()
  .trim()
  .max(200)
  .superRefine((cron, context) => {
    const message = cronFault(cron);
    if (message !== null) context.addIssue({ code: "custom", message });
  });

const IsoTime = z
  .string()
  .trim()
  .overwrite(inFullIsoForm)
  .pipe(
    z.iso.datetime({ offset: true, local: true, error: "Give an ISO time, such as 2030-01-31T09:00:00Z." }),
  );

/** People and programs also write a space for the T, no seconds, and an offset without its colon. */
function inFullIsoForm(time: string): string {
  return time
    .replace(/[T ](\d\d:\d\d)(:\d\d)?/, (_, minute, second = ":00") => `T${minute}${second}`)
    .replace(/([+-]\d\d)(\d\d)$/, "$1:$2");
}

/** The fields of a schedule. Whoever extends them adds `ScheduleConfig`'s refinements again. */
export const ScheduleFields = z.strictObject({
  name: Name,
  cron: CronExpression.optional().describe("Minute, hour, day, month, weekday. 0 and 7 are Sunday."),
  at: IsoTime.optional().describe(
    "Instead of cron: once, at this ISO time. Without an offset, it is in `timezone`.",
  ),
  timezone: TimeZone.default("UTC"),
  overlap: z
    .enum(["skip", "queue"])
    .default("skip")
    .describe("What a firing does while an earlier one's job is open."),
  paused: z.boolean().default(false),
  task_template: NewTask.omit({ dependencies: true }),
  job: JobSpec.partial({ content: true }).prefault({}),
});

export function hasOneTimeRule({ cron, at }: Omit<TimeRule, "timezone">, context: z.RefinementCtx): void {
  if ((cron === undefined) !== (at === undefined)) return;
  const path = [cron === undefined ? "cron" : "at"];
  context.addIssue({ code: "custom", path, message: "Give either cron, or at for a single run." });
}

export const ScheduleConfig = ScheduleFields.superRefine(hasOneTimeRule).superRefine(namesItsEndUser);
export type ScheduleConfig = z.infer<typeof ScheduleConfig>;

const ScheduleSource = z.enum(["file", "api", "member"]);

/** A time rule, and the work that it starts. */
export interface ScheduleRecord {
  id: string;
  source: z.infer<typeof ScheduleSource>;
  /** As it was last saved. Its `paused` is what was written then, which a person may since have overruled. */
  definition: ScheduleConfig;
  paused: boolean;
  /** Null while it is paused, and once a one-off has fired. */
  next_run_at: number | null;
  created_at: string;
}

/** What came of one firing. */
export const ScheduleRun = z
  .object({
    due_at: z.string(),
    manual: z.boolean(),
    status: z
      .enum(["skipped", ...JobStatus.options])
      .nullable()
      .describe("Null once its job is erased."),
    job_id: z.string().nullable(),
    reason: z.string().nullable().describe("Why it was skipped."),
  })
  .meta({ id: "ScheduleRun" });
export type ScheduleRun = z.infer<typeof ScheduleRun>;

export const Schedule = z
  .object({
    ...ScheduleFields.shape,
    id: z.string(),
    source: ScheduleSource,
    next_run_at: z.string().nullable(),
    last_runs: z.array(ScheduleRun).describe("Oldest first."),
    created_at: z.string(),
  })
  .meta({ id: "Schedule" });
export type Schedule = z.infer<typeof Schedule>;

/** Tells the Queue's consumer that a schedule is due. */
export const QueuedFiring = z.object({
  type: z.literal("firing"),
  tenant: z.string(),
  team_id: z.string(),
  schedule_id: z.string(),
  due_at: z.number(),
  tick_at: z.number(),
});
export type QueuedFiring = z.infer<typeof QueuedFiring>;

export const TIME_HAS_PASSED = "This time has passed, so it would never fire. Give a later one.";

/** The faults of a schedule from outside the team file. Tool deliveries need no approval, so it may have none. */
export function toolDeliveryProblems(deliver: Delivery[]): Problem[] {
  const message = "A tool delivery may be written only in the team file. Use slack_channel here.";
  return deliver.flatMap(({ tool }, index) =>
    tool === undefined ? [] : [{ path: `job.deliver[${index}].tool`, message }],
  );
}
