import type { Env } from "../platform/env.ts";
import { messageOf, Refusal } from "../util/errors.ts";

/** Migrations apply in order, so a database that can run the newest one's probe has run them all. */
export const NEWEST_MIGRATION = { name: "0014_revisions.sql", probe: "SELECT revision FROM teams LIMIT 0" };

const BINDINGS = ["DB", "QUEUE", "TEAM", "TEAMMATE", "WORKSPACE"] as const;

/** Matches D1's error for a missing table or column, which differs from an outage only in its wording. */
const OLD_SCHEMA = /no such (table|column)/;

/**
 * Returns a check that refuses every request, with the fix, while the Worker lacks a binding or a migration.
 * A Worker can do no I/O as it loads, so its first request stands for its start. A pass is remembered.
 */
export function createSetupCheck(): (env: Env) => Promise<void> {
  let hasPassed = false;
  return async (env) => {
    if (hasPassed) return;
    const missing = BINDINGS.filter((name) => env[name] === undefined).join(", ");
    if (missing) {
      const fix = "Copy each from node_modules/kumi/wrangler.toml into its wrangler config.";
      throw new Refusal("unavailable", `The Worker lacks bindings that Kumi needs: ${missing}. ${fix}`);
    }
    try {
      await env.DB.prepare(NEWEST_MIGRATION.probe).run();
      hasPassed = true;
    } catch (error) {
      // In an outage the request goes on, since it may not need D1, and the next request checks again.
      if (!OLD_SCHEMA.test(messageOf(error))) return;
      const fix = "Run `npx wrangler d1 migrations apply DB --local`, or with --remote for a deployment.";
      throw new Refusal(
        "unavailable",
        `The database has not run the migration ${NEWEST_MIGRATION.name}. ${fix}`,
      );
    }
  };
}
