import { Buffer } from "node:buffer";
import type { ExecResult, IFileSystem } from "just-bash/browser";
import { INTERPRETER_LIMITS } from "../../../../records/shell.ts";
import { resolvePath } from "../../../../util/paths.ts";
import { numeral } from "../../../../util/text.ts";
import { asBuffer } from "../../../bytes.ts";
import type { DiffBudget } from "../../../diff-budget.ts";
import type { Filesystem } from "../../../filesystem.ts";
import type { Effort } from "../../effort.ts";
import type { Shortfalls } from "../explanations.ts";

/** One start of a command, as the code that corrects or replaces just-bash's version sees it. */
export interface Invocation {
  args: string[];
  cwd: string;
  /** One character for each byte. */
  stdin: string;
  /** The shell's variables. */
  env: ReadonlyMap<string, string>;
  fs: Filesystem;
  /** The shell's own view, which unlike `fs` has the devices and the files of `<(…)`. */
  shellFs: IFileSystem;
  diffs: DiffBudget;
  effort: Effort;
  shortfalls: Shortfalls;
  /** Runs just-bash's version, on the same stdin. */
  original(args: string[]): Promise<ExecResult>;
  /** Starts any command, as a line would. `stdin` has one character for each byte. */
  start(words: string[], stdin: string): Promise<ExecResult>;
}

/** Something that the real program does and this one would get wrong. It fails the line, even from inside a pipe. */
export class Unsupported extends Error {}

export function checkLength(source: string): void {
  const limit = INTERPRETER_LIMITS.programCharacters;
  if (source.length > limit)
    throw new Unsupported(`a program or a pattern is limited to ${numeral(limit)} characters.`);
}

/** The bytes of an operand, one character for each. `-` is stdin. */
export async function readOperand({ cwd, stdin, fs, shellFs }: Invocation, operand: string): Promise<string> {
  if (operand === "-" || operand === "/dev/stdin") return stdin;
  const bytes = operand.startsWith("/dev/")
    ? await shellFs.readFileBuffer(operand)
    : fs.read(resolvePath(cwd, operand));
  return asBuffer(bytes).toString("latin1");
}

/** The text of each of the files that hold a script or patterns. */
export function readTexts(invocation: Invocation, operands: string[]): Promise<string[]> {
  return Promise.all(
    operands.map(async (operand) => Buffer.from(await readOperand(invocation, operand), "latin1").toString()),
  );
}

export function isText({ stdoutKind, stdoutEncoding }: ExecResult): boolean {
  return stdoutKind ? stdoutKind === "text" : stdoutEncoding !== "binary";
}

export function bytesResult(bytes: Uint8Array, rest: Pick<ExecResult, "stderr" | "exitCode">): ExecResult {
  return {
    ...rest,
    stdout: asBuffer(bytes).toString("latin1"),
    stdoutKind: "bytes",
    stdoutEncoding: "binary",
  };
}

/** just-bash tells of an option or a syntax that it lacks only in these words. */
const LACKS =
  /^\w+: (invalid (option|number|argument|command|regular)|unrecognized option|unknown (predicate|argument)|command expected|unexpected token|expected |.*(not supported|not implemented|out of bounds)).*/i;

/** Passes a result on, unless it says that just-bash could not read the command. */
export function checkUnderstood(result: ExecResult): ExecResult {
  const [complaint] = (result.exitCode !== 0 && LACKS.exec(result.stderr)) || [];
  if (complaint) throw new Unsupported(`${complaint.replace(/^\w+: /, "")}.`);
  return result;
}
