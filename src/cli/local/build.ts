import { createHash } from "node:crypto";
import { cpSync, readFileSync, renameSync } from "node:fs";
import { dirname, join, parse, resolve } from "node:path";
import type { Metafile } from "esbuild";
import type { Json, V4WorkerOptionsShape } from "miniflare";
import { isCheckout } from "../../../bin/launcher.js";
import { CliError, EXIT } from "../errors.ts";
import { ROOT } from "../package.ts";
import { readWorkerConfig } from "../worker/config.ts";
import { type Database, databasesOf } from "../worker/databases.ts";
import { BUNDLED_WORKER, type WorkerProject } from "../worker/find.ts";
import { wranglerFor } from "../wrangler.ts";
import { localBindings } from "./bindings.ts";
import { type Built, cachedBuild } from "./build-cache.ts";
import { migrate } from "./migrate.ts";

/** The files of Kumi that every build depends on, whether or not the bundler reads them. */
const KUMI_SOURCES = [
  ...(isCheckout ? ["src", "scripts/build-dashboard.js"] : ["dist"]),
  "migrations",
  "wrangler.toml",
  "package.json",
  "package-lock.json",
].map((path) => join(ROOT, path));

/** The name of the bundle's entry point, whatever its source is called. */
export const ENTRY = "index.js";

export interface BuiltDatabase extends Pick<Database, "binding" | "ledger"> {
  migrations: { name: string; statements: string[] }[];
}

/** The bundled Worker and what its config says about it. With this on disk, a start never loads wrangler. */
export interface Build {
  bundleFolder: string;
  worker: V4WorkerOptionsShape;
  vars: Record<string, Json>;
  databases: BuiltDatabase[];
  /** Holds each database as its migrations leave it, for new state folders to copy. */
  blankStorage: string;
}

/** The builds that this process has loaded, by config. Every server that one command starts runs the same build, as the repeats of an eval must. */
const loaded = new Map<string, Promise<Build>>();

/** Builds the Worker for a local server, unless no source has changed since the last build. */
export function loadBuild(onBuild: () => void, project: WorkerProject = BUNDLED_WORKER): Promise<Build> {
  const loading =
    loaded.get(project.config) ??
    cachedBuild(join(project.folder, ".wrangler", "local"), (folder) => {
      onBuild();
      return build(project, folder);
    });
  loaded.set(project.config, loading);
  return loading;
}

async function build(project: WorkerProject, folder: string): Promise<Built<Build>> {
  const bundleFolder = join(folder, "bundle");
  const metafile = join(folder, "metafile.json");
  const outputs = ["--outdir", bundleFolder, "--metafile", metafile];
  const bundling = wranglerFor(project)(["deploy", "--dry-run", ...outputs]);
  const config = await readWorkerConfig(project).finally(() => bundling);
  const { ok, stderr } = await bundling;
  if (!ok) throw new CliError(`The Worker does not build.\n${stderr.trim()}`, EXIT.connection);
  renameSync(join(bundleFolder, `${parse(config.main ?? "").name}.js`), join(bundleFolder, ENTRY));

  const worker = await localBindings(config);
  const assets = worker.assets?.directory;
  if (worker.assets && assets) {
    worker.assets.directory = join(folder, "assets");
    cpSync(assets, worker.assets.directory, { recursive: true });
  }
  const databases = databasesOf(config, project.folder);
  const built = await Promise.all(databases.map(withStatements));
  // Builds with the same migrations share one blank storage, so an edit to the code migrates nothing.
  const schemaId = createHash("sha256")
    .update(JSON.stringify([worker.d1Databases, built]))
    .digest("hex");
  const blankStorage = join(dirname(folder), `storage-${schemaId.slice(0, 16)}`);
  const result = { bundleFolder, worker, vars: config.vars, databases: built, blankStorage };
  await migrate(result, blankStorage);

  if (project.isBundled) return { result, sources: KUMI_SOURCES };
  // Nothing tells which files a custom build command reads, so such a Worker is built at every start.
  const inputs = config.build.command || config.no_bundle ? null : inputsIn(metafile);
  const others = [
    project.config,
    config.tsconfig ?? "tsconfig.json",
    ...databases.map(({ migrationsFolder }) => migrationsFolder),
    ...(assets ? [assets] : []),
  ];
  const sources =
    inputs && [...KUMI_SOURCES, ...inputs, ...others].map((path) => resolve(project.folder, path));
  return { result, sources };
}

async function withStatements({ binding, ledger, migrations }: Database): Promise<BuiltDatabase> {
  const { unstable_splitSqlQuery: split } = await import("wrangler");
  const read = migrations.map(({ name, path }) => ({ name, statements: split(readFileSync(path, "utf8")) }));
  return { binding, ledger, migrations: read };
}

/** The files that the bundler read. Null if one imports a text or binary module, whose source is not listed. */
function inputsIn(metafile: string): string[] | null {
  const { inputs }: Metafile = JSON.parse(readFileSync(metafile, "utf8"));
  const imports = Object.values(inputs).flatMap((input) => input.imports);
  return imports.some(({ path, external }) => external && path.startsWith("./")) ? null : Object.keys(inputs);
}
