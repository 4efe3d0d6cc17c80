import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Command } from "commander";
import { type Kumi, listAll } from "../../client/index.ts";
import { parseInput } from "../../records/problems.ts";
import { NewKey, type Rotation } from "../../records/tenants.ts";
import { plural } from "../../records/text.ts";
import { withServer } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { show, table, tell } from "../output.ts";
import { amount, commaList, examples, flagsOf } from "./define.ts";

/** What to print with --json, and without. */
type Shown = [value: unknown, text: string];

function act(command: Command, role: "kumi" | "admin", work: (kumi: Kumi) => Promise<Shown>): Promise<void> {
  const flags = flagsOf(command);
  return withServer(flags, async (connection) => show(flags, ...(await work(connection[role]()))));
}

function deleted(what: string): Shown {
  return [{ deleted: what }, `Deleted ${what}.`];
}

/** From a pipe or a hidden prompt, which keeps it out of the shell's history and the process list. */
async function readSecret(name: string): Promise<string> {
  if (!process.stdin.isTTY) return (await text(process.stdin)).replace(/\r?\n$/, "");
  process.stderr.write(`Value of ${name} (hidden): `);
  const output = new Writable({ write: (_chunk, _encoding, done) => done() });
  const reader = createInterface({ input: process.stdin, output, terminal: true });
  reader.on("SIGINT", () => process.exit(EXIT.interrupted));
  const value = await reader.question("").catch(() => "");
  reader.close();
  tell();
  return value;
}

async function rotate(admin: Kumi): Promise<Shown> {
  let rotated = 0;
  let latest: Rotation;
  do {
    latest = await admin.admin.rotateSecrets();
    rotated += latest.rotated;
  } while (latest.remaining > 0 && latest.rotated > 0);
  const left = latest.remaining + latest.unreadable;
  if (left > 0) process.exitCode = EXIT.failed;
  const next =
    left === 0
      ? "SECRETS_KEY_PREVIOUS can be removed."
      : `${left} could not be, so keep SECRETS_KEY_PREVIOUS and check both keys.`;
  return [{ ...latest, rotated }, `Encrypted ${plural(rotated, "value")} again. ${next}`];
}

function addSecretCommands(program: Command): void {
  const secret = program
    .command("secret")
    .description("Manage the values behind ${secret:NAME}")
    .addHelpText(
      "after",
      examples("kumi secret set SHOP_TOKEN", "kumi secret set GH_KEY < key.pem", "kumi secret list"),
    );
  secret
    .command("set <name> [value]")
    .description("Set a secret. Without a value, it is read from a hidden prompt or from stdin")
    .action(async (name: string, given: string | undefined, _own, command) => {
      const value = given ?? (await readSecret(name));
      if (value === "") throw new CliError(`No value was given. Type it at the prompt, or pipe it in.`);
      await act(command, "kumi", async (kumi) => [await kumi.secrets.set(name, value), `Set ${name}.`]);
    });
  secret
    .command("list")
    .description("List the names of secrets")
    .action((_own, command) =>
      act(command, "kumi", async (kumi) => {
        const all = await listAll(kumi.secrets.list);
        return [
          all,
          table(
            ["NAME", "UPDATED"],
            all.map((it) => [it.name, it.updated_at]),
            "No secret is set.",
          ),
        ];
      }),
    );
  secret
    .command("delete <name>")
    .description("Delete a secret")
    .action((name: string, _own, command) =>
      act(command, "kumi", (kumi) => kumi.secrets.delete(name).then(() => deleted(name))),
    );
  secret
    .command("rotate")
    .description("Encrypt every tenant's secrets under the new SECRETS_KEY (admin)")
    .action((_own, command) => act(command, "admin", rotate));
}

function addKeyCommands(program: Command): void {
  const key = program
    .command("key")
    .description("Manage a tenant's API keys")
    .addHelpText(
      "after",
      examples("kumi key create ci --scopes write --teams support", "kumi key delete key_…"),
    );
  key
    .command("create <name>")
    .description("Make a key, and print it once")
    .option("--scopes <list>", 'any of write, decide and manage, with commas; "" only reads', commaList, [
      "write",
    ])
    .option("--teams <list>", "limit it to these teams", commaList)
    .action((name: string, own: object, command) => {
      const wanted = parseInput(NewKey, { name, ...own });
      return act(command, "kumi", (kumi) => kumi.keys.create(wanted).then((made) => [made, made.key]));
    });
  key
    .command("list")
    .description("List keys")
    .action((_own, command) =>
      act(command, "kumi", async (kumi) => {
        const all = await listAll(kumi.keys.list);
        const rows = all.map((it) => [it.id, it.name, it.scopes.join() || "read", it.teams?.join() ?? "all"]);
        return [all, table(["ID", "NAME", "SCOPES", "TEAMS"], rows, "There are no keys.")];
      }),
    );
  key
    .command("delete <id>")
    .description("Delete a key, which stops at once")
    .action((id: string, _own, command) =>
      act(command, "kumi", (kumi) => kumi.keys.delete(id).then(() => deleted(id))),
    );
}

function addTenantCommands(program: Command): void {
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
    .action((id: string, { name, monthlyUsd }, command) =>
      act(command, "admin", async (admin) => {
        const saved = await admin.tenants.save(id, { name, monthly_usd: monthlyUsd });
        return [saved, saved.api_key ?? `Updated ${saved.id}, which already existed.`];
      }),
    );
  tenant
    .command("list")
    .description("List tenants")
    .action((_own, command) =>
      act(command, "admin", async (admin) => {
        const all = await listAll(admin.tenants.list);
        const rows = all.map((it) => [it.id, it.name, String(it.monthly_usd ?? "default")]);
        return [all, table(["ID", "NAME", "MONTHLY USD"], rows, "There are no tenants.")];
      }),
    );
  tenant
    .command("delete <id>")
    .description("Erase a tenant and all that it has")
    .option("--yes", "confirm it")
    .action((id: string, { yes }, command) => {
      if (!yes)
        throw new CliError(`This erases every team, file and key of ${id} for good. Add --yes to do it.`);
      return act(command, "admin", (admin) => admin.tenants.delete(id).then(() => deleted(id)));
    });
}

function addDeadLetterCommands(program: Command): void {
  const letters = program
    .command("dead-letters")
    .description("See and replay queue messages that failed every retry (admin)")
    .addHelpText("after", examples("kumi dead-letters list", "kumi dead-letters replay <id>"));
  letters
    .command("list")
    .description("List dead letters")
    .action((_own, command) =>
      act(command, "admin", async ({ admin }) => {
        const all = await listAll(admin.deadLetters);
        const rows = all.map((it) => [it.id, it.type ?? "", it.tenant ?? "", it.created_at]);
        return [all, table(["ID", "TYPE", "TENANT", "SINCE"], rows, "There are no dead letters.")];
      }),
    );
  letters
    .command("replay <id>")
    .description("Put one back on the queue")
    .action((id: string, _own, command) =>
      act(command, "admin", async ({ admin }) => [await admin.replayDeadLetter(id), `Queued ${id} again.`]),
    );
  letters
    .command("delete <id>")
    .description("Discard one")
    .action((id: string, _own, command) =>
      act(command, "admin", ({ admin }) => admin.deleteDeadLetter(id).then(() => deleted(id))),
    );
}

export function addAccessCommands(program: Command): void {
  addSecretCommands(program);
  addKeyCommands(program);
  addTenantCommands(program);
  addDeadLetterCommands(program);
}
