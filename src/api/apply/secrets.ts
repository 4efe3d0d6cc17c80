import type { Env } from "../../platform/env.ts";
import { hasMisspeltReference, SecretName, secretNamesIn } from "../../records/secrets.ts";
import { isSharedName } from "../../records/shared-names.ts";
import type { SecretField } from "../../records/team-file/secret-fields.ts";
import { loadSecrets } from "../../store/secrets.ts";
import type { Problem } from "../../util/errors.ts";
import { formatPath } from "../../util/problems.ts";
import type { Findings } from "./findings.ts";

interface Owner {
  tenant: string;
  /** Only a template's file may name a shared secret. Filling the template in has already found that it is set. */
  isFromTemplate: boolean;
}

/** Refuses references that are misspelt or name no secret, and warns of credentials that are written out. */
export async function checkSecrets(env: Env, owner: Owner, fields: SecretField[]): Promise<Findings> {
  const misspelt = fields
    .filter(({ text }) => hasMisspeltReference(text))
    .map(({ path }) => ({
      path: formatPath(path),
      message: "No variable is filled in here. Write a secret as ${secret:NAME}.",
    }));
  const warnings = fields
    .filter(({ text, kind }) => kind === "credential" && secretNamesIn(text).length === 0)
    .map(
      ({ path }) =>
        `${formatPath(path)}: Every key of this team can read this credential. Make it a \${secret:NAME}.`,
    );
  return { problems: [...misspelt, ...(await missingSecrets(env, owner, fields))], warnings };
}

async function missingSecrets(env: Env, owner: Owner, fields: SecretField[]): Promise<Problem[]> {
  const uses = fields
    .flatMap(({ path, text }) => secretNamesIn(text).map((name) => ({ path, name })))
    .filter(({ name }) => !(owner.isFromTemplate && isSharedName(name)));
  const secrets = await loadSecrets(
    env,
    owner.tenant,
    uses.map(({ name }) => name),
  );
  return uses
    .filter(({ name }) => secrets.get(name) === undefined)
    .map(({ path, name }) => ({ path: formatPath(path), ...explainMissing(name) }));
}

function explainMissing(name: string): Omit<Problem, "path"> {
  if (isSharedName(name))
    return {
      message: `Only a template's own file can name ${name}. A secret of yours has no dot in its name.`,
    };
  if (!SecretName.safeParse(name).success)
    return { message: "A secret's name is letters, digits and _, with no spaces." };
  return {
    message: `The secret ${name} is not set. Set it with PUT /v1/secrets/${name}, then apply the file.`,
    missing_secret: name,
  };
}
