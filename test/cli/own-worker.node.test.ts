import { readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT } from "../../src/cli/package.ts";
import { loadProject } from "../../src/cli/project.ts";
import { readWorkerConfig } from "../../src/cli/worker/config.ts";
import { deriveConfig } from "../../src/cli/worker/derive-config.ts";
import { findWorker } from "../../src/cli/worker/find.ts";
import { runInProcess } from "../support/command.ts";
import { folderWith, runKumi } from "../support/server.ts";

const CONFIG = deriveConfig(readFileSync(join(ROOT, "wrangler.toml"), "utf8"), {
  name: "shop",
  main: "src/worker.ts",
  kumi: ROOT,
}).replace(/\[assets\].*?\n\n/s, "");

const OWN_BINDINGS = `
[vars.PRICES]
teapot = 45

[[d1_databases]]
binding = "SHOP"
database_name = "orders"
migrations_table = "shop_migrations"

[[services]]
binding = "STOCK"
service = "shop"
entrypoint = "Stock"

[[services]]
binding = "ELSEWHERE"
service = "not-running"
`;

const workerSource = (label) => `
import { WorkerEntrypoint } from "cloudflare:workers";
import { createKumi, tool } from "kumi/worker";
import * as z from "zod";

export class Stock extends WorkerEntrypoint {
  count() { return 3; }
}
const look = tool({
  description: "Looks at the shop.",
  input: z.object({}),
  effect: "read",
  async run(_input, { env }) {
    const orders = await env.SHOP.prepare("SELECT group_concat(id) AS ids FROM orders").first("ids");
    const elsewhere = await env.ELSEWHERE.count().catch(() => "none");
    return \`${label} \${orders} \${env.PRICES.teapot} \${await env.STOCK.count()} \${elsewhere}\`;
  },
});
const kumi = createKumi({
  tools: { look },
  channels: [{ name: "pager", settings: { pager: z.int().optional() } }],
});
export const { Team, Teammate, Workspace } = kumi;
export default kumi.handler;`;

function project(files = {}) {
  const steps = [{ call: "look", save: "seen" }, { say: "{{seen}}" }];
  const folder = folderWith({
    "wrangler.toml": CONFIG + OWN_BINDINGS,
    "src/worker.ts": workerSource("first"),
    "migrations/2_orders.sql": "CREATE TABLE orders (id TEXT); INSERT INTO orders VALUES ('a');",
    "teams/desk.yaml": "code_tools: [look]\npager: 7\n",
    "teams/script.yaml": JSON.stringify({ members: { lead: [{ steps }] }, services: [] }),
    ...files,
  });
  symlinkSync(join(ROOT, "node_modules"), join(folder, "node_modules"));
  return folder;
}

test("a user's Worker runs with its own bindings, replays, and keeps its state through edits and a deploy", async () => {
  const cwd = project();
  const edit = (path, text) => writeFileSync(join(cwd, path), text);
  const look = ["run", "teams/desk.yaml", "Look."];
  const first = await runInProcess(look, { cwd });
  expect(first.stdout, first.stderr).toBe("[scripted] first a 45 3 none\n");

  await runInProcess(["record", "--out", "case"], { cwd });
  expect(await runInProcess(["replay", "case"], { cwd })).toMatchObject({ code: 0 });

  edit("teams/typo.yaml", "pager: 7\npagre: 7\n");
  const typo = await runInProcess(["apply", "teams/typo.yaml"], { cwd });
  expect(typo).toMatchObject({
    code: 2,
    stderr: 'teams/typo.yaml:2:1: pagre: Unknown key. Did you mean "pager"?\n',
  });

  edit("src/worker.ts", workerSource("second"));
  edit("migrations/10_more.sql", "INSERT INTO orders VALUES ('b');");
  edit("wrangler.toml", CONFIG.replace('binding = "DB"', '$&\ndatabase_id = "from-a-deploy"') + OWN_BINDINGS);
  // A process keeps the build that it first loaded, so from here on each command needs its own.
  expect(await runKumi(look, { cwd, env: { CLOUDFLARE_INCLUDE_PROCESS_ENV: "true" } })).toMatchObject({
    code: 0,
    stdout: "[scripted] second a,b 45 3 none\n",
  });
  const listed = await runKumi(["jobs", "--json"], { cwd });
  expect(listed.stderr).not.toContain("Building");
  expect(JSON.parse(listed.stdout)).toHaveLength(2);
});

describe("finding the Worker", () => {
  test("passes over a wrangler config that is not Kumi's", () => {
    const folder = folderWith({ "wrangler.toml": 'name = "site"', "team.yaml": "pager: 7" });
    expect(findWorker(join(folder, "team.yaml")).isBundled).toBe(true);
    expect(() => loadProject(folder)).toThrow("pager: Unknown key");
  });

  test("passes over another copy of Kumi itself", () => {
    const folder = folderWith({ "wrangler.toml": CONFIG, "bin/kumi.js": "", "bin/launcher.js": "" });
    expect(findWorker(join(folder, "examples", "a", "team.yaml")).isBundled).toBe(true);
  });

  test("leaves only unknown top-level keys to the server", () => {
    const folder = project({ "teams/bad.yaml": "pager: 7\nmembers: [{ name: a, rol: b }]" });
    expect(loadProject(join(folder, "teams/desk.yaml")).worker.folder).toBe(folder);
    expect(() => loadProject(join(folder, "teams/bad.yaml"))).toThrow("members[0].rol: Unknown key");
  });
});

test.each([
  [
    /\[\[durable_objects.bindings\]\]\nname = "WORKSPACE".*\n.*/,
    'name = "WORKSPACE" and class_name = "Workspace"',
  ],
  [', "Workspace"', 'new_sqlite_classes = ["Workspace"]'],
  [/migrations_dir.*/, "The migrations of DB lack 0001_tenants.sql"],
  [/\[\[d1_databases\]\]\n.*\n.*\n.*/, 'binding = "DB"'],
  [/\[\[queues.producers\]\]\n.*\n.*/, 'binding = "QUEUE" and queue = "shop"'],
  [/dead_letter_queue.*/, 'dead_letter_queue = "shop-dead-letters"'],
  [/crons = .*/, "no schedule will fire"],
  ['"nodejs_compat", ', 'Add "nodejs_compat"'],
  ["[vars", "Wrangler cannot read"],
])("a config without %s is refused with the fix", async (removed, fix) => {
  const folder = project({ "wrangler.toml": CONFIG.replace(removed, "") });
  await expect(readWorkerConfig(findWorker(join(folder, "team.yaml")))).rejects.toThrow(fix);
});
