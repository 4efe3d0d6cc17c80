import { deletePacked, pack, unpack } from "../platform/chunks.ts";
import { numericCursor, type Page, type PageQuery, takePage } from "../records/page.ts";
import type { TeamVersion, TemplateUse } from "../records/versions.ts";
import { Refusal } from "../util/errors.ts";
import type { TeamStore } from "./storage/store.ts";

/** The history of a team's file. */

/**
 * How many versions a team keeps: years of daily changes. With files of the largest size, that is a tenth of an
 * object's storage.
 */
const KEPT_VERSIONS = 1000;

/** For one of the Team's migrations. The small columns come first, so that reading them skips the file. */
export const VERSION_TABLES_V1 = `
  CREATE TABLE versions (
    version INTEGER PRIMARY KEY, change_id TEXT, fence INTEGER NOT NULL, template TEXT, data TEXT NOT NULL
  );`;

/** What is known of a version without reading its file. */
interface VersionHeader {
  change_id: string | null;
  /** The highest fencing token that the team had seen while this version was in force. */
  fence: number;
  template: TemplateUse | null;
}

export function addVersion(
  team: TeamStore,
  { template, ...rest }: TeamVersion,
  { change_id, fence }: Omit<VersionHeader, "template">,
): void {
  team.db.run(
    "INSERT INTO versions (version, change_id, fence, template, data) VALUES (?, ?, ?, ?, ?)",
    rest.version,
    change_id,
    fence,
    JSON.stringify(template),
    pack(team.db, rest),
  );
  deletePacked(team.db, "versions", "version <= ?", rest.version - KEPT_VERSIONS);
}

export function raiseFence(team: TeamStore, version: number, fence: number): void {
  team.db.run("UPDATE versions SET fence = ?2 WHERE version = ?1 AND fence < ?2", version, fence);
}

/** Null for a version that the team does not have. */
export function headerOf(team: TeamStore, version: number): VersionHeader | null {
  const row = team.db.first<{ change_id: string | null; fence: number; template: string }>(
    "SELECT change_id, fence, template FROM versions WHERE version = ?",
    version,
  );
  return row ? { ...row, template: JSON.parse(row.template) } : null;
}

/** Without a number, the version in force. */
export function requireVersion(team: TeamStore, version = team.versionedConfig.version): TeamVersion {
  const row = team.db.first<{ template: string; data: string }>(
    "SELECT template, data FROM versions WHERE version = ?",
    version,
  );
  if (row) return { ...unpack<TeamVersion>(team.db, row.data), template: JSON.parse(row.template) };
  throw new Refusal("not_found", `The team has no version ${version}. GET its /versions to list them.`);
}

export function versionPage(team: TeamStore, query: PageQuery): Page<TeamVersion> {
  const { after, direction, start } = numericCursor(query);
  const numbers = team.db.all<{ version: number }>(
    `SELECT version FROM versions WHERE version ${after} ? ORDER BY version ${direction} LIMIT ?`,
    start,
    query.limit + 1,
  );
  const versions = numbers.values().map(({ version }) => requireVersion(team, version));
  return takePage(versions, query.limit, ({ version }) => version);
}
