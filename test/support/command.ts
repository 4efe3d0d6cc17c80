// Runs the `kumi` command inside the test's own process, which saves loading it, and Miniflare, each time.
// For signals, or for a command that keeps running, use `spawnKumi` from server.ts.
import { Readable } from "node:stream";
import { vi } from "vitest";
import { runCommand } from "../../src/cli/program.ts";
import { Semaphore } from "../../src/util/semaphore.ts";
import { type CommandOptions, cleanEnvironment, scratchFolder } from "./server.ts";

/** A process has one current folder and one stdout, so commands take turns. */
const turns = new Semaphore(1);

// Each command with a throwaway state folder adds an exit handler.
process.setMaxListeners(0);

export function runInProcess(
  args: string[],
  { cwd = scratchFolder(), env, input = "" }: CommandOptions = {},
) {
  return turns.use(async () => {
    const before = { cwd: process.cwd(), env: process.env };
    const output = { stdout: "", stderr: "" };
    const spies = [
      vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from([Buffer.from(input)])),
      ...(["stdout", "stderr"] as const).map((name) =>
        vi.spyOn(process[name], "write").mockImplementation((text) => {
          output[name] += text;
          return true;
        }),
      ),
    ];
    process.chdir(cwd);
    process.env = { ...cleanEnvironment(), ...env };
    try {
      await runCommand(args);
      return { code: process.exitCode ?? 0, ...output };
    } finally {
      process.exitCode = undefined;
      process.env = before.env;
      process.chdir(before.cwd);
      for (const spy of spies) spy.mockRestore();
    }
  });
}
