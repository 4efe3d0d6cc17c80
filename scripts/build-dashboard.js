// Bundles src/dashboard into dist/dashboard, which wrangler.toml serves as static assets.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";

const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
const SOURCE = join(ROOT, "src", "dashboard");
const STATIC = join(SOURCE, "static");
const OUTPUT = join(ROOT, "dist", "dashboard");

function bundle() {
  const { outputFiles } = buildSync({
    entryPoints: [join(SOURCE, "main.tsx"), join(SOURCE, "styles", "main.css")],
    entryNames: "dashboard",
    outdir: OUTPUT,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2022",
    // Given here, because esbuild ignores a tsconfig.json inside node_modules, where an installed Kumi is.
    jsx: "automatic",
    jsxImportSource: "preact",
    write: false,
  });
  return outputFiles.map(({ path, contents }) => [basename(path), contents]);
}

/** Several builds may run at once, beside servers that read the folder, so a file is never half written. */
function publish(name, contents) {
  const target = join(OUTPUT, name);
  if (existsSync(target) && readFileSync(target).equals(contents)) return;
  const draft = `${OUTPUT}.${process.pid}.draft`;
  writeFileSync(draft, contents);
  renameSync(draft, target);
}

const copied = readdirSync(STATIC).map((name) => [name, readFileSync(join(STATIC, name))]);
const files = new Map([...bundle(), ...copied]);
mkdirSync(OUTPUT, { recursive: true });
for (const [name, contents] of files) publish(name, contents);
for (const name of readdirSync(OUTPUT)) {
  if (!files.has(name)) rmSync(join(OUTPUT, name), { recursive: true, force: true });
}
