import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import type { StreamEvent, TeamClient } from "../../client/index.ts";
import { newId } from "../../records/ids.ts";
import { Secrets } from "../../records/secrets.ts";
import type { IncomingWebhook } from "../../records/team-file/webhooks.ts";
import { attend } from "../attend.ts";
import type { Connection } from "../connection.ts";
import { type Decider, listedDecider } from "../decisions.ts";
import { CliError, EXIT } from "../errors.ts";
import { LOCAL_TENANT } from "../local/state.ts";
import type { Project } from "../project.ts";
import type { Outcome } from "./expectations.ts";
import type { Sample } from "./format.ts";

function signedHeaders(
  { verify }: IncomingWebhook,
  secret: string,
  body: string,
  event = "",
): Record<string, string> {
  const [id, now] = [newId("sample"), new Date()];
  if (verify === "token") return { authorization: `Bearer ${secret}` };
  if (verify === "github") {
    const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
    return { "x-github-delivery": id, "x-github-event": event, "x-hub-signature-256": signature };
  }
  return {
    "webhook-id": id,
    "webhook-timestamp": String(Math.floor(now.getTime() / 1000)),
    "webhook-signature": new Webhook(secret).sign(id, now, body),
  };
}

async function postWebhook(url: string, project: Project, { webhook, secrets }: Sample): Promise<void> {
  const hook = project.config.webhooks.incoming.find(({ name }) => name === webhook?.name);
  if (!webhook || !hook)
    throw new CliError(`${project.file} has no incoming webhook named ${webhook?.name}.`);
  const body = JSON.stringify(webhook.body);
  const secret = new Secrets(new Map(Object.entries(secrets))).resolve(hook.secret);
  const headers = { "content-type": "application/json", ...signedHeaders(hook, secret, body, webhook.event) };
  const address = `${url}/webhooks/${LOCAL_TENANT}/${project.name}/${hook.name}`;
  const response = await fetch(address, { method: "POST", headers, body });
  const answer = await response.text();
  if (response.status === 202) return;
  throw new CliError(`The sample's webhook opened no job: ${response.status} ${answer}`, EXIT.failed);
}

const OPENING_TIMEOUT_MS = 30_000;

/** Starts the sample, and returns its job's id. For a schedule or a webhook, that is read from the event log. */
async function openJob(connection: Connection, project: Project, sample: Sample): Promise<string> {
  const team = connection.kumi().team(project.name);
  const { prompt, schedule, to, user, budget } = sample;
  if (prompt) return (await team.jobs.create({ content: prompt, to, user, budget })).id;
  const after = await team.events.latestSeq();
  await (schedule ? team.schedules.run(schedule) : postWebhook(connection.url, project, sample));
  for await (const event of team.events.stream({ after, signal: AbortSignal.timeout(OPENING_TIMEOUT_MS) })) {
    if (event.type === "job.created" && event.job_id) return event.job_id;
  }
  throw new CliError("The sample opened no job. Check its schedule or webhook.", EXIT.failed);
}

/** The longest that a sample's decision waits for the team to finish its other work. */
const LONGEST_PAUSE_MS = 10_000;

/** Holds each decision until the job has nothing else to do, so that a sample's outcome does not depend on timing. */
function onceWaiting(team: TeamClient, decider: Decider): Decider {
  return {
    async decide(request, settled) {
      const signal = AbortSignal.timeout(LONGEST_PAUSE_MS);
      await team.jobs
        .wait(request.job_id, { signal })
        .catch((error) => signal.aborted || Promise.reject(error));
      return decider.decide(request, settled);
    },
  };
}

/** Runs the sample on a team that is already applied. */
export async function runSample(
  connection: Connection,
  project: Project,
  sample: Sample,
  quiet = false,
): Promise<Outcome> {
  const events: StreamEvent[] = [];
  const team = connection.kumi().team(project.name);
  const job = await attend(team, await openJob(connection, project, sample), {
    quiet,
    decider: onceWaiting(team, listedDecider(sample.decisions)),
    onEvent: (event) => events.push(event),
  });
  return { job, events };
}
