import { sha256Hex } from "../platform/digest.ts";
import { TOKEN_LIMITS, type UserToken } from "../records/chat.ts";
import { newId, type TeamIdentity } from "../records/ids.ts";
import { Refusal } from "../util/errors.ts";
import { MINUTE } from "../util/limits.ts";
import { TEAM_REVISION } from "./revision.ts";

/** No key starts like this, since ids have no letter u. */
const PREFIX = "kumi_user";
/** How many expired tokens one cron tick deletes, which keeps its query short. The next tick takes the rest. */
const DELETED_AT_ONCE = 10_000;

export interface FoundToken {
  identity: TeamIdentity;
  token: UserToken;
  /** See `TEAM_REVISION`. */
  revision: string;
}

export function isUserToken(bearer: string): boolean {
  return bearer.startsWith(`${PREFIX}_`);
}

/** Stores a token, and returns its text. `key_id` is the key that it dies with. */
export async function createToken(
  db: D1Database,
  { team_id }: TeamIdentity,
  fields: UserToken & { key_id: string | null; expires_at: number },
): Promise<string> {
  const { key_id, user, thread, context, daily_usd, expires_at } = fields;
  const text = newId(newId(PREFIX));
  const { meta } = await db
    .prepare(
      `INSERT INTO user_tokens (hash, team_id, key_id, user, thread, context, daily_usd, expires_at)
       SELECT ?1, id, ?3, ?4, ?5, ?6, ?7, ?8 FROM teams
       WHERE id = ?2 AND (?3 IS NULL OR EXISTS (SELECT 1 FROM keys WHERE id = ?3))`,
    )
    .bind(await sha256Hex(text), team_id, key_id, user, thread, context, daily_usd, expires_at)
    .run();
  if (meta.changes === 0)
    throw new Refusal("conflict", "The team or the key was deleted during the request.");
  return text;
}

/** Null for a token that is unknown or has expired. Never cached, so it stops as soon as its key is deleted. */
export async function findToken(db: D1Database, text: string): Promise<FoundToken | null> {
  return toFound(await selectToken(db, await sha256Hex(text)).first<TokenRow>());
}

/**
 * Finds a token and counts a request of it, in one round trip. A request that is over the limit is not counted,
 * so a flood causes no writes.
 */
export async function countTokenRequest(
  db: D1Database,
  text: string,
): Promise<(FoundToken & { is_over_limit: boolean }) | null> {
  const [hash, now] = [await sha256Hex(text), Date.now()];
  const count = db
    .prepare(
      `UPDATE user_tokens
       SET requests = iif(counted_from > ?3, requests + 1, 1), counted_from = iif(counted_from > ?3, counted_from, ?2)
       WHERE hash = ?1 AND expires_at > ?2 AND (counted_from <= ?3 OR requests < ?4)`,
    )
    .bind(hash, now, now - MINUTE, TOKEN_LIMITS.requestsPerMinute);
  const [counted, selected] = await db.batch<TokenRow>([count, selectToken(db, hash)]);
  const found = toFound(selected?.results[0]);
  return found && { ...found, is_over_limit: counted?.meta.changes === 0 };
}

export async function deleteExpiredTokens(db: D1Database): Promise<void> {
  await db
    .prepare(
      "DELETE FROM user_tokens WHERE hash IN (SELECT hash FROM user_tokens WHERE expires_at <= ? LIMIT ?)",
    )
    .bind(Date.now(), DELETED_AT_ONCE)
    .run();
}

type TokenRow = TeamIdentity & UserToken & { revision: string };

function selectToken(db: D1Database, hash: string): D1PreparedStatement {
  return db
    .prepare(
      `SELECT teams.tenant, teams.name AS team, team_id, user, thread, context, daily_usd, ${TEAM_REVISION} AS revision
       FROM user_tokens JOIN teams ON teams.id = team_id JOIN tenants ON tenants.id = teams.tenant AND NOT deleting
       WHERE hash = ? AND expires_at > ?`,
    )
    .bind(hash, Date.now());
}

function toFound(row: TokenRow | null | undefined): FoundToken | null {
  if (!row) return null;
  const { tenant, team, team_id, revision, ...token } = row;
  return { identity: { tenant, team, team_id }, token, revision };
}
