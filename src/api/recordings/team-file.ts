import type { Env } from "../../platform/env.ts";
import { renameSecrets, Secrets, secretNamesIn } from "../../records/secrets.ts";
import { storedAs } from "../../records/shared-names.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { type SecretField, secretFields } from "../../records/team-file/secret-fields.ts";
import { type JsonObject, mapTexts } from "../../util/json.ts";
import { teamFileSchema } from "../apply/extensions.ts";

/** Headers and variables with such names are taken to hold credentials. Others, such as `accept`, are kept. */
const CREDENTIAL_NAME = /auth|key|token|secret|passw|cookie|signature/i;

export interface PortableConfig {
  config: JsonObject;
  /** The credentials that were written out in the file, so that they can be hidden wherever else they appear. */
  written: Secrets;
}

/**
 * A team's config as a file that can be shared, and applied anywhere. A credential that was written out
 * becomes a reference to a secret, and what a template shares loses the template's name.
 */
export function portableConfig(env: Env, stored: TeamConfig): PortableConfig {
  const ownName = (name: string): string => storedAs("", name).name;
  const texts = new Map<string, string>();
  const written = new Map<string, string>();
  for (const field of secretFields(teamFileSchema(env), stored)) {
    let text = renameSecrets(field.text, ownName);
    for (const credential of credentialsIn(field)) {
      const name = `HIDDEN_${written.size + 1}`;
      written.set(name, credential);
      text = text.replaceAll(credential, () => `\${secret:${name}}`);
    }
    texts.set(JSON.stringify(field.path), text);
  }
  const file = { ...stored, skills: stored.skills.map(ownName) };
  const config = mapTexts(file, (text, path) => texts.get(JSON.stringify(path)) ?? text);
  return { config, written: new Secrets(written) };
}

function credentialsIn({ path, kind, text }: SecretField): string[] {
  const isWrittenOut = (value: string): boolean => value !== "" && secretNamesIn(value).length === 0;
  if (kind === "credential") return [text].filter(isWrittenOut);
  // The scheme of an authorization, such as Bearer, is no secret, and a server may echo the token without it.
  if (kind === "text")
    return CREDENTIAL_NAME.test(String(path.at(-1))) ? [text.replace(/^\w+ /, "")].filter(isWrittenOut) : [];
  const password = /^\w+:\/\/(?:[^/@:]*:)?([^/@]+)@/.exec(text)?.[1] ?? "";
  const parameters = [...text.matchAll(/[?&]([^=&]+)=([^&#{]+)(?=[&#]|$)/g)];
  const inQuery = parameters
    .filter(([, name = ""]) => CREDENTIAL_NAME.test(name))
    .map(([, , value = ""]) => value);
  return [password, ...inQuery].filter(isWrittenOut);
}
