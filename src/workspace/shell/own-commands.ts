import type { Command, ExecResult } from "just-bash/browser";
import type { Env } from "../../platform/env.ts";
import { resolvePath } from "../../records/paths.ts";
import type { ShellRequest } from "../../records/workspace.ts";
import { asBuffer } from "../bytes.ts";
import type { Printed, Run } from "../runs.ts";

/** The commands that Kumi adds to the shell. Each loads its code when it is first run. */
export function ownCommands(env: Env, request: ShellRequest, run: Run): Command[] {
  return env.LOADER ? [js(env.LOADER, run)] : [];
}

function js(loader: WorkerLoader, run: Run): Command {
  return {
    name: "js",
    async execute([file, ...args], { cwd, signal }): Promise<ExecResult> {
      if (!file || file.startsWith("-"))
        return { stdout: "", stderr: "usage: js FILE [ARGUMENT...]\n", exitCode: 2 };
      const path = resolvePath(cwd, file);
      const invocation = {
        path,
        source: asBuffer(run.fs.read(path)).toString(),
        cwd: resolvePath("", cwd),
        args,
      };
      const { runScript } = await import("../code/run-script.ts");
      // The command's own signal also aborts when `timeout` expires.
      return resultOf(await runScript(loader, invocation, { ...run, signal: signal ?? run.signal }));
    },
  };
}

function resultOf({ exit_code, stdout, stderr }: Printed): ExecResult {
  return { stdout, stderr, exitCode: exit_code };
}
