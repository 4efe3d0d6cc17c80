import { setTimeout as sleep } from "node:timers/promises";
import {
  type Job,
  KumiError,
  type RequestRecord,
  type StreamEvent,
  type TeamClient,
} from "../client/index.ts";
import { HUMAN } from "../records/names.ts";
import type { Decider } from "./decisions.ts";
import { tell } from "./output.ts";
import { Progress } from "./progress.ts";

/** While a prompt is up, this is how soon it notices that somebody else has decided. */
const SETTLED_CHECK_MS = 1000;

export interface Attendance {
  decider: Decider;
  quiet?: boolean;
  onEvent?(event: StreamEvent): void;
}

async function abortWhenSettled(team: TeamClient, id: string, asking: AbortController): Promise<void> {
  while (await sleep(SETTLED_CHECK_MS, true, { signal: asking.signal }).catch(() => false)) {
    const request = await team.requests.get(id).catch(() => null);
    if (request && request.status !== "pending") asking.abort();
  }
}

/** Returns false if nobody was there to decide. */
async function answerRequest(team: TeamClient, request: RequestRecord, decider: Decider): Promise<boolean> {
  const asking = new AbortController();
  void abortWhenSettled(team, request.id, asking);
  const decision = await decider.decide(request, asking.signal);
  const wasSettledElsewhere = asking.signal.aborted;
  asking.abort();
  if (!decision) return wasSettledElsewhere;
  await team.requests.decide(request.id, decision).catch((error) => {
    if (!(error instanceof KumiError && error.code === "conflict")) throw error;
    tell(error.message);
  });
  return true;
}

/** Shows a job's progress and puts its requests to the decider, until it ends or is left waiting for a person. */
export async function attend(
  team: TeamClient,
  id: string,
  { decider, quiet, onEvent }: Attendance,
): Promise<Job> {
  const progress = new Progress();
  const unanswered = new Set<string>();
  const toAsk = async (): Promise<RequestRecord[]> => {
    const { data: pending } = await team.requests.list({ job_id: id, status: "pending" });
    return pending.filter((request) => request.to === HUMAN && !unanswered.has(request.id));
  };
  try {
    for await (const event of team.jobs.follow(id)) {
      onEvent?.(event);
      const line = progress.line(event);
      if (line !== null && !quiet) tell(line);
      if (event.type !== "request.created" && event.type !== "job.needs_input") continue;
      for (const request of await toAsk()) {
        if (!(await answerRequest(team, request, decider))) unanswered.add(request.id);
      }
      const isWaiting = unanswered.size > 0 && (await team.jobs.get(id)).status === "needs_input";
      // A request that came meanwhile may still get an answer, when its event arrives.
      if (isWaiting && (await toAsk()).length === 0) break;
    }
  } finally {
    decider.close?.();
  }
  return team.jobs.get(id);
}
