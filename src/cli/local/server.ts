import { createWriteStream } from "node:fs";
import { Kumi, KumiError } from "../../client/index.ts";
import type { RunnerSettings } from "../../records/team-file/runner.ts";
import { CliError, EXIT, systemCode } from "../errors.ts";
import { messagesApi } from "../model/api.ts";
import { tell } from "../output.ts";
import { loadScript } from "../script/load.ts";
import { scriptResponder } from "../script/responder.ts";
import { Services } from "../script/services.ts";
import { findWorker, type WorkerProject } from "../worker/find.ts";
import { loadBuild } from "./build.ts";
import { type Handler, listen } from "./listen.ts";
import { LocalRunners } from "./runner.ts";
import { startRuntime } from "./runtime.ts";
import { LOCAL_TENANT, StateFolder, whenFree } from "./state.ts";
import { hasModel, type Vars } from "./vars.ts";
import type { WatchOptions } from "./watchdog.ts";

export interface ServerOptions {
  state: string;
  /** Default: the one that `findWorker` gives for the current folder. */
  worker?: WorkerProject;
  /** 0 is any free port. */
  port: number;
  vars: Vars;
  /** What the scripted model follows. It answers only if there is no other model. */
  script?: string;
  /** The team uses a model of its own `providers`, so it needs no key in `vars`. */
  hasProvider?: boolean;
  /** Answers every request that the Worker makes, in place of the network and of the scripted model. */
  outside?: Handler;
  /** False: the Cron Trigger never fires. */
  cron?: boolean;
  /** Keeps the team off the network even if the script lists no services. */
  offline?: boolean;
  /** Set by `kumi dev`. Any other server stops when its command is done. */
  lasting?: boolean;
  watchdog?: WatchOptions;
  /** Gets the Worker's log, which also goes to a file in the state folder. */
  onLog?(line: string): void;
}

export interface LocalServer {
  url: string;
  adminToken: string;
  /** The local tenant's key. */
  key: string;
  scripted: boolean;
  /** What the script's services were asked. */
  requests: string[];
  /** Starts a runner on this machine for each pool that a team of the local tenant names. Safe to repeat. */
  ensureRunners(config: RunnerSettings): Promise<void>;
  stop(): Promise<void>;
}

type Cleanups = (() => unknown)[];

/** The model and the network that a server's Worker gets. */
interface World {
  vars: Vars;
  outside?: Handler;
  requests: string[];
}

async function refuseTakenPort(port: number): Promise<void> {
  const probe = await whenFree(() =>
    listen(() => Response.error(), port).catch((error) => {
      if (["EADDRINUSE", "EACCES"].includes(systemCode(error) ?? "")) return null;
      throw error;
    }),
  );
  if (!probe) {
    throw new CliError(`Port ${port} is in use or reserved. Pass another with --port.`, EXIT.connection);
  }
  await probe.close();
}

async function startScriptedModel({ script, offline }: ServerOptions, cleanUp: Cleanups): Promise<World> {
  const listed = loadScript(script).services;
  const responder = scriptResponder(() => loadScript(script));
  const answer: Handler = (request, signal) => messagesApi(request, responder, signal);
  const model = await listen(answer);
  cleanUp.push(model.close);
  const vars = { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: "scripted-model" };
  if (!listed && !offline) return { vars, requests: [] };
  const services = new Services(listed ?? []);
  // Off the network, the scripted model also stands in for a team's providers, which may have no key.
  const outside: Handler = (request, signal) => {
    if (!request.headers.has("anthropic-version")) return services.answer(request);
    request.headers.set("authorization", `Bearer ${vars.ANTHROPIC_API_KEY}`);
    return answer(request, signal);
  };
  return { vars, outside, requests: services.requests };
}

/** Returns the local tenant's key. The tenant and the key are made again if somebody deleted them. */
async function ensureLocalTenant(
  url: string,
  adminToken: string,
  known: string | undefined,
): Promise<string> {
  const admin = new Kumi({ url, key: adminToken });
  const { api_key } = await admin.tenants.save(LOCAL_TENANT);
  if (api_key) return api_key;
  if (known && (await isAccepted(url, known))) return known;
  return (await admin.asTenant(LOCAL_TENANT).keys.create({ name: "local", scopes: ["manage"] })).key;
}

async function isAccepted(url: string, key: string): Promise<boolean> {
  try {
    await new Kumi({ url, key }).me();
    return true;
  } catch (error) {
    if (error instanceof KumiError && error.code === "unauthorized") return false;
    throw error;
  }
}

async function start(options: ServerOptions, cleanUp: Cleanups): Promise<Omit<LocalServer, "stop">> {
  await refuseTakenPort(options.port);
  const state = new StateFolder(options.state);
  cleanUp.push(await state.claim());
  const { outside } = options;
  const scripted = !(hasModel(options.vars) || options.hasProvider || outside);
  const world: World = scripted
    ? await startScriptedModel(options, cleanUp)
    : { vars: {}, outside, requests: [] };
  const build = await loadBuild(() => tell("Building the Worker."), options.worker ?? findWorker());

  const settings = state.read();
  const adminToken = options.vars.ADMIN_TOKEN ?? settings.admin_token;
  const defaults = { ALLOW_PRIVATE_URLS: "true", ADMIN_TOKEN: adminToken, SECRETS_KEY: settings.secrets_key };
  const logFile = createWriteStream(state.log);
  cleanUp.push(() => logFile.end());
  const runtime = await startRuntime({
    build,
    storage: state.storage,
    port: options.port,
    vars: { ...defaults, ...options.vars, ...world.vars },
    outside: world.outside,
    cron: options.cron,
    watchdog: options.watchdog,
    warn: tell,
    log(line) {
      if (logFile.writable) logFile.write(`${line}\n`);
      options.onLog?.(line);
    },
  });
  cleanUp.push(runtime.stop);

  const { url } = runtime;
  const key = await ensureLocalTenant(url, adminToken, settings.api_key);
  state.update({
    api_key: key,
    server: { url, admin_token: adminToken, scripted, temporary: !options.lasting },
  });
  const runners = new LocalRunners({ url, key, state: state.path });
  cleanUp.push(() => runners.stop());
  const ensureRunners = (config: RunnerSettings): Promise<void> => runners.ensure(config);
  return { url, adminToken, key, scripted, requests: world.requests, ensureRunners };
}

/** Runs the Worker on this machine, with a tenant named `local`. */
export async function startLocalServer(options: ServerOptions): Promise<LocalServer> {
  const cleanUp: Cleanups = [];
  const stop = async (): Promise<void> => {
    for (const step of cleanUp.splice(0).reverse()) await step();
  };
  try {
    return { ...(await start(options, cleanUp)), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
