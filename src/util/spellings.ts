/** The forms that a secret's value takes on its way to a server, and back in the server's answer. */

/** A shorter value is not redacted, since that would blank out ordinary words and numbers. */
const SHORTEST_VALUE = 4;
/** A piece of a value, or the value in another case, is more likely than the value to be ordinary text. */
const SHORTEST_PIECE = 12;

/** Every spelling of `value` that should be redacted, the longest first. */
export function spellingsOf(value: string): string[] {
  // A header's value loses the white space around it.
  const trimmed = value.trim().toWellFormed();
  const whole = [value, trimmed].filter((text) => text.length >= SHORTEST_VALUE);
  if (whole.length === 0) return [];
  const isDistinctive = (text: string): boolean =>
    text.length >= Math.max(SHORTEST_VALUE, Math.min(trimmed.length, SHORTEST_PIECE));
  const pieces = [...partsOfUrl(trimmed), trimmed.toLowerCase(), ...withinBase64(trimmed)];
  const sent = [
    ...whole.flatMap((text) => [text, utf8AsLatin1(text), btoa(utf8AsLatin1(text))]),
    ...whole.flatMap(inUrls).filter(isDistinctive),
    ...pieces.filter((piece) => piece.length >= SHORTEST_PIECE),
  ];
  return [...new Set([...new Set(sent)].flatMap(inJson))].sort((a, b) => b.length - a.length);
}

/** As the URL parser writes it in a path and in a query, and as a server reads it from there. */
function inUrls(text: string): string[] {
  const { pathname } = new URL(`http://host/-${text}`);
  const { search, searchParams } = new URL(`http://host/?q=${text}`);
  return [
    encodeURIComponent(text.toWellFormed()),
    new URLSearchParams({ q: text }).toString().slice("q=".length),
    pathname.slice("/-".length),
    search.slice("?q=".length),
    // Adding a parameter to a URL decodes its whole query, and encodes it again.
    searchParams.toString().slice("q=".length),
    searchParams.get("q") ?? "",
  ];
}

/** A value that is a whole URL is sent in parts, and a server echoes those. */
function partsOfUrl(text: string): string[] {
  const url = /^https?:\/\//i.test(text) && URL.canParse(text) ? new URL(text) : null;
  if (!url) return [];
  const values = [...url.searchParams.values()].flatMap((item) => [item, ...inUrls(item)]);
  return [url.href, url.pathname, url.search, url.password, ...values];
}

/** How the value appears in a longer text's base64, such as Basic credentials, at each of three alignments. */
function withinBase64(text: string): string[] {
  const bytes = utf8AsLatin1(text);
  return [0, 1, 2].map((offset) =>
    btoa("\0".repeat(offset) + bytes).slice(
      Math.ceil((offset * 4) / 3),
      Math.floor(((offset + bytes.length) * 4) / 3),
    ),
  );
}

/** As it is, in a JSON string as common encoders write one, and in JSON that is itself quoted in JSON. */
function inJson(text: string): string[] {
  const quote = (plain: string): string => JSON.stringify(plain).slice(1, -1);
  const escaped = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  const quoted = quote(text);
  return [
    text,
    quoted,
    quoted.replaceAll("/", "\\/"),
    quoted.replace(/[^\x20-\x7e]/g, escaped),
    quoted.replace(/[<>&]/g, escaped),
    quote(quoted),
  ];
}

/** One character for each byte of UTF-8: what `btoa` takes, and how many servers read a header. */
function utf8AsLatin1(text: string): string {
  return Array.from(new TextEncoder().encode(text), (byte) => String.fromCharCode(byte)).join("");
}
