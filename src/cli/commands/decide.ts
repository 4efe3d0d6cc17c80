import type { Command } from "commander";
import { type Decision, listAll } from "../../client/index.ts";
import type { PendingRequest } from "../../records/requests.ts";
import { oneLine } from "../../util/text.ts";
import { runningTeam, withServer } from "../connection.ts";
import { show, table } from "../output.ts";
import { examples, flagsOf } from "./define.ts";

/** Enough to recognise a request by. `kumi status` shows the whole of it. */
const SUBJECT_CHARACTERS = 60;

async function listRequests(_own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ all?: boolean }>(command);
  const requests = await withServer(flags, ({ kumi, admin }) =>
    listAll((flags.all ? admin() : kumi()).requests.list),
  );
  const rows = requests.map((request) => [
    request.id,
    flags.all ? `${request.tenant}/${request.team}` : request.team,
    request.user ?? "",
    request.created_at,
    oneLine(subjectOf(request), SUBJECT_CHARACTERS),
  ]);
  show(flags, requests, table(["ID", "TEAM", "USER", "SINCE", "ABOUT"], rows, "No request is pending."));
}

function subjectOf({ kind, to, payload }: PendingRequest): string {
  if (kind === "tool_approval") return `${payload.tool} ${JSON.stringify(payload.input ?? "…")}`;
  return `${kind} for ${to}: ${payload.question ?? payload.plan ?? payload.reason ?? "…"}`;
}

async function decide(command: Command, id: string, decision: Decision): Promise<void> {
  const flags = flagsOf<{ reason?: string }>(command);
  const request = await (await runningTeam(flags)).requests.decide(id, { ...decision, reason: flags.reason });
  show(flags, request, `${request.id} is ${request.answer === null ? request.status : "answered"}.`);
}

async function cancel(id: string, _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf(command);
  const job = await (await runningTeam(flags)).jobs.cancel(id);
  show(flags, job, `${job.id} is ${job.status}.`);
}

export function addDecisionCommands(program: Command): void {
  program
    .command("requests")
    .description("List the pending requests of all of a tenant's teams")
    .option("--all", "of every tenant (admin)")
    .addHelpText("after", examples("kumi requests --all", "kumi approve req_… --tenant acme --team support"))
    .action(listRequests);

  for (const [name, description, approve] of [
    ["approve", "Approve a tool call or a plan", true],
    ["reject", "Reject a request", false],
  ] as const) {
    program
      .command(`${name} <request-id>`)
      .description(description)
      .option("--reason <text>", "told to the member")
      .addHelpText("after", examples(`kumi ${name} req_… --reason "Checked the order."`))
      .action((id: string, _own, command) => decide(command, id, { approve }));
  }

  program
    .command("answer <request-id> <text>")
    .description("Answer a member's question")
    .addHelpText("after", examples('kumi answer req_… "Use the March figures."'))
    .action((id: string, answer: string, _own, command) => decide(command, id, { answer }));

  program
    .command("cancel <job-id>")
    .description("Cancel a job")
    .addHelpText("after", examples("kumi cancel job_…"))
    .action(cancel);
}
