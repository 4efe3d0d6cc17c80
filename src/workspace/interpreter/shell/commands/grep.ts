import type { ExecResult } from "just-bash/browser";
import { matchesAnyGlob } from "../../../../util/globs.ts";
import { ancestorsOf, isGitPath, nameOf, relativeTo, resolvePath } from "../../../../util/paths.ts";
import { isBinary } from "../../../bytes.ts";
import { FsError } from "../../../fs-error.ts";
import { Arguments, fatal } from "../../arguments.ts";
import { withMatching } from "../regex-engine.ts";
import { checkUnderstood, type Invocation, readTexts, Unsupported } from "./invocation.ts";
import { NOT_WORD, toExtended } from "./regex.ts";

const OPTIONS = `-i|--ignore-case -v|--invert-match -w|--word-regexp -x|--line-regexp -n|--line-number -o|--only-matching
  -E|--extended-regexp -F|--fixed-strings -G|--basic-regexp -P|--perl-regexp -e|--regexp= -f|--file=
  -c|--count -l|--files-with-matches -L|--files-without-match -q|--quiet|--silent -s|--no-messages -m|--max-count=
  -H|--with-filename -h|--no-filename -Z|--null -A|--after-context= -B|--before-context= -C|--context|-NUMBER=
  --no-group-separator -r|-R|--recursive|--dereference-recursive --include= --exclude= --exclude-dir=
  -a|--text -I --binary-files= --color|--colour --line-buffered`;
const ODD_EDGE = /^[^\w\\([.^]|[^\w)\].*+?}$]$/;
const STDIN_NAME = "(standard input)";

/**
 * just-bash's grep lacks many everyday options and skips hidden files, so it only matches lines here, one file at a
 * time. Options, the choice of files and the names in the output are handled around it.
 */
export async function grep(invocation: Invocation): Promise<ExecResult> {
  const args = new Arguments("grep", invocation.args, OPTIONS);
  const operands = args.words;
  const patterns = await patternWords(invocation, args, operands);
  const matching = [...patterns, ...lineOptions(args)];
  const binaryFiles = args.has("-a")
    ? "text"
    : args.has("-I")
      ? "without-match"
      : args.value("--binary-files");
  let [stdout, stderr, hasMatch, hasError] = ["", "", false, false];
  const complain = (path: string, error: unknown): void => {
    if (!(error instanceof FsError)) throw error;
    if (error.errno === "EFBIG") invocation.shortfalls.refused.add(`grep: ${path}: ${error.message}`);
    hasError = true;
    if (!args.has("-s")) stderr += `grep: ${path}: ${error.message}\n`;
  };
  const { paths, isSearch } = filesToSearch(invocation, args, operands, complain);
  const showsNames = args.has("-H") || (!args.has("-h") && (isSearch || operands.length > 1));

  for (const path of paths) {
    if (invocation.effort.needsPause) await invocation.effort.pause();
    let hidesLines = false;
    try {
      hidesLines = binaryFiles !== "text" && isBinaryFile(invocation, path);
    } catch (error) {
      complain(path, error);
      continue;
    }
    const name = path === "-" ? STDIN_NAME : path;
    const isSkipped = hidesLines && binaryFiles === "without-match";
    const found = isSkipped ? null : await search(invocation, matching, path);
    hasMatch ||= found?.exitCode === 0;
    if (args.has("-q")) {
      if (hasMatch) return { stdout: "", stderr, exitCode: 0 };
    } else if (args.has("-l", "-L")) {
      if ((found?.exitCode === 0) === args.has("-l")) stdout += name + (args.has("-Z") ? "\0" : "\n");
    } else if (args.has("-c")) {
      stdout += (showsNames ? `${name}:` : "") + (found?.stdout ?? "0\n");
    } else if (found?.exitCode === 0) {
      if (hidesLines) stderr += `grep: ${name}: binary file matches\n`;
      else
        stdout += withNames(found.stdout, { args, name: showsNames ? name : null, isFirst: stdout === "" });
    }
  }
  return { stdout, stderr, exitCode: hasError ? 2 : Number(!hasMatch) };
}

