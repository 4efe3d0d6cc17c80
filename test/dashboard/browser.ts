import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { PACE } from "../../src/dashboard/limits.ts";
import { findChromium } from "../support/chromium.ts";
import { folderWith, until } from "../support/server.ts";

/** Without these, Chromium calls Google as it starts. */
const OFFLINE = [
  "--disable-gpu",
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/**
 * Even headless, each window draws its address bar as web pages, which costs more than the dashboard does.
 * Chromium also keeps one spare renderer, and starts it anew whenever a tab with other storage navigates.
 * This flag replaces Playwright's own, so it repeats the features of that one that use the network.
 */
const UNWANTED_FEATURES = [
  "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess",
  "AimEnabled,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate",
];

/** The one operation that a drag allows, as the DevTools protocol numbers it. */
const COPY = 1;

export async function launchBrowser() {
  return chromium.launch({
    executablePath: await findChromium(),
    args: [...OFFLINE, `--disable-features=${UNWANTED_FEATURES.join()}`],
  });
}

/** A blank tab with storage of its own. Its zone is neither UTC nor that of any schedule in a test. */
export async function newPage(browser: Browser) {
  const context = await browser.newContext({ timezoneId: "America/Chicago", locale: "en-US" });
  // Several tabs and a server share the cores.
  context.setDefaultTimeout(60_000);
  // The clock runs as usual, but a test can move it on to skip a wait.
  await context.clock.install();
  return context.newPage();
}

export async function openTab(browser: Browser, url: string) {
  const tab = watch(await newPage(browser));
  await tab.page.goto(url);
  return tab;
}

/** A page with its helpers. From now on, each request is noted, and whatever a console would show in red. */
export function watch(page: Page) {
  const errors: string[] = [];
  const requested: string[] = [];
  const unanswered = new Set();
  // Chromium logs each breach of the content security policy as an error.
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(String(error.stack)));
  page.on("request", (request) => {
    requested.push(request.url());
    unanswered.add(request);
  });
  page.on("response", (response) => unanswered.delete(response.request()));
  page.on("requestfailed", (request) => unanswered.delete(request));
  // A request that a reload cuts short may never be reported as failed.
  page.on("domcontentloaded", () => unanswered.clear());
  const isQuiet = () => unanswered.size === 0;
  return {
    page,
    errors,
    requested,
    /** Whether every request has had its answer. */
    isQuiet,
    card: (name: string) => page.getByRole("region", { name, exact: true }),
    button: (name: string) => page.getByRole("button", { name, exact: true }),
    view: (name: string) =>
      page
        .getByRole("navigation")
        .getByRole("link", { name: new RegExp(`^${name} ?\\d*$`) })
        .click(),
    /** Waits until the page has its event stream. */
    live: () => page.getByRole("status").filter({ hasText: "live" }).waitFor(),
    /** Says yes to every question that the page asks from now on. */
    agree: () => page.on("dialog", (dialog) => dialog.accept()),
    /** Moves the page's clock on until `locator` is there, for what the page polls. */
    async polled(locator) {
      await until(async () => {
        // A jump during a request would make that look slow, and the page would then poll less often.
        if (isQuiet()) await page.clock.fastForward(PACE.pollMs);
        return (await locator.count()) > 0;
      }, `${locator} to appear`);
    },
  };
}

/** Waits until one of the elements has the text. If none does, the error says what the page shows instead. */
export async function shows(locator, text) {
  try {
    await locator.filter({ hasText: text }).first().waitFor();
  } catch (cause) {
    throw new Error(`The page shows: ${JSON.stringify(await locator.page().innerText("main"))}`, { cause });
  }
}

/** Loses the reply to the first POST whose URL matches, after the server has acted on it. */
export async function loseReply(page, url) {
  let isLost = false;
  await page.route(url, async (route) => {
    if (isLost || route.request().method() !== "POST") return route.continue();
    isLost = true;
    await route.fetch();
    // The client does not try again by itself after an answer like this, so the person has to.
    await route.fulfill({ status: 408, body: "" });
  });
}

/** Drags real files, given as texts by path, onto an element. A path's first folder is dragged as a whole. */
export async function drop(locator, texts) {
  const folder = folderWith(texts);
  const files = readdirSync(folder).map((name) => join(folder, name));
  const { x, y } = await locator.boundingBox();
  const drag = { x: x + 5, y: y + 5, data: { items: [], files, dragOperationsMask: COPY } };
  const devtools = await locator.page().context().newCDPSession(locator.page());
  for (const type of ["dragEnter", "dragOver", "drop"])
    await devtools.send("Input.dispatchDragEvent", { type, ...drag });
  await devtools.detach();
}

/** The bytes that a click on this button downloads. */
export async function downloaded(button) {
  const [download] = await Promise.all([button.page().waitForEvent("download"), button.click()]);
  return readFileSync(await download.path());
}
