import { convertV4MiniflareOptions, Miniflare } from "miniflare";
import { messageOf } from "../../records/errors.ts";
import { CliError, EXIT } from "../errors.ts";
import type { Build } from "./build.ts";

/** The table that `wrangler d1 migrations` keeps. */
const LEDGER = `CREATE TABLE IF NOT EXISTS d1_migrations (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  name TEXT UNIQUE,
  applied_at TIMESTAMP DEFAULT CURRENT_TIMESTAMP NOT NULL
)`;

/** In a runtime of its own, so that no request or overdue alarm meets a database that is half migrated. */
export async function migrate(build: Build, storage: string): Promise<void> {
  const { d1Databases, compatibilityDate } = build.worker;
  const worker = { modules: true, script: "export default {}", compatibilityDate, d1Databases };
  const runtime = new Miniflare(
    convertV4MiniflareOptions({ ...worker, host: "127.0.0.1", cf: false, resourcePersistencePath: storage }),
  );
  try {
    const db = await runtime.getD1Database("DB");
    await db.prepare(LEDGER).run();
    const applied = (await db.prepare("SELECT name FROM d1_migrations").raw()).flat();
    for (const { name, statements } of build.migrations.filter(({ name }) => !applied.includes(name))) {
      const record = db.prepare("INSERT INTO d1_migrations (name) VALUES (?)").bind(name);
      await db.batch([...statements.map((sql) => db.prepare(sql)), record]).catch((error: unknown) => {
        throw new CliError(
          `The migration ${name} failed, and was undone: ${messageOf(error)}`,
          EXIT.connection,
        );
      });
    }
  } finally {
    await runtime.dispose();
  }
}
