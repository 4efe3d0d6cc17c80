import { readFileSync, statSync, writeFileSync } from "node:fs";
import { afterAll, expect, test } from "vitest";
import { deploy } from "../../src/cli/deployment.ts";
import { listen, scratchFolder } from "../support/server.ts";

/** A Cloudflare account, as far as wrangler shows it. */
const account = {};

const worker = await listen(async ({ method, url, headers }) => {
  if (headers.get("authorization") !== `Bearer ${account.secrets.ADMIN_TOKEN}`)
    return new Response(null, { status: 401 });
  if (method === "GET") return Response.json({ data: account.tenants, next_cursor: null });
  account.tenants.push(url.split("/").at(-1));
  return Response.json({ api_key: "first-key" }, { status: 201 });
});
afterAll(() => worker.close());

function newAccount(fields = {}) {
  const blank = { secrets: null, resources: [], tenants: [], changes: [], failing: null };
  Object.assign(account, blank, { migration: "0001_tenants.sql" }, fields);
}

async function wrangler(args, { env } = {}) {
  const outcome = (ok, stdout = "", stderr = "") => ({ ok, stdout, stderr });
  const [command, action, name] = args;
  if (command === account.failing) return outcome(false, "", "Authentication error: account not found");
  if (action === "info") return outcome(account.resources.includes(`${command} ${name}`));
  if (action === "execute")
    return outcome(true, JSON.stringify([{ results: [{ name: account.migration }] }], null, 2));
  if (command === "secret") {
    if (!account.secrets) return outcome(false, "", 'Worker "kumi" not found.');
    const names = Object.keys(account.secrets).map((it) => ({ name: it }));
    return outcome(true, `A notice.\n${JSON.stringify(names, null, 2)}\n`);
  }
  account.changes.push(command === "deploy" ? command : args.slice(0, 3).join(" "));
  if (action === "create") account.resources.push(`${command} ${name}`);
  if (command === "deploy") {
    const added = args.includes("--secrets-file") ? JSON.parse(readFileSync(args.at(-1), "utf8")) : {};
    account.secrets = { ...account.secrets, ...added };
    const records = [
      { type: "wrangler-session" },
      { type: "deploy", targets: [worker.url, "schedule: * * * * *"] },
    ];
    writeFileSync(env.WRANGLER_OUTPUT_FILE_PATH, records.map((it) => `${JSON.stringify(it)}\n`).join(""));
  }
  return outcome(true);
}

const run = (options = {}) => deploy({ tenant: "main", state: scratchFolder(), ...options }, wrangler);

test("the first deploy makes everything, and the second only migrates and uploads", async () => {
  newAccount();
  const first = await run();
  expect(account.changes).toEqual([
    "d1 create kumi",
    "queues create kumi",
    "queues create kumi-dead-letters",
    "d1 migrations apply",
    "deploy",
  ]);
  expect(first).toMatchObject({ url: worker.url, api_key: "first-key" });
  expect(JSON.parse(readFileSync(first.secrets_file, "utf8"))).toEqual(account.secrets);
  expect(statSync(first.secrets_file).mode & 0o777).toBe(0o600);

  const secrets = { ...account.secrets };
  account.changes = [];
  expect(await run({ adminToken: secrets.ADMIN_TOKEN })).toEqual({
    url: worker.url,
    secrets_file: null,
    api_key: null,
  });
  expect(account).toMatchObject({ secrets, changes: ["d1 migrations apply", "deploy"], tenants: ["main"] });
});

test("only a missing secret is generated", async () => {
  newAccount({ secrets: { SECRETS_KEY: "the old key" } });
  await run();
  expect(account.secrets).toEqual({
    SECRETS_KEY: "the old key",
    ADMIN_TOKEN: expect.stringMatching(/^.{43}$/),
  });
});

test("nothing changes when the existing secrets cannot be listed", async () => {
  newAccount({ failing: "secret" });
  await expect(run()).rejects.toThrow("wrangler login");
  expect(account.changes).toEqual([]);
});

test("nothing is uploaded when D1 fails", async () => {
  newAccount({ failing: "d1" });
  await expect(run()).rejects.toThrow("wrangler d1 create kumi failed");
  expect(account.secrets).toBeNull();
});

test("nothing is uploaded over the database of a newer release", async () => {
  newAccount({ migration: "9999_later.sql" });
  await expect(run()).rejects.toThrow("9999_later.sql, which this release of Kumi lacks");
  expect(account.changes).not.toContain("deploy");
});
