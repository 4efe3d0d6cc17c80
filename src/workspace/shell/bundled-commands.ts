import type { Command, ExecResult } from "just-bash/browser";
import { resolvePath } from "../../records/paths.ts";
import { SHELL_COMMANDS } from "../../records/shell.ts";
import { strictUtf8 } from "../bytes.ts";
import type { Filesystem } from "../filesystem.ts";

interface Invocation {
  args: string[];
  cwd: string;
  fs: Filesystem;
  original(args: string[]): Promise<ExecResult>;
}

/** Where just-bash differs from the real command in a way that everyday lines run into. */
const CORRECTIONS: Record<string, (invocation: Invocation) => Promise<ExecResult>> = {
  mktemp,
  rm,
  sed,
  xargs,
};

/** just-bash's own commands, as commands of ours, so that each start of one can be checked. */
export function bundledCommands(fs: Filesystem): Command[] {
  return SHELL_COMMANDS.map((name) => ({
    name,
    async execute(args, { cwd, origCommand }): Promise<ExecResult> {
      if (!origCommand) throw new Error(`The interpreter has no ${name}.`);
      return CORRECTIONS[name]?.({ args, cwd, fs, original: origCommand }) ?? origCommand(args);
    },
  }));
}

/** A workspace starts with no /tmp. */
async function mktemp({ args, fs, original }: Invocation): Promise<ExecResult> {
  if (args.every((arg) => arg.startsWith("-"))) fs.makeDirectory("tmp", true);
  return original(args);
}

/** The original follows a link, and so cannot remove one that dangles or leads to a directory. */
async function rm({ args, cwd, fs, original }: Invocation): Promise<ExecResult> {
  const isOperand = (arg: string): boolean => !arg.startsWith("-");
  const links = args.filter((arg) => isOperand(arg) && fs.tree.get(resolvePath(cwd, arg))?.kind === "link");
  for (const link of new Set(links)) fs.remove(resolvePath(cwd, link), false);
  const rest = args.filter((arg) => !links.includes(arg));
  return links.length === 0 || rest.some(isOperand)
    ? original(rest)
    : { stdout: "", stderr: "", exitCode: 0 };
}

/** In place, the original would replace every byte of the file that is not UTF-8. */
async function sed({ args, cwd, fs, original }: Invocation): Promise<ExecResult> {
  const wouldBeSpoiled = (arg: string): boolean => {
    const path = resolvePath(cwd, arg);
    return fs.exists(path) && fs.stat(path).kind === "file" && strictUtf8(fs.read(path)) === null;
  };
  const spoiled = args.some((arg) => /^(-[nErsz]*i|--in-place)/.test(arg)) && args.find(wouldBeSpoiled);
  if (!spoiled) return original(args);
  const stderr = `sed: ${spoiled} is not UTF-8, so nothing was changed. Use edit_file, which keeps every other byte.\n`;
  return { stdout: "", stderr, exitCode: 1 };
}

/** The original takes `-n 1` and `-I {}`, but not `-n1` or `-I{}`. */
function xargs({ args, original }: Invocation): Promise<ExecResult> {
  const options: string[] = [];
  const rest = [...args];
  while (rest[0]?.startsWith("-")) {
    const option = rest.shift() ?? "";
    if (!/^-[nIPd]/.test(option)) options.push(option);
    else options.push(option.slice(0, 2), option.slice(2) || (rest.shift() ?? ""));
  }
  return original([...options, ...rest]);
}
