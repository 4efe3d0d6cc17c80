import { createHash } from "node:crypto";
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { withLock } from "../../../bin/lock.js";
import { filesUnder, writeJsonAtomically } from "../files.ts";
import { ROOT } from "../package.ts";

/** A server that is still running reads its assets from its own build, so some old ones are kept. */
const BUILDS_KEPT = 10;

export interface Built<Result> {
  result: Result;
  /** The files and folders that it was made from, or null if they cannot be known. */
  sources: string[] | null;
}

function filesIn(sources: string[]): string[] {
  return sources.filter(existsSync).flatMap((source) => filesUnder(source).map((file) => file.source));
}

function fingerprintOf(home: string, sources: string[]): string {
  const hash = createHash("sha256").update(JSON.stringify([ROOT, home, process.env.CLOUDFLARE_ENV]));
  for (const file of filesIn(sources)) hash.update(file).update(readFileSync(file));
  return hash.digest("hex");
}

function removeOldBuilds(home: string): void {
  const folders = readdirSync(home).map((name) => join(home, name));
  folders.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  for (const folder of folders.slice(BUILDS_KEPT)) rmSync(folder, { recursive: true });
}

/**
 * Returns the last result of `build` if its sources are unchanged, and otherwise runs it in a new folder under
 * `home`. Processes that start together share one build.
 */
export function cachedBuild<Result>(
  home: string,
  build: (folder: string) => Promise<Built<Result>>,
): Promise<Result> {
  const manifest = join(home, "latest.json");
  return withLock(home, async () => {
    if (existsSync(manifest)) {
      const { result, sources, fingerprint } = JSON.parse(readFileSync(manifest, "utf8"));
      if (fingerprint === fingerprintOf(home, sources)) return result;
      rmSync(manifest);
    }
    mkdirSync(home, { recursive: true });
    removeOldBuilds(home);
    const startedAt = Date.now();
    const folder = mkdtempSync(join(home, "build-"));
    const { result, sources } = await build(folder);
    // A file that was saved during the build may not be in it, so such a build is used only once.
    if (sources && filesIn(sources).every((file) => statSync(file).mtimeMs <= startedAt)) {
      writeJsonAtomically(manifest, { result, sources, fingerprint: fingerprintOf(home, sources) });
    }
    return result;
  });
}
