import { extname, join } from "node:path";
import type { RunnerProgram } from "../records/containers.ts";
// Nothing runs this import. It has the compiler check the file that is bundled below.
import type {} from "../runner/container-main.ts";
import type { JsonObject } from "../util/json.ts";
import { DEPENDENCIES } from "./package.ts";

/** It holds native helpers, so a container installs it instead of getting it in the bundle. */
const SANDBOX_PACKAGE = "@anthropic-ai/sandbox-runtime";

/** The runner as one file, with the package that it needs beside it. */
export async function runnerProgram(): Promise<RunnerProgram> {
  const { build } = await import("esbuild");
  const { outputFiles } = await build({
    entryPoints: [
      join(import.meta.dirname, "..", "runner", `container-main${extname(import.meta.filename)}`),
    ],
    external: [SANDBOX_PACKAGE],
    platform: "node",
    format: "esm",
    bundle: true,
    minify: true,
    write: false,
  });
  return {
    code: outputFiles[0]?.text ?? "",
    dependency: `${SANDBOX_PACKAGE}@${DEPENDENCIES[SANDBOX_PACKAGE]}`,
  };
}

/**
 * What `kumi deploy --containers` adds to a wrangler config. The Worker carries the runner's program, so a container
 * always runs the release that is deployed, and needs no image of its own.
 */
export async function containerSettings(): Promise<JsonObject> {
  return {
    containers: [{ class_name: "Workspace", scheduling_policy: "durable_object" }],
    define: { KUMI_RUNNER_PROGRAM: JSON.stringify(await runnerProgram()) },
  };
}
