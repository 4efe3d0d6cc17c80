import type { MemoryWrite } from "../../records/memory.ts";
import type { Secrets } from "../../records/secrets.ts";
import { Refusal } from "../../util/errors.ts";

/** Tokens whose issuers give them a shape of their own. */
const TOKEN_SHAPES = [
  /\bsk-(?:ant|proj)-[\w-]{8}/,
  /\bsk-(?=[a-z_-]{0,200}[A-Z\d])[\w-]{20}/,
  /\b[sr]k_(?:live|test)_\w{10}/,
  /\b(?:gh[pousr]|npm|hf)_[A-Za-z\d]{20}/,
  /\b(?:github_pat_|glpat-|whsec_|AIza|ya29\.)[\w+/-]{16}/,
  /\b(?:xox[a-z]|xapp)-[\w-]{10}/,
  /\b(?:AKIA|ASIA)[A-Z\d]{16}\b/,
  /\bkumi_(?:user_)?[a-z\d]{20}_[a-z\d]{20}/,
  /\beyJ[\w-]{8,2000}\.eyJ[\w-]{8}/,
  /\bBearer\s+(?=[A-Za-z._~+/-]{0,200}\d)[\w.~+/-]{16}/i,
  /\bAuthorization:\s*Basic\s+[A-Za-z\d+/]{12}/i,
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY/,
  /hooks\.slack\.com\/services\/T\w+\/B\w+\/\w{16}/,
];

const PASSWORD_IN_URL = /:\/\/[^\s/:@]{0,100}:([^\s/@]{3,200})@/g;

/** A word for a credential, then what it is said to be: `DB_PASSWORD=…`, `the API key is …`. */
const ASSIGNMENT =
  /(?:passw(?:or)?d|passphrase|secret|token|(?:api|access|secret|private)[ _-]?(?:key|キー)|パスワード|トークン)["']?\s{0,5}(?:[:=は]|\bis\b:?)\s{0,5}["'`「]?([!#-&(-_a-~]{6,200})/gi;

/** Says where a credential is, without being one: a variable, a placeholder, a URL, a path or a vault. */
const POINTER = /^(?:[$<[{%*]|[a-z]+:\/\/|[~.]?\/|[A-Z][A-Z\d]*_[A-Z\d_]+$|1[Pp]assword)/;

/** Takes a value for a password if it has a digit or a symbol, which ordinary words do not. */
function isLikelyPassword(written: string): boolean {
  const word = written.replace(/[.,;)]+$/, "");
  return word.length >= 6 && !POINTER.test(word) && /[\d!@#$%^&*+=]/.test(word);
}

/** A guess that catches the usual accidents. It cannot recognise every credential. */
export function looksLikeCredential(text: string): boolean {
  const plain = text.normalize("NFKC");
  return (
    TOKEN_SHAPES.some((shape) => shape.test(plain)) ||
    [...plain.matchAll(PASSWORD_IN_URL)].some(([, password = ""]) => !POINTER.test(password)) ||
    [...plain.matchAll(ASSIGNMENT)].some(([, value = ""]) => isLikelyPassword(value))
  );
}

/** Memory reaches prompts and every key of the team, so it takes no credential. */
export function refuseCredentials({ key, value, reason }: MemoryWrite, secrets: Secrets): void {
  const text = `${key}: ${value}\n${reason}`;
  const advice = "Nothing was saved. Save where it is kept, such as the name of a secret, instead.";
  if (secrets.redact(text) !== text) {
    throw new Refusal(
      "invalid_request",
      `This holds the value of a secret, and memory takes no credential. ${advice}`,
    );
  }
  if (looksLikeCredential(text)) {
    throw new Refusal(
      "invalid_request",
      `This looks like a credential, and memory takes no secret. ${advice}`,
    );
  }
}
