// A fake of the platform's container API, which runs its commands here and so starts the real runner.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { ROOT } from "../../src/cli/package.ts";
import { KUMI_FROM_CONTAINER } from "../../src/records/containers.ts";
import { scratchFolder } from "../support/server.ts";

/** A runner that has only just been started has not run setsid yet, so it may have no group of its own. */
function killWithGroup(pid) {
  process.kill(pid, "SIGKILL");
  try {
    process.kill(-pid, "SIGKILL");
  } catch (error) {
    if (error.code !== "ESRCH") throw error;
  }
}

/** Its /opt/kumi and /etc are in a scratch folder. An install only links the packages that are here already. */
export function fakeContainer(kumiUrl) {
  const disk = scratchFolder();
  const [home, pidFile] = [join(disk, "home"), join(disk, "home", "pid")];
  const local = (text) =>
    text
      .replaceAll("/opt/kumi", home)
      .replace(/\/etc\/[\w/-]+\//g, `${disk}/`)
      .replace(KUMI_FROM_CONTAINER, kumiUrl);
  const fake = {
    running: false,
    starts: [],
    intercepted: [],
    hasSnapshot: false,
    start(options) {
      fake.starts.push(options);
      fake.running = Boolean(options.image) || fake.hasSnapshot;
      fake.intercepted = [];
      mkdirSync(home);
      symlinkSync(join(ROOT, "node_modules"), join(home, "node_modules"));
      writeFileSync(join(disk, "cloudflare-containers-ca.crt"), "");
    },
    killRunner() {
      if (existsSync(pidFile)) killWithGroup(Number(readFileSync(pidFile, "utf8")));
      rmSync(pidFile, { force: true });
    },
    async destroy() {
      fake.running = false;
      fake.killRunner();
      rmSync(home, { recursive: true, force: true, maxRetries: 5 });
    },
    async snapshotContainer() {
      fake.hasSnapshot = true;
      return { id: "snapshot" };
    },
    setInactivityTimeout: async () => {},
    interceptAllOutboundHttp: async () => void fake.intercepted.push("http"),
    interceptOutboundHttps: async () => void fake.intercepted.push("https"),
    async exec(command, { env = {}, stdin = null } = {}) {
      if (!fake.running) {
        await fake.destroy();
        throw new Error("The container is not running.");
      }
      const [program, ...args] = command.at(-1).startsWith("apt-get") ? ["true"] : command.map(local);
      const variables = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, local(value)]));
      const child = spawn(program, args, { cwd: disk, env: { PATH: process.env.PATH, ...variables } });
      const ended = Promise.all([once(child, "exit"), buffer(child.stderr)]);
      child.stdin.on("error", () => {}).end(stdin ? await buffer(stdin) : undefined);
      return { output: () => ended.then(([[exitCode], stderr]) => ({ exitCode, stderr })) };
    },
  };
  onTestFinished(fake.destroy);
  return fake;
}
