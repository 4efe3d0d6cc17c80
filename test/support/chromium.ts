// Says where Chromium is. Run as a program, it fails unless that Chromium starts.
import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

/** The headless shell comes first, because it draws no window around a page and so costs much less. */
const NAMES = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"];
const ON_MACOS = ["Chromium", "Google Chrome"].map((app) => `/Applications/${app}.app/Contents/MacOS/${app}`);

/** The path in CHROMIUM, else an installed browser's, else that of Playwright's own download. */
export async function findChromium(): Promise<string> {
  const folders = (process.env.PATH ?? "").split(delimiter);
  const onPath = NAMES.flatMap((name) => folders.map((folder) => join(folder, name)));
  const found = process.env.CHROMIUM ?? [...onPath, ...ON_MACOS].find(existsSync);
  return found ?? (await import("playwright-core")).chromium.executablePath();
}

if (import.meta.main) execFileSync(await findChromium(), ["--version"]);
