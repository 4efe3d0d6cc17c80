import type { Env } from "../../platform/env.ts";
import { log } from "../../platform/log.ts";
import { hasMisspeltReference, SecretName, secretNamesIn } from "../../records/secrets.ts";
import { isSharedName } from "../../records/shared-names.ts";
import { secretFields } from "../../records/team-file/secret-fields.ts";
import { undeclaredVariables, valuesOf, variablesIn } from "../../records/team-file/variables.ts";
import {
  type PublishedTemplate,
  TEMPLATE_LIMITS,
  type TeamFailure,
  TemplateFile,
} from "../../records/templates.ts";
import {
  listFollowers,
  readSharedNames,
  readTemplateVersion,
  saveTemplateVersion,
} from "../../store/templates.ts";
import { type Problem, Refusal } from "../../util/errors.ts";
import { isJsonObject } from "../../util/json.ts";
import { MB } from "../../util/limits.ts";
import { locateIn, parseSource } from "../../util/parse-source.ts";
import { formatPath, refusalOf } from "../../util/problems.ts";
import { plural } from "../../util/text.ts";
import type { YamlSource } from "../../util/yaml-source.ts";
import { teamFileSchema } from "../apply/extensions.ts";
import type { Findings } from "../apply/findings.ts";
import { checkNames } from "../apply/names.ts";
import { TemplateResolver, type TemplateText } from "./resolve.ts";
import { exposedSecrets } from "./shared-secrets.ts";

/** With variables of the largest size, a page is 16 MB. */
const FOLLOWERS_PER_QUERY = 250;
/** Leaves most of a request's 1,000 D1 queries for its other work. */
const FOLLOWER_QUERIES = 200;
/** Bounds the template's size times the number of teams checked. This much takes some seconds of CPU. */
const CHECKED_CHARACTERS = 100 * MB;

/** Checks a template, stores it as the next version, and names the teams that could not take it. */
export async function publishTemplate(
  env: Env,
  { name, source, dry_run }: { name: string; source: YamlSource; dry_run: boolean },
): Promise<{ template: PublishedTemplate; created: boolean }> {
  if (source.value === undefined || source.value === null)
    throw new Refusal("invalid_request", "The file is blank. Write a team file in it.");
  const { variables, ...config } = parseSource(TemplateFile, source);
  const text = { name, variables: variables ?? {}, config };
  const resolver = new TemplateResolver(env, text, await readSharedNames(env.DB, name));
  const { problems, warnings } = checkTemplate(env, text, resolver);
  if (problems.length > 0) throw refusalOf(problems.map((problem) => locateIn(source, problem)));

  const followers = await checkFollowers(env, text, resolver);
  const { version, created } = dry_run
    ? { version: (await readTemplateVersion(env.DB, name))?.version ?? 0, created: false }
    : await saveTemplateVersion(env.DB, text);
  if (!dry_run) log("template.published", { template: name, version });
  const { misfits } = followers;
  return {
    template: { name, version, dry_run, warnings: [...warnings, ...followers.warnings], misfits },
    created,
  };
}

/** Refuses to share a secret that the newest version would let a tenant receive. */
export async function refuseExposure(env: Env, name: string, secret: string): Promise<void> {
  const [newest, shared] = await Promise.all([
    readTemplateVersion(env.DB, name),
    readSharedNames(env.DB, name),
  ]);
  if (!newest) return;
  const { fields } = new TemplateResolver(env, newest, { ...shared, secrets: [...shared.secrets, secret] });
  const problems = exposedSecrets(fields);
  if (problems.length > 0) throw refusalOf(problems);
}

