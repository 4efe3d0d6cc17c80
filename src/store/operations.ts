import type { TeamIdentity } from "../records/ids.ts";
import { OBJECT_LIMITS } from "../util/limits.ts";

/** A tool call that changes D1, by the id that it keeps when it runs again after a crash. */
export interface AppliedCall {
  id: string;
  answer?: string;
}

/**
 * The statements that record a call as applied, so that a repeat can be skipped. With `"if_changed"` they do so only
 * if the statement before them in the batch changed a row.
 */
export function recordOperation(
  db: D1Database,
  { team_id }: Pick<TeamIdentity, "team_id">,
  { id, answer }: AppliedCall,
  when: "always" | "if_changed",
): D1PreparedStatement[] {
  const now = Date.now();
  return [
    db
      .prepare(
        `INSERT OR IGNORE INTO operations (team_id, id, applied_at, answer)
         SELECT ?, ?, ?, ? WHERE ${when === "always" ? "TRUE" : "changes() > 0"}`,
      )
      .bind(team_id, id, now, answer ?? null),
    db
      .prepare("DELETE FROM operations WHERE team_id = ? AND applied_at < ?")
      .bind(team_id, now - OBJECT_LIMITS.seenIdsMs),
  ];
}

/** The answer that was recorded for a call, or null if the call has not been applied. */
export function findAnswer(
  db: D1Database,
  { team_id }: Pick<TeamIdentity, "team_id">,
  id: string,
): Promise<string | null> {
  return db
    .prepare("SELECT answer FROM operations WHERE team_id = ? AND id = ?")
    .bind(team_id, id)
    .first<string>("answer");
}
