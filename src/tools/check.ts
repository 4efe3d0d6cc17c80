import type { TeamConfig } from "../records/config.ts";
import type { Problem } from "../records/errors.ts";

export function checkTools(_config: TeamConfig): Problem[] {
  return [];
}
