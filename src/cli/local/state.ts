import { randomBytes } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as z from "zod";
import { isLocked, tryLock } from "../../../bin/lock.js";
import { CliError, EXIT } from "../errors.ts";
import { writeJsonAtomically } from "../files.ts";

export const DEFAULT_STATE = ".kumi";
export const LOCAL_TENANT = "local";

/** How to reach a local server. */
const Address = z.object({
  url: z.string(),
  admin_token: z.string(),
  scripted: z.boolean(),
  temporary: z.boolean().default(false),
});
export type Address = z.infer<typeof Address>;

const Settings = z.object({
  admin_token: z.string(),
  secrets_key: z.string(),
  /** The key of the local tenant. */
  api_key: z.string().optional(),
  /** Set once a server is ready. A killed server leaves it behind, so check the folder's lock too. */
  server: Address.optional(),
});
type Settings = z.infer<typeof Settings>;

export function newSecret(): string {
  return randomBytes(32).toString("base64url");
}

/** Makes a state folder that is deleted when this process exits. */
export function scratchState(): string {
  const folder = mkdtempSync(join(tmpdir(), "kumi-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true, maxRetries: 5 }));
  return folder;
}

/** Makes a state folder. It holds keys, so only its owner may read it, and git ignores it wherever it is. */
export function makeStateFolder(path: string): void {
  const isNew = mkdirSync(path, { recursive: true, mode: 0o700 }) !== undefined;
  if (isNew) writeFileSync(join(path, ".gitignore"), "*\n");
}

/** A server that was killed a moment ago may still hold its port and its folder. */
const RELEASE_WAITS_MS = [100, 200, 400, 800];

/** What `take` gives as soon as it is not null, or null after a short wait. */
export async function whenFree<T>(take: () => Promise<T | null>): Promise<T | null> {
  for (const ms of RELEASE_WAITS_MS) {
    const taken = await take();
    if (taken !== null) return taken;
    await sleep(ms);
  }
  return take();
}

/** The folder that holds all that a local server knows. One server uses it at a time. */
export class StateFolder {
  readonly path: string;
  readonly storage: string;
  readonly log: string;
  readonly #settings: string;

  constructor(path: string) {
    this.path = path;
    this.storage = join(path, "storage");
    this.log = join(path, "server.log");
    this.#settings = join(path, "local.json");
  }

  /** Makes the folder if it is new, and claims it for this process. Returns the release. */
  async claim(): Promise<() => void> {
    makeStateFolder(this.path);
    const release = await whenFree(() => tryLock(realpathSync(this.path)));
    if (!release) {
      throw new CliError(
        `Another Kumi is using ${this.path}. Stop it, or pass another --state.`,
        EXIT.connection,
      );
    }
    if (existsSync(this.#settings)) this.update({ server: undefined });
    else writeJsonAtomically(this.#settings, { admin_token: newSecret(), secrets_key: newSecret() });
    return release;
  }

  /** The server that is running on this folder, if one is. */
  async runningServer(): Promise<Address | undefined> {
    if (!existsSync(this.#settings) || !(await isLocked(realpathSync(this.path)))) return undefined;
    return this.read().server;
  }

  read(): Settings {
    try {
      return Settings.parse(JSON.parse(readFileSync(this.#settings, "utf8")));
    } catch {
      throw new CliError(
        `${this.#settings} cannot be read. Restore it, or delete ${this.path} to start again.`,
      );
    }
  }

  update(change: Partial<Settings>): void {
    writeJsonAtomically(this.#settings, { ...this.read(), ...change });
  }
}
