import { Buffer } from "node:buffer";
import type { Command, ExecResult } from "just-bash/browser";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { joinPath, relativeTo, resolvePath } from "../../../util/paths.ts";
import { plural } from "../../../util/text.ts";
import { asBuffer } from "../../bytes.ts";
import type { Filesystem } from "../../filesystem.ts";
import type { Script } from "../code/modules.ts";
import { type Run, runOfCommand } from "../executions.ts";

const USAGE = "usage: js FILE [ARGUMENT...], js -e CODE, js - (code on stdin), or js --test [PATH...]\n";
/** The files that Node's own runner looks for. */
const TEST_FILE = /((^|\/)test\/.*|(^|[/._-])test|(^|\/)test-[^/]*)\.[cm]?[jt]s$/;

type StartScript = (script: Script, args: string[]) => Promise<ExecResult>;

/** The shell's `js`, with the options of `node` that a model reaches for. */
export function jsCommand(loader: WorkerLoader, run: Run): Command {
  return {
    name: "js",
    async execute([first = "-", ...rest], context): Promise<ExecResult> {
      const { runScript } = await import("../code/run-script.ts");
      const cwd = resolvePath("", context.cwd);
      const stdin = new Uint8Array(Buffer.from(String(context.stdin), "latin1"));
      const start: StartScript = async (script, args) => {
        const { exit_code, ...output } = await runScript(
          loader,
          { ...script, cwd, args, stdin },
          runOfCommand(run, context.signal),
        );
        return { ...output, exitCode: exit_code };
      };
      const inline = (source: string): Script => ({ path: joinPath(cwd, "[eval]"), source });

      if (first === "--test") return runTests(run, findTests(run.fs, cwd, rest), start);
      if (first === "-e" && rest[0] !== undefined) return start(inline(rest[0]), rest.slice(1));
      if (first === "-" && stdin.length > 0) return start(inline(asBuffer(stdin).toString()), rest);
      if (first.startsWith("-")) return { stdout: "", stderr: USAGE, exitCode: 2 };
      return start(scriptAt(run.fs, resolvePath(cwd, first)), rest);
    },
  };
}

function scriptAt(fs: Filesystem, path: string): Script {
  return { path, source: asBuffer(fs.read(path)).toString() };
}

/** A file that is named is run whatever its name. A directory is searched. */
function findTests(fs: Filesystem, cwd: string, operands: string[]): string[] {
  const found = (operands.length > 0 ? operands : ["."]).flatMap((operand) => {
    const top = fs.stat(resolvePath(cwd, operand));
    if (top.kind === "file") return [top.path];
    const files = fs.descendants(top.path).filter(({ kind }) => kind === "file");
    const isOwn = (path: string): boolean => !relativeTo(top.path, path).includes("node_modules/");
    return files.map(({ path }) => path).filter((path) => TEST_FILE.test(path) && isOwn(path));
  });
  return [...new Set(found)];
}

/** Each file gets an isolate of its own. Finding none is a failure, so that it cannot pass for a green run. */
async function runTests({ fs, signal }: Run, paths: string[], start: StartScript): Promise<ExecResult> {
  if (paths.length === 0) return { stdout: "", stderr: "js: there are no test files here.\n", exitCode: 1 };
  const failed = [];
  let stdout = "";
  for (const path of paths) {
    const result = await start(scriptAt(fs, path), []);
    if (result.exitCode !== 0) failed.push(path);
    stdout += `# ${path}\n${result.stdout}${result.stderr}`;
    // The shell itself reports a stop or the output limit.
    if (signal.aborted || stdout.length > RUN_LIMITS.stringBytes) return { stdout, stderr: "", exitCode: 1 };
  }
  const verdict = failed.length === 0 ? "All passed." : `Failed: ${failed.join(", ")}`;
  stdout += `Ran ${plural(paths.length, "test file")}. ${verdict}\n`;
  return { stdout, stderr: "", exitCode: failed.length === 0 ? 0 : 1 };
}
