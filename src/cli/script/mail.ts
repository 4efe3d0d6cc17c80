import * as z from "zod";
import type { Frame } from "../../records/frames.ts";
import { AS_WRITTEN, type Filters, type Lookup } from "../../util/placeholders.ts";
import { type MailFilter, regex } from "./format.ts";

/** Opens everything that the scripted model says. */
export const LABEL = "[scripted] ";

export const Mail = z.object({ id: z.string(), from: z.string(), type: z.string(), content: z.string() });
export type Mail = z.infer<typeof Mail>;

export type Values = Record<string, string>;

/** A script's own mistake, or something that it did not expect. It ends the scene. */
export class ScriptStop extends Error {}

/** Mail or a note, as a scene sees it. Scenes see no quotations, and no reminder to answer: a script has said all it will. */
export function mailIn({ tag, attributes, content }: Frame): Mail | null {
  if (tag === "kumi-quote" || attributes.asks_for === "answer") return null;
  if (tag === "kumi") return { id: "", from: "system", type: "note", content };
  const { id = "", from = "", type = "" } = attributes;
  return { id, from, type, content: content.replaceAll(LABEL, "") };
}

/** Kumi sends notes all the time, so only a filter that asks for one gets one. */
export function fits(filter: MailFilter, mail: Mail): boolean {
  const isWantedType = filter.type === undefined ? mail.type !== "note" : filter.type === mail.type;
  const isWantedSender = filter.from === undefined || filter.from === mail.from;
  return isWantedType && isWantedSender && capture(filter.match, mail.content) !== null;
}

/** The pattern's named groups, or null if it does not match. */
export function capture(pattern: string | undefined, text: string): Values | null {
  const match = regex(pattern ?? "").exec(text);
  return match && { ...match.groups };
}

export function valuesOf(mail: Mail, filter: MailFilter, name: string): Values {
  return { [name]: mail.content, [`${name}.from`]: mail.from, ...capture(filter.match, mail.content) };
}

/**
 * Looks up what a scene has saved, and stops the script at a name that it has not. Text that no name could be,
 * such as the `{{a+b}}` of some code, is left as it is.
 */
export function savedIn(values: Values): Lookup {
  return (name) => {
    if (!/^[\w.]+$/.test(name)) return AS_WRITTEN;
    const value = Object.hasOwn(values, name) ? values[name] : undefined;
    if (value === undefined) throw new ScriptStop(`nothing is saved as {{${name}}}`);
    return value;
  };
}

/** All that a script saves is text, so `{{name | json}}` is how it gives a tool a number, a list or an object. */
export const FILTERS: Filters = {
  json(text, name) {
    try {
      return JSON.parse(String(text));
    } catch {
      throw new ScriptStop(`{{${name}}} is not JSON: ${text}`);
    }
  },
};
