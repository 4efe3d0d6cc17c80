import type { Env } from "../../../platform/env.ts";
import { GIT_COMMANDS } from "../../../records/shell.ts";
import { messageOf } from "../../../util/errors.ts";
import { resolvePath } from "../../../util/paths.ts";
import { Filesystem } from "../../filesystem.ts";
import { Arguments, fatal } from "../arguments.ts";
import type { Run } from "../executions.ts";
import type { GitCommand, GitContext, GitOutput } from "./command.ts";
import { checkout, reset, restore, switchBranch } from "./commands/checkout.ts";
import { clone } from "./commands/clone.ts";
import { diff, log, revParse, show } from "./commands/history.ts";
import { merge } from "./commands/merge.ts";
import { push } from "./commands/push.ts";
import { branch, tag } from "./commands/refs.ts";
import { fetch, pull, remote } from "./commands/remotes.ts";
import { config, init } from "./commands/setup.ts";
import { add, commit, mv, rm } from "./commands/staging.ts";
import { stash } from "./commands/stash.ts";
import { lsFiles, status } from "./commands/status.ts";
import type { GitLine } from "./line.ts";
import { Repository } from "./repository.ts";
import { GitTransport } from "./transport.ts";

const FATAL = 128;

const COMMANDS: Record<(typeof GIT_COMMANDS)[number], GitCommand> = {
  add,
  branch,
  checkout,
  clone,
  commit,
  config,
  diff,
  fetch,
  init,
  log,
  "ls-files": lsFiles,
  merge,
  mv,
  pull,
  push,
  remote,
  reset,
  restore,
  "rev-parse": revParse,
  rm,
  show,
  stash,
  status,
  switch: switchBranch,
  tag,
};

/** These print what was asked for, which `--quiet` does not silence. */
const QUERIES = ["log", "rev-parse", "show"];

interface GitResult {
  stdout: string | Uint8Array;
  stderr: string;
  exitCode: number;
}

/** Runs one `git …` command. Whatever goes wrong is its output, as with any command. */
export async function runGit(
  env: Env,
  { line, ...call }: { line: GitLine; words: string[]; cwd: string },
  run: Run,
): Promise<GitResult> {
  const fs = new Filesystem(run.fs.tree, run.fs.guard.forGit());
  const transport = new GitTransport(env, line.remotes, {
    guard: fs.guard,
    signal: run.signal,
    lock: run.limiters.git,
  });
  try {
    const { cwd, settings, words } = readGlobalOptions(call.words, call.cwd);
    fs.guard.checkCommand(["git", ...words]);
    const name = GIT_COMMANDS.find((candidate) => candidate === words[0]);
    if (words[0] === "--version") return { stdout: "git version kumi\n", stderr: "", exitCode: 0 };
    const lack = words[0] ? `This git has no command ${words[0]}.` : "git needs a command.";
    if (!name) throw fatal(`${lack} It has: ${GIT_COMMANDS.join(", ")}.`);
    const command = COMMANDS[name];
    const args = new Arguments("git", words.slice(1), `${command.options} -q|--quiet --no-color`);
    const isTrialPush = line.rehearsal !== undefined && name === "push";
    const isTransfer = command.usesNetwork && !isTrialPush;
    if (line.rehearsal && isTransfer && fs.guard.access.needs_approval) {
      line.rehearsal.withheld.add(name);
      throw fatal("This waits for the approval.");
    }

    const start = (): Promise<GitOutput> => {
      const context = {
        ...line,
        fs,
        memberFs: run.fs,
        cwd: fs.stat(cwd).path,
        transport,
        settings,
        diffs: run.diffs,
      };
      const repo = Repository.around(fs, context.cwd);
      // A push is pinned from refs alone, so that a runner can push a repository of any size.
      if (!isTrialPush && name !== "clone") repo?.checkSize();
      return command.run(args, withRepository(context, repo));
    };
    const inTurn = (): Promise<GitOutput> => run.limiters.git.use(start, run.signal);
    const output = await (isTransfer ? run.limiters.transfers.use(inTurn, run) : inTurn());
    if (output instanceof Uint8Array) return { stdout: output, stderr: "", exitCode: 0 };
    const { text, exitCode } = typeof output === "string" ? { text: output, exitCode: 0 } : output;
    const isQuiet = args.has("-q") && exitCode === 0 && !QUERIES.includes(name);
    return { stdout: isQuiet ? "" : text, stderr: "", exitCode };
  } catch (error) {
    return { stdout: "", stderr: `fatal: ${transport.redact(messageOf(error))}\n`, exitCode: FATAL };
  }
}

function readGlobalOptions(
  line: string[],
  start: string,
): Pick<GitContext, "cwd" | "settings"> & { words: string[] } {
  const words = [...line];
  const settings = new Map<string, string>();
  let cwd = start;
  while (["-C", "-c", "--no-pager"].includes(words[0] ?? "")) {
    const option = words.shift();
    if (option === "-C") cwd = resolvePath(cwd, words.shift() ?? "");
    if (option !== "-c") continue;
    const [name = "", ...value] = (words.shift() ?? "").split("=");
    settings.set(name, value.join("="));
  }
  return { cwd, settings, words };
}

function withRepository(context: Omit<GitContext, "repo">, repo: Repository | null): GitContext {
  return {
    ...context,
    get repo(): Repository {
      if (repo) return repo;
      throw fatal(
        `/${context.cwd} is not a git repository. Each bash call starts at /, so cd into one first.`,
      );
    },
  };
}
