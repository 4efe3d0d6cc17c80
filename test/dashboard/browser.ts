import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, type BrowserContextOptions, chromium } from "playwright-core";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];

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
 * This flag replaces Playwright's own, so it repeats the features of that one that use the network.
 */
const UNWANTED_FEATURES = [
  "WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI",
  "AimEnabled,MediaRouter,NetworkTimeServiceQuerying,OptimizationHints,PreconnectToSearch,Translate",
];

export function launchBrowser() {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  const executablePath = process.env.CHROMIUM ?? onPath;
  if (!executablePath) throw new Error("Install Chromium, or set CHROMIUM to the path of Chrome.");
  return chromium.launch({
    executablePath,
    args: [...OFFLINE, `--disable-features=${UNWANTED_FEATURES.join()}`],
  });
}

/** A tab with storage of its own, which notes each request and whatever a console would show in red. */
export async function openTab(browser: Browser, url: string, options: BrowserContextOptions = {}) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 860 }, ...options });
  // Several tabs and a server share the cores.
  context.setDefaultTimeout(60_000);
  const page = await context.newPage();
  const errors: string[] = [];
  const requested: string[] = [];
  // Chromium logs each breach of the content security policy as an error.
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("pageerror", (error) => errors.push(String(error.stack)));
  page.on("request", (request) => requested.push(request.url()));
  await page.goto(url);
  return {
    page,
    errors,
    requested,
    card: (name: string) => page.getByRole("region", { name, exact: true }),
    button: (name: string) => page.getByRole("button", { name, exact: true }),
    view: (name: string) => page.getByRole("navigation").getByRole("link", { name }).click(),
  };
}
