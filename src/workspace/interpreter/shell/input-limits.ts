import { Buffer } from "node:buffer";
import { RUN_LIMITS } from "../../../records/workspace.ts";
import { resolvePath } from "../../../util/paths.ts";
import { byteSize, numeral } from "../../../util/text.ts";
import { countNewlines } from "../../bytes.ts";
import type { Invocation } from "./commands/invocation.ts";

/** Limits on input for the commands that would otherwise run out of memory, as bench/workspace-memory.ts shows. */

/** These build their output a character at a time, which takes about 32 bytes for each. */
const BY_CHARACTER = ["tr", "rev", "fold", "expand", "unexpand"];
/** These hold an object for each line. */
const BY_LINE = ["sort", "sed", ...BY_CHARACTER];
const SUBSTITUTION = /(^|[^a-z])[sy]([^\w\s]).*\2.*\2/s;

/** The limit that this command's input is past, in words, or null. */
export function exceededInputLimit(name: string, { args, cwd, stdin, fs }: Invocation): string | null {
  if (!BY_LINE.includes(name)) return null;
  const paths = args.map((arg) => resolvePath(cwd, arg)).filter((path) => fs.exists(path));
  const files = paths.map((path) => fs.stat(path));
  // In place, each file is finished before the next is begun.
  const isInPlace = name === "sed" && args.some(isInPlaceOption);
  const combined = (values: number[]): number =>
    isInPlace ? Math.max(0, ...values) : values.reduce((sum, value) => sum + value, 0);

  const size = combined([stdin.length, ...files.map((file) => file.size)]);
  const isByCharacter =
    name === "sed" ? args.some((arg) => SUBSTITUTION.test(arg)) : BY_CHARACTER.includes(name);
  if (isByCharacter && size > RUN_LIMITS.rewrittenBytes) return byteSize(RUN_LIMITS.rewrittenBytes);
  if (size <= RUN_LIMITS.iterations) return null;
  const inFiles = files.map((file) => countNewlines(fs.tree.contents.read(file)));
  const lines = combined([countNewlines(Buffer.from(stdin, "latin1")), ...inFiles]);
  return lines > RUN_LIMITS.iterations ? `${numeral(RUN_LIMITS.iterations)} lines` : null;
}

function isInPlaceOption(arg: string): boolean {
  return /^(-[nErsz]*i|--in-place)/.test(arg);
}
