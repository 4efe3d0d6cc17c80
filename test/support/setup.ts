// Runs before each test file. Files take turns in one workerd, and each starts with empty storage and no services.
import { applyD1Migrations, reset } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { afterEach, expect, vi } from "vitest";
import { forgetServices, takeFaults } from "./model.ts";

await reset();
vi.unstubAllGlobals();
forgetServices();
takeFaults();
await applyD1Migrations(env.DB, env.MIGRATIONS);

afterEach(() => {
  expect(takeFaults()).toEqual([]);
});
