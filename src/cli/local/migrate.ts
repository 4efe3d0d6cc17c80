import { cpSync, existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { messageOf } from "../../util/errors.ts";
import { CliError, EXIT } from "../errors.ts";
import { pendingMigrations } from "../worker/databases.ts";
import type { Build, BuiltDatabase } from "./build.ts";

/** The columns of the table that `wrangler d1 migrations` keeps. */
const LEDGER_COLUMNS = `(
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT UNIQUE,
  applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL
)`;

/** Where Miniflare keeps D1 within the storage folder. */
const D1_FOLDER = "d1";
/** A file in that folder, written last, that names the migrations which have run. */
const RECEIPT = "migrated.txt";

/** Brings every database up to date. That means starting workerd, so a receipt lets the next start skip it. */
export async function migrate(build: Build, storage: string): Promise<void> {
  const database = join(storage, D1_FOLDER);
  const blank = join(build.blankStorage, D1_FOLDER);
  if (!existsSync(database) && existsSync(join(blank, RECEIPT))) copyWhole(blank, database);

  const receipt = join(database, RECEIPT);
  const names = JSON.stringify([
    build.worker.d1Databases,
    build.databases.map(({ migrations }) => migrations.map(({ name }) => name)),
  ]);
  if (existsSync(receipt) && readFileSync(receipt, "utf8") === names) return;
  await applyMigrations(build, storage);
  writeFileSync(receipt, names);
}

/** Copies to a draft and then renames it, so that a crash never leaves half a database. */
function copyWhole(source: string, target: string): void {
  const draft = `${target}.draft`;
  rmSync(draft, { recursive: true, force: true });
  cpSync(source, draft, { recursive: true });
  renameSync(draft, target);
}

/** Runs in a workerd of its own, so that no request or overdue alarm meets a half-migrated database. */
async function applyMigrations(build: Build, storage: string): Promise<void> {
  const { d1Databases, compatibilityDate } = build.worker;
  const worker = { modules: true, script: "export default {}", compatibilityDate, d1Databases };
  const runtime = new Miniflare(
    convertV4MiniflareOptions({ ...worker, host: "127.0.0.1", cf: false, resourcePersistencePath: storage }),
  );
  try {
    for (const database of build.databases) await applyPending(runtime, database);
  } finally {
    await runtime.dispose();
  }
}

async function applyPending(runtime: Miniflare, database: BuiltDatabase): Promise<void> {
  const { binding, ledger } = database;
  const db = await runtime.getD1Database(binding);
  await db.prepare(`CREATE TABLE IF NOT EXISTS ${ledger} ${LEDGER_COLUMNS}`).run();
  const applied = (await db.prepare(`SELECT name FROM ${ledger}`).raw()).flat();
  for (const { name, statements } of pendingMigrations(database, applied)) {
    const record = db.prepare(`INSERT INTO ${ledger} (name) VALUES (?)`).bind(name);
    await db.batch([...statements.map((sql) => db.prepare(sql)), record]).catch((error: unknown) => {
      const message = `The migration ${name} failed on ${binding}, and was undone: ${messageOf(error)}`;
      throw new CliError(message, EXIT.connection);
    });
  }
}
