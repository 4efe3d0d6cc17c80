import { existsSync } from "node:fs";
import { posix } from "node:path";
import type { Command } from "commander";
import { type FileRecord, listAll, type TeamClient } from "../../client/index.ts";
import { plural } from "../../util/text.ts";
import { chooseTeam, withServer } from "../connection.ts";
import { CliError, EXIT } from "../errors.ts";
import { folderName, pathInside } from "../files.ts";
import { show, table } from "../output.ts";
import { etagOfFile, filesToUpload, saveResponse, transferEach, uploadFiles } from "../transfer.ts";
import { onTeam, type Shown } from "./act.ts";
import { examples, flagsOf } from "./define.ts";

/** Never downloaded: a member can write any path, and git runs the hooks that it finds in such a folder. */
const GIT_FOLDER = /(^|[/\\])\.git([/\\]|$)/i;

const THREAD_HELP = "a thread's own files, with `workspace: per_thread` (default: the team's)";

/** Which of a team's sets of files a command reads. */
interface Source {
  thread?: string;
  worktree?: string;
}

async function push(paths: string[], _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ to?: string; thread?: string }>(command);
  const files = filesToUpload(paths).map((file) => ({
    ...file,
    path: posix.join(flags.to ?? "", file.path),
  }));
  await withServer(flags, async (connection) =>
    uploadFiles(await chooseTeam(connection, flags), files, flags.thread),
  );
  show(flags, { files: files.map(({ path }) => path) }, `Uploaded ${plural(files.length, "file")}.`);
}

/** The files at or under these workspace paths, or all of them. */
async function select(
  team: TeamClient,
  paths: string[],
  { thread, worktree }: Source,
): Promise<FileRecord[]> {
  const all = await listAll((page) => team.files.list({ ...page, thread, worktree }));
  const chosen = paths.flatMap((path) => {
    const prefix = posix.join("/", path, "/");
    const found = all.filter((file) => `/${file.path}/`.startsWith(prefix));
    if (found.length > 0) return found;
    throw new CliError(`The workspace has no ${path}. See \`kumi files list\`.`, EXIT.failed);
  });
  return paths.length === 0 ? all : [...new Set(chosen)];
}

async function pull(paths: string[], _own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<Source & { to: string; force?: boolean }>(command);
  const { to, thread, worktree, force } = flags;
  await withServer(flags, async (connection) => {
    const team = await chooseTeam(connection, flags);
    const files = (await select(team, paths, flags)).filter(({ path }) => !GIT_FOLDER.test(path));
    const written: string[] = [];
    const kept: string[] = [];
    await transferEach(files, async ({ path, etag }) => {
      const target = pathInside(to, path);
      const isThere = existsSync(target);
      const isSame = isThere && (await etagOfFile(target)) === etag;
      if (isThere && !isSame && !force) return kept.push(path);
      if (!isSame) await saveResponse(await team.files.read(path, { thread, worktree }), target);
      return written.push(path);
    });
    const text = `Downloaded ${plural(written.length, "file")} to ${folderName(to)}.`;
    show(flags, { files: written.sort(), kept }, text);
    if (kept.length === 0) return;
    throw new CliError(
      `Your own ${kept.join(", ")} differed, and stayed. Pass --force to replace.`,
      EXIT.failed,
    );
  });
}

async function list(team: TeamClient, paths: string[], source: Source): Promise<Shown> {
  const files = await select(team, paths, source);
  const rows = files.map(({ path, size }) => [path, String(size)]);
  return [files, table(["PATH", "BYTES"], rows, "The workspace is empty.")];
}

export function addFileCommands(program: Command): void {
  const files = program
    .command("files")
    .description("Copy files to and from a team's workspace")
    .addHelpText(
      "after",
      examples(
        "kumi files push data/ --to data",
        "kumi files pull report.md",
        "kumi files list --thread ann",
      ),
    );
  files
    .command("push <paths...>")
    .description("Upload files, and the contents of folders")
    .option("--to <folder>", "a folder in the workspace (default: its root)")
    .option("--thread <key>", THREAD_HELP)
    .action(push);
  files
    .command("pull [paths...]")
    .description("Download these workspace paths, or everything")
    .option("--to <folder>", "a folder on this machine", ".")
    .option("--thread <key>", THREAD_HELP)
    .option("--worktree <name>", "read a worktree other than main")
    .option("--force", "replace local files that differ")
    .action(pull);
  files
    .command("list [paths...]")
    .description("List the workspace")
    .option("--thread <key>", THREAD_HELP)
    .option("--worktree <name>", "read a worktree other than main")
    .action(onTeam(list));
}
