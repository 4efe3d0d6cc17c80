import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { extname, join, resolve } from "node:path";
import { Kumi, listAll } from "../../client/index.ts";
import { poolsOf, type RunnerSettings } from "../../records/team-file/runner.ts";
import { CliError, EXIT } from "../errors.ts";

const MAIN = join(import.meta.dirname, "..", `main${extname(import.meta.filename)}`);
const KEY_NAME = "local runner";
/** How much of the end of a runner's stderr is kept, to say why it did not start. */
const KEPT_CHARACTERS = 2000;

export interface LocalRunnerOptions {
  url: string;
  /** A key that may manage keys. */
  key: string;
  /** The local server's state folder, which also keeps the working copies. */
  state: string;
}

/**
 * The runners of a local server, one for each pool that its teams name. Each is a process of its own, since the
 * sandbox runtime takes over a process's current folder. It ends when this one does.
 */
export class LocalRunners {
  readonly #options: LocalRunnerOptions;
  readonly #started = new Map<string, Promise<void>>();
  readonly #children: ChildProcess[] = [];
  #key: Promise<string> | null = null;

  constructor(options: LocalRunnerOptions) {
    this.#options = options;
  }

  /** Resolves once each pool that the team names has a runner online. Safe to repeat. */
  async ensure(config: RunnerSettings): Promise<void> {
    for (const pool of poolsOf(config)) {
      const started = this.#started.get(pool) ?? this.#start(pool);
      this.#started.set(pool, started);
      await started;
    }
  }

  /** Ends the runners at once, with whatever they are running. */
  async stop(): Promise<void> {
    const living = this.#children.filter((child) => child.connected);
    await Promise.all(
      living.map((child) => {
        child.disconnect();
        return once(child, "exit");
      }),
    );
  }

  async #start(pool: string): Promise<void> {
    const { url, state } = this.#options;
    this.#key ??= this.#makeKey();
    const directory = resolve(state, "runners", pool);
    const child = fork(MAIN, ["runner", "--json", "--url", url, "--pool", pool, "--dir", directory], {
      env: { ...process.env, KUMI_API_KEY: await this.#key },
      execArgv: [],
      stdio: ["ignore", "pipe", "pipe", "ipc"],
      // Ctrl-C is for this process, which then ends the runner.
      detached: true,
    });
    this.#children.push(child);
    const { promise: online, resolve: succeed, reject } = Promise.withResolvers<void>();
    let said = "";
    child.stderr?.on("data", (chunk) => {
      said = (said + chunk).slice(-KEPT_CHARACTERS);
    });
    child.stdout?.on("data", (line) => String(line).includes('"status":"online"') && succeed());
    child.on("error", reject).on("close", () => {
      reject(
        new CliError(`The team needs a runner, and none could be started.\n${said.trim()}`, EXIT.failed),
      );
    });
    await online;
  }

  /** Makes the runners' key, and deletes those of earlier starts, since a key cannot be read back. */
  async #makeKey(): Promise<string> {
    const kumi = new Kumi(this.#options);
    const earlier = (await listAll(kumi.keys.list)).filter(
      ({ kind, name }) => kind === "runner" && name === KEY_NAME,
    );
    for (const { id } of earlier) await kumi.keys.delete(id);
    return (await kumi.keys.create({ name: KEY_NAME, kind: "runner" })).key;
  }
}
