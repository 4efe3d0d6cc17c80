import type { TeamIdentity } from "../records/ids.ts";
import type { EncryptedSecret } from "../records/rpc/preload.ts";
import { KB, TEAM_LIMITS } from "../util/limits.ts";
import { type ShelvedMemory, selectShelved } from "./memory-search.ts";
import { TEAM_REVISION } from "./revision.ts";
import { selectEncrypted } from "./secrets.ts";

/** Reads what a Team keeps a copy of: its spending cap, secrets and memories. */

/**
 * The most that Team copies, since it holds the copy in memory and sends it with each query's first permit. Past these
 * limits, members read D1 themselves.
 */
const COPY_LIMITS = { secretCharacters: 256 * KB, memories: 100 };

export interface Allowance {
  /** Null when the tenant has no cap. */
  cap_usd: number | null;
  /** Whether the operator has set no cap, so that the default one holds for calls on the deployment's key. */
  is_default: boolean;
  /** What the tenant's other teams, deleted ones too, have spent this month. */
  spent_by_others_usd: number;
}

/** What Team reads to check its cap, and to learn whether the rest of its copy is current. */
export interface Standing {
  allowance: Allowance;
  /** Null for a team that D1 does not have. */
  revision: string | null;
}

export interface TeamInputs extends Standing {
  /** Each is null if there is too much of it. */
  secrets: EncryptedSecret[] | null;
  /** Newest first. */
  memories: ShelvedMemory[] | null;
}

type StandingRow = Omit<Allowance, "is_default"> & { is_default: number; revision: string | null };

/** Reads the standing for a month, such as "2026-12". */
export async function readStanding(db: D1Database, identity: TeamIdentity, month: string): Promise<Standing> {
  return standingOf(await selectStanding(db, identity, month).first<StandingRow>());
}

/** Reads all of the copy in one batch, so that the revision matches the secrets and memories. */
export async function readInputs(db: D1Database, identity: TeamIdentity, month: string): Promise<TeamInputs> {
  const batch = await db.batch([
    selectStanding(db, identity, month),
    selectEncrypted(db, identity, COPY_LIMITS.secretCharacters),
    selectShelved(db, identity, COPY_LIMITS.memories + 1),
  ]);
  // A batch has one type for all of its statements' rows.
  const [[standing], secrets, memories] = batch.map(({ results }) => results) as [
    StandingRow[],
    EncryptedSecret[],
    ShelvedMemory[],
  ];
  return {
    ...standingOf(standing),
    secrets: secrets.some(({ value }) => value === null) ? null : secrets,
    memories: memories.length > COPY_LIMITS.memories ? null : memories.sort(newestFirst),
  };
}

function selectStanding(
  db: D1Database,
  { tenant, team_id }: TeamIdentity,
  month: string,
): D1PreparedStatement {
  return db
    .prepare(
      `SELECT
         coalesce(monthly_usd, iif(
           EXISTS (SELECT 1 FROM secrets WHERE tenant = ?1 AND name = 'ANTHROPIC_API_KEY'), NULL, ?2
         )) AS cap_usd,
         monthly_usd IS NULL AS is_default,
         (SELECT round(total(usd), 9) FROM usage
          WHERE tenant = ?1 AND day BETWEEN ?3 || '-01' AND ?3 || '-31' AND team_id != ?4) AS spent_by_others_usd,
         ${TEAM_REVISION} AS revision
       FROM tenants LEFT JOIN teams ON teams.id = ?4 WHERE tenants.id = ?1`,
    )
    .bind(tenant, TEAM_LIMITS.defaultMonthlyUsd, month, team_id);
}

/** Without a row the tenant has been deleted, and so may spend nothing. */
function standingOf(row: StandingRow | null | undefined): Standing {
  if (!row) return { allowance: { cap_usd: 0, is_default: false, spent_by_others_usd: 0 }, revision: null };
  const { revision, is_default, ...amounts } = row;
  return { allowance: { ...amounts, is_default: is_default === 1 }, revision };
}

function newestFirst(a: ShelvedMemory, b: ShelvedMemory): number {
  return Date.parse(b.updated_at) - Date.parse(a.updated_at) || b.id - a.id;
}
