// Makes a fresh clone ready to run. This is plain JavaScript with no dependencies, because it runs first,
// on whatever Node the machine has.
import { spawn, spawnSync } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { constants, homedir, tmpdir } from "node:os";
import { delimiter, dirname, join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { withLock } from "./lock.js";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const LOCKFILE = "package-lock.json";
/** npm lists here what it installed, and writes it last. */
const INSTALLED = join("node_modules", ".package-lock.json");
const PARENT_CHECK_MS = 250;
const NEEDS_SHELL = process.platform === "win32";

/** npm leaves the lockfile out of a package. */
export const isCheckout = existsSync(join(ROOT, LOCKFILE));

/** The variables that Kumi gives every program that it starts. */
export const TOOL_VARIABLES = {
  WRANGLER_SEND_METRICS: "false",
  WRANGLER_SEND_ERROR_REPORTS: "false",
  WRANGLER_HIDE_BANNER: "true",
  CLOUDFLARE_CF_FETCH_ENABLED: "false",
  // Otherwise wrangler reads the shell's variables during a build, and says so on stdout, in the middle of --json.
  CLOUDFLARE_INCLUDE_PROCESS_ENV: "false",
  // Node's default folder. Naming it turns the cache on for wrangler and for local runners too.
  NODE_COMPILE_CACHE: process.env.NODE_COMPILE_CACHE ?? join(tmpdir(), "node-compile-cache"),
};

export function stop(message) {
  console.error(`kumi: ${message}`);
  process.exit(1);
}

/** Runs a set-up step with its output on stderr, which keeps stdout for results. */
function succeeds(command, args, cwd = ROOT) {
  return spawnSync(command, args, { cwd, stdio: ["ignore", 2, 2], shell: NEEDS_SHELL }).status === 0;
}

async function findNode() {
  const [major, minor] = process.versions.node.split(".").map(Number);
  if (major >= 24 || (major === 22 && minor >= 19)) return process.execPath;

  const folder = join(homedir(), ".cache", "kumi", "node-24");
  const node = join(folder, "bin", "node");
  const unfinished = `${folder}.unfinished`;
  const advice = `Node ${process.versions.node} is too old. Install Node 24 from https://nodejs.org, and run this again.`;
  await withLock(folder, () => {
    if (existsSync(node) && !existsSync(unfinished)) return;
    if (spawnSync("micromamba", ["--version"]).status !== 0) stop(advice);
    console.error(
      `Node ${process.versions.node} is too old, so micromamba is fetching Node 24 into ${folder}.`,
    );
    mkdirSync(dirname(folder), { recursive: true });
    writeFileSync(unfinished, "");
    rmSync(folder, { recursive: true, force: true });
    if (!succeeds("micromamba", ["create", "-y", "-q", "-p", folder, "-c", "conda-forge", "nodejs=24"])) {
      stop(advice);
    }
    rmSync(unfinished);
  });
  return node;
}

function packagesIn(lockfile) {
  try {
    return JSON.parse(readFileSync(lockfile, "utf8")).packages;
  } catch {
    return null;
  }
}

function isInstalled(folder) {
  const installed = packagesIn(join(folder, INSTALLED)) ?? {};
  const wanted = Object.entries(packagesIn(join(folder, LOCKFILE)) ?? {}).filter(([path]) => path !== "");
  return wanted.every(([path, { version, optional }]) => optional || installed[path]?.version === version);
}

function install(folder) {
  if (isInstalled(folder)) return;
  console.error(`Installing the dependencies of ${relative(ROOT, join(folder, "package.json"))}.`);
  const quiet = ["--no-audit", "--no-fund", "--loglevel=error"];
  // An npm that runs this passes its own flags on, such as those of `npm pack --dry-run`.
  const flags = ["--include=dev", "--ignore-scripts", "--no-dry-run", "--no-global", ...quiet];
  // Both follow the lockfile. `ci` starts from nothing, which is slow when one package has changed.
  const command = existsSync(join(folder, INSTALLED)) ? ["install", "--no-save"] : ["ci"];
  if (!succeeds("npm", [...command, ...flags], folder)) {
    stop("The install failed. Fix what npm reports above, and run this again.");
  }
}

/** Installs what a checkout's package.json in `folder` lists. Commands that start together share one install. */
export async function installDependencies(folder = ROOT) {
  if (isCheckout) await withLock(join(folder, LOCKFILE), () => install(folder));
}

/** npm signals only the shell that it started, and a shell such as dash dies without passing that on. */
function stopWithNpm() {
  if (!/kumi|scripts\/run/.test(process.env.npm_lifecycle_script ?? "")) return;
  const parent = process.ppid;
  const timer = setInterval(() => {
    if (process.ppid !== parent) process.kill(process.pid, "SIGTERM");
  }, PARENT_CHECK_MS);
  timer.unref();
}

/** Puts a recent Node and the project's tools on the PATH, installed as needed. Returns that Node. */
export async function prepare() {
  stopWithNpm();
  const node = await findNode();
  const path = [dirname(node), join(ROOT, "node_modules", ".bin"), process.env.PATH].join(delimiter);
  Object.assign(process.env, TOOL_VARIABLES, { PATH: path });
  await installDependencies();
  return node;
}

/** Runs a command in this process's stead: it gets the signals, and its exit code becomes ours. */
export function handOver(command, args, options) {
  const child = spawn(command, args, { stdio: "inherit", ...options });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
  child.on("error", (error) => stop(`Could not run ${command}: ${error.message}`));
  child.on("exit", (code, signal) => process.exit(code ?? 128 + constants.signals[signal]));
}
