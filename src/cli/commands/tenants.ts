import type { Command } from "commander";
import { type Kumi, listAll } from "../../client/index.ts";
import { CliError } from "../errors.ts";
import { table } from "../output.ts";
import { asAdmin, deleted, type Shown } from "./act.ts";
import { amount, examples } from "./define.ts";

async function save(
  { tenants }: Kumi,
  id: string,
  flags: { name?: string; monthlyUsd?: number },
): Promise<Shown> {
  const saved = await tenants.save(id, { name: flags.name, monthly_usd: flags.monthlyUsd });
  return [saved, saved.api_key ?? `Updated ${saved.id}, which already existed.`];
}

async function list({ tenants }: Kumi): Promise<Shown> {
  const all = await listAll(tenants.list);
  const rows = all.map(({ id, name, monthly_usd }) => [id, name, String(monthly_usd ?? "default")]);
  return [all, table(["ID", "NAME", "MONTHLY USD"], rows, "There are no tenants.")];
}

async function remove({ tenants }: Kumi, id: string, { yes }: { yes?: boolean }): Promise<Shown> {
  if (!yes) throw new CliError(`This erases every team, file and key of ${id} for good. Add --yes to do it.`);
  await tenants.delete(id);
  return deleted(id);
}

export function addTenantCommands(program: Command): void {
  const tenant = program
    .command("tenant")
    .description("Manage tenants (admin)")
    .addHelpText(
      "after",
      examples("kumi tenant create acme --monthly-usd 200", "kumi tenant delete acme --yes"),
    );
  tenant
    .command("create <id>")
    .alias("set")
    .description("Create a tenant and print its first key, or change one")
    .option("--name <text>", "a name to show")
    .option("--monthly-usd <dollars>", "the most that it may spend in a month", amount)
    .action(asAdmin(save));
  tenant.command("list").description("List tenants").action(asAdmin(list));
  tenant
    .command("delete <id>")
    .description("Erase a tenant and all that it has")
    .option("--yes", "confirm it")
    .action(asAdmin(remove));
}
