import { Buffer } from "node:buffer";
import type { ExecResult } from "just-bash/browser";
import { RUN_LIMITS } from "../../../../records/workspace.ts";
import { resolvePath } from "../../../../util/paths.ts";
import { bytesResult, checkUnderstood, type Invocation, readOperand, Unsupported } from "./invocation.ts";

/** The most that Web Crypto gives at once. */
const RANDOM_BYTES_A_CALL = 65_536;
/** An escape for a byte past ASCII, or an escaped backslash, which must not be mistaken for the start of one. */
const HIGH_BYTE = /\\\\|\\x([89a-fA-F][\da-fA-F])|\\0?([23][0-7]{2})/g;
/** Private-use characters, one for each byte, that carry it through a command's formatting. */
const CARRIER = { first: 0x10ff00, pattern: /([\u{10ff80}-\u{10ffff}])/u };

const COUNT_WIDTH = 7;
/** Commands that stand in pipes, where an option that they lack would pass for an empty result. */
const FILTERS = ["comm", "join", "nl", "paste", "tail", "tr", "wc"];

/** Where just-bash differs from the real command in a way that everyday lines run into. */
export const CORRECTIONS: Record<string, (invocation: Invocation) => Promise<ExecResult>> = {
  ...Object.fromEntries(FILTERS.map((name) => [name, filter])),
  cp,
  diff,
  echo,
  expr,
  head,
  mktemp,
  printf,
  rm,
  uniq,
};

async function filter({ args, original }: Invocation): Promise<ExecResult> {
  return checkUnderstood(await original(args));
}

/** The original reads the pattern after `:` in another syntax. */
function expr({ args, original }: Invocation): Promise<ExecResult> {
  if (args.slice(1, -1).includes(":") || args[0] === "match")
    throw new Unsupported("it cannot match a pattern. Use [[ =~ ]], or sed.");
  return original(args);
}

/** The original has no `-a`. */
function cp({ args, original }: Invocation): Promise<ExecResult> {
  return original(args.map((arg) => arg.replace(/^(-[a-zA-Z]*)a/, "$1Rp")));
}

/** The original compares without a limit, so it runs only once the same comparison has fitted the run's budget. */
async function diff(invocation: Invocation): Promise<ExecResult> {
  const { args, cwd, fs, diffs, original } = invocation;
  const operands = args.filter((arg) => !/^-./.test(arg)).slice(0, 2);
  const isReadable = (name: string): boolean =>
    name === "-" || name.startsWith("/dev/") || fs.isFile(resolvePath(cwd, name));
  const isBrief = args.some((arg) => /^(-\w*q|--brief)/.test(arg));
  if (isBrief || operands.length !== 2 || !operands.every(isReadable)) return original(args);
  const [before = "", after = ""] = await Promise.all(operands.map((name) => readOperand(invocation, name)));
  if (before === after || diffs.hunks(before, after, 0)) return original(args);
  throw new Unsupported(
    `${diffs.refusal}. diff -q says whether they differ, and comm compares sorted files.`,
  );
}

function echo({ args, original }: Invocation): Promise<ExecResult> {
  return /^-n?en?$/.test(args[0] ?? "") ? withRawBytes(args, args.length, original) : original(args);
}

function printf({ args, original }: Invocation): Promise<ExecResult> {
  return withRawBytes(args, 1, original);
}

/** The originals take `\xff` for a character, and write two bytes. Escapes count in the first `formats` words. */
async function withRawBytes(
  args: string[],
  formats: number,
  original: Invocation["original"],
): Promise<ExecResult> {
  const carry = (whole: string, hex?: string, octal?: string): string => {
    if (!hex && !octal) return whole;
    return String.fromCodePoint(CARRIER.first + Number(hex ? `0x${hex}` : `0o${octal}`));
  };
  const words = args.map((word, index) => (index < formats ? word.replace(HIGH_BYTE, carry) : word));
  const result = await original(words);
  if (words.every((word, index) => word === args[index])) return result;
  const pieces = result.stdout.split(CARRIER.pattern).map((piece, index) => {
    return index % 2 === 0 ? Buffer.from(piece) : Uint8Array.of((piece.codePointAt(0) ?? 0) - CARRIER.first);
  });
  return bytesResult(Buffer.concat(pieces), { stderr: result.stderr, exitCode: result.exitCode });
}

/** Adds `head -c N` on /dev/zero and /dev/urandom, which are no files here, and which lines use for nothing else. */
async function head(invocation: Invocation): Promise<ExecResult> {
  const { args } = invocation;
  const [, count, unit = "", device] =
    /^-c ?(\d+)([KM]?) \/dev\/(zero|u?random)$/i.exec(args.join(" ")) ?? [];
  if (device === undefined) return filter({ ...invocation, args: await withLineCount(invocation) });
  const size = Number(count) * 1024 ** ["", "K", "M"].indexOf(unit.toUpperCase());
  // One byte too many is enough for the shell to name its limit.
  const bytes = new Uint8Array(Math.min(size, RUN_LIMITS.stringBytes + 1));
  for (let at = 0; device !== "zero" && at < bytes.length; at += RANDOM_BYTES_A_CALL) {
    crypto.getRandomValues(bytes.subarray(at, at + RANDOM_BYTES_A_CALL));
  }
  return bytesResult(bytes, { stderr: "", exitCode: 0 });
}

/** The original lacks `-n -2`, for all but the last two lines. */
async function withLineCount(invocation: Invocation): Promise<string[]> {
  const [, dropped, operand = "-"] = /^-n ?-(\d+)(?: (.+))?$/s.exec(invocation.args.join(" ")) ?? [];
  if (dropped === undefined) return invocation.args;
  const lines = (await readOperand(invocation, operand)).match(/\n|[^\n]$/g)?.length ?? 0;
  return ["-n", String(Math.max(0, lines - Number(dropped))), ...(operand === "-" ? [] : [operand])];
}

/** Makes /tmp first, since a workspace starts without it. */
async function mktemp({ args, fs, original }: Invocation): Promise<ExecResult> {
  if (args.every((arg) => arg.startsWith("-"))) fs.makeDirectory("tmp", true);
  return original(args);
}

/** The original follows a link, and so cannot remove one that dangles or leads to a directory. */
async function rm({ args, cwd, fs, original }: Invocation): Promise<ExecResult> {
  const isOperand = (arg: string): boolean => !arg.startsWith("-");
  const links = args.filter((arg) => isOperand(arg) && fs.entry(resolvePath(cwd, arg))?.kind === "link");
  for (const link of new Set(links)) fs.remove(resolvePath(cwd, link), false);
  const rest = args.filter((arg) => !links.includes(arg));
  return links.length === 0 || rest.some(isOperand)
    ? original(rest)
    : { stdout: "", stderr: "", exitCode: 0 };
}

/** The original pads a count to four places, so a line that cuts it out by position would miss. */
async function uniq({ args, original }: Invocation): Promise<ExecResult> {
  const result = checkUnderstood(await original(args));
  if (!args.some((arg) => /^(-\w*c|--count)/.test(arg))) return result;
  return {
    ...result,
    stdout: result.stdout.replace(/(?<=^|\n) *(\d+)/g, (_, count) => count.padStart(COUNT_WIDTH)),
  };
}
