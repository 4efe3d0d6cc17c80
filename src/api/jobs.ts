import { sha256Hex } from "../platform/digest.ts";
import type { Job, JobSpec, Steering } from "../records/jobs.ts";
import { FULL_ACCESS } from "../records/permissions.ts";
import type { Idempotency, JobOpening } from "../records/rpc/team.ts";
import { toolDeliveryProblems } from "../records/schedules.ts";
import { type Problem, Refusal, Unreachable } from "../util/errors.ts";
import { canonicalJson } from "../util/json.ts";
import { SECOND } from "../util/limits.ts";
import { refusalOf } from "../util/problems.ts";
import { type TeamHandle, workspaceHandle } from "./objects.ts";
import type { TeamScope } from "./route.ts";

const IDEMPOTENCY_KEY_CHARACTERS = 255;
/** The length of the fields with which every version of `traceparent` starts. The rest is dropped. */
const TRACEPARENT_CHARACTERS = 55;

/** Opens a job that came by the API, or gives the one that its idempotency key opened before. */
export async function openJob(scope: TeamScope, spec: JobSpec, headers: Headers): Promise<Job> {
  const { team, revision } = scope;
  refuseToolDeliveries(spec);
  const idempotency = await idempotencyOf(headers, spec);
  const problems = await checkAttachments(scope, spec.thread, spec.attachments);
  if (problems.length > 0) {
    // A repeat's attachments were there the first time, and may have gone since.
    const earlier = idempotency && (await team.retrying((it) => it.findJob(idempotency)));
    if (earlier) return earlier;
    throw refusalOf(problems);
  }
  const traceparent = traceparentIn(headers);
  const opening: JobOpening = { spec, origin: { type: "api" }, idempotency, traceparent, revision };
  // Without a key, a second attempt could open a second job.
  return team[idempotency ? "retrying" : "once"]((it) => it.openJob(opening));
}

/** Sends a message to an open job. With an idempotency key, a repeat sends nothing. */
export async function steerJob(
  scope: TeamScope,
  id: string,
  steering: Steering,
  headers: Headers,
): Promise<Job> {
  const idempotency = await idempotencyOf(headers, steering);
  if (steering.attachments?.length) {
    const { thread } = await scope.team.retrying((it) => it.readJob(id, 0));
    const problems = await checkAttachments(scope, thread, steering.attachments);
    if (problems.length > 0) throw refusalOf(problems);
  }
  return scope.team[idempotency ? "retrying" : "once"]((it) => it.steerJob(id, steering, idempotency));
}

/** Opens a new job with the spec of one that has ended. With an idempotency key, a repeat gives the same new job. */
export async function retryJob(team: TeamHandle, id: string, headers: Headers): Promise<Job> {
  const idempotency = await idempotencyOf(headers, { retry_of: id });
  return team[idempotency ? "retrying" : "once"]((it) => it.retryJob(id, idempotency));
}

/** Waits for a job to end or need input, through any resets of its Team. */
export async function awaitJob(team: TeamHandle, id: string, seconds: number): Promise<Job> {
  const deadline = Date.now() + seconds * SECOND;
  const secondsLeft = (): number => Math.max(0, deadline - Date.now()) / SECOND;
  for (;;) {
    try {
      return await team.retrying((it) => it.readJob(id, secondsLeft()));
    } catch (error) {
      if (!(error instanceof Unreachable) || secondsLeft() === 0) throw error;
      await scheduler.wait(SECOND);
    }
  }
}

export function traceparentIn(headers: Headers): string | undefined {
  return headers.get("traceparent")?.slice(0, TRACEPARENT_CHARACTERS);
}

/**
 * Returns what `waiting` gives, or the job as it was opened if the Team stops answering, so that the caller always
 * learns the job's id.
 */
export function orAsOpened(opened: Job, waiting: Promise<Job>): Promise<Job> {
  return waiting.catch((error: unknown) => {
    if (error instanceof Unreachable) return opened;
    throw error;
  });
}

function refuseToolDeliveries(spec: JobSpec): void {
  // In a schedule the spec stands under `job`; here it is the whole body.
  const problems = toolDeliveryProblems(spec.deliver).map((problem) => ({
    ...problem,
    path: problem.path.replace(/^job\./, ""),
  }));
  if (problems.length > 0) throw refusalOf(problems);
}

/** Returns a problem for each attachment that cannot be read. It tries one at a time, since each is read whole. */
async function checkAttachments(
  { env, identity, team }: TeamScope,
  thread: string,
  paths: string[],
): Promise<Problem[]> {
  if (paths.length === 0) return [];
  const layer = await team.retrying((it) => it.layerOf(thread));
  const workspace = workspaceHandle(env, identity.team_id);
  const problems: Problem[] = [];
  for (const [index, path] of paths.entries()) {
    try {
      await workspace.retrying((it) => it.readAttachment(path, FULL_ACCESS, { layer }));
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      problems.push({ path: `attachments[${index}]`, message: error.message });
    }
  }
  return problems;
}

/** A request's Idempotency-Key, if it has one, with a hash of `request` by which a repeat is told from a misuse. */
async function idempotencyOf(headers: Headers, request: object): Promise<Idempotency | undefined> {
  const key = headers.get("idempotency-key");
  if (!key) return undefined;
  if (key.length > IDEMPOTENCY_KEY_CHARACTERS) {
    throw new Refusal(
      "invalid_request",
      `Idempotency-Key: Use at most ${IDEMPOTENCY_KEY_CHARACTERS} characters.`,
    );
  }
  // The prefix keeps a caller's keys apart from those of channels.
  return { key: `api:${key}`, fingerprint: await sha256Hex(canonicalJson(request)) };
}
