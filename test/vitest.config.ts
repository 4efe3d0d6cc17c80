import { resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { cloudflareTest, readD1Migrations } from "@cloudflare/vitest-plugin";
import { defineConfig } from "vitest/config";

/** Pinned, so that a developer's .dev.vars never reaches a test. Nothing listens on port 9. */
const bindings = {
  ADMIN_TOKEN: "test-admin-token-0123456789abcdef",
  SECRETS_KEY: "test-secrets-key-0123456789abcdef",
  ANTHROPIC_API_KEY: "not-a-key",
  ANTHROPIC_BASE_URL: "http://127.0.0.1:9/anthropic",
  SLACK_API_URL: "http://127.0.0.1:9/slack",
  ALLOW_PRIVATE_URLS: "true",
  MIGRATIONS: await readD1Migrations("migrations"),
};

const largeDependencies = [
  "@anthropic-ai/sdk",
  "zod",
  "hono",
  "yaml",
  "ipaddr.js",
  "ignore",
  "diff",
  "sucrase",
  "just-bash/browser",
  "@cfworker/json-schema",
  "@modelcontextprotocol/client",
  "@modelcontextprotocol/server",
  "croner",
  "@eslint-community/regexpp",
];

/**
 * What the plugin prints straight to the terminal in a passing run: workerd's stack for each object that a test crashes,
 * and its note of an alarm that a test ran early.
 */
const EXPECTED_NOISE = /^exception = .*(Crashed on purpose|abortAllDurableObjects)|^NOSENTRY SQLite alarm/;

for (const stream of [process.stdout, process.stderr]) {
  const write = stream.write.bind(stream);
  stream.write = (text, ...rest) => EXPECTED_NOISE.test(String(text)) || write(text, ...rest);
}

/** A project whose tests run inside the Worker that `main` exports. */
function inWorkerd(name, main, files) {
  return {
    plugins: [
      cloudflareTest({
        main,
        wrangler: { configPath: "wrangler.toml" },
        miniflare: { bindings },
        verbose: false,
      }),
    ],
    resolve: { alias: { "../../src/index.ts": resolve(main), "kumi/worker": resolve("src/kumi.ts") } },
    test: {
      name,
      ...files,
      // Files share a workerd, since loading the Worker takes longer than most files' tests.
      isolate: false,
      setupFiles: ["test/support/setup.ts"],
      testTimeout: 60_000,
      deps: {
        optimizer: {
          ssr: { enabled: true, include: largeDependencies, rolldownOptions: { external: [/^node:/] } },
        },
      },
    },
  };
}

export default defineConfig({
  root: resolve(import.meta.dirname, ".."),
  // The plugin looks for this in the root package, where vitest is not installed.
  resolve: { alias: { "vitest/worker": fileURLToPath(import.meta.resolve("vitest/worker")) } },
  test: {
    // Many tests wait on a real timer, so three keep two cores busy.
    maxWorkers: 3,
    silent: "passed-only",
    projects: [
      inWorkerd("workerd", "src/index.ts", {
        include: ["test/**/*.test.ts"],
        exclude: ["test/**/*.node.test.ts", "test/library/**", "test/node_modules/**"],
      }),
      inWorkerd("library", "test/library/worker.ts", { include: ["test/library/*.test.ts"] }),
      {
        test: {
          name: "node",
          include: ["test/**/*.node.test.ts"],
          // These start servers and browsers while others share the cores. The limit is only there to end a hang.
          testTimeout: 360_000,
          hookTimeout: 360_000,
        },
      },
    ],
  },
});
