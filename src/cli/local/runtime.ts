import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import {
  convertV4MiniflareOptions,
  getDefaultDevRegistryPath,
  Miniflare,
  Response as RuntimeResponse,
  type V4FetchHandler,
} from "miniflare";
import { MINUTE } from "../../util/limits.ts";
import { filesUnder } from "../files.ts";
import { bindsOtherWorkers, LOCAL_WORKER_NAME } from "./bindings.ts";
import { type Build, ENTRY } from "./build.ts";
import type { Handler } from "./listen.ts";
import { migrate } from "./migrate.ts";
import { explainStartFailure } from "./start-failure.ts";
import type { Vars } from "./vars.ts";
import { type WatchOptions, watch } from "./watchdog.ts";
import { cpuSeconds, trackWorkerd, type Workerd } from "./workerd.ts";

export interface RuntimeOptions {
  build: Build;
  storage: string;
  port: number;
  vars: Vars;
  /** Answers every request that the Worker makes, in place of the network. */
  outside?: Handler;
  /** False: the Cron Trigger never fires. */
  cron?: boolean;
  watchdog?: WatchOptions;
  log(line: string): void;
  warn(line: string): void;
}

export interface Runtime {
  url: string;
  stop(): Promise<void>;
}

type Module = { type: "ESModule" | "CompiledWasm" | "Data" | "Text"; path: string };

const MODULE_TYPES: [RegExp, Module["type"]][] = [
  [/\.m?js$/, "ESModule"],
  [/\.wasm$/, "CompiledWasm"],
  [/\.bin$/, "Data"],
  [/\.(txt|html|sql)$/, "Text"],
];

/** The modules of a bundle, with the entry point first, as workerd needs. */
function modulesIn(folder: string): Module[] {
  const others = filesUnder(folder).filter(({ path }) => path !== ENTRY);
  return [join(folder, ENTRY), ...others.map(({ source }) => source)].flatMap((path) => {
    const type = MODULE_TYPES.find(([ending]) => ending.test(path))?.[1];
    return type ? [{ type, path }] : [];
  });
}

/** Adapts a handler to Miniflare, which has Request and Response classes of its own. */
function bridge(handler: Handler): V4FetchHandler {
  return async (theirs) => {
    const body = await theirs.arrayBuffer();
    const init = { method: theirs.method, headers: [...theirs.headers], body: body.byteLength ? body : null };
    const response = await handler(new Request(theirs.url, init), theirs.signal);
    return new RuntimeResponse(response.body, { status: response.status, headers: [...response.headers] });
  };
}

function createMiniflare({ build, storage, port, vars, outside, log }: RuntimeOptions): Miniflare {
  const { modulesRules: _, ...worker } = build.worker;
  // Other Workers are found where `wrangler dev` lists them. A server that is off the network finds none.
  const registry = outside ? resolve(storage, "registry") : getDefaultDevRegistryPath();
  return new Miniflare(
    convertV4MiniflareOptions({
      ...worker,
      name: LOCAL_WORKER_NAME,
      modulesRoot: build.bundleFolder,
      modules: modulesIn(build.bundleFolder),
      bindings: { ...build.vars, ...vars },
      outboundService: outside && bridge(outside),
      host: "127.0.0.1",
      port,
      cf: false,
      logRequests: false,
      resourcePersistencePath: resolve(storage),
      unsafeDevRegistryPath: bindsOtherWorkers(worker) ? registry : undefined,
      unsafeRegisterWorker: false,
      unsafeTriggerHandlers: true,
      unsafeLocalExplorer: false,
      handleStructuredLogs: ({ message }) => log(message),
    }),
  );
}

async function request(url: string, signal: AbortSignal): Promise<void> {
  await (await fetch(url, { signal })).arrayBuffer();
}

/** Fires the Cron Trigger each minute, which local workerd does not. The next tick makes up for one that fails. */
async function fireCron(url: string, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) {
    const due = (Math.floor(Date.now() / MINUTE) + 1) * MINUTE;
    await sleep(due - Date.now(), undefined, { signal }).catch(() => {});
    request(`${url}/cdn-cgi/local/scheduled?time=${due}`, signal).catch(() => {});
  }
}

/** Migrates D1, then runs the Worker in workerd with its cron and a watchdog. */
export async function startRuntime(options: RuntimeOptions): Promise<Runtime> {
  const workerd: Workerd = {};
  const stopping = new AbortController();
  let miniflare: Miniflare | undefined;
  const stop = async (): Promise<void> => {
    stopping.abort();
    await miniflare?.dispose();
  };
  try {
    await migrate(options.build, resolve(options.storage));
    miniflare = trackWorkerd(workerd, () => createMiniflare(options));
    const url = (await miniflare.ready).origin;
    const watched = {
      probe: () => request(`${url}/health`, stopping.signal),
      cpuSeconds: () => cpuSeconds(workerd.process?.pid ?? Number.NaN),
      restart(seconds: number) {
        options.warn(`The runtime spun for ${seconds} s without answering, so it is restarting.`);
        // Miniflare starts another on the same port, and the objects' alarms resume the work.
        workerd.process?.kill("SIGKILL");
      },
    };
    void watch(watched, stopping.signal, options.watchdog);
    if (options.cron !== false) void fireCron(url, stopping.signal);
    return { url, stop };
  } catch (error) {
    await stop().catch(() => {});
    throw explainStartFailure(error);
  }
}
