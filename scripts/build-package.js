// Compiles the package into dist/. npm runs this before it packs, and for an install from git.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { installDependencies } from "../bin/launcher.js";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const DIST = join(ROOT, "dist");
/** Names the sources of the last complete build. */
const RECEIPT = join(DIST, ".built-from");
const SHELL = "just-bash/browser";

async function run(script, ...args) {
  await promisify(execFile)(process.execPath, [join(ROOT, script), ...args], { cwd: ROOT }).catch((error) => {
    throw new Error(`${script} failed.\n${error.stdout}${error.stderr}`);
  });
}

function fingerprintOfSources() {
  const below = (folder) =>
    readdirSync(join(ROOT, folder), { recursive: true }).map((name) => join(folder, name));
  const hash = createHash("sha256");
  for (const path of [
    ...below("src"),
    ...below("scripts"),
    "tsconfig.json",
    "wrangler.toml",
    "package-lock.json",
  ]) {
    if (statSync(join(ROOT, path)).isFile()) hash.update(path).update(readFileSync(join(ROOT, path)));
  }
  return hash.digest("hex");
}

/** The compiler would leave the output of deleted sources. The dashboard stays, as servers may be reading it. */
function clean() {
  for (const name of existsSync(DIST) ? readdirSync(DIST) : []) {
    if (!name.startsWith("dashboard")) rmSync(join(DIST, name), { recursive: true, force: true });
  }
}

function compile(project, ...flags) {
  const emit = ["--noEmit", "false", "--noCheck", "--rewriteRelativeImportExtensions", ...flags];
  return run(
    "node_modules/typescript/bin/tsc",
    "-p",
    project,
    ...emit,
    "--rootDir",
    "src",
    "--outDir",
    "dist",
  );
}

/** The licence of each package that a bundle holds. */
function licencesIn({ inputs }) {
  const folders = Object.keys(inputs).flatMap(
    (path) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? [],
  );
  return [...new Set(folders)].flatMap((folder) => {
    const files = readdirSync(join(ROOT, folder)).filter((name) => /^(licen[sc]e|notice)/i.test(name));
    const name = folder.split("node_modules/").at(-1);
    return files.map((file) => `${name}\n\n${readFileSync(join(ROOT, folder, file), "utf8")}`);
  });
}

/**
 * Copies the shell interpreter into the package. As a dependency it would add 90 MB, and two native add-ons that
 * npm spends up to minutes compiling, for commands that a Worker cannot load. For a checkout, the `overrides` of
 * package.json put a package with no code in the add-ons' place.
 */
async function vendorShell() {
  const { buildSync } = await import("esbuild");
  const outfile = join(DIST, "vendor", "just-bash.js");
  mkdirSync(dirname(outfile), { recursive: true });
  const { metafile } = buildSync({
    absWorkingDir: ROOT,
    entryPoints: [SHELL],
    outfile,
    bundle: true,
    format: "esm",
    external: ["node:*"],
    metafile: true,
    logLevel: "error",
  });
  writeFileSync(join(DIST, "vendor", "LICENSES.txt"), licencesIn(metafile).join("\n\n"));
  for (const name of readdirSync(DIST, { recursive: true }).filter((path) => path.endsWith(".js"))) {
    const file = join(DIST, name);
    const code = readFileSync(file, "utf8");
    const vendored = `./${relative(dirname(file), outfile).replaceAll(sep, "/")}`;
    if (code.includes(`"${SHELL}"`)) writeFileSync(file, code.replaceAll(`"${SHELL}"`, `"${vendored}"`));
  }
}

/** The config of the Worker that an installed command runs when the user has none. */
async function writeWorkerConfig() {
  const { deriveConfig } = await import("../dist/cli/worker/derive-config.js");
  const original = readFileSync(join(ROOT, "wrangler.toml"), "utf8");
  writeFileSync(
    join(DIST, "wrangler.toml"),
    deriveConfig(original, { name: "kumi", main: "index.js", kumi: ".." }),
  );
}

await installDependencies();
// An install from git runs this twice in a row, and the second run has nothing to do.
const fingerprint = fingerprintOfSources();
if (!existsSync(RECEIPT) || readFileSync(RECEIPT, "utf8") !== fingerprint) {
  clean();
  await Promise.all([
    // The two runs write different files. Only the Worker and the client are exported, so only they need types.
    compile("tsconfig.json", "--declaration", "--emitDeclarationOnly"),
    compile("scripts/tsconfig.package.json"),
    run("scripts/build-dashboard.js"),
  ]);
  await vendorShell();
  await writeWorkerConfig();
  writeFileSync(RECEIPT, fingerprint);
}