function checkTemplate(env: Env, text: TemplateText, resolver: TemplateResolver): Findings {
  const undeclared = undeclaredVariables(text.variables, text.config);
  const problems = [...undeclared, ...variablesInKeys(text.config), ...badReferences(env, text)];
  if (problems.length > 0) return { problems, warnings: [] };

  const sample = checkWithSampleValues(env, text, resolver);
  const unused = resolver.declared
    .filter((name) => !resolver.uses.some((use) => use.name === name))
    .map((name) => `variables.${name}: Nothing uses this variable. Write it as \${var:${name}}.`);
  const unshared = [...new Set(resolver.fields.flatMap((field) => secretNamesIn(field.text)))]
    .filter((name) => !isSharedName(name))
    .map((name) => `The template does not share the secret ${name}, so each tenant must set its own.`);
  return {
    problems: [...sample.problems, ...exposedSecrets(resolver.fields)],
    warnings: [...sample.warnings, ...unused, ...unshared],
  };
}

/** Checks the file with made-up values for the variables that have no default, ignoring the faults that those cause. */
function checkWithSampleValues(env: Env, text: TemplateText, resolver: TemplateResolver): Findings {
  const defaults = valuesOf(text.variables, {});
  const values = new Map(resolver.declared.map((name) => [name, defaults.get(name) ?? name]));
  const { config, problems, faults } = resolver.fill(values);
  const own = faults
    .filter(
      (fault) => fault.kind === "unknown_key" || resolver.variablesAt(fault).every((it) => defaults.has(it)),
    )
    .map(({ path, message }) => ({ path: formatPath(path), message }));
  return { problems: [...problems, ...own], warnings: config ? checkNames(config, env).warnings : [] };
}

function variablesInKeys(value: unknown, path: PropertyKey[] = []): Problem[] {
  if (Array.isArray(value)) return value.flatMap((item, index) => variablesInKeys(item, [...path, index]));
  return Object.entries(isJsonObject(value) ? value : {}).flatMap(([key, item]) =>
    variablesIn(key).length > 0
      ? [
          {
            path: formatPath(path),
            message: `A variable is filled into values, never into a key such as ${key}.`,
          },
        ]
      : variablesInKeys(item, [...path, key]),
  );
}

/**
 * Finds references to secrets whose names are not written out. A variable could point one at any secret, and a dot at
 * another template's.
 */
function badReferences(env: Env, { config }: TemplateText): Problem[] {
  return secretFields(teamFileSchema(env), config)
    .filter(
      ({ text }) =>
        secretNamesIn(text).some((name) => !SecretName.safeParse(name).success) ||
        hasMisspeltReference(text.replaceAll("${var:", "{")),
    )
    .map(({ path }) => ({
      path: formatPath(path),
      message: "Write a variable as ${var:NAME}, and a secret as ${secret:NAME} with its name written out.",
    }));
}

/** Fills the template in for each team that follows it, as far as the limits allow, and lists those that fail. */
async function checkFollowers(
  env: Env,
  text: TemplateText,
  resolver: TemplateResolver,
): Promise<{ misfits: TeamFailure[]; warnings: string[] }> {
  const most = Math.min(
    FOLLOWERS_PER_QUERY * FOLLOWER_QUERIES,
    CHECKED_CHARACTERS / JSON.stringify(text).length,
  );
  const misfits: TeamFailure[] = [];
  let checked = 0;
  for (let after = 0; ; ) {
    const followers = await listFollowers(env.DB, text.name, after, FOLLOWERS_PER_QUERY);
    for (const { tenant, team, variables, position } of followers) {
      if (checked >= most || misfits.length >= TEMPLATE_LIMITS.listedFailures) {
        return {
          misfits,
          warnings: [`Only ${plural(checked, "team")} were checked. A rollout checks each.`],
        };
      }
      const message = whyUnresolvable(resolver, variables);
      if (message !== null) misfits.push({ tenant, team, message });
      checked++;
      after = position;
    }
    if (followers.length < FOLLOWERS_PER_QUERY) return { misfits, warnings: [] };
  }
}

function whyUnresolvable(resolver: TemplateResolver, variables: Record<string, string>): string | null {
  try {
    resolver.resolve(variables);
    return null;
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
}
