import type { ScriptSettings } from "../../../records/script.ts";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { messageOf } from "../../../util/errors.ts";
import type { Printed, Run } from "../executions.ts";
import { ScriptHost, ScriptOutput, whenAborted } from "./host.ts";
import { ISOLATE_SOURCE } from "./isolate.generated.ts";
import { ENDINGS, gatherProgram, type Program, type Script } from "./modules.ts";

/** Late enough for Node's modules to be on by default. The loader refuses a flag that says so again. */
const COMPATIBILITY_DATE = "2026-08-15";

/** Node's modules that only compute, and so work here as they do anywhere. */
const NODE_MODULES = `assert assert/strict async_hooks buffer crypto events os perf_hooks querystring
  stream stream/promises string_decoder util zlib`.split(/\s+/);

export type ScriptCall = Script & Pick<ScriptSettings, "cwd" | "args" | "stdin">;

interface ScriptWorker extends Rpc.WorkerEntrypointBranded {
  run(host: ScriptHost, settings: ScriptSettings): Promise<number>;
}

/** Runs a module in an isolate of its own, which has no network, no bindings and no variables. */
export async function runScript(loader: WorkerLoader, script: ScriptCall, run: Run): Promise<Printed> {
  const output = new ScriptOutput();
  const finished = new AbortController();
  const ended = AbortSignal.any([run.signal, output.full, finished.signal]);
  let exitCode: unknown;
  try {
    const host = new ScriptHost(run.fs, output, ended);
    const start = (): Promise<unknown> => {
      const program = gatherProgram(run.fs, script);
      const { source: _source, ...call } = script;
      const settings = { ...call, needsMirror: program.needsMirror, outputLimit: RUN_LIMITS.stringBytes };
      return Promise.race([load(loader, program).run(host, settings), whenAborted(ended)]);
    };
    const { scripts, backgroundScripts } = run.limiters;
    const inTurn = (): Promise<unknown> => scripts.use(start, run);
    exitCode = await (run.isBackground ? backgroundScripts.use(inTurn, run) : inTurn());
  } catch (error) {
    output.print("stderr", `${messageOf(error)}\n`);
  } finally {
    finished.abort();
  }
  const exit_code = Number.isInteger(exitCode) && !output.full.aborted ? Number(exitCode) : 1;
  return { exit_code, stdout: output.stdout, stderr: output.stderr };
}

function load(loader: WorkerLoader, program: Program): Fetcher<ScriptWorker> {
  const worker = loader.load({
    compatibilityDate: COMPATIBILITY_DATE,
    mainModule: "main.js",
    modules: modulesOf(program),
    globalOutbound: null,
    limits: { cpuMs: RUN_LIMITS.scriptCpuMs },
  });
  return worker.getEntrypoint<ScriptWorker>();
}

function modulesOf({ modules, packages }: Program): Record<string, { js: string }> {
  const paths = [...modules.keys()];
  const builtins = NODE_MODULES.filter(
    (name) => packages.includes(name) || packages.includes(`node:${name}`),
  );
  const quoted = JSON.stringify;
  const index = [
    ...paths.map((_, n) => `import file${n} from "./file-${n}.js";`),
    ...builtins.map((name, n) => `import builtin${n} from "node:${name}";`),
    `export const paths = ${quoted(paths)};`,
    `export const endings = ${quoted(ENDINGS)};`,
    `export const files = [${paths.map((_, n) => `file${n}`)}];`,
    `export const builtins = { ${builtins.map((name, n) => `${quoted(name)}: builtin${n}`)} };`,
  ];
  return {
    "main.js": { js: ISOLATE_SOURCE },
    "program.js": { js: index.join("\n") },
    ...Object.fromEntries([...modules.values()].map((js, n) => [`file-${n}.js`, { js }])),
  };
}
