import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { ROOT } from "../../src/cli/package.ts";
import { cleanEnvironment, scratchFolder } from "../support/server.ts";

/** Installs the tarball without a registry: only its declared dependencies are linked beside it. */
test("the packed package runs the sample and exports the client, outside the checkout", async () => {
  const cwd = scratchFolder();
  const run = (command, ...args) => promisify(execFile)(command, args, { cwd, env: cleanEnvironment() });
  const installed = join(cwd, "node_modules", "kumi");
  mkdirSync(installed, { recursive: true });
  const tarball = (await run("npm", "pack", ROOT, "--silent")).stdout.trim().split("\n").at(-1);
  await run("tar", "-xzf", tarball, "-C", installed, "--strip-components=1");
  for (const name of Object.keys(
    JSON.parse(readFileSync(join(installed, "package.json"), "utf8")).dependencies,
  )) {
    mkdirSync(dirname(join(cwd, "node_modules", name)), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", name), join(cwd, "node_modules", name));
  }

  const kumi = (...args) => run(process.execPath, join(installed, "bin", "kumi.js"), ...args);
  await kumi("init");
  expect((await kumi("run", "team.yaml", "Run the sample job.")).stdout).toContain("$366.50");
  const imported = await run(
    process.execPath,
    "-e",
    'import("kumi").then(({ Kumi }) => console.log(Kumi.name))',
  );
  expect(imported.stdout).toBe("Kumi\n");
});
