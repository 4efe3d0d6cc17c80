import { type Content, WORKSPACE_LIMITS } from "../records/workspace.ts";

/**
 * Keeps contents in storage whether or not a file has them, such as during a transfer. The schema's triggers free
 * contents when their last file and their last hold are gone.
 */
export class Holds {
  readonly #sql: SqlStorage;

  constructor(storage: DurableObjectStorage) {
    this.#sql = storage.sql;
  }

  /** Holds contents until the holder releases them, or the hold expires. Expired holds are removed here, so no alarm is needed. */
  hold(holder: string, { hash }: Pick<Content, "hash">): void {
    const upsert = "INSERT INTO holds VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET expires_at = ?3";
    this.#sql.exec(upsert, holder, hash, Date.now() + WORKSPACE_LIMITS.transferMs);
    this.#sql.exec("DELETE FROM holds WHERE expires_at < ?", Date.now());
  }

  release(holder: string): void {
    this.#sql.exec("DELETE FROM holds WHERE holder = ?", holder);
  }
}
