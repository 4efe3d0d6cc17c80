import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { type ComponentChildren, h, type JSX } from "preact";
import { useMemo } from "preact/hooks";
import { reveal } from "../format.ts";
import { EMPHASIS_MARKS, MARKDOWN_CHARACTERS, SHOWN } from "../limits.ts";
import { Wide } from "./basics.tsx";
import { useShortened } from "./text.tsx";

/**
 * Markdown from a model or a file. Elements are built from the lexer's tokens, so no string becomes markup.
 * HTML is shown as text, an image as a link, and only http and https addresses become links. A long text
 * is shortened. With `isExact`, for what a person decides on, it is whole, and invisible characters are spelt out.
 */
export function Markdown({ children, isExact }: { children: string; isExact?: boolean }): JSX.Element {
  const text = isExact ? reveal(children.replaceAll("\r\n", "\n")) : children;
  const [source, showAll] = useShortened(text, isExact ? text.length : SHOWN.markdownCharacters);
  const elements = useMemo(() => drawSource(source, isExact ? ExactLexer : BoundedLexer), [source, isExact]);
  return (
    <div class="markdown">
      {elements}
      {showAll}
    </div>
  );
}

/** A page's own headings take the first two levels. */
const HEADING_OFFSET = 2;

/** The lexer leaves named references to the browser's HTML parser. These are the ones that models write. */
const ENTITIES = new Map(
  Object.entries({
    amp: "&",
    lt: "<",
    gt: ">",
    quot: '"',
    apos: "'",
    nbsp: "\u00a0",
    ndash: "–",
    mdash: "—",
  }),
);

/** Leaves a paragraph as plain text if it has more emphasis marks than can be paired quickly. */
class BoundedLexer extends Lexer {
  override inlineTokens(text: string, tokens: Token[] = []): Token[] {
    if ((text.match(/[*_]/g)?.length ?? 0) <= EMPHASIS_MARKS) return super.inlineTokens(text, tokens);
    tokens.push({ type: "text", raw: text, text });
    return tokens;
  }
}

/** Spells out the invisible characters that the lexer itself makes, from references such as `&#x202E;`. */
class ExactLexer extends BoundedLexer {
  override inlineTokens(text: string, tokens: Token[] = []): Token[] {
    for (const token of super.inlineTokens(text, tokens)) {
      if (token.type === "text" || token.type === "image") token.text = reveal(token.text);
    }
    return tokens;
  }
}

function drawSource(source: string, Reader: typeof BoundedLexer): ComponentChildren {
  const plain = <div class="text">{source}</div>;
  if (source.length > MARKDOWN_CHARACTERS) return plain;
  try {
    // With `breaks`, a single line break stays one, as people expect in a message.
    return drawAll(new Reader({ gfm: true, breaks: true }).lex(source.replace(/^\uFEFF/, "")));
  } catch {
    // Thousands of nested quotations or lists overflow the lexer's stack.
    return plain;
  }
}

function drawAll(tokens: Token[]): ComponentChildren {
  // The lexer gives other kinds of token only to extensions, and it has none.
  return (tokens as MarkedToken[]).map(draw);
}

function draw(token: MarkedToken): ComponentChildren {
  switch (token.type) {
    case "heading":
      return h(`h${Math.min(token.depth + HEADING_OFFSET, 6)}`, { dir: "auto" }, drawAll(token.tokens));
    case "paragraph":
      return <p dir="auto">{drawAll(token.tokens)}</p>;
    case "blockquote":
    case "strong":
    case "em":
    case "del":
      return h(token.type, null, drawAll(token.tokens));
    case "list":
      return token.ordered ? (
        <ol start={Number(token.start)}>{drawAll(token.items)}</ol>
      ) : (
        <ul>{drawAll(token.items)}</ul>
      );
    case "list_item":
      return <li>{drawAll(token.tokens)}</li>;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "table":
      return hasSurplusCells(token) ? <p class="text">{token.raw}</p> : drawTable(token);
    case "code":
      return (
        <>
          {token.lang && <p class="muted">{token.lang}</p>}
          <Wide>
            <pre class="code">{token.text}</pre>
          </Wide>
        </>
      );
    case "codespan":
      return <code>{token.text}</code>;
    case "link":
      return drawLink(token, token.text.trim() ? drawAll(token.tokens) : token.raw);
    case "image":
      return drawLink(token, `Image: ${token.text || token.href}`);
    case "text":
      return token.tokens ? drawAll(token.tokens) : decodeEntities(token.text);
    case "escape":
      return token.text;
    case "br":
    case "hr":
      return h(token.type, null);
    case "space":
      return null;
    // A link's definition is shown too, since it could otherwise hide words from whoever approves a plan.
    case "def":
      return <p class="muted">{token.raw}</p>;
    case "html":
      return token.block ? <p class="text">{token.raw.trimEnd()}</p> : token.raw;
  }
}

function drawLink(
  { href, raw, title }: Tokens.Link | Tokens.Image,
  label: ComponentChildren,
): ComponentChildren {
  if (!/^https?:\/\//i.test(href)) return raw;
  const address = decodeEntities(href);
  return (
    <>
      <a href={address} title={address} target="_blank" rel="noopener noreferrer">
        {label}
      </a>
      {title && ` (${reveal(decodeEntities(title))})`}
    </>
  );
}

/** Whether a row has more cells than the header. The lexer drops those, so such a table is shown as it is written. */
function hasSurplusCells({ header, raw }: Tokens.Table): boolean {
  // An escaped pipe divides nothing, and nor does one at either end of a row.
  const rows = raw.replace(/\\./g, "x").split("\n");
  return rows.some((row) => row.replace(/^[ \t]*\||\|[ \t]*$/g, "").split("|").length > header.length);
}

function drawTable({ header, rows }: Tokens.Table): JSX.Element {
  const drawRow = (cells: Tokens.TableCell[]): JSX.Element => (
    <tr>{cells.map((cell) => h(cell.header ? "th" : "td", { class: cell.align }, drawAll(cell.tokens)))}</tr>
  );
  return (
    <Wide>
      <table>
        <thead>{drawRow(header)}</thead>
        <tbody>{rows.map(drawRow)}</tbody>
      </table>
    </Wide>
  );
}

function decodeEntities(text: string): string {
  return text.replace(/&(\w+);/g, (reference, name: string) => ENTITIES.get(name) ?? reference);
}