/** The patterns as words for just-bash. It takes the first operand away if that is the pattern. */
async function patternWords(invocation: Invocation, args: Arguments, operands: string[]): Promise<string[]> {
  const listed = (await readTexts(invocation, args.values("-f"))).flatMap(
    (text) => text.match(/[^\n]*\n|[^\n]+/g) ?? [],
  );
  const given = args.has("-e", "-f") ? args.values("-e") : operands.splice(0, 1);
  if (!args.has("-f") && given.length === 0) throw fatal("usage: grep [OPTION...] PATTERN [FILE...]");
  const patterns = [
    ...listed.map((line) => line.replace(/\n$/, "")),
    ...given.flatMap((text) => text.split("\n")),
  ];
  if (patterns.length === 0) return ["-f", "/dev/null"];
  if (args.has("-P")) return ["-P", "-e", patterns.join("\n"), ...(args.has("-w") ? ["-w"] : [])];
  if (args.has("-F") && !args.has("-w")) return ["-F", "-e", patterns.join("\n")];
  const extended = patterns.map((pattern) =>
    args.has("-F")
      ? pattern.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")
      : toExtended(pattern, args.has("-E") ? "extended" : "basic"),
  );
  if (!args.has("-w") || args.has("-x")) return ["-E", "-e", extended.join("\n")];
  // The original's -w needs a letter, digit or underscore of ASCII at each end of a match.
  if (!args.has("-o")) return ["-E", "-e", `(^|${NOT_WORD})(${extended.join("|")})(${NOT_WORD}|$)`];
  if (patterns.some((pattern) => ODD_EDGE.test(pattern)))
    throw new Unsupported(
      "with both -w and -o, a pattern must start and end with a letter or a digit of ASCII.",
    );
  return ["-E", "-w", "-e", extended.join("\n")];
}

function lineOptions(args: Arguments): string[] {
  const counted = (name: string, count = args.count(name)): string[] =>
    count === undefined ? [] : [name, String(count)];
  const selecting = [...["-i", "-v", "-x"].filter((flag) => args.has(flag)), ...counted("-m")];
  if (args.has("-q", "-l", "-L")) return [...selecting, "-q"];
  if (args.has("-c")) return [...selecting, "-c"];
  // Numbers are always asked for, since only the sign after one tells a matching line from its context.
  if (args.has("-o")) return [...selecting, "-n", "-o"];
  const context = ["-A", "-B"].flatMap((name) => counted(name, args.count(name) ?? args.count("-C")));
  return [...selecting, "-n", ...context];
}

function filesToSearch(
  { cwd, fs }: Invocation,
  args: Arguments,
  operands: string[],
  complain: (path: string, error: unknown) => void,
): { paths: string[]; isSearch: boolean } {
  const isWanted = (path: string): boolean =>
    (!args.has("--include") || matchesAnyGlob(args.values("--include"), nameOf(path))) &&
    !matchesAnyGlob(args.values("--exclude"), nameOf(path));
  const skipped = args.values("--exclude-dir").map((glob) => glob.replace(/\/$/, ""));
  if (
    [...args.values("--include"), ...args.values("--exclude"), ...skipped].some((glob) => glob.includes("["))
  ) {
    throw new Unsupported("a glob on file names can hold only * and ?.");
  }
  const isInSkipped = (path: string): boolean =>
    ancestorsOf(path).some((above) => matchesAnyGlob(skipped, nameOf(above)));
  let isSearch = false;
  const paths = (operands.length > 0 ? operands : [args.has("-r") ? "" : "-"]).flatMap((operand) => {
    if (operand === "-" || operand.startsWith("/dev/")) return [operand];
    try {
      const top = fs.stat(resolvePath(cwd, operand));
      if (top.kind !== "directory" || !args.has("-r")) return [operand].filter(isWanted);
      isSearch = true;
      return fs
        .descendants(top.path)
        .filter(({ kind, path }) => kind === "file" && (!isGitPath(path) || fs.guard.mayRead(path)))
        .map(({ path }) => relativeTo(top.path, path))
        .filter((path) => isWanted(path) && !isInSkipped(path))
        .map((path) => (operand === "" ? path : `${operand.replace(/\/+$/, "")}/${path}`));
    } catch (error) {
      complain(operand, error);
      return [];
    }
  });
  return { paths, isSearch };
}

function isBinaryFile({ cwd, fs }: Invocation, path: string): boolean {
  return path !== "-" && !path.startsWith("/dev/") && isBinary(fs.read(resolvePath(cwd, path)));
}

async function search(
  { cwd, effort, original }: Invocation,
  words: string[],
  path: string,
): Promise<ExecResult> {
  const isStdin = path === "-" || path === "/dev/stdin";
  const start = (): Promise<ExecResult> =>
    original(isStdin ? words : [...words, `/${resolvePath(cwd, path)}`]);
  const result = checkUnderstood(
    await withMatching({ effort, isPosix: words[0] !== "-P", skipsEmpty: words.includes("-o") }, start),
  );
  // The file has just been read, so whatever the original says of it, the pattern is the cause.
  if (result.exitCode > 1) throw new Unsupported("the pattern is too large.");
  return result;
}

/** Turns the original's numbered lines into those that were asked for. */
function withNames(
  numbered: string,
  { args, name, isFirst }: { args: Arguments; name: string | null; isFirst: boolean },
): string {
  const separator = args.has("-A", "-B", "-C") && !args.has("--no-group-separator", "-o") ? "--\n" : "";
  const lines = numbered.replace(/(?<=^|\n)(?:--\n|(\d+)([:-]))/g, (_, number?: string, sign?: string) => {
    if (number === undefined) return separator;
    return (
      (name === null ? "" : name + (args.has("-Z") ? "\0" : sign)) + (args.has("-n") ? number + sign : "")
    );
  });
  return isFirst ? lines : separator + lines;
}
