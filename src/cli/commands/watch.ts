import type { Command } from "commander";
import {
  type JobStatus,
  listAll,
  type RequestRecord,
  type TeamClient,
  type TeamStatus,
} from "../../client/index.ts";
import { HUMAN } from "../../records/names.ts";
import { oneLine } from "../../util/text.ts";
import { type Globals, runningTeam } from "../connection.ts";
import { describeRequest } from "../decisions.ts";
import { dollars, show, table, tell } from "../output.ts";
import { describeEvent, memberColumn } from "../progress.ts";
import { onTeam, type Shown } from "./act.ts";
import { amount, examples, flagsOf } from "./define.ts";

/** How many past events `tail` shows before it follows new ones. */
const RECENT_EVENTS = 50;
/** How many jobs `jobs` lists: about a screen. */
const RECENT_JOBS = 20;
const QUOTED_CHARACTERS = 70;

async function tail(_own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ job?: string; thread?: string; after?: number }>(command);
  const team = await runningTeam(flags);
  const recent = Math.max(0, (await team.events.latestSeq()) - RECENT_EVENTS);
  let wasOpen = true;
  const onConnection = (isOpen: boolean): void => {
    if (isOpen !== wasOpen) tell(isOpen ? "Connected again." : "The connection is lost. Trying again.");
    wasOpen = isOpen;
  };
  const events = flags.job
    ? team.jobs.follow(flags.job, { onConnection })
    : team.events.stream({ after: flags.after ?? recent, thread: flags.thread, onConnection });
  for await (const event of events) {
    const words = describeEvent(event);
    if (words === "" && !flags.json) continue;
    const localTime = new Date(event.at).toTimeString().slice(0, 8);
    show(flags, event, `${localTime}  ${memberColumn(event)} ${words}`);
  }
}

async function listJobs(
  team: TeamClient,
  { status, thread, user }: { status?: JobStatus; thread?: string; user?: string },
): Promise<Shown> {
  const { data: jobs } = await team.jobs.list({ status, thread, user, order: "desc", limit: RECENT_JOBS });
  const rows = jobs.map((job) => [
    job.id,
    job.created_at,
    job.status,
    dollars(job.usage.usd),
    oneLine(job.content, QUOTED_CHARACTERS),
  ]);
  return [jobs, table(["ID", "OPENED", "STATUS", "COST", "ASKED"], rows, "There are no such jobs.")];
}

function describeStatus(
  { members, jobs }: TeamStatus,
  requests: RequestRecord[],
  { tenant, team }: Globals,
): string {
  const jobLines = jobs.map((job) =>
    [
      `${job.id}  ${job.status}  ${dollars(job.usage.usd)}  ${oneLine(job.content, QUOTED_CHARACTERS)}`,
      ...job.waiting_on.map(({ text, summary }) => `  waiting on: ${text ?? summary}`),
    ].join("\n"),
  );
  const rows = members.map(({ name, thread, activity, status }) => [name, thread, activity ?? status]);
  const sameTeam = [tenant && ` --tenant ${tenant}`, team && ` --team ${team}`].join("");
  const requestLines = requests.map((request) => {
    const how = request.kind === "question" ? `answer ${request.id} "…"` : `approve ${request.id}`;
    return `${describeRequest(request)}\n  kumi ${how}${sameTeam}`;
  });
  const working = table(["MEMBER", "THREAD", "DOING"], rows, "Nobody is working.");
  return [jobLines.join("\n") || "No job is open.", working, ...requestLines].join("\n\n");
}

async function status(_own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ thread?: string }>(command);
  const { thread } = flags;
  const team = await runningTeam(flags);
  const now = await team.status({ thread });
  const pending = await listAll((page) => team.requests.list({ ...page, thread, status: "pending" }));
  const requests = pending.filter(({ to }) => to === HUMAN);
  show(flags, { ...now, requests }, describeStatus(now, requests, flags));
}

export function addWatchCommands(program: Command): void {
  program
    .command("jobs")
    .description(`List a team's latest ${RECENT_JOBS} jobs, newest first`)
    .option("--status <status>", "only those with this status, such as failed")
    .option("--thread <key>", "only those of one thread")
    .option("--user <id>", "only those of one user")
    .addHelpText("after", examples("kumi jobs --status failed"))
    .action(onTeam(listJobs));

  program
    .command("tail")
    .description("Follow a team's events")
    .option("--job <id>", "show one job, from its start to its end")
    .option("--thread <key>", "show one thread")
    .option("--after <seq>", "start after this event", amount)
    .addHelpText("after", examples("kumi tail", "kumi tail --job job_… --json | jq .type"))
    .action(tail);

  program
    .command("status")
    .description("Show open jobs, who is working, and what each waits on")
    .option("--thread <key>", "show one thread")
    .addHelpText("after", examples("kumi status --team support"))
    .action(status);
}
