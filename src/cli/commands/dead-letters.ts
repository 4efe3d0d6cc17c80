import type { Command } from "commander";
import { type Kumi, listAll } from "../../client/index.ts";
import { table } from "../output.ts";
import { asAdmin, deleted, type Shown } from "./act.ts";
import { examples } from "./define.ts";

async function list({ deadLetters }: Kumi): Promise<Shown> {
  const letters = await listAll(deadLetters.list);
  const rows = letters.map(({ id, type, tenant, created_at }) => [id, type ?? "", tenant ?? "", created_at]);
  return [letters, table(["ID", "TYPE", "TENANT", "SINCE"], rows, "There are no dead letters.")];
}

async function replay({ deadLetters }: Kumi, id: string): Promise<Shown> {
  return [await deadLetters.replay(id), `Queued ${id} again.`];
}

async function remove({ deadLetters }: Kumi, id: string): Promise<Shown> {
  await deadLetters.delete(id);
  return deleted(id);
}

export function addDeadLetterCommands(program: Command): void {
  const letters = program
    .command("dead-letters")
    .description("See and replay queue messages that failed every retry (admin)")
    .addHelpText("after", examples("kumi dead-letters list", "kumi dead-letters replay <id>"));
  letters.command("list").description("List dead letters").action(asAdmin(list));
  letters.command("replay <id>").description("Put one back on the queue").action(asAdmin(replay));
  letters.command("delete <id>").description("Discard one").action(asAdmin(remove));
}
