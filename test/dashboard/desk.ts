// Importing this gives a test file one server and one browser. Each test has its own tenant and tab, so
// tests can run at once: most of their time goes on waiting for the page.
import type { Browser, Page } from "playwright-core";
import { afterAll, test as base, beforeAll } from "vitest";
import { Kumi } from "../../src/client/index.ts";
import { brain, call, startServer, type TestServer, until } from "../support/server.ts";
import { launchBrowser, newPage, watch } from "./browser.ts";

export let server: TestServer;
let browser: Browser;
/** Tabs are used again, because opening one costs Chromium more than most tests do. */
const idlePages: Page[] = [];

beforeAll(async () => {
  [server, browser] = await Promise.all([startServer(), launchBrowser()]);
});
afterAll(() => Promise.all([browser?.close(), server?.stop()]));

export const ASK_BEFORE_WRITING = { rules: [{ tool: "write_file", behavior: "ask" }] };

export const write = (path) => call("write_file", { path, content: "a" });

/** A tenant of its own, with a team whose members follow these scripts. */
async function createDesk(thinkers = {}, config = {}) {
  const tenant = `t-${crypto.randomUUID().slice(0, 8)}`;
  const { api_key: key } = await server.admin.tenants.save(tenant);
  const kumi = new Kumi({ url: server.url, key });
  const team = kumi.team("desk");
  const members = Object.entries(thinkers).map(([name, think]) => ({
    name,
    instructions: brain(think).mark,
  }));
  await team.apply({ members, ...config });
  return { tenant, key, kumi, team };
}

/** Brings a tab back to the sign-in page, with nothing stored and the true time. */
async function reset({ page, isQuiet }) {
  await page.unrouteAll({ behavior: "ignoreErrors" });
  for (const other of page.context().pages()) if (other !== page) await other.close();
  await page.mouse.move(0, 0);
  const hasSignedOut = await page.evaluate(() => {
    const signOut = document.querySelector(".settings button");
    signOut?.click();
    localStorage.clear();
    sessionStorage.clear();
    document.documentElement.dataset.theme = "system";
    return signOut !== null;
  });
  // The sign-in page keeps what was typed and its last error, so that one is loaded afresh.
  if (!hasSignedOut) await page.reload();
  // A late answer must not count among the next test's errors.
  await until(isQuiet);
  await page.clock.setSystemTime(Date.now());
  page.removeAllListeners();
}

export const test = base.extend({
  /** Opens the dashboard at a fragment, in a tab that is this test's alone until it ends. */
  visit: async ({ task }, use) => {
    const page = idlePages.pop() ?? (await newPage(browser));
    const tab = watch(page);
    await use(async (fragment = "", { width = 1280, colorScheme = "light" } = {}) => {
      await page.setViewportSize({ width, height: 740 });
      await page.emulateMedia({ colorScheme });
      await page.goto(`${server.url}/#${fragment}`);
      return tab;
    });
    // A test that failed may have left its tab in any state.
    if (task.result?.state === "fail") return page.context().close();
    if (page.url() !== "about:blank") await reset(tab);
    idlePages.push(page);
  },
  /** A desk, and `open`, which visits it signed in. */
  newDesk: async ({ visit }, use) => {
    await use(async (thinkers?, config?) => {
      const desk = await createDesk(thinkers, config);
      return { ...desk, open: (place = "", screen?) => visit(`key=${desk.key}&${place}`, screen) };
    });
  },
});
