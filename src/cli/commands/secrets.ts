import { createInterface } from "node:readline/promises";
import { Writable } from "node:stream";
import { text } from "node:stream/consumers";
import type { Command } from "commander";
import type { Secrets } from "../../client/collections.ts";
import { type Kumi, listAll, type Rotation } from "../../client/index.ts";
import { plural } from "../../util/text.ts";
import { CliError, EXIT } from "../errors.ts";
import { table, tell } from "../output.ts";
import { asAdmin, asTenant, deleted, type Shown } from "./act.ts";
import { examples } from "./define.ts";

/** Reads a value from a pipe or a hidden prompt, which keeps it out of the shell's history and the process list. */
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

export const SECRET_HELP = {
  set: "Set a secret. Without a value, it is read from a hidden prompt or from stdin",
  list: "List the names of secrets",
  delete: "Delete a secret",
};

export async function setSecret(secrets: Secrets, name: string, given?: string): Promise<Shown> {
  const value = given ?? (await readSecret(name));
  if (value === "") throw new CliError("No value was given. Type it at the prompt, or pipe it in.");
  return [await secrets.set(name, value), `Set ${name}.`];
}

export async function listSecrets(secrets: Secrets): Promise<Shown> {
  const all = await listAll(secrets.list);
  const rows = all.map(({ name, updated_at }) => [name, updated_at]);
  return [all, table(["NAME", "UPDATED"], rows, "No secret is set.")];
}

export async function deleteSecret(secrets: Secrets, name: string): Promise<Shown> {
  await secrets.delete(name);
  return deleted(name);
}

async function rotate({ secrets }: Kumi): Promise<Shown> {
  let rotated = 0;
  let latest: Rotation;
  do {
    latest = await secrets.rotate();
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

export function addSecretCommands(program: Command): void {
  const secret = program
    .command("secret")
    .description("Manage the values behind ${secret:NAME}")
    .addHelpText(
      "after",
      examples("kumi secret set SHOP_TOKEN", "kumi secret set GH_KEY < key.pem", "kumi secret list"),
    );
  secret
    .command("set <name> [value]")
    .description(SECRET_HELP.set)
    .action(asTenant(({ secrets }, name: string, value?: string) => setSecret(secrets, name, value)));
  secret
    .command("list")
    .description(SECRET_HELP.list)
    .action(asTenant(({ secrets }) => listSecrets(secrets)));
  secret
    .command("delete <name>")
    .description(SECRET_HELP.delete)
    .action(asTenant(({ secrets }, name: string) => deleteSecret(secrets, name)));
  secret
    .command("rotate")
    .description("Encrypt every tenant's secrets under the new SECRETS_KEY (admin)")
    .action(asAdmin(rotate));
}
