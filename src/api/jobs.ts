import { sha256Hex } from "../platform/digest.ts";
import { Refusal, Unreachable } from "../records/errors.ts";
import type { Job, JobSpec } from "../records/jobs.ts";
import { canonicalJson } from "../records/json.ts";
import { SECOND } from "../records/limits.ts";
import { refusalOf } from "../records/problems.ts";
import type { JobOpening } from "../records/team-api.ts";
import type { TeamHandle } from "./objects.ts";

const IDEMPOTENCY_KEY_CHARACTERS = 255;

/** Opens a job that came by the API, or gives the one that its idempotency key opened before. */
export async function openJob(team: TeamHandle, spec: JobSpec, key: string | null): Promise<Job> {
  refuseToolDeliveries(spec);
  const idempotency = key ? await idempotencyOf(key, spec) : undefined;
  const opening: JobOpening = { spec, origin: { type: "api" }, idempotency };
  // Without a key, a second attempt could open a second job.
  return team[idempotency ? "retrying" : "once"]((it) => it.openJob(opening));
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

/** A delivery runs its tool with no approval, which is for the team file's author to allow. */
function refuseToolDeliveries(spec: JobSpec): void {
  const index = spec.deliver.findIndex((delivery) => delivery.tool !== undefined);
  if (index === -1) return;
  const message = "A tool delivery may be written only in the team file. Use slack_channel here.";
  throw refusalOf([{ path: `deliver[${index}].tool`, message }]);
}

async function idempotencyOf(key: string, spec: JobSpec): Promise<NonNullable<JobOpening["idempotency"]>> {
  if (key.length > IDEMPOTENCY_KEY_CHARACTERS) {
    throw new Refusal(
      "invalid_request",
      `Idempotency-Key: Use at most ${IDEMPOTENCY_KEY_CHARACTERS} characters.`,
    );
  }
  // The prefix keeps a caller's keys apart from those of webhooks and Slack.
  return { key: `api:${key}`, fingerprint: await sha256Hex(canonicalJson(spec)) };
}
