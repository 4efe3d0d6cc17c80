import { existsSync } from "node:fs";
import { Kumi, type TeamClient } from "../client/index.ts";
import { messageOf } from "../util/errors.ts";
import { CliError, EXIT } from "./errors.ts";
import type { LocalServer, ServerOptions } from "./local/server.ts";
import { DEFAULT_STATE, LOCAL_TENANT, StateFolder } from "./local/state.ts";
import { readVars, withoutModel } from "./local/vars.ts";
import { warn } from "./output.ts";
import { DEFAULT_TEAM_FILE, loadProject, type Project, teamNameFor, usesProvider } from "./project.ts";
import { loadScript } from "./script/load.ts";

/** The flags that every command takes. */
export interface Globals {
  url?: string;
  key?: string;
  adminToken?: string;
  tenant?: string;
  team?: string;
  state?: string;
  var?: string[];
  json?: boolean;
}

export interface Connection {
  /** Acts for one tenant. */
  kumi(): Kumi;
  admin(): Kumi;
  url: string;
  /** Whether it is a local server that this command, or another in this folder, started. */
  isLocal: boolean;
  /** Whether the scripted model is known to be answering. */
  scripted: boolean;
  /** Which command started a temporary server, which stops when that command ends. Null for one that keeps running. */
  endsWith: "this" | "another" | null;
  /** Starts the runners that a team needs. Present only if this command started the server. */
  ensureRunners?: LocalServer["ensureRunners"];
}

type Credentials = Pick<Globals, "key" | "adminToken" | "tenant">;

function connectTo(url: string, { key, adminToken, tenant }: Credentials, scripted = false): Connection {
  const client = (token: string | undefined, advice: string, actingAs?: string): Kumi => {
    if (!token?.trim()) throw new CliError(advice, EXIT.connection);
    if (/[^!-~]/.test(token.trim())) throw new CliError("The key has a stray character. Copy it again.");
    return new Kumi({ url, key: token.trim(), tenant: actingAs });
  };
  const needsAdmin = "This needs the admin token. Set KUMI_ADMIN_TOKEN, or pass --admin-token.";
  const needsKey = "This needs a key. Set KUMI_API_KEY, or pass --key.";
  return {
    url,
    scripted,
    isLocal: false,
    endsWith: null,
    kumi: () => (tenant ? client(adminToken, needsAdmin, tenant) : client(key, needsKey)),
    admin: () => client(adminToken, needsAdmin),
  };
}

export function isHttpUrl(text: string): boolean {
  return /^https?:\/\//i.test(text) && URL.canParse(text);
}

/** The server that --url names, or else the local one that is running on the state folder. */
async function findServer(globals: Globals): Promise<Connection | undefined> {
  const { url } = globals;
  if (url && !isHttpUrl(url)) {
    throw new CliError(`"${url}" is not a URL. Write it as https://host or http://127.0.0.1:8787.`);
  }
  const state = new StateFolder(globals.state ?? DEFAULT_STATE);
  const local = await state.runningServer();
  if (!local || (url && new URL(url).origin !== local.url)) return url ? connectTo(url, globals) : undefined;
  const credentials = { key: state.read().api_key, adminToken: local.admin_token, ...globals };
  return {
    ...connectTo(local.url, credentials, local.scripted),
    isLocal: true,
    endsWith: local.temporary ? "another" : null,
  };
}

/** Finds a server without starting one, for commands that only make sense while a server keeps running. */
export async function connect(globals: Globals): Promise<Connection> {
  const found = await findServer(globals);
  if (found) return found;
  const advice = "No server is running here. Start one with `kumi dev`, or name one with --url or KUMI_URL.";
  throw new CliError(advice, EXIT.connection);
}

/** Refuses to open a job on another command's temporary server, which could stop while the job runs. */
export function refuseTemporaryServer({ endsWith }: Connection): void {
  if (endsWith !== "another") return;
  const advice = "Another kumi command is running here. Wait for it, or start `kumi dev` for both to share.";
  throw new CliError(advice, EXIT.connection);
}

type Work<T> = (connection: Connection) => Promise<T>;

/** Starts a local server, and stops it after `work`. */
export async function withOwnServer<T>(
  options: ServerOptions,
  work: (connection: Connection, server: LocalServer) => Promise<T>,
  tenant?: string,
): Promise<T> {
  // Miniflare takes half a second to load, which other commands should not pay.
  const { startLocalServer } = await import("./local/server.ts");
  const own = await startLocalServer(options);
  const connection = connectTo(own.url, { ...own, tenant }, own.scripted);
  // The local runners serve only the local tenant.
  const ensureRunners = !tenant || tenant === LOCAL_TENANT ? own.ensureRunners : undefined;
  try {
    return await work({ ...connection, isLocal: true, endsWith: "this", ensureRunners }, own);
  } finally {
    await own.stop();
  }
}

/** How to start a local server for a project. With --script, the scripted model replaces every other. */
export function localOptions(flags: Globals & { script?: string }, project?: Project): ServerOptions {
  const vars = readVars(flags.var ?? []);
  const hasProvider = project !== undefined && usesProvider(project.config);
  const common = { state: flags.state ?? DEFAULT_STATE, port: 0, worker: project?.worker };
  return flags.script === undefined
    ? { ...common, vars, script: project?.script, hasProvider }
    : { ...common, vars: withoutModel(vars), script: flags.script, offline: hasProvider };
}

/**
 * The project in the current folder, whose script and providers a server needs for the jobs that it runs or resumes.
 * A fault is only a warning, since the command did not name these files.
 */
function projectHere(): Project | undefined {
  if (!existsSync(DEFAULT_TEAM_FILE)) return undefined;
  try {
    const project = loadProject(DEFAULT_TEAM_FILE);
    loadScript(project.script);
    return project;
  } catch (error) {
    warn([`The local server starts without ${DEFAULT_TEAM_FILE} and its script. ${messageOf(error)}`]);
    return undefined;
  }
}

/** Uses the configured or running server, or else starts a local one for the length of `work`. */
export async function withServer<T>(globals: Globals, work: Work<T>, project?: Project): Promise<T> {
  const found = await findServer(globals);
  if (found) return work(found);
  return withOwnServer(localOptions(globals, project ?? projectHere()), work, globals.tenant);
}

/** How many teams the advice to choose one lists. */
const TEAMS_NAMED = 20;

/** The team that --team names, else the one in ./team.yaml, else the tenant's only one. */
export async function chooseTeam(connection: Connection, { team }: Globals): Promise<TeamClient> {
  const kumi = connection.kumi();
  if (team) return kumi.team(team);
  if (existsSync(DEFAULT_TEAM_FILE)) return kumi.team(teamNameFor(DEFAULT_TEAM_FILE));
  const names = (await kumi.teams.list({ limit: TEAMS_NAMED })).data.map(({ name }) => name);
  const [only, another] = names;
  if (only === undefined) throw new CliError("There is no team yet. Create one with `kumi apply team.yaml`.");
  if (another !== undefined) throw new CliError(`Choose a team with --team: ${names.join(", ")}.`);
  return kumi.team(only);
}

/** The chosen team, on a server that keeps running. */
export async function runningTeam(flags: Globals): Promise<TeamClient> {
  return chooseTeam(await connect(flags), flags);
}
