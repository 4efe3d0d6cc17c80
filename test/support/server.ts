// A real local server, for *.node.test.ts files and bench/ scripts. No test runner is imported.
//
//   const server = await startServer();            // afterAll(() => server.stop())
//   const lead = brain(script("Hello."));
//   const team = server.kumi.team("demo");
//   await team.apply({ members: [{ name: "lead", instructions: lead.mark }] });
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { TOOL_VARIABLES } from "../../bin/launcher.js";
import { listen } from "../../src/cli/local/listen.ts";
import { messagesApi } from "../../src/cli/model/api.ts";
import { ROOT } from "../../src/cli/package.ts";
import { Kumi } from "../../src/client/index.ts";
import { brainsResponder, takeFaults, until } from "./model-brains.ts";

export { brain, call, gate, SUMMARY, script, sleep, takeFaults, unmarked, until } from "./model-brains.ts";
export { listen };

export const ADMIN_TOKEN = "test-admin-token-0123456789abcdef";

/** The first start of a run builds the Worker, while other tests share the cores. */
const START_TIMEOUT_MS = 110_000;

const folders: string[] = [];
const running = new Set<ChildProcess>();

// Vitest ends its workers with SIGTERM, which by itself runs no exit handler.
process.once("SIGTERM", () => process.exit());
process.on("exit", () => {
  for (const child of running) killGroup(child);
  for (const folder of folders) rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
});

export function scratchFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "kumi-test-"));
  folders.push(folder);
  return folder;
}

export function folderWith(files: Record<string, string | Uint8Array>): string {
  const folder = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
  }
  return folder;
}

function killGroup(child: ChildProcess): void {
  if (running.has(child) && child.pid) process.kill(-child.pid, "SIGKILL");
}

/**
 * The environment without the developer's own servers, keys and colours. Extra certificates go too: no test uses
 * TLS, and Node and workerd would each parse them at every start.
 */
export function cleanEnvironment() {
  const isOwnSetting = (name: string) => /^(KUMI|ANTHROPIC|CLOUDFLARE|FORCE_COLOR|NODE_EXTRA_CA)/.test(name);
  const kept = Object.entries(process.env).filter(([name]) => !isOwnSetting(name));
  return { ...Object.fromEntries(kept), ...TOOL_VARIABLES };
}

export interface CommandOptions {
  /** Default: an empty folder, so that no .dev.vars is read. */
  cwd?: string;
  env?: Record<string, string>;
  input?: string;
}

/** Starts the `kumi` command in a process group of its own. */
export function spawnKumi(args: string[], { cwd = scratchFolder(), env, input = "" }: CommandOptions = {}) {
  const child = spawn(process.execPath, [join(ROOT, "bin", "kumi.js"), ...args], {
    cwd,
    env: { ...cleanEnvironment(), ...env },
    detached: true,
    // The command exits when this channel closes, so a test run that is killed leaves no server.
    stdio: ["pipe", "pipe", "pipe", "ipc"],
  });
  running.add(child);
  child.once("exit", () => running.delete(child));
  child.stdin.on("error", () => {}).end(input);
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  const ended = once(child, "close").then(([code]) => ({ code, ...output }));
  const kill = () => {
    killGroup(child);
    return ended;
  };
  return { child, output, ended, kill };
}

/** Runs the command to its end in a process of its own. `runInProcess` in command.ts costs much less. */
export function runKumi(args: string[], options?: CommandOptions) {
  return spawnKumi(args, options).ended;
}

export interface ServerOptions extends CommandOptions {
  vars?: Record<string, string>;
  /** The arguments of `kumi dev`. Default: `--empty`. */
  args?: string[];
  /** Leaves the model unset, so that the scripted one answers instead of the brains. */
  scripted?: boolean;
}

export async function startServer({ vars, args = ["--empty"], scripted, ...options }: ServerOptions = {}) {
  const cwd = options.cwd ?? scratchFolder();
  const model = await listen((request, signal) => messagesApi(request, brainsResponder, signal));
  const modelVars = scripted ? {} : { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: "not-a-key" };
  const flags = Object.entries({ ADMIN_TOKEN, ...modelVars, ...vars }).map(
    ([name, value]) => `--var=${name}:${value}`,
  );

  async function launch(port: string) {
    const command = spawnKumi(["dev", "--json", "--port", port, ...flags, ...args], { ...options, cwd });
    const announced = () => {
      const ending = command.child.exitCode ?? command.child.signalCode;
      if (ending !== null) throw new Error(`The server exited with ${ending}.`);
      return /^\{"url".*\n/.exec(command.output.stdout)?.[0];
    };
    const line = await until(announced, "the server to start", START_TIMEOUT_MS).catch((error) => {
      throw new Error(`${error.message}\n${command.output.stdout}${command.output.stderr}`);
    });
    const { url, key } = JSON.parse(line);
    return { command, url: String(url), key: String(key) };
  }

  let current = await launch("0");
  const { url, key } = current;
  return {
    url,
    /** The key of the tenant `local`, and a client with it. */
    key,
    kumi: new Kumi({ url, key }),
    admin: new Kumi({ url, key: ADMIN_TOKEN }),
    /** Its state is in .kumi here, so a command run in this folder finds the server. */
    cwd,
    command: () => current.command,
    log: () => current.command.output.stderr,
    /** SIGKILL for the server and every process that it started. */
    kill: () => current.command.kill(),
    /** Kills it if it is running, and starts it with the same state and port. */
    async restart() {
      await current.command.kill();
      current = await launch(new URL(url).port);
    },
    /** Throws if the model refused a request, or a brain threw. */
    async stop() {
      current.command.child.kill("SIGTERM");
      await current.command.ended;
      await model.close();
      const faults = takeFaults();
      if (faults.length > 0) throw new Error(faults.join("\n"));
    },
  };
}

export type TestServer = Awaited<ReturnType<typeof startServer>>;
