// Runs before each test file. Files take turns in one workerd, and each starts with empty storage and new stand-ins.
import { applyD1Migrations, reset } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, expect, vi } from "vitest";
import { forgetServices, script, takeFaults, unmarked } from "./model.ts";

await reset();
vi.unstubAllGlobals();
forgetServices();
takeFaults();
Object.assign(unmarked, { think: script(), turns: [] });
await applyD1Migrations(env.DB, env.MIGRATIONS);

afterEach(() => {
  expect(takeFaults()).toEqual([]);
});
