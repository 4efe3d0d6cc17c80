import { createHash } from "node:crypto";
import { availableParallelism, homedir } from "node:os";
import { join, resolve } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import { tryLock } from "../../../bin/lock.js";
import { type Kumi, listAll } from "../../client/index.ts";
import { Name } from "../../records/ids.ts";
import { RUNNER_LIMITS } from "../../records/runners.ts";
import { DEFAULT_POOL, NO_RUNNER } from "../../records/team-file/runner.ts";
import { DEFAULT_DISK_LIMITS } from "../../runner/copies.ts";
import { Refused } from "../../runner/kumi-api.ts";
import type { Runner } from "../../runner/runner.ts";
import { SandboxUnavailable } from "../../runner/sandbox.ts";
import { MB } from "../../util/limits.ts";
import { plural } from "../../util/text.ts";
import { isHttpUrl } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { printable, show, table, tell } from "../output.ts";
import { asTenant, type Shown } from "./act.ts";
import { amount, countUpTo, examples, flagsOf, repeated } from "./define.ts";

const GB = 1024 * MB;

interface RunnerFlags {
  pool: string;
  dir?: string;
  jobs: number;
  sandbox: boolean;
  allowRead?: string[];
  maxDisk: number;
}

function poolName(text: string): string {
  const { data } = Name.safeParse(text);
  if (data !== undefined && data !== NO_RUNNER) return data;
  throw new InvalidArgumentError(`Use letters, digits, _ or -, and not the name ${NO_RUNNER}.`);
}

/** One for each server, key and pool, so that runners of different tenants never share a folder. */
function defaultDirectory(...names: string[]): string {
  const id = createHash("sha256").update(names.join("\n")).digest("hex").slice(0, 12);
  return join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "kumi", "runners", id);
}

/** The first signal lets the commands that are running finish. The second ends them. */
function drainOnSignal(runner: Runner): void {
  let isDraining = false;
  for (const signal of ["SIGINT", "SIGTERM"] as const) {
    process.removeAllListeners(signal).on(signal, () => {
      if (isDraining) process.exit(EXIT.interrupted);
      isDraining = true;
      if (runner.running > 0)
        tell(`Finishing ${plural(runner.running, "run")}. Press Ctrl-C to stop at once.`);
      runner.drain();
    });
  }
}

async function serve(_own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<RunnerFlags>(command);
  const [url, key, pool] = [flags.url ?? "", flags.key?.trim() ?? "", flags.pool];
  if (!isHttpUrl(url)) {
    throw new CliError("Name the server with --url or KUMI_URL, as https://host or http://127.0.0.1:8787.");
  }
  if (!/^[!-~]+$/.test(key)) {
    throw new CliError(
      "Give a runner's key with KUMI_API_KEY or --key. Make one with `kumi key create NAME --runner`.",
    );
  }
  const directory = resolve(flags.dir ?? defaultDirectory(url, key, pool));
  const unlock = await tryLock(`runner ${directory}`);
  if (!unlock) throw new CliError(`Another runner is using ${directory}. Give this one its own with --dir.`);
  const how = flags.sandbox ? "each in a sandbox" : "with NO sandbox";
  try {
    const { Runner } = await import("../../runner/runner.ts");
    const runner = await Runner.open({
      url,
      key,
      pool,
      directory,
      jobs: flags.jobs,
      sandbox: flags.sandbox,
      readable: (flags.allowRead ?? []).map((path) => resolve(path)),
      disk: { ...DEFAULT_DISK_LIMITS, maxBytes: flags.maxDisk * GB },
      onOnline: (id) =>
        show(
          flags,
          { id, pool, status: "online" },
          `Serving the pool ${pool}: ${plural(flags.jobs, "command")} at once, ${how}.`,
        ),
      log: (line) => tell(printable(line)),
    });
    drainOnSignal(runner);
    await runner.serve();
  } catch (error) {
    if (error instanceof Refused)
      throw new CliError(`Kumi refuses this runner. ${error.message}`, EXIT.connection);
    throw error instanceof SandboxUnavailable ? new CliError(error.message, EXIT.failed) : error;
  } finally {
    unlock();
  }
}

async function list(kumi: Kumi): Promise<Shown> {
  const runners = await listAll(kumi.runners.list);
  const rows = runners.map(({ id, pool, status, sandbox, running, jobs }) => [
    id,
    pool,
    status,
    sandbox ? "yes" : "no",
    `${running} of ${jobs}`,
  ]);
  return [runners, table(["ID", "POOL", "STATUS", "SANDBOX", "RUNNING"], rows, "No runner has connected.")];
}

export function addRunnerCommands(program: Command): void {
  program
    .command("runner")
    .description("Run teams' commands on this machine, each in a sandbox, until stopped")
    .option("--pool <name>", "the pool that team files name with `runner`", poolName, DEFAULT_POOL)
    .option("--dir <folder>", "where working copies are kept (default: under ~/.cache/kumi/runners)")
    .option(
      "--jobs <number>",
      "commands at once",
      countUpTo(RUNNER_LIMITS.openRuns),
      Math.max(4, availableParallelism()),
    )
    .option("--allow-read <path>", "a further path that commands may read; repeat for more", repeated)
    .option(
      "--max-disk <GB>",
      "remove idle working copies beyond this",
      amount,
      DEFAULT_DISK_LIMITS.maxBytes / GB,
    )
    .option("--no-sandbox", "give commands all the rights of this process")
    .addHelpText(
      "after",
      examples("kumi key create laptop --runner", "kumi runner --url https://kumi.example.com --key kumi_…"),
    )
    .action(serve);
  program.command("runners").description("List a tenant's runners").action(asTenant(list));
}
