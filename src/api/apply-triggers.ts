import type { Env } from "../platform/env.ts";
import type { TeamConfig } from "../records/config.ts";
import type { TeamIdentity } from "../records/ids.ts";
import type { Findings } from "./apply-team.ts";

export async function checkTriggers(_env: Env, _tenant: string, _config: TeamConfig): Promise<Findings> {
  return { problems: [], warnings: [] };
}

export async function syncSchedules(_env: Env, _identity: TeamIdentity, _config: TeamConfig): Promise<void> {}
