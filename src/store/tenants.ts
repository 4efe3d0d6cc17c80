import type { Page, PageQuery } from "../records/page.ts";
import type { Tenant, TenantChange } from "../records/tenants.ts";
import { Refusal } from "../util/errors.ts";
import { mintKey } from "./keys.ts";
import { selectPage } from "./paging.ts";

const COLUMNS = "id, coalesce(name, id) AS name, monthly_usd, created_at";

/** Creates a tenant together with its first key, or changes it. `api_key` is null if it existed. */
export async function saveTenant(
  db: D1Database,
  id: string,
  change: TenantChange,
): Promise<{ tenant: Tenant; api_key: string | null }> {
  const first = await mintKey();
  const [, keyed, changed] = await db.batch<Tenant>([
    db.prepare("INSERT INTO tenants (id) VALUES (?) ON CONFLICT DO NOTHING").bind(id),
    // changes() counts the insert above, so of two racing requests only one makes a key.
    db
      .prepare(
        `INSERT INTO keys (id, tenant, name, hash, scopes)
         SELECT ?, ?, 'owner', ?, '["write","decide","manage"]' WHERE changes() = 1 RETURNING id`,
      )
      .bind(first.id, id, first.hash),
    db
      .prepare(
        `UPDATE tenants SET name = coalesce(?, name), monthly_usd = iif(?, ?, monthly_usd)
         WHERE id = ? AND NOT deleting RETURNING ${COLUMNS}`,
      )
      .bind(change.name ?? null, change.monthly_usd !== undefined, change.monthly_usd ?? null, id),
  ]);
  const tenant = changed?.results[0];
  if (!tenant) throw beingDeleted(id);
  return { tenant, api_key: keyed?.results.length ? first.key : null };
}

export function beingDeleted(id: string): Refusal {
  return new Refusal(
    "conflict",
    `The tenant ${id} is being deleted. Repeat DELETE /v1/tenants/${id} to finish.`,
  );
}

export function readTenant(db: D1Database, id: string): Promise<Tenant | null> {
  return db.prepare(`SELECT ${COLUMNS} FROM tenants WHERE id = ?`).bind(id).first<Tenant>();
}

export function listTenants(db: D1Database, query: PageQuery): Promise<Page<Tenant>> {
  return selectPage(db, { table: "tenants", columns: COLUMNS, where: "NOT is_template" }, query);
}

/** Those of `ids` that name no tenant. */
export async function unknownTenants(db: D1Database, ids: string[]): Promise<string[]> {
  const { results } = await db
    .prepare("SELECT value FROM json_each(?) WHERE value NOT IN (SELECT id FROM tenants)")
    .bind(JSON.stringify(ids))
    .all<{ value: string }>();
  return results.map(({ value }) => value);
}

/** Marks a tenant as being deleted, which stops its keys and refuses new teams. Returns whether it exists. */
export async function closeTenant(db: D1Database, id: string): Promise<boolean> {
  const { meta } = await db.prepare("UPDATE tenants SET deleting = 1 WHERE id = ?").bind(id).run();
  return meta.changes > 0;
}

/** Deletes a closed tenant. Erase its teams first, since their ids are deleted with it. */
export async function deleteTenantRow(db: D1Database, id: string): Promise<void> {
  await db.prepare("DELETE FROM tenants WHERE id = ? AND deleting").bind(id).run();
}
