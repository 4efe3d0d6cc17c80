// Importing this gives a test file one server and one browser, and closes each test's tabs.
import type { Browser, BrowserContextOptions } from "playwright-core";
import { afterAll, afterEach, beforeAll } from "vitest";
import { Kumi } from "../../src/client/index.ts";
import { brain, startServer, type TestServer } from "../support/server.ts";
import { launchBrowser, openTab } from "./browser.ts";

export let server: TestServer;
export let browser: Browser;

beforeAll(async () => {
  [server, browser] = await Promise.all([startServer(), launchBrowser()]);
});
afterEach(() => Promise.all(browser.contexts().map((context) => context.close())));
afterAll(() => Promise.all([browser?.close(), server?.stop()]));

export const ASK_BEFORE_WRITING = { rules: [{ tool: "write_file", behavior: "ask" }] };

/** A tenant of its own, with a team whose members follow these scripts. */
export async function newDesk(thinkers = {}, config = {}) {
  const tenant = `t-${crypto.randomUUID().slice(0, 8)}`;
  const { api_key: key } = await server.admin.tenants.save(tenant);
  const kumi = new Kumi({ url: server.url, key });
  const team = kumi.team("desk");
  const members = Object.entries(thinkers).map(([name, think]) => ({
    name,
    instructions: brain(think).mark,
  }));
  await team.apply({ members, ...config });
  const open = (place = "", options?: BrowserContextOptions) =>
    openTab(browser, `${server.url}/#key=${key}&${place}`, options);
  return { key, kumi, team, open };
}

/** Waits until one of the elements has the text. */
export const shows = (locator, text) => locator.filter({ hasText: text }).first().waitFor();
