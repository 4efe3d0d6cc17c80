import * as z from "zod";
import { callPart } from "../../platform/calls.ts";
import { Name } from "../../records/ids.ts";
import { Delivery, type JobContext, JobSpec } from "../../records/jobs.ts";
import {
  hasOneTimeRule,
  SCHEDULE_LIMITS,
  type ScheduleConfig,
  ScheduleFields,
  type ScheduleRecord,
  TIME_HAS_PASSED,
} from "../../records/schedules.ts";
import { CHANGES_ONCE, READS } from "../../records/tools.ts";
import { findAnswer } from "../../store/operations.ts";
import { defineTool, type Tool, type ToolUseContext, teammatesOnly } from "../../tools/tool.ts";
import { nextDue } from "../../util/cron.ts";
import { Refusal } from "../../util/errors.ts";
import { matchesAnyGlob } from "../../util/globs.ts";
import { refusalOf } from "../../util/problems.ts";
import { isoTime, plural } from "../../util/text.ts";
import {
  createScheduleOnce,
  deleteScheduleOnce,
  findSchedule,
  listSchedules,
  TOO_MANY_SCHEDULES,
} from "./store.ts";

/** The only delivery that a member may set. A delivery to a tool would run with no approval. */
const ChannelDelivery = z.strictObject({
  slack_channel: Delivery.shape.slack_channel.unwrap(),
  on: Delivery.shape.on,
});

/**
 * What a member may write. A firing's task counts as a person's, so it can have no `check`, which would run
 * with a person's rights. Its thread, user and metadata are those of the job that made the schedule.
 */
const MemberSchedule = ScheduleFields.omit({ paused: true })
  .extend({
    task_template: ScheduleFields.shape.task_template.omit({ key: true, check: true }),
    job: JobSpec.pick({ content: true, budget: true, unattended: true })
      .partial({ content: true })
      .extend({ deliver: z.array(ChannelDelivery).max(10).default([]) })
      .prefault({}),
  })
  .superRefine(hasOneTimeRule);
type MemberSchedule = z.infer<typeof MemberSchedule>;

const scheduleCreate = defineTool({
  name: "schedule_create",
  description:
    "Creates a schedule: at each due time, a new job in this thread with one task made from task_template. The task is yours unless it names an owner, role or labels. Give cron to repeat, or at to run once. Write the description for a reader who remembers nothing of this job.",
  input: MemberSchedule,
  offered: teammatesOnly,
  traits: { ...CHANGES_ONCE, asks: "A schedule keeps starting work, and spending, after this job ends." },
  pin: (_, context) => refuseBeforeAsking(context),
  run: (input, context) => once(context, () => create(input, context)),
});

const scheduleList = defineTool({
  name: "schedule_list",
  description: "Lists the team's schedules, each with its next run.",
  input: z.strictObject({ cursor: z.string().optional().describe("From a list that was cut short.") }),
  offered: teammatesOnly,
  traits: READS,
  async run({ cursor }, { env, identity, job }) {
    refuseEndUser(job);
    const query = { cursor, limit: SCHEDULE_LIMITS.perPage, order: "asc" } as const;
    const { data, next_cursor } = await callPart("D1", () => listSchedules(env.DB, identity, query));
    if (data.length === 0) return "The team has no schedules.";
    const more = next_cursor === null ? [] : [`For more, call again with the cursor "${next_cursor}".`];
    return [`Found ${plural(data.length, "schedule")}:`, ...data.map(lineFor), ...more].join("\n");
  },
});

const scheduleDelete = defineTool({
  name: "schedule_delete",
  description: "Deletes a schedule, unless it comes from the team file. Jobs that it has opened go on.",
  input: z.strictObject({ name: Name }),
  offered: teammatesOnly,
  traits: { ...CHANGES_ONCE, asks: "Somebody may be counting on this schedule." },
  pin: (_, context) => refuseBeforeAsking(context),
  run: ({ name }, context) => once(context, () => remove(name, context)),
});

export const scheduleTools: Tool[] = [scheduleCreate, scheduleList, scheduleDelete];

/** Refuses an end user's job, since schedules belong to the whole team, and their jobs escape that user's limits. */
function refuseEndUser({ end_user }: JobContext): void {
  if (end_user) throw new Refusal("forbidden", "This job is an end user's, so it cannot use schedules.");
}

/** Pins nothing. It keeps a person from being asked to approve a call that would then be refused. */
async function refuseBeforeAsking({ job }: ToolUseContext): Promise<null> {
  refuseEndUser(job);
  return null;
}

/** Runs `change` unless this call was applied before a crash, in which case it returns the first answer. */
function once(
  { env, identity, job, callId }: ToolUseContext,
  change: () => Promise<string>,
): Promise<string> {
  refuseEndUser(job);
  return callPart("D1", async () => (await findAnswer(env.DB, identity, callId)) ?? change());
}

async function create(input: MemberSchedule, context: ToolUseContext): Promise<string> {
  const { env, identity, callId } = context;
  const { name } = input;
  const next = nextDue(input, Date.now());
  if (next === null) throw refusalOf([{ path: "at", message: TIME_HAS_PASSED }]);
  refuseOtherChannels(input, context);
  const answer = `Created the schedule ${name}. It first runs at ${isoTime(next)}.`;
  if (!(await createScheduleOnce(env.DB, identity, definitionOf(input, context), { id: callId, answer }))) {
    const cause = (await findSchedule(env.DB, identity, "name", name))
      ? `There is a schedule named ${name} already. Choose another name, or delete that one first.`
      : TOO_MANY_SCHEDULES;
    throw new Refusal("conflict", cause);
  }
  context.emit("schedule.created", { name });
  return answer;
}

async function remove(
  name: string,
  { env, identity, config, callId, emit }: ToolUseContext,
): Promise<string> {
  if (config.schedules.some((schedule) => schedule.name === name)) {
    throw new Refusal("forbidden", `${name} comes from the team file, so only a person can remove it.`);
  }
  const answer = `Deleted the schedule ${name}.`;
  if (!(await deleteScheduleOnce(env.DB, identity, name, { id: callId, answer }))) {
    throw new Refusal("not_found", `There is no schedule named ${name}. Look it up with schedule_list.`);
  }
  emit("schedule.deleted", { name });
  return answer;
}

function definitionOf(input: MemberSchedule, { profile, job }: ToolUseContext): ScheduleConfig {
  const inherited = {
    thread: profile.thread,
    to: profile.name,
    user: job.user ?? undefined,
    metadata: job.metadata,
  };
  const unattended = job.unattended || input.job.unattended;
  return { ...input, paused: false, job: { ...input.job, ...inherited, unattended, attachments: [] } };
}

function refuseOtherChannels({ job }: MemberSchedule, { config: { slack } }: ToolUseContext): void {
  for (const { slack_channel } of job.deliver) {
    if (!slack) throw new Refusal("invalid_request", "The team has no Slack app. Leave out deliver.");
    if (!slack.channels || matchesAnyGlob(slack.channels, slack_channel)) continue;
    throw new Refusal("forbidden", `The team may use only these channels: ${slack.channels.join(", ")}.`);
  }
}

function lineFor({ definition, paused, next_run_at }: ScheduleRecord): string {
  const { name, cron, at, timezone, task_template } = definition;
  const idle = paused ? "paused" : "no further run";
  const next = next_run_at === null ? idle : `next at ${isoTime(next_run_at)}`;
  return `- ${name}: ${JSON.stringify(task_template.title)}, ${cron ?? at} (${timezone}), ${next}`;
}
