import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  Lexer,
  LineCounter,
  type Node,
  type Pair,
  parseDocument,
  type YAMLError,
} from "yaml";
import { messageOf, type Problem, Refusal } from "./errors.ts";
import { cleanJson, TOO_DEEP } from "./json.ts";
import { INPUT_LIMITS } from "./limits.ts";
import { formatPath, type Path, refusalOf } from "./problems.ts";
import { byteSize, clip } from "./text.ts";

/** The parser keeps several objects for each token, and must stay well inside 128 MB. */
const MOST_TOKENS = 200_000;
/** The parser searches the document again for each alias. */
const MOST_ALIASES = 1000;
const PARSER_MESSAGE_CHARACTERS = 200;

/** Mistakes that come from pasting a file, for which the parser's own message would not name the fix. */
const PASTING_MISTAKES: [pattern: RegExp, message: string][] = [
  [/^```/, "This is a Markdown code fence. Remove it, and the one at the end."],
  [/^\s*\/[/*]/, "A comment starts with #. Change or remove this one."],
  [
    /(^ *|[:-] *)[\u00A0\u3000]|[\u00A0\u3000] *:/,
    "This line has a non-breaking or full-width space. Type a plain one.",
  ],
];

type Position = Pick<Problem, "line" | "column">;

/** YAML or JSON text as a plain value, which still knows where each of its parts was written. */
export class YamlSource {
  /** Undefined if the text has only blanks and comments. */
  readonly value: unknown;
  readonly #lines = new LineCounter();
  readonly #document: Document;
  /** What each anchor, and the document so far, would come to with aliases written out. */
  readonly #anchorSizes = new Map<string, number>();
  #size = 0;
  #aliases = 0;

  constructor(text: string) {
    const unix = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
    this.#document = parse(unix, this.#lines);
    const [error] = [...this.#document.errors, ...this.#document.warnings.filter(isUnknownTag)];
    if (error) {
      const position = this.#at(error.pos[0]);
      const line = unix.split("\n", position.line).at(-1) ?? "";
      throw refusalOf([{ path: "", message: explain(error, line), ...position }]);
    }
    this.#inspect(this.#document.contents, []);
    this.value = this.#toValue();
  }

  /** Where the value at `path`, or its key, is written. For one that is missing, its nearest parent. */
  locate(path: Path, part: "key" | "value"): Position {
    let node: unknown = this.#document.contents;
    for (const [index, step] of path.entries()) {
      const pair = isMap(node) ? node.items.find((item) => keyOf(item) === String(step)) : undefined;
      const wantsKey = index === path.length - 1 && part === "key";
      if (pair && wantsKey) return this.#start(pair.key);
      const child = isSeq(node) ? node.items[Number(step)] : pair?.value;
      if (!isNode(child)) break;
      node = child;
    }
    return this.#start(node);
  }

  #toValue(): unknown {
    const { contents } = this.#document;
    if (contents === null || (isScalar(contents) && contents.value === null && !contents.source)) return;
    try {
      return cleanJson(this.#document.toJS({ maxAliasCount: -1 }));
    } catch (error) {
      if (error instanceof Refusal) throw error;
      this.#refuse(contents, [], `Not valid YAML: ${messageOf(error)}.`);
    }
  }

  /** Refuses what parses, but would be ambiguous or too costly to expand. */
  #inspect(node: unknown, path: Path): void {
    if (!isNode(node)) return;
    const before = this.#size;
    if (node.anchor) this.#anchorSizes.delete(node.anchor);
    this.#size += this.#ownSize(node, path);
    if (this.#size > INPUT_LIMITS.bodyBytes) {
      this.#refuse(
        node,
        path,
        `With its aliases written out, the file is over ${byteSize(INPUT_LIMITS.bodyBytes)}. Repeat less.`,
      );
    }
    if ((isMap(node) || isSeq(node)) && path.length >= INPUT_LIMITS.jsonDepth) {
      this.#refuse(node, [], TOO_DEEP);
    }
    if (isScalar(node) && typeof node.value === "number" && !Number.isFinite(node.value)) {
      this.#refuse(node, path, "Must be a finite number.");
    }
    if (isMap(node)) this.#inspectPairs(node.items, path);
    if (isSeq(node)) for (const [index, item] of node.items.entries()) this.#inspect(item, [...path, index]);
    if (node.anchor) this.#anchorSizes.set(node.anchor, this.#size - before);
  }

  #inspectPairs(pairs: Pair[], path: Path): void {
    const seen = new Set<string>();
    for (const pair of pairs) {
      const key = keyOf(pair);
      if (key === null)
        this.#refuse(pair.key, path, "A key must be plain text. Quote a value that starts with {.");
      if (seen.has(key)) this.#refuse(pair.key, [...path, key], "This key is written twice. Remove one.");
      seen.add(key);
      this.#inspect(pair.key, path);
      this.#inspect(pair.value, [...path, key]);
    }
  }

  #ownSize(node: Node, path: Path): number {
    if (!isAlias(node)) return isScalar(node) && typeof node.value === "string" ? node.value.length + 1 : 1;
    if (++this.#aliases > MOST_ALIASES) this.#refuse(node, path, `Use at most ${MOST_ALIASES} aliases.`);
    const size = this.#anchorSizes.get(node.source);
    if (size !== undefined) return size;
    this.#refuse(
      node,
      path,
      "This alias names no anchor that ends before it. Quote text that starts with *.",
    );
  }

  #refuse(node: unknown, path: Path, message: string): never {
    throw refusalOf([{ path: formatPath(path), message, ...this.#start(node) }]);
  }

  #start(node: unknown): Position {
    return this.#at(isNode(node) ? (node.range?.[0] ?? 0) : 0);
  }

  #at(offset: number): Position {
    const { line, col } = this.#lines.linePos(offset);
    return { line: Math.max(1, line), column: Math.max(1, col) };
  }
}

function parse(text: string, lineCounter: LineCounter): Document {
  refuseTooManyTokens(text);
  try {
    return parseDocument(text, {
      lineCounter,
      schema: "core",
      merge: true,
      resolveKnownTags: false,
      prettyErrors: false,
      // The parser's own check takes quadratic time.
      uniqueKeys: false,
    });
  } catch (error) {
    // Thousands of nested blocks overflow the parser's stack.
    throw error instanceof RangeError ? refusalOf([{ path: "", message: TOO_DEEP }]) : error;
  }
}

function keyOf({ key }: Pair): string | null {
  return isScalar(key) ? String(key.value) : null;
}

/** An unknown tag counts as an error, because the parser would silently drop the first word of `!important thing`. */
function isUnknownTag(warning: YAMLError): boolean {
  return warning.code === "TAG_RESOLVE_FAILED";
}

function explain(error: YAMLError, line: string): string {
  if (error.code === "MULTIPLE_DOCS") return "The file holds several YAML documents. Keep one.";
  if (error.code === "RESOURCE_EXHAUSTION") return TOO_DEEP;
  const mistake = PASTING_MISTAKES.find(([pattern]) => pattern.test(line));
  if (mistake) return mistake[1];
  const cause = clip(error.message, PARSER_MESSAGE_CHARACTERS);
  return `Not valid YAML or JSON: ${cause}. Check the indentation, and quote text that has : # * ! or { in it.`;
}

function refuseTooManyTokens(text: string): void {
  let count = 0;
  for (const _ of new Lexer().lex(text)) {
    if (++count <= MOST_TOKENS) continue;
    throw new Refusal("too_large", `A team file holds at most ${MOST_TOKENS} YAML tokens. Shorten it.`);
  }
}
