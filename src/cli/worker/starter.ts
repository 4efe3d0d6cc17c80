import { existsSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import * as z from "zod";
import { parseOrNull } from "../../util/json.ts";
import { CliError } from "../errors.ts";
import { readText } from "../files.ts";
import { DEFAULT_STATE, newSecret } from "../local/state.ts";
import { DEPENDENCIES, ROOT } from "../package.ts";
import { deriveConfig } from "./derive-config.ts";

/** `kumi init --worker` copies this folder, and adds the files below, which depend on where they are written. */
export const STARTER_FOLDER = join(ROOT, "starter");

/** A queue's name holds 63 characters, and the dead-letter queue's has 13 more than the Worker's. */
const NAME_CHARACTERS = 50;

const OWN_BINDINGS = `
# Your own bindings go beside Kumi's. A deploy creates this one.
[[kv_namespaces]]
binding = "REFUNDS"
`;

/** What the starter imports or runs. An install of Kumi brings these, but only npm lets a project use them unlisted. */
const PACKAGES = {
  dependencies: ["zod"],
  devDependencies: ["@cloudflare/workers-types", "typescript", "wrangler"],
};

const Versions = z.record(z.string(), z.string()).optional();
const Manifest = z.looseObject({ dependencies: Versions, devDependencies: Versions });

/** Where Node would find Kumi from this folder, if it is installed. */
function installedKumi(folder: string): string | undefined {
  const here = resolve(folder, "node_modules", "kumi");
  if (existsSync(here)) return here;
  const parent = dirname(resolve(folder));
  return parent === resolve(folder) ? undefined : installedKumi(parent);
}

/** A name from the folder's. It is never plain `kumi`, so that a deploy cannot replace the bundled Worker, or use its database, by accident. */
function workerName(folder: string): string {
  const words =
    basename(resolve(folder))
      .toLowerCase()
      .match(/[a-z0-9]+/g) ?? [];
  const name = ["kumi", ...words.filter((word) => word !== "kumi")].join("-");
  return name === "kumi" ? "kumi-worker" : name.slice(0, NAME_CHARACTERS).replace(/-$/, "");
}

export function starterConfig(folder: string): string {
  const installed = installedKumi(folder) ?? resolve(folder, "node_modules", "kumi");
  const kumi = relative(folder, installed).replaceAll(sep, "/");
  const places = { name: workerName(folder), main: "src/index.ts", kumi };
  return deriveConfig(readText(join(ROOT, "wrangler.toml")), places) + OWN_BINDINGS;
}

/**
 * Variables for plain `wrangler dev`, which generates none. Null if the folder has its own, or has a state folder
 * whose secrets a new SECRETS_KEY would lock.
 */
export function starterVars(folder: string): string | null {
  if ([".dev.vars", DEFAULT_STATE].some((name) => existsSync(join(folder, name)))) return null;
  const example = readText(join(ROOT, ".dev.vars.example")).replace(/^.*\r?\n/, "");
  return example.replace(/^(ADMIN_TOKEN|SECRETS_KEY)=/gm, (name) => name + newSecret());
}

/** The folder's package.json, or a new one, with the packages that it lacks. */
export function starterManifest(folder: string): string {
  const file = join(folder, "package.json");
  const fresh = { name: workerName(folder), private: true, type: "module" };
  const written = existsSync(file) ? parseOrNull(readText(file)) : fresh;
  const manifest = Manifest.safeParse(written).data;
  if (!manifest) throw new CliError(`${file} is not a valid package.json, so nothing was written.`);
  const listed = { ...manifest.dependencies, ...manifest.devDependencies };
  const missing = (names: string[]) =>
    Object.fromEntries(names.filter((name) => !listed[name]).map((name) => [name, DEPENDENCIES[name]]));
  const kumi = listed.kumi || installedKumi(folder) ? {} : { kumi: `file:${ROOT}` };
  const dependencies = { ...manifest.dependencies, ...kumi, ...missing(PACKAGES.dependencies) };
  const devDependencies = { ...manifest.devDependencies, ...missing(PACKAGES.devDependencies) };
  return `${JSON.stringify({ ...Object(written), dependencies, devDependencies }, null, 2)}\n`;
}
