import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseEnv, promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { ROOT, WRANGLER_BIN } from "../../src/cli/package.ts";
import { Kumi } from "../../src/client/index.ts";
import { cleanEnvironment, scratchFolder, until } from "../support/server.ts";
import { followTutorial } from "../support/tutorial.ts";

const TSC = join(ROOT, "node_modules", "typescript", "bin", "tsc");
const env = cleanEnvironment();

async function run(cwd, command, ...args) {
  const { stdout } = await promisify(execFile)(command, args, { cwd, env }).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
  return stdout.trim();
}
const node = (cwd, ...args) => run(cwd, process.execPath, ...args);

/** Installs a tarball without a registry: only its declared dependencies are linked beside it. */
async function install(tarball, name) {
  const cwd = scratchFolder();
  const installed = join(cwd, "node_modules", name);
  mkdirSync(installed, { recursive: true });
  await run(cwd, "tar", "-xzf", tarball, "-C", installed, "--strip-components=1");
  const { dependencies } = JSON.parse(readFileSync(join(installed, "package.json"), "utf8"));
  for (const dependency of Object.keys(dependencies)) {
    mkdirSync(dirname(join(cwd, "node_modules", dependency)), { recursive: true });
    symlinkSync(join(ROOT, "node_modules", dependency), join(cwd, "node_modules", dependency));
  }
  return { cwd, installed, kumi: (...args) => node(cwd, join(installed, "bin", "kumi.js"), ...args) };
}

describe("the packed package, outside the checkout", () => {
  let tarball: string;
  beforeAll(async () => {
    const folder = scratchFolder();
    tarball = join(folder, (await run(folder, "npm", "pack", ROOT, "--silent")).split("\n").at(-1));
  });

  test("runs the sample, and exports the client", async () => {
    const { cwd, kumi } = await install(tarball, "kumi");
    writeFileSync(join(cwd, "README.md"), "Mine.");
    await kumi("init");
    expect(readFileSync(join(cwd, "README.md"), "utf8")).toBe("Mine.");
    expect(await kumi("run", "team.yaml", "Run the sample job.")).toContain("$366.50");
    expect(await node(cwd, "-e", 'import("kumi").then(({ Kumi }) => console.log(Kumi.name))')).toBe("Kumi");
  });

  // Each build of a Worker takes seconds, so these tests share the tutorial's project.
  describe("with `init --worker`", () => {
    let project: Awaited<ReturnType<typeof install>>;
    beforeAll(async () => {
      project = await install(tarball, "kumi");
    });

    test("passes its own test, and does what the tutorial says", async () => {
      const starterTests = [];
      for await (const line of followTutorial(project.cwd)) {
        if (line === "npx kumi init --worker") starterTests.push(await project.kumi("test"));
      }
      expect(starterTests).toEqual(["Passed."]);
    });

    test("infers a tool's input", async () => {
      const { cwd, installed } = project;
      const source = readFileSync(join(installed, "starter", "src", "index.ts"), "utf8");
      writeFileSync(join(cwd, "src", "wrong.ts"), source.replace("${cents} cents", "${cents.length} cents"));
      await expect(node(cwd, TSC, "--noEmit")).rejects.toThrow("'length' does not exist on type 'number'");
    });

    test("could be deployed with containers", async () => {
      expect(await project.kumi("deploy", "--dry-run", "--containers")).toMatch(
        /create the queue kumi-test-\w+-dead-letters/,
      );
    });

    test("runs under plain wrangler, which is first told to apply the migrations", async () => {
      const { cwd } = project;
      const dev = spawn(process.execPath, [WRANGLER_BIN, "dev", "--port", "0", "--inspector-port", "0"], {
        cwd,
        env,
      });
      let output = "";
      dev.stdout.on("data", (text) => {
        output += text;
      });
      try {
        const url = await until(
          () => /Ready on .*?(http:[\w/.:]+)/.exec(output)?.[1],
          "wrangler dev",
          100_000,
        );
        const admin = new Kumi({
          url,
          key: parseEnv(readFileSync(join(cwd, ".dev.vars"), "utf8")).ADMIN_TOKEN,
        });
        await expect(admin.tenants.list()).rejects.toThrow("wrangler d1 migrations apply DB --local");
        await node(cwd, WRANGLER_BIN, "d1", "migrations", "apply", "DB", "--local");
        const { api_key } = await admin.tenants.save("main");
        await project.kumi("apply", "--url", url, "--key", api_key);
        expect(await (await fetch(url)).text()).toContain("dashboard.js");
      } finally {
        dev.kill();
        await once(dev, "exit");
      }
    });
  });
});

test("the client packs alone, under 1 MB, and its types need only zod's", async () => {
  const folder = scratchFolder();
  const tarball = await node(folder, join(ROOT, "scripts", "build-client.js"));
  const { cwd, installed } = await install(join(folder, tarball), "kumi-client");
  const files = [installed, join(ROOT, "node_modules", "eventsource-parser")].flatMap((root) =>
    readdirSync(root, { recursive: true }).map((name) => statSync(join(root, name))),
  );
  expect(files.reduce((total, { size }) => total + size, 0)).toBeLessThan(1_000_000);

  const program = `import { Kumi } from "kumi-client";
    const fetch = async () => Response.json({ status: "completed" });
    const job = await new Kumi({ url: "http://127.0.0.1:9", key: "k", fetch }).team("t").jobs.get("j");
    // @ts-expect-error: a status is one of a few words
    job.status === "done";
    console.log(job.status);`;
  writeFileSync(join(cwd, "main.mts"), program);
  expect(await node(cwd, TSC, "--noEmit", "--strict", "--module", "nodenext", "main.mts")).toBe("");
  expect(await node(cwd, "main.mts")).toBe("completed");
});

test("an install compiles nothing, and the lockfile names no registry", () => {
  const packages = Object.entries(JSON.parse(readFileSync(join(ROOT, "package-lock.json"), "utf8")).packages);
  const withScripts = packages.filter(([path, { hasInstallScript }]) => path && hasInstallScript);
  expect(
    withScripts.map(([path]) => path).filter((path) => !/(esbuild|workerd|fsevents)$/.test(path)),
  ).toEqual([]);
  expect(packages.filter(([, { resolved }]) => resolved)).toEqual([]);
});
