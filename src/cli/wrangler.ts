import { spawn } from "node:child_process";
import { once } from "node:events";
import { stripVTControlCharacters } from "node:util";
import { ROOT, WRANGLER_BIN, WRANGLER_CONFIG } from "./package.ts";

export interface WranglerOutcome {
  ok: boolean;
  stdout: string;
  stderr: string;
}

export interface WranglerOptions {
  /** Gives wrangler the terminal, for its progress and its login prompt. Nothing is then captured. */
  attached?: boolean;
  env?: Record<string, string>;
}

export type Wrangler = (args: string[], options?: WranglerOptions) => Promise<WranglerOutcome>;

/** Runs the wrangler that Kumi was tested with, on Kumi's wrangler.toml. */
export const runWrangler: Wrangler = async (args, { attached, env } = {}) => {
  const child = spawn(process.execPath, [WRANGLER_BIN, ...args, "--config", WRANGLER_CONFIG], {
    cwd: ROOT,
    env: { ...process.env, ...env },
    stdio: attached ? ["inherit", 2, 2] : ["ignore", "pipe", "pipe"],
  });
  const stop = (): void => void child.kill();
  process.once("exit", stop);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name]?.setEncoding("utf8").on("data", (text: string) => {
      output[name] += stripVTControlCharacters(text);
    });
  }
  const [code] = await once(child, "close");
  process.off("exit", stop);
  return { ok: code === 0, ...output };
};
