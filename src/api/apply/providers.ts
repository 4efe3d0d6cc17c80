import { isKnownModel } from "../../model/catalog.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { locateModel, type ProviderConfig } from "../../records/team-file/providers.ts";
import type { Findings } from "./findings.ts";

type Settings = Pick<TeamConfig, "model" | "fallback_model">;

/** Checks each `model` and `fallback_model` of a team file against its providers. */
export function checkProviders(
  config: Settings & { members: Settings[]; providers?: ProviderConfig[] },
): Findings {
  const { providers = [] } = config;
  const findings: Findings = { problems: [], warnings: [] };
  const settings = [
    ...modelsIn(config, ""),
    ...config.members.flatMap((member, index) => modelsIn(member, `members[${index}].`)),
  ];
  for (const { path, name } of settings) {
    const { provider, id } = locateModel(name, providers);
    if (provider && id === "") {
      findings.problems.push({ path, message: `Name a model after the provider: ${provider.name}/MODEL.` });
    } else if (provider && !Object.hasOwn(provider.models, id) && !isKnownModel(id)) {
      findings.warnings.push(
        `${path}: The provider ${provider.name} does not list ${id}, so it is charged at the dearest rate and its window is a guess. Add it under the provider's models.`,
      );
    } else if (!provider && providers.length > 0 && name.includes("/")) {
      findings.warnings.push(`${path}: ${name} names no provider of this file, so it is sent to Anthropic.`);
    }
  }
  for (const [index, { url }] of providers.entries()) {
    if (!/\/v1(\/messages)?\/?$/.test(url)) continue;
    const message = "Leave /v1 off the end of the URL. Kumi adds /v1/messages to it.";
    findings.warnings.push(`providers[${index}].url: ${message}`);
  }
  return findings;
}

function modelsIn(settings: Settings, parent: string): { path: string; name: string }[] {
  return (["model", "fallback_model"] as const).flatMap((key) => {
    const name = settings[key];
    return name === undefined ? [] : [{ path: parent + key, name }];
  });
}
