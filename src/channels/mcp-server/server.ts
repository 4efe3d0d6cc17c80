import {
  type CallToolResult,
  createMcpHandler,
  McpServer,
  type ServerContext,
} from "@modelcontextprotocol/server";
import * as z from "zod";
import { INTERNAL_ERROR, refusalFor } from "../../api/errors.ts";
import { awaitJob, openJob, orAsOpened } from "../../api/jobs.ts";
import type { TeamHandle } from "../../api/objects.ts";
import type { TeamScope } from "../../api/route.ts";
import { MessageText, ThreadKey } from "../../records/ids.ts";
import { type Job, JobSpec, type Wait } from "../../records/jobs.ts";
import { isQuestionForUser } from "../../records/requests.ts";
import { Refusal } from "../../util/errors.ts";
import { INPUT_LIMITS, TEAM_LIMITS } from "../../util/limits.ts";
import { parseInput } from "../../util/problems.ts";

/** Clients give up on a call after 60 seconds without progress, and not all of them ask for progress. */
const USUAL_WAIT_SECONDS = 45;
const PROGRESS_EVERY_SECONDS = 5;

/** The trace context that MCP carries in `_meta`. It is passed on in a header, so it must be valid as one. */
const TraceMeta = z.object({ traceparent: z.string().regex(/^[\w-]+$/) });

const JobId = z.string().min(1).max(200).describe("The job's id.");
const WaitSeconds = z
  .number()
  .min(0)
  .max(INPUT_LIMITS.waitSeconds)
  .default(USUAL_WAIT_SECONDS)
  .describe("How long to wait for the job to end or need input.");

/** Serves one request, of the 2026 or a 2025 revision. There is no session: a job's id is all the state. */
export function serveMcp(scope: TeamScope, request: Request): Promise<Response> {
  return createMcpHandler(() => serverFor(scope, request.headers)).fetch(request);
}

/** The server and its tools. None of them approves anything, since the caller is usually a model. */
function serverFor(scope: TeamScope, headers: Headers): McpServer {
  const { identity, team, caller } = scope;
  const instructions = `This is ${identity.team}, a team of agents. It works on a job by itself, also after you disconnect, and remembers earlier jobs of the same thread.`;
  // The tools never change, so no client need hold a stream open to hear of it.
  const capabilities = { tools: { listChanged: false } };
  const server = new McpServer(
    { name: `kumi-${identity.team}`, version: "1" },
    { instructions, capabilities },
  );

  /** Makes a tool's handler from work that gives a job. It words errors itself, since the SDK would reveal a bug's. */
  const jobHandler =
    <Input>(work: (input: Input, context: ServerContext) => Promise<Job>) =>
    async (input: Input, context: ServerContext): Promise<CallToolResult> => {
      try {
        return await resultFor(team, await work(input, context));
      } catch (error) {
        const text = refusalFor(error, { route: "mcp-server" })?.message ?? INTERNAL_ERROR;
        return { isError: true, content: [{ type: "text", text }] };
      }
    };

  server.registerTool(
    "start_job",
    {
      description: "Gives the team a piece of work. Returns its result, or its id if it is still going on.",
      inputSchema: z.object({
        content: MessageText.describe(
          "All that the team needs to know. It cannot see your conversation or your files.",
        ),
        thread: ThreadKey.optional().describe("Jobs with the same thread share a history. Default: main."),
        wait_seconds: WaitSeconds,
      }),
    },
    jobHandler(async ({ wait_seconds, ...spec }, context) => {
      const traceparent =
        TraceMeta.safeParse(context.mcpReq._meta).data?.traceparent ?? headers.get("traceparent");
      const opened = await openJob(
        scope,
        parseInput(JobSpec, spec),
        new Headers(traceparent ? { traceparent } : {}),
      );
      return orAsOpened(opened, waitWithProgress(team, opened.id, wait_seconds, context));
    }),
  );
  server.registerTool(
    "get_job",
    {
      description: "Waits for a job, and returns its status, its result, and what it is waiting for.",
      inputSchema: z.object({ id: JobId, wait_seconds: WaitSeconds }),
      annotations: { readOnlyHint: true },
    },
    jobHandler(({ id, wait_seconds }, context) => waitWithProgress(team, id, wait_seconds, context)),
  );
  server.registerTool(
    "message_job",
    {
      description: "Sends a correction or more detail to a job that is still open.",
      inputSchema: z.object({ id: JobId, content: MessageText }),
    },
    jobHandler(({ id, content }) => team.once((it) => it.steerJob(id, { content }))),
  );
  server.registerTool(
    "answer_question",
    {
      description:
        "Answers one of a job's `questions`. An approval is not a question: only a person can give one.",
      inputSchema: z.object({
        id: z.string().min(1).max(200).describe("The question's id."),
        answer: MessageText,
        wait_seconds: WaitSeconds,
      }),
    },
    jobHandler(async ({ id, answer, wait_seconds }, context) => {
      const request = await team.retrying((it) => it.readRequest(id));
      if (!isQuestionForUser(request))
        throw new Refusal("forbidden", "This is for the team's operators, and only a person can decide it.");
      await team.once((it) => it.decideRequest(id, { answer }, caller.name));
      return waitWithProgress(team, request.job_id, wait_seconds, context);
    }),
  );
  server.registerTool(
    "cancel_job",
    {
      description: "Stops a job. What it has done stays done.",
      inputSchema: z.object({ id: JobId }),
      annotations: { idempotentHint: true },
    },
    jobHandler(({ id }) => team.retrying((it) => it.cancelJob(id, caller.name))),
  );
  return server;
}

async function resultFor(team: TeamHandle, job: Job): Promise<CallToolResult> {
  const { id, status, thread, result, output, error, warnings, waiting_on } = job;
  const query = {
    job_id: id,
    status: "pending",
    order: "asc",
    limit: TEAM_LIMITS.pendingRequestsPerJob,
  } as const;
  const hasRequests = waiting_on.some(({ kind }) => kind === "request");
  const pending = hasRequests ? (await team.retrying((it) => it.listRequests(query))).data : [];
  const questions = pending
    .filter(isQuestionForUser)
    .map(({ id, payload }) => ({ id, question: payload.question }));
  const view = {
    id,
    status,
    thread,
    result,
    output,
    error,
    warnings,
    waiting_on: waiting_on.map(sentenceOf),
    questions,
  };
  return { content: [{ type: "text", text: JSON.stringify(view) }], structuredContent: view };
}

async function waitWithProgress(
  team: TeamHandle,
  id: string,
  seconds: number,
  { mcpReq }: ServerContext,
): Promise<Job> {
  const progressToken = mcpReq._meta?.progressToken;
  for (let waited = 0; ; ) {
    const slice = Math.min(PROGRESS_EVERY_SECONDS, seconds - waited);
    const job = await awaitJob(team, id, slice);
    waited += slice;
    if (job.status !== "running" || waited >= seconds || mcpReq.signal.aborted) return job;
    if (progressToken === undefined) continue;
    const message = job.waiting_on.map(sentenceOf).join(" ");
    await mcpReq.notify({
      method: "notifications/progress",
      params: { progressToken, progress: waited, message },
    });
  }
}

function sentenceOf({ text, summary }: Wait): string {
  return text ?? summary;
}
