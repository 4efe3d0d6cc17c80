import type { Env } from "../platform/env.ts";
import type { TeamConfig } from "../records/config.ts";
import type { Findings } from "./apply-team.ts";

export async function checkPlugins(_env: Env, _tenant: string, _config: TeamConfig): Promise<Findings> {
  return { problems: [], warnings: [] };
}
