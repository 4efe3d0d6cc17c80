import type { Command } from "commander";
import type { Decision } from "../../client/index.ts";
import { runningTeam } from "../connection.ts";
import { show } from "../output.ts";
import { examples, flagsOf } from "./define.ts";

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
