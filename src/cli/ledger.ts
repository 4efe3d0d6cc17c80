import { CliError, EXIT } from "./errors.ts";

/** Lists the migrations that a D1 database has run, from the table that `wrangler d1 migrations` keeps. */
export const APPLIED_MIGRATIONS = "SELECT name FROM d1_migrations";

/** Stops an older release before it touches what a newer one stored. */
export function refuseNewerDatabase(applied: unknown[], known: string[]): void {
  const unknown = applied.map(String).find((name) => !known.includes(name));
  if (unknown === undefined) return;
  throw new CliError(
    `The database has run the migration ${unknown}, which this release of Kumi lacks. Nothing was changed: use the newer release.`,
    EXIT.connection,
  );
}
