import { createHmac } from "node:crypto";
import { Webhook } from "standardwebhooks";
import { type Job, type Kumi, KumiError, listAll, type TeamClient } from "../../client/index.ts";
import { newId } from "../../records/ids.ts";
import { matchesGlob } from "../../records/match.ts";
import { Secrets } from "../../records/secrets.ts";
import type { IncomingWebhook } from "../../records/triggers.ts";
import { attend } from "../attend.ts";
import type { Connection } from "../connection.ts";
import { listedDecider } from "../decisions.ts";
import { CliError, EXIT } from "../errors.ts";
import { LOCAL_TENANT } from "../local/state.ts";
import { tell } from "../output.ts";
import type { Project } from "../project.ts";
import { regex, type Sample } from "./format.ts";

export interface Outcome {
  job: Job;
  /** The type of each event of the job. */
  events: string[];
}

/** Sets the sample's made-up secrets, but never over one that somebody has set. */
export async function lendSecrets(kumi: Kumi, sample: Sample | undefined): Promise<void> {
  const wanted = Object.entries(sample?.secrets ?? {});
  if (wanted.length === 0) return;
  const existing = (await listAll(kumi.secrets.list)).map(({ name }) => name);
  for (const [name, value] of wanted.filter(([name]) => !existing.includes(name))) {
    await kumi.secrets.set(name, value);
    tell(`Set the secret ${name} to the script's made-up value.`);
  }
}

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

/** A schedule's job opens by way of the Queue, so the log is the one place where each kind of start shows. */
const OPENING_TIMEOUT_MS = 30_000;

async function openJob(connection: Connection, project: Project, sample: Sample): Promise<string> {
  const team = connection.kumi().team(project.name);
  const { prompt, schedule, to, budget } = sample;
  if (prompt) return (await team.jobs.create({ content: prompt, to, budget })).id;
  const after = await team.events.latestSeq();
  await (schedule ? team.schedules.run(schedule) : postWebhook(connection.url, project, sample));
  for await (const event of team.events.stream({ after, signal: AbortSignal.timeout(OPENING_TIMEOUT_MS) })) {
    if (event.type === "job.created" && event.job_id) return event.job_id;
  }
  throw new CliError("The sample opened no job. Check its schedule or webhook.", EXIT.failed);
}

/** Runs the sample on a team that is already applied. */
export async function runSample(
  connection: Connection,
  project: Project,
  sample: Sample,
  quiet = false,
): Promise<Outcome> {
  const events: string[] = [];
  const job = await attend(connection.kumi().team(project.name), await openJob(connection, project, sample), {
    quiet,
    decider: listedDecider(sample.decisions),
    onEvent: ({ type }) => events.push(type),
  });
  return { job, events };
}

function mismatches(what: string, text: string, patterns: string[]): string[] {
  return patterns.filter((pattern) => !regex(pattern).test(text)).map((it) => `${what} does not match ${it}`);
}

async function fileMismatches(team: TeamClient, path: string, patterns: string[]): Promise<string[]> {
  try {
    return mismatches(`The file ${path}`, await (await team.files.read(path)).text(), patterns);
  } catch (error) {
    if (error instanceof KumiError && error.code === "not_found") return [`There is no file ${path}`];
    throw error;
  }
}

/** Each way in which the outcome is not what the sample expects. */
export async function unmetExpectations(
  team: TeamClient,
  { expect }: Sample,
  { job, events }: Outcome,
): Promise<string[]> {
  const files = Object.entries(expect.files).map(([path, patterns]) => fileMismatches(team, path, patterns));
  const unseen = expect.events.filter((pattern) => !events.some((type) => matchesGlob(pattern, type)));
  return [
    ...(job.status === expect.status ? [] : [`The job is ${job.status}, not ${expect.status}`]),
    ...mismatches("The result", job.result ?? "", expect.result),
    ...(await Promise.all(files)).flat(),
    ...unseen.map((pattern) => `The job has no ${pattern} event`),
  ];
}

/** Deliveries go out after their job has ended. */
const DELIVERY_CHECKS = { count: 100, everyMs: 100 };

export async function unmetRequests(requests: string[], { expect }: Sample): Promise<string[]> {
  const missing = (): string[] =>
    expect.requests.filter((pattern) => !requests.some((request) => regex(pattern).test(request)));
  for (let check = 0; check < DELIVERY_CHECKS.count && missing().length > 0; check++) {
    await new Promise((resolve) => setTimeout(resolve, DELIVERY_CHECKS.everyMs));
  }
  return missing().map((pattern) => `No request to a service matches ${pattern}`);
}
