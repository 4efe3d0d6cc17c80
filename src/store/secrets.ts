import { decrypt, type EncryptionKeys, encrypt, STAMP_CHARACTERS } from "../platform/encryption.ts";
import type { Env } from "../platform/env.ts";
import { log, logError } from "../platform/log.ts";
import type { TeamIdentity } from "../records/ids.ts";
import type { Page, PageQuery } from "../records/page.ts";
import type { EncryptedSecret } from "../records/rpc/preload.ts";
import { Secrets } from "../records/secrets.ts";
import { sharedName, storedAs, templateOwner } from "../records/shared-names.ts";
import { type SecretRecord, TENANT_LIMITS } from "../records/tenants.ts";
import { Refusal } from "../util/errors.ts";
import { SECOND } from "../util/limits.ts";
import { isoTime } from "../util/text.ts";
import { selectPage } from "./paging.ts";

export type SecretsEnv = Pick<Env, "DB"> & EncryptionKeys;

const COLUMNS = "name, created_at, updated_at";

/** How long `Secrets.refresh` trusts what it last read, and so how soon a change takes effect. */
export const FRESH_MS = SECOND;

/** A team, which also has the secrets that its template shares, or a tenant's id for the tenant's alone. */
type Holder = Pick<TeamIdentity, "tenant" | "team_id"> | string;

export interface SecretsAsRead {
  rows: EncryptedSecret[];
  read_at: number;
}

/** Selects the secrets of tenant ?1 and of team ?2's template, if named in ?3, with no value whose stamp is in ?4. */
const SELECT_HELD = `
  WITH holders (tenant, template) AS (
    VALUES (?1, NULL) UNION ALL
    SELECT '${templateOwner("")}' || template, template FROM teams WHERE id = ?2 AND template IS NOT NULL
  )
  SELECT tenant, name, template, substr(secrets.value, 1, ${STAMP_CHARACTERS}) AS stamp,
    iif(substr(secrets.value, 1, ${STAMP_CHARACTERS}) IN (SELECT value FROM json_each(?4)), NULL, secrets.value) AS value
  FROM holders JOIN secrets USING (tenant)
  WHERE ?3 IS NULL OR name IN (SELECT value FROM json_each(?3))`;

/**
 * Decrypts the secrets that `names` lists. Leave it out only where text from outside must be redacted, since
 * that takes them all. One that cannot be decrypted counts as not set, so it stops only the work that needs it.
 */
export async function loadSecrets(env: SecretsEnv, holder: Holder, names?: string[]): Promise<Secrets> {
  if (names?.length === 0) return new Secrets(new Map());
  const reader = new SecretReader(env, holder, names);
  return new Secrets(await reader.read(), () => reader.readIfStale());
}

/** All of a team's secrets, from Team's copy if there is one. Once that is stale they are read from D1. */
export async function openSecrets(
  env: SecretsEnv,
  team: TeamIdentity,
  copy?: SecretsAsRead | null,
): Promise<Secrets> {
  if (!copy) return loadSecrets(env, team);
  const reader = new SecretReader(env, team, undefined);
  await reader.take(copy);
  return new Secrets(await reader.readIfStale(), () => reader.readIfStale());
}

/** Selects all of a team's secrets. If together they are longer than `characters`, their values are left out. */
export function selectEncrypted(
  db: D1Database,
  { tenant, team_id }: TeamIdentity,
  characters: number,
): D1PreparedStatement {
  const value = "iif(total(length(value)) OVER () > ?5, NULL, value) AS value";
  return db
    .prepare(`SELECT tenant, name, template, stamp, ${value} FROM (${SELECT_HELD})`)
    .bind(tenant, team_id, null, "[]", characters);
}

/** Reads a holder's secrets again and again, and decrypts only those that have changed. */
class SecretReader {
  readonly #env: SecretsEnv;
  readonly #statement: (stamps: string[]) => D1PreparedStatement;
  #textsByStamp = new Map<string, string | null>();
  #values: ReadonlyMap<string, string> = new Map();
  #readAt = 0;
  #rereading: Promise<unknown> | null = null;

