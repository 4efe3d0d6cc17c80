// Compiles the command and the client into dist/. npm runs this before it packs, and for an install from git.
import { rmSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { handOver, installDependencies } from "../bin/launcher.js";

const inRoot = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

await installDependencies();
// The compiler leaves behind the output of a source that is gone.
for (const part of ["cli", "client", "records"])
  rmSync(inRoot(`dist/${part}`), { recursive: true, force: true });
handOver(process.execPath, [
  inRoot("node_modules/typescript/bin/tsc"),
  "-p",
  inRoot("src/cli/tsconfig.build.json"),
]);
