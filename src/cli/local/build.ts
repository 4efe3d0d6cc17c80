import { createHash } from "node:crypto";
import {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import type { V4WorkerOptionsShape } from "miniflare";
import { withLock } from "../../../bin/lock.js";
import { CliError, EXIT } from "../errors.ts";
import { filesUnder } from "../files.ts";
import { ROOT, WRANGLER_CONFIG } from "../package.ts";
import { runWrangler } from "../wrangler.ts";
import { migrate } from "./migrate.ts";

const BUILDS = join(ROOT, ".wrangler", "local");
const INPUTS = [
  "src",
  "migrations",
  "scripts/build-dashboard.js",
  "wrangler.toml",
  "package.json",
  "package-lock.json",
];

/** A server that is still running reads its assets from its own build, so some old ones are kept. */
const BUILDS_KEPT = 10;

export interface Migration {
  name: string;
  statements: string[];
}

/** The bundled Worker and what wrangler.toml says about it. With this on disk, a start never loads wrangler. */
export interface Build {
  bundleFolder: string;
  worker: V4WorkerOptionsShape;
  vars: Record<string, string>;
  migrations: Migration[];
  /** Holds a migrated, empty D1, for new state folders to copy. */
  blankStorage: string;
}

function fingerprint(): string {
  const hash = createHash("sha256").update(ROOT);
  const inputs = INPUTS.map((input) => join(ROOT, input)).filter(existsSync);
  for (const { source } of inputs.flatMap(filesUnder)) hash.update(source).update(readFileSync(source));
  return hash.digest("hex").slice(0, 16);
}

/** Builds only if a source changed. Servers that start together share one build. */
export function loadBuild(onBuild: () => void): Promise<Build> {
  const folder = join(BUILDS, fingerprint());
  const manifest = join(folder, "build.json");
  return withLock(BUILDS, async () => {
    if (!existsSync(manifest)) {
      onBuild();
      rmSync(folder, { recursive: true, force: true });
      removeOldBuilds();
      writeFileSync(manifest, JSON.stringify(await build(folder)));
    }
    return JSON.parse(readFileSync(manifest, "utf8"));
  });
}

function removeOldBuilds(): void {
  mkdirSync(BUILDS, { recursive: true });
  const folders = readdirSync(BUILDS).map((name) => join(BUILDS, name));
  folders.sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  for (const folder of folders.slice(BUILDS_KEPT)) rmSync(folder, { recursive: true });
}

async function build(folder: string): Promise<Build> {
  const bundleFolder = join(folder, "bundle");
  const [bundled, wrangler] = await Promise.all([
    runWrangler(["deploy", "--dry-run", "--outdir", bundleFolder]),
    import("wrangler"),
  ]);
  if (!bundled.ok) {
    throw new CliError(`The Worker does not build.\n${bundled.stderr.trim()}`, EXIT.connection);
  }

  const config = wrangler.unstable_readConfig({ config: WRANGLER_CONFIG });
  // Wrangler's `bindings` mix in .dev.vars, .env and the environment, none of which belongs in a build.
  const { bindings: _, ...worker }: V4WorkerOptionsShape =
    wrangler.unstable_getMiniflareWorkerOptions(config).workerOptions;
  if (worker.assets?.directory) {
    cpSync(worker.assets.directory, join(folder, "assets"), { recursive: true });
    worker.assets.directory = join(folder, "assets");
  }
  const sqlFiles = filesUnder(join(ROOT, "migrations")).filter(({ path }) => path.endsWith(".sql"));
  const migrations = sqlFiles.map(({ path, source }) => ({
    name: path,
    statements: wrangler.unstable_splitSqlQuery(readFileSync(source, "utf8")),
  }));
  const vars = Object.fromEntries(Object.entries(config.vars).map(([name, value]) => [name, String(value)]));
  const built = { bundleFolder, worker, vars, migrations, blankStorage: join(folder, "storage") };
  await migrate(built, built.blankStorage);
  return built;
}
