import * as z from "zod";
import { Refusal } from "../util/errors.ts";
import { mapTexts } from "../util/json.ts";
import { spellingsOf } from "../util/spellings.ts";
import { isSharedName } from "./shared-names.ts";

const REFERENCE = /\$\{secret:([^}]*)\}/g;

/**
 * A text is first searched for the starts of a value's spellings. The whole spellings, which can be long, are made
 * only on a hit.
 */
const PROBED_CHARACTERS = 512;
const PROBE_CHARACTERS = 64;

export const SecretName = z
  .string()
  .regex(/^[A-Za-z_][A-Za-z0-9_]{0,127}$/, "Use up to 128 letters, digits and _, not starting with a digit.");

/** What a field that may hold `${secret:NAME}` is. A `credential` should hold nothing else. */
export type SecretFieldKind = "url" | "text" | "credential";

/**
 * Marks the team-file fields in which `${secret:NAME}` is filled in. Anywhere else it is only text.
 * The mark survives `.max()`, `.refine()`, `.describe()`, `.optional()` and the like.
 */
export const secretMarks = z.registry<{ kind: SecretFieldKind }>();

/** Text that may hold `${secret:NAME}`, such as the value of a header or of an environment variable. */
export const SecretText = z.string().register(secretMarks, { kind: "text" });

/** A token or signing secret. Applying a file warns of one that is written out, since every key can read it. */
export const Credential = z.string().min(1).max(4000).register(secretMarks, { kind: "credential" });

/** An http or https URL that may hold `${secret:NAME}` and `{field}`. */
export const UrlTemplate = z
  .string()
  .max(4000)
  .refine(isUrlTemplate, "Must be an http:// or https:// URL, or a ${secret:NAME} that holds one.")
  .register(secretMarks, { kind: "url" });

export const HeaderTemplates = z.record(
  z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, "Not a valid header name."),
  SecretText.regex(/^[\t\x20-\x7e]*$/, "A header's value must be printable ASCII, on one line."),
);

function isUrlTemplate(template: string): boolean {
  if (template.startsWith("${secret:")) return true;
  return /^https?:\/\//i.test(template) && URL.canParse(template.replace(REFERENCE, "1"));
}

export function secretNamesIn(template: string): string[] {
  return [...template.matchAll(REFERENCE)].map((match) => match[1] ?? "");
}

/** Rewrites the name in each `${secret:NAME}`. */
export function renameSecrets(template: string, rename: (name: string) => string): string {
  return template.replace(REFERENCE, (_, name: string) => `\${secret:${rename(name)}}`);
}

/**
 * Whether a text has what was probably meant as `${secret:NAME}`, such as `${TOKEN}`, `${{ secrets.TOKEN }}` or `$TOKEN`.
 * Taken as written, that would be a secret that anyone can guess.
 */
export function hasMisspeltReference(template: string): boolean {
  return /\$\{|(^| )\$[A-Z][A-Z\d_]*$/.test(template.replace(REFERENCE, "."));
}

type Values = ReadonlyMap<string, string>;

/** A value that is taken out of texts. */
interface Hidden {
  name: string;
  value: string;
  probes?: string[];
}

/** A team's decrypted secrets. Held in memory only. */
export class Secrets {
  #values: Values = new Map();
  /** Every value that has been held, since a call that began before a change can still echo the old one. */
  readonly #hidden: Hidden[] = [];
  readonly #reload: (() => Promise<Values>) | undefined;

  constructor(values: Values, reload?: () => Promise<Values>) {
    this.#reload = reload;
    this.#take(values);
  }

  /** Takes up secrets that were set, changed or deleted. Cheap enough to call before every use. */
  async refresh(): Promise<void> {
    if (this.#reload) this.#take(await this.#reload());
  }

  get(name: string): string | undefined {
    return this.#values.get(name);
  }

  /** Fills in `${secret:NAME}`. For team-file fields only: never pass text from a model, hook or webhook. */
  resolve(template: string): string {
    return template.replace(REFERENCE, (_, name: string) => {
      const value = this.#values.get(name);
      if (value !== undefined) return value;
      throw new Refusal("invalid_request", explainUnset(name));
    });
  }

  resolveAll(templates: Record<string, string>): Record<string, string> {
    return Object.fromEntries(Object.entries(templates).map(([key, value]) => [key, this.resolve(value)]));
  }

  redact(text: string): string {
    let redacted = text;
    for (const hidden of this.#hidden) {
      if (!probesOf(hidden).some((probe) => redacted.includes(probe))) continue;
      for (const spelling of spellingsOf(hidden.value)) {
        redacted = redacted.replaceAll(spelling, () => `[secret ${hidden.name}]`);
      }
    }
    return redacted;
  }

  /** Redacts every text inside a JSON value. */
  redactJson<Value>(value: Value): Value;
  redactJson(value: unknown): unknown {
    return mapTexts(value, (text) => this.redact(text));
  }

  #take(values: Values): void {
    if (values === this.#values) return;
    for (const [name, value] of values) {
      if (value !== this.#values.get(name)) this.#hidden.push({ name, value });
    }
    this.#values = values;
    // Longer values go first, as they may hold shorter ones. Shared ones go before all, or a tenant could
    // set a secret that overlaps one, and read what is left of it.
    const rank = ({ name }: Hidden): number => Number(isSharedName(name));
    this.#hidden.sort((a, b) => rank(b) - rank(a) || b.value.length - a.value.length);
  }
}

function probesOf(hidden: Hidden): string[] {
  hidden.probes ??= [
    ...new Set(
      spellingsOf(hidden.value.slice(0, PROBED_CHARACTERS)).map((it) => it.slice(0, PROBE_CHARACTERS)),
    ),
  ];
  return hidden.probes;
}

/** Says that a secret is missing, and who can set it. */
function explainUnset(name: string): string {
  return isSharedName(name)
    ? `The template's secret ${name} is not set for this team. Tell the operator.`
    : `The secret ${name} is not set. Set it with PUT /v1/secrets/${name}.`;
}
