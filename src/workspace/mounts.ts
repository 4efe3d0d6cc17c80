import { logError } from "../platform/log.ts";
import { mountPath } from "../records/bundles/folders.ts";
import type { TeamBundles } from "../records/workspace.ts";
import { findUploads, readUpload } from "../store/bundle-files.ts";
import { Refusal } from "../util/errors.ts";
import { Semaphore } from "../util/semaphore.ts";
import { asBuffer } from "./bytes.ts";
import { FILE_MODE, Tree } from "./tree.ts";

const PROGRAM_MODE = 0o755;

/**
 * Keeps a copy of the team's skills and plugins in the workspace's storage, because the shell reads files
 * synchronously and D1 does not. Each is copied when it is first needed, and again after it is replaced.
 */
export class Mounts {
  readonly #db: D1Database;
  readonly #lock = new Semaphore(1);

  constructor(db: D1Database) {
    this.#db = db;
  }

  async update(storage: DurableObjectStorage, bundles: TeamBundles): Promise<void> {
    try {
      await this.#lock.use(() => this.#update(storage, bundles));
    } catch (error) {
      if (error instanceof Refusal) throw error;
      logError("skills.mount_failed", error, { tenant: bundles.tenant });
      throw new Refusal(
        "unavailable",
        "The team's skills could not be loaded, so nothing was done. Try again.",
      );
    }
  }

  async #update(storage: DurableObjectStorage, bundles: TeamBundles): Promise<void> {
    const uploads = await findUploads(this.#db, bundles);
    const wanted = new Map(uploads.map((upload) => [mountPath(bundles.skills, upload), upload.id]));
    const mounted = storage.sql.exec<{ name: string; upload_id: string }>("SELECT * FROM mounts").toArray();
    for (const { name, upload_id } of mounted) {
      if (!wanted.has(name)) unmount(storage, name);
      if (wanted.get(name) === upload_id) wanted.delete(name);
    }
    for (const [folder, upload] of wanted) await this.#mount(storage, folder, upload);
  }

  /** Calls see the old files until the new ones have all arrived. */
  async #mount(storage: DurableObjectStorage, folder: string, upload: string): Promise<void> {
    const skills = Tree.ofSkills(storage);
    const staging = skills.scratch();
    try {
      for await (const { path, bytes } of readUpload(this.#db, upload)) {
        // An upload carries no modes, so a file is a program if it begins like one.
        const mode = asBuffer(bytes).toString("latin1", 0, 2) === "#!" ? PROGRAM_MODE : FILE_MODE;
        staging.atomically(() => staging.put(path, { kind: "file", mode, ...staging.contents.store(bytes) }));
      }
      skills.atomically(() => {
        unmount(storage, folder);
        for (const entry of staging.descendants("")) skills.put(`${folder}/${entry.path}`, entry);
        storage.sql.exec("INSERT INTO mounts VALUES (?, ?)", folder, upload);
      });
    } finally {
      staging.drop();
    }
  }
}

function unmount(storage: DurableObjectStorage, folder: string): void {
  const skills = Tree.ofSkills(storage);
  skills.atomically(() => {
    skills.removeAll(folder);
    storage.sql.exec("DELETE FROM mounts WHERE name = ?", folder);
  });
}
