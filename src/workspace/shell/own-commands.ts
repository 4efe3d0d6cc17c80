import type { Command, ExecResult } from "just-bash/browser";
import type { Env } from "../../platform/env.ts";
import { resolvePath } from "../../records/paths.ts";
import type { ShellRequest } from "../../records/workspace.ts";
import { asBuffer } from "../bytes.ts";
import type { Printed, Run } from "../runs.ts";

/** The commands that Kumi adds to the shell. Each loads its code when it is first run. */
export function ownCommands(env: Env, request: ShellRequest, run: Run): Command[] {
  return [git(env, request, run), ...(env.LOADER ? [js(env.LOADER, run)] : [])];
}

function git(env: Env, { remotes, author }: ShellRequest, run: Run): Command {
  return {
    name: "git",
    async execute(words, { cwd, signal }): Promise<ExecResult> {
      const { runGit } = await import("../git/git.ts");
      const call = { remotes, author, words, cwd: resolvePath("", cwd) };
      // One at a time: two commands would lose each other's index, and each may hold a pack in memory.
      const { stdout, ...rest } = await run.inTurn(() =>
        runGit(env, call, { ...run, signal: signal ?? run.signal }),
      );
      if (typeof stdout === "string") return { stdout, ...rest };
      return {
        stdout: asBuffer(stdout).toString("latin1"),
        stdoutKind: "bytes",
        stdoutEncoding: "binary",
        ...rest,
      };
    },
  };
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