  constructor(env: SecretsEnv, holder: Holder, names: string[] | undefined) {
    const { tenant, team_id } = typeof holder === "string" ? { tenant: holder, team_id: null } : holder;
    const wanted = names ? JSON.stringify(names.map((name) => storedAs(tenant, name).name)) : null;
    this.#env = env;
    this.#statement = (stamps) =>
      env.DB.prepare(SELECT_HELD).bind(tenant, team_id, wanted, JSON.stringify(stamps));
  }

  async read(): Promise<ReadonlyMap<string, string>> {
    this.#readAt = Date.now();
    const { results } = await this.#statement([...this.#textsByStamp.keys()]).all<EncryptedSecret>();
    return this.#decrypt(results);
  }

  take({ rows, read_at }: SecretsAsRead): Promise<ReadonlyMap<string, string>> {
    this.#readAt = read_at;
    return this.#decrypt(rows);
  }

  async #decrypt(rows: EncryptedSecret[]): Promise<ReadonlyMap<string, string>> {
    const textsByStamp = new Map<string, string | null>();
    const values = new Map<string, string>();
    for (const row of rows) {
      const text = await this.#textOf(row);
      textsByStamp.set(row.stamp, text);
      if (text !== null)
        values.set(row.template === null ? row.name : sharedName(row.template, row.name), text);
    }
    this.#textsByStamp = textsByStamp;
    this.#values = values;
    return values;
  }

  /**
   * Returns the values, read again if they are stale. If D1 is down the last ones serve, since nobody can change a
   * secret then either.
   */
  async readIfStale(): Promise<ReadonlyMap<string, string>> {
    if (Date.now() - this.#readAt >= FRESH_MS) {
      this.#rereading ??= this.read()
        .catch((error: unknown) => logError("secrets.unread", error))
        .finally(() => {
          this.#rereading = null;
        });
    }
    await this.#rereading;
    return this.#values;
  }

  async #textOf({ tenant, name, stamp, value }: EncryptedSecret): Promise<string | null> {
    if (value === null) return this.#textsByStamp.get(stamp) ?? null;
    const text = await decrypt(this.#env, value, ["secrets", tenant, name]);
    if (text === null) log("secret.unreadable", { tenant, name });
    return text;
  }
}

export async function saveSecret(
  env: SecretsEnv,
  tenant: string,
  name: string,
  value: string,
): Promise<{ secret: SecretRecord; created: boolean }> {
  const [owner, before, saved] = await env.DB.batch<SecretRecord>([
    env.DB.prepare("SELECT 1 FROM tenants WHERE id = ?").bind(tenant),
    env.DB.prepare(`SELECT ${COLUMNS} FROM secrets WHERE tenant = ? AND name = ?`).bind(tenant, name),
    env.DB.prepare(
      `INSERT INTO secrets (tenant, name, value, created_at, updated_at)
       SELECT id, ?2, ?3, ?4, ?4 FROM tenants
       WHERE id = ?1 AND (SELECT count(*) FROM secrets WHERE tenant = ?1 AND name != ?2) < ?5
       ON CONFLICT DO UPDATE SET value = ?3, updated_at = ?4 RETURNING ${COLUMNS}`,
    ).bind(
      tenant,
      name,
      await encrypt(env, value, ["secrets", tenant, name]),
      isoTime(Date.now()),
      TENANT_LIMITS.secrets,
    ),
  ]);
  const secret = saved?.results[0];
  if (secret) return { secret, created: before?.results.length === 0 };
  if (owner?.results.length === 0) throw new Refusal("conflict", "The secret's owner was deleted meanwhile.");
  throw new Refusal(
    "conflict",
    `A tenant or template holds at most ${TENANT_LIMITS.secrets} secrets. Delete one first.`,
  );
}

export function listSecrets(db: D1Database, tenant: string, query: PageQuery): Promise<Page<SecretRecord>> {
  return selectPage(db, { table: "secrets", columns: COLUMNS, where: "tenant = ?", values: [tenant] }, query);
}

/** Returns whether there was such a secret. */
export async function deleteSecret(db: D1Database, tenant: string, name: string): Promise<boolean> {
  const { meta } = await db
    .prepare("DELETE FROM secrets WHERE tenant = ? AND name = ?")
    .bind(tenant, name)
    .run();
  return meta.changes > 0;
}
