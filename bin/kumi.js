#!/usr/bin/env node
import { existsSync } from "node:fs";
import module from "node:module";
import { fileURLToPath } from "node:url";
import { handOver, isCheckout, prepare, stop } from "./launcher.js";

// Node strips types only outside node_modules, so an installed package runs the compiled files.
const main = new URL(isCheckout ? "../src/cli/main.ts" : "../dist/cli/main.js", import.meta.url);
if (!existsSync(main)) {
  stop(
    "Installing from git needs Kumi's prepare script. Allow it and install again, or install a tarball from `npm pack`.",
  );
}
const node = await prepare();

if (node === process.execPath) {
  module.enableCompileCache();
  await import(main);
} else {
  // The channel carries nothing. Its closing tells the command that this process was killed.
  const stdio = ["inherit", "inherit", "inherit", "ipc"];
  handOver(node, [fileURLToPath(main), ...process.argv.slice(2)], { stdio });
}
