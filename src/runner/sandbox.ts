import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { isInside, type Machine, outermost } from "./machine.ts";

const SHARED_BY_DEFAULT = ["/tmp/claude", "/private/tmp/claude"];

/** The paths that one command gets, besides the machine's programs. */
export interface Mounts {
  writable: string[];
  readable: string[];
}

/** Turns a shell line into one that runs it confined. The line finds the runner's proxy in HTTP_PROXY. */
export interface Sandbox {
  readonly isReal: boolean;
  /** Whether each command has a /tmp of its own. */
  readonly hasPrivateTmp: boolean;
  wrap(line: string, mounts: Mounts): Promise<string>;
  /** Call once for each wrapped line, when it has ended. */
  release(): void;
  close(): Promise<void>;
}

export interface SandboxOptions {
  directory: string;
  machine: Machine;
  proxyPort: number;
  /** Further paths that every command may read. */
  readable: string[];
}

export class SandboxUnavailable extends Error {
  constructor(cause: string) {
    const install =
      process.platform === "linux"
        ? "Install bubblewrap, socat, ripgrep and `which` (on Debian or Ubuntu: apt-get install bubblewrap socat ripgrep), and allow unprivileged user namespaces."
        : "It needs Linux, or macOS with ripgrep. On Windows, use WSL 2.";
    super(
      `The sandbox does not work here: ${cause.trim()}\n${install} On a machine that is itself disposable, \`kumi runner --no-sandbox\` runs without one.`,
    );
  }
}

/** For a machine that is itself the sandbox. Commands can then read and reach whatever the runner can. */
export function noSandbox({ proxyPort }: Pick<SandboxOptions, "proxyPort">): Sandbox {
  return {
    isReal: false,
    hasPrivateTmp: false,
    wrap: async (line) => `HTTP_PROXY=http://127.0.0.1:${proxyPort}; ${line}`,
    release() {},
    async close() {},
  };
}

/**
 * Anthropic's sandbox runtime: bubblewrap on Linux, Seatbelt on macOS. It is one object for the whole process,
 * and this changes the process's current folder, so a process holds one sandbox and does nothing else.
 */
export async function openSandbox({
  directory,
  machine,
  proxyPort,
  readable,
}: SandboxOptions): Promise<Sandbox> {
  const { SandboxManager: manager } = await import("@anthropic-ai/sandbox-runtime");
  if (!["linux", "darwin"].includes(process.platform))
    throw new SandboxUnavailable(`this is ${process.platform}.`);
  const { errors } = manager.checkDependencies();
  if (errors.length > 0) throw new SandboxUnavailable(errors.join(", "));
  const [hidden, toolchains] = [machine.hiddenPaths(directory), machine.toolchainPaths()];

  // The runtime searches the current folder before each command, and puts placeholder files in it.
  const empty = join(directory, "empty");
  mkdirSync(empty, { recursive: true });
  process.chdir(empty);
  await withoutSignalHandlers(() =>
    manager.initialize({
      network: { allowedDomains: [], deniedDomains: [], httpProxyPort: proxyPort, socksProxyPort: proxyPort },
      filesystem: { denyRead: hidden, allowWrite: [], denyWrite: [] },
    }),
  );
  const helpers = join(
    dirname(fileURLToPath(import.meta.resolve("@anthropic-ai/sandbox-runtime"))),
    "../vendor",
  );
  const needed = [...toolchains, ...readable, helpers, manager.getLinuxHttpSocketPath() ?? []].flat();
  const shown = outermost(needed.filter((path) => hidden.some((folder) => isInside(path, folder))));

  const sandbox: Sandbox = {
    isReal: true,
    // On Linux a hidden folder is an empty one in memory, which can be written.
    hasPrivateTmp: process.platform === "linux",
    wrap: (line, mounts) =>
      manager.wrapWithSandbox(line, "bash", {
        filesystem: {
          denyRead: hidden,
          allowRead: [...shown, ...mounts.readable, ...mounts.writable],
          allowWrite: mounts.writable,
          // The runtime would otherwise share this folder of the machine's between all commands.
          denyWrite: SHARED_BY_DEFAULT.filter((path) => existsSync(path)),
          allowGitConfig: true,
        },
      }),
    release: () => manager.cleanupAfterCommand(),
    close: () => manager.reset(),
  };
  await checkWorks(sandbox, machine);
  return sandbox;
}

/** The runtime shuts itself down on these signals, but a runner goes on until its commands have ended. */
async function withoutSignalHandlers(work: () => Promise<void>): Promise<void> {
  const before = (["SIGINT", "SIGTERM"] as const).map(
    (signal) => [signal, process.listeners(signal)] as const,
  );
  await work();
  for (const [signal, kept] of before) {
    for (const listener of process.listeners(signal))
      if (!kept.includes(listener)) process.off(signal, listener);
  }
}

async function checkWorks(sandbox: Sandbox, machine: Machine): Promise<void> {
  const line = await sandbox.wrap("true", { writable: [], readable: [] });
  const { status, stderr } = spawnSync("bash", ["-c", line], {
    env: machine.environment(),
    stdio: ["ignore", "ignore", "pipe"],
  });
  sandbox.release();
  if (status === 0) return;
  await sandbox.close();
  throw new SandboxUnavailable(String(stderr));
}
