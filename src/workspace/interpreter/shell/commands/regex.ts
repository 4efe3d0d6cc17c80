import { fatal } from "../../arguments.ts";
import { checkLength, Unsupported } from "./invocation.ts";

/** Each dialect, by the operators that it writes with a backslash. `find -regex` uses that of Emacs. */
const ESCAPED_OPERATORS = { basic: "(){}|+?", emacs: "()|", extended: "", awk: "" };
type Dialect = keyof typeof ESCAPED_OPERATORS;
/** A bracket expression, an escape or one character. */
const PIECE = /\[\^?\]?(?:\[:\w+:\]|[^\]])*\]|\\.|./gsu;
/** In awk, a backslash escapes even the bracket that would end a bracket expression. */
const AWK_PIECE = /\[\^?\]?(?:(?=(\[:\w+:\]|\\.|[^\]]))\1)*\]|\\.|./gsu;
const WORD_EDGES = ["\\<", "\\>", "\\y"];
const WORD = String.raw`\p{L}\p{N}_`;
export const NOT_WORD = inAnyCase(`[^${WORD}]`);
/** The engine's own classes hold only ASCII. */
const CLASSES: Record<string, string> = {
  "[:alpha:]": String.raw`\p{L}`,
  "[:alnum:]": String.raw`\p{L}\p{N}`,
  "[:upper:]": String.raw`\p{Lu}`,
  "[:lower:]": String.raw`\p{Ll}`,
  "[:print:]": String.raw` -~\x{a0}-\x{10ffff}`,
};

/**
 * A GNU regular expression in the extended syntax, which is the only one that just-bash reads reliably. Its engine
 * takes linear time and so has no back-references, and it takes a pattern that it cannot compile to match nothing.
 * `keptEscapes` are the letters that a backslash escapes even in brackets, as in sed's `[^\n]`.
 */
export function toExtended(pattern: string, dialect: Dialect, keptEscapes = ""): string {
  checkLength(pattern);
  const swapped = ESCAPED_OPERATORS[dialect];
  const pieces = (pattern.match(dialect === "awk" ? AWK_PIECE : PIECE) ?? []).map((piece) => {
    if (/^\\[1-9]$/.test(piece))
      throw new Unsupported(`a pattern cannot refer back to a group, as with ${piece}.`);
    if (/^\\d$/i.test(piece))
      throw new Unsupported(`${piece} is no digit in this kind of pattern. Use [0-9].`);
    if (WORD_EDGES.includes(piece) || piece === "\\b") return wordEdge(pattern);
    if (piece === "\\w" || piece === "\\W") return piece === "\\w" ? inAnyCase(`[${WORD}]`) : NOT_WORD;
    if (/^\[./s.test(piece)) return inAnyCase(bracketed(piece, dialect === "awk" ? null : keptEscapes));
    if (piece.length === 1) return swapped.includes(piece) ? `\\${piece}` : piece;
    return piece.length === 2 && piece[0] === "\\" && swapped.includes(piece.charAt(1))
      ? piece.charAt(1)
      : piece;
  });
  const extended = pieces.map((piece, at) => (isLiteralAt(pieces, at, dialect) ? `\\${piece}` : piece));
  if (extended.some((piece, at) => piece === "(" && extended[at + 1] === "?")) {
    throw new Unsupported("a group cannot start with (?.");
  }
  try {
    // Only compiled, never run. Bracket expressions are left out, since JavaScript reads them differently.
    new RegExp(extended.map((piece) => (/^(\[.|\(\?)/s.test(piece) ? "x" : piece)).join(""));
  } catch {
    throw fatal(`The pattern ${pattern} is not valid.`);
  }
  return extended.map((piece, at) => (piece === "{" && extended[at + 1] === "," ? "{0" : piece)).join("");
}

/** Turns off case folding for a class of all letters. The engine cannot fold it, and it matches both cases anyway. */
function inAnyCase(brackets: string): string {
  return brackets.includes(String.raw`\p{L}`) ? `(?-i:${brackets})` : brackets;
}

function wordEdge(pattern: string): string {
  if (/\\[b<y][^\0-\x7f]|[^\0-\x7f]\\[b>y]/.test(pattern))
    throw new Unsupported(
      "the edge of a word is found only beside a letter or a digit of ASCII. Use grep -w.",
    );
  return "\\b";
}

/** In brackets a backslash stands for itself, unless it comes before one of `keptEscapes`. With null it always escapes. */
function bracketed(piece: string, keptEscapes: string | null): string {
  return piece.replace(/\[:\w+:\]|\\(?=(.))/gs, (part, next = "") => {
    if (part !== "\\") return CLASSES[part] ?? part;
    return keptEscapes === null || keptEscapes.includes(next) ? part : "\\\\";
  });
}

/** Outside the extended syntax, `*`, `^` and `$` stand for themselves where they could be no operator. */
function isLiteralAt(pieces: string[], at: number, dialect: Dialect): boolean {
  if (dialect === "extended" || dialect === "awk") return false;
  const starts = (index: number): boolean => ["(", "|", undefined].includes(pieces[index - 1]);
  if (pieces[at] === "*") return starts(at) || (pieces[at - 1] === "^" && starts(at - 1));
  if (pieces[at] === "^") return !starts(at);
  return pieces[at] === "$" && ![")", "|", undefined].includes(pieces[at + 1]);
}
