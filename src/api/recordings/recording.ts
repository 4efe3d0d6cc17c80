import * as z from "zod";
import type { Env } from "../../platform/env.ts";
import type { TeamEvent } from "../../records/events.ts";
import {
  RECORDING_FORMAT,
  RECORDING_LIMITS,
  RecordedMemory,
  type RecordedTool,
  type Recording,
  startingMemoryId,
} from "../../records/recording.ts";
import type { JobArchive } from "../../records/rpc/recording.ts";
import type { Secrets } from "../../records/secrets.ts";
import type { NewTask, TaskRecord } from "../../records/tasks.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { poolsOf } from "../../records/team-file/runner.ts";
import { loadSecrets } from "../../store/secrets.ts";
import { visibleMemories } from "../../store/visible-memories.ts";
import { mcpTools } from "../../tools/mcp/tools.ts";
import { Refusal } from "../../util/errors.ts";
import { byteSize } from "../../util/text.ts";
import type { TeamHandle } from "../objects.ts";
import type { TeamScope } from "../route.ts";
import { caveatsOf } from "./caveats.ts";
import { listStartingFiles } from "./files.ts";
import { stepsOf } from "./steps.ts";
import { portableConfig } from "./team-file.ts";
import { paged, readTranscript, type Transcript } from "./transcripts.ts";

/** Puts a job's recording together from what Team, its members and the workspace have kept. It holds no secret. */
export async function recordJob(scope: TeamScope, jobId: string): Promise<Recording> {
  const { env, identity, team } = scope;
  const archive = await team.retrying((it) => it.readArchive(jobId));
  const { job, spec, task, roster } = archive;
  const budget = new SizeBudget();
  const events = await threadEvents(team, archive, budget);
  const transcripts = await readTranscripts(env, archive, events, budget);
  const secrets = await loadSecrets(env, identity);
  const keptMemory = archive.outputs[startingMemoryId(jobId)];
  // A job with `record` keeps its memories and a snapshot of its files together.
  const files = await listStartingFiles(scope, archive, keptMemory !== undefined);
  const { config, written } = portableConfig(env, archive.team.config);
  const { id, created_at, status, error, result, output, usage } = job;
  const started = events
    .filter((event) => event.type === "subagent.started")
    .filter(({ job_id }) => job_id === id);

  const steps = stepsOf(
    archive,
    events,
    new Map([...transcripts].map(([name, { during }]) => [name, during])),
  );
  const recording: Omit<Recording, "caveats"> = {
    format: RECORDING_FORMAT,
    team: { name: identity.team, version: archive.team.version, config },
    job: { id, spec, task: task && asFirstGiven(task), created_at, status, error, result, output, usage },
    members: roster.map((member) => ({ ...member, history: transcripts.get(member.name)?.history ?? [] })),
    subagents: Object.fromEntries(started.map(({ data }) => [data.name, data.call_id])),
    tasks: events.flatMap(({ type, job_id, data }) =>
      type === "task.created" && job_id === id ? [data.id] : [],
    ),
    tools: await serverTools(scope, archive.team.config, secrets),
    files: files.included,
    memory:
      keptMemory === undefined
        ? await visibleMemories(env.DB, identity, job.user)
        : z.array(RecordedMemory).parse(JSON.parse(keptMemory)),
    steps,
    has_outside_commands:
      poolsOf(archive.team.config).length > 0 ||
      steps.some((it) => "outside" in it && it.outside?.kind === "command"),
  };
  const caveats = caveatsOf(recording, archive, events, files);
  return written.redactJson(secrets.redactJson({ ...recording, caveats }));
}

/** Refuses a recording as soon as its parts pass the limit, before they can exhaust the Worker's memory. */
class SizeBudget {
  #left: number = RECORDING_LIMITS.characters;

  spend<Part>(part: Part): Part {
    this.#left -= JSON.stringify(part).length;
    if (this.#left >= 0) return part;
    throw new Refusal(
      "too_large",
      `The job's events and messages come to more than a recording holds, which is ${byteSize(RECORDING_LIMITS.characters)}.`,
    );
  }
}

/**
 * The thread's events while the job was open. The job's own would not do, since stopping a member belongs to no job.
 */
async function threadEvents(
  team: TeamHandle,
  { job, span }: JobArchive,
  budget: SizeBudget,
): Promise<TeamEvent[]> {
  const events: TeamEvent[] = [];
  const filter = { thread: job.thread, after: span.after };
  for await (const event of paged((query) => team.retrying((it) => it.listEvents({ ...query, ...filter })))) {
    if (event.seq > span.through) break;
    events.push(budget.spend(event));
  }
  return events;
}

/**
 * Reads the transcripts of those who took part in the job, and of the rest of the roster, since a changed prompt may
 * bring them in.
 */
async function readTranscripts(
  env: Env,
  { job, objects }: JobArchive,
  events: TeamEvent[],
  budget: SizeBudget,
): Promise<Map<string, Transcript>> {
  const calls = events
    .filter((event) => event.type === "model.completed")
    .filter(({ job_id }) => job_id === job.id);
  const transcripts = new Map<string, Transcript>();
  for (const [name, memberId] of objects) {
    const pivot = calls.find(({ member }) => member === name)?.data.message_seq;
    transcripts.set(name, budget.spend(await readTranscript(env, memberId, job, pivot)));
  }
  return transcripts;
}

/**
 * The task as it was first given. Whoever takes a task becomes its `owner`, so the owner is kept only if no role or
 * label says who may take it.
 */
function asFirstGiven({ title, description, owner, role, labels, check }: TaskRecord): NewTask {
  const audience =
    role === null && labels.length === 0
      ? { owner: owner ?? undefined }
      : { role: role ?? undefined, labels };
  return { title, description, check: check ?? undefined, ...audience };
}

/** The tools that the team's MCP servers have today. */
async function serverTools(
  { env, identity }: TeamScope,
  config: TeamConfig,
  secrets: Secrets,
): Promise<RecordedTool[]> {
  const tools = await mcpTools({
    env,
    identity,
    config,
    secrets,
    signal: new AbortController().signal,
    emit: () => {},
  });
  return tools.map(({ name, description, input_schema, route, instructions, traits }) => {
    const { effect, asks, destination } = traits;
    return {
      name,
      description,
      input_schema,
      route,
      instructions,
      is_read_only: effect === "read",
      asks,
      destination,
    };
  });
}
