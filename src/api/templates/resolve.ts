import type * as z from "zod";
import type { Env } from "../../platform/env.ts";
import { sharedName } from "../../records/shared-names.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { checkTeamFile } from "../../records/team-file/read.ts";
import { type SecretField, secretFields } from "../../records/team-file/secret-fields.ts";
import {
  fillVariables,
  type VariableUse,
  valuesOf,
  variableUses,
} from "../../records/team-file/variables.ts";
import type { TemplateVersion } from "../../records/templates.ts";
import { readSharedNames, readTemplateVersion, type SharedNames } from "../../store/templates.ts";
import { type Problem, Refusal } from "../../util/errors.ts";
import { type JsonObject, mapTexts } from "../../util/json.ts";
import { type Fault, formatPath, refusalOf } from "../../util/problems.ts";
import { teamFileSchema } from "../apply/extensions.ts";
import { exposedSecrets, withSharedSecrets } from "./shared-secrets.ts";

export type TemplateText = Pick<TemplateVersion, "name" | "variables" | "config">;

/** One version of a template, ready to be turned into the files of many teams. */
export class TemplateResolver {
  readonly uses: VariableUse[];
  /** The fields that may hold a secret, with shared ones under their shared names. */
  readonly fields: SecretField[];
  readonly #schema: z.ZodType<TeamConfig>;
  readonly #template: TemplateText;
  readonly #config: JsonObject;
  readonly #sharedSkills: string[];

  constructor(env: Env, template: TemplateText, shared: SharedNames) {
    this.#schema = teamFileSchema(env);
    this.#template = template;
    this.#sharedSkills = shared.skills;
    this.uses = variableUses(template.config);
    this.fields = withSharedSecrets(
      secretFields(this.#schema, template.config),
      template.name,
      shared.secrets,
    );
    const texts = new Map(this.fields.map(({ path, text }) => [JSON.stringify(path), text]));
    this.#config = mapTexts(template.config, (text, path) => texts.get(JSON.stringify(path)) ?? text);
  }

  /** Reads a version from D1, and refuses one that the template does not have. */
  static async load(env: Env, name: string, version: number): Promise<TemplateResolver> {
    const [template, shared] = await Promise.all([
      readTemplateVersion(env.DB, name, version),
      readSharedNames(env.DB, name),
    ]);
    if (template) return new TemplateResolver(env, template, shared);
    throw new Refusal("invalid_request", `The template ${name} has no version ${version}.`);
  }

  get declared(): string[] {
    return Object.keys(this.#template.variables);
  }

  /** The file of a team with these variables. Those that the version does not declare are ignored. */
  resolve(variables: Record<string, string>): TeamConfig {
    const values = valuesOf(this.#template.variables, variables);
    const missing = this.declared
      .filter((name) => !values.has(name))
      .map((name) => ({ path: `variables.${name}`, message: "The template needs this variable. Add it." }));
    refuseAny([...missing, ...exposedSecrets(this.fields)]);

    const { config, problems, faults } = this.fill(values);
    refuseAny(problems);
    if (!config) throw refusalOf(faults.map((fault) => this.#toProblem(fault)));
    const share = (skill: string): string =>
      this.#sharedSkills.includes(skill) ? sharedName(this.#template.name, skill) : skill;
    return { ...config, skills: config.skills.map(share) };
  }

  /**
   * Fills in variables. `problems` are values that cannot stand where they are used, and `faults` are where the filled
   * file breaks the schema.
   */
  fill(values: ReadonlyMap<string, string>): {
    config: TeamConfig | null;
    problems: Problem[];
    faults: Fault[];
  } {
    const { filled, problems } = fillVariables(this.#config, this.fields, values);
    const checked = checkTeamFile(filled, this.#schema);
    return checked.ok
      ? { config: checked.value, problems, faults: [] }
      : { config: null, problems, faults: checked.faults };
  }

  /** The variables that were filled in at a fault's place. */
  variablesAt({ path }: Fault): string[] {
    const place = JSON.stringify(path);
    return this.uses.filter((use) => JSON.stringify(use.path) === place).map(({ name }) => name);
  }

  /** Reports a fault at the variable that caused it, since a tenant can change only its variables. */
  #toProblem(fault: Fault): Problem {
    const [name] = this.variablesAt(fault);
    const message = `In the template's ${formatPath(fault.path)}: ${fault.message}`;
    return { path: name === undefined ? "template" : `variables.${name}`, message };
  }
}

function refuseAny(problems: Problem[]): void {
  if (problems.length > 0) throw refusalOf(problems);
}
