import { type Command, forEachChild, parse, type SyntaxNode } from "unbash";
import { nameOf } from "../util/paths.ts";

/**
 * Reads the commands out of a shell line without running it, so that permission rules can be asked about each.
 * What only expansion reveals, such as `$x -rf`, is caught by the interpreter as it runs. The interpreter's own
 * parser is not used, since it comes only with all 1.3 MB of the interpreter, which every object would have to load.
 */

type Words = string[];

/** Commands whose arguments are another command, each with those of its options that take a value. */
const WRAPPERS = new Map<string, string[]>([
  ["builtin", []],
  ["command", []],
  ["env", ["-u", "-C"]],
  ["exec", ["-a"]],
  ["nice", ["-n"]],
  ["nohup", []],
  ["sudo", ["-u", "-g"]],
  ["time", ["-f", "-o"]],
  ["timeout", ["-s", "-k", "--signal", "--kill-after"]],
  ["xargs", ["-a", "-d", "-E", "-I", "-L", "-n", "-P", "-s"]],
]);
const GIT_OPTIONS_WITH_VALUES = ["-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"];
const FIND_ACTIONS = ["-exec", "-execdir", "-ok", "-okdir"];
const SHELLS = ["bash", "sh"];
/** Levels of wrappers, substitutions, scripts and compound commands that are read. Each can cost a pass over the line. */
export const MAX_NESTING = 32;

/**
 * Each command of `line`, as its words without quotes, joined by single spaces. A git command with options before
 * its subcommand is given without them too, so that a rule on `git reset*` also holds for `git -C app reset`.
 */
export function commandsOf(line: string): string[] {
  const spellings = (wordsOf(line) ?? []).flatMap((words) => {
    const plain = withoutGitOptions(words);
    return plain.length < words.length ? [words, plain] : [words];
  });
  return spellings.map((words) => words.join(" "));
}

/** The `git push` commands of `line`, as they are written. */
export function pushesOf(line: string): string[] {
  const pushes = (wordsOf(line) ?? []).filter(
    (words) => words[0] === "git" && withoutGitOptions(words)[1] === "push",
  );
  return pushes.map((words) => words.join(" "));
}

export function hasPush(line: string): boolean {
  return pushesOf(line).length > 0;
}

/** Whether a line is nested too deeply to read. It then seems to hold no command, so it must not run. */
export function isTooNested(line: string): boolean {
  return wordsOf(line) === null;
}

function wordsOf(line: string): Words[] | null {
  const found: Words[] = [];
  const scripts = new Map([[line, 0]]);
  const visit = (node: SyntaxNode, depth: number): void => {
    checkNesting(depth);
    if (node.type === "Command" && node.name) {
      const args = node.args.map((arg) => (arg.type === "Word" ? arg.value : arg.text));
      for (const words of withWrapped([node.name.value, ...args], depth)) {
        found.push(words);
        const inner = scriptRunBy(words, node);
        if (inner && !scripts.has(inner)) scripts.set(inner, depth);
      }
    }
    const nests = node.type === "Statement" || node.type === "ParameterExpansion";
    forEachChild(node, (child) => visit(child, nests ? depth + 1 : depth));
  };
  try {
    for (const [script, depth] of scripts) visit(parse(script), depth);
    return found;
  } catch (error) {
    // The parser throws one too, when it runs out of stack.
    if (error instanceof RangeError) return null;
    throw error;
  }
}

function checkNesting(depth: number): void {
  if (depth > MAX_NESTING) throw new RangeError("The line is nested too deeply.");
}

/** A command without the directory of its name, and the commands that it wraps: `env -i rm x` is also `rm x`. */
function withWrapped([path, ...args]: Words, depth: number): Words[] {
  if (path === undefined) return [];
  checkNesting(depth);
  const name = nameOf(path);
  return [[name, ...args], ...wrappedBy(name, args).flatMap((words) => withWrapped(words, depth + 1))];
}

function wrappedBy(name: string, args: Words): Words[] {
  if (name === "find") return findActions(args);
  const withValues = WRAPPERS.get(name);
  if (!withValues) return [];
  // Besides options, `env` takes assignments and `timeout` a duration.
  return [args.slice(firstOperand(args, withValues, /^(-|\d|\w+=)/))];
}

function findActions(args: Words): Words[] {
  const actions: Words[] = [];
  let open: Words | null = null;
  for (const word of args) {
    if (word === ";" || word === "+") {
      open = null;
    } else if (open) {
      open.push(word);
    } else if (FIND_ACTIONS.includes(word)) {
      open = [];
      actions.push(open);
    }
  }
  return actions;
}

function withoutGitOptions([name = "", ...args]: Words): Words {
  return [name, ...args.slice(name === "git" ? firstOperand(args, GIT_OPTIONS_WITH_VALUES, /^-/) : 0)];
}

function firstOperand(args: Words, withValues: string[], option: RegExp): number {
  let at = 0;
  while (option.test(args[at] ?? "")) at += withValues.includes(args[at] ?? "") ? 2 : 1;
  return at;
}

/** The text that a command runs as a script: that of `eval`, or of a shell's `-c`, here-document or here-string. */
function scriptRunBy([name = "", ...args]: Words, { redirects }: Command): string | undefined {
  if (name === "eval") return args.join(" ");
  if (!SHELLS.includes(name)) return undefined;
  const flag = args.findIndex((word) => /^-\w+$/.test(word) && word.includes("c"));
  if (flag >= 0) return args[flag + 1];
  const input = redirects.findLast(({ type }) => type !== "Redirect");
  return input?.type === "HereDoc" ? input.body.text : input?.target?.value;
}
