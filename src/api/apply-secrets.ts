import type { Env } from "../platform/env.ts";
import type { TeamConfig } from "../records/config.ts";
import type { Problem } from "../records/errors.ts";
import { SecretName, secretNamesIn } from "../records/secrets.ts";
import { loadSecrets } from "../store/secrets.ts";

export interface SecretUse {
  path: string;
  name: string;
}

/** Each `${secret:NAME}` in a field where it is resolved. Anywhere else it is only text. */
export function secretsUsedBy(config: TeamConfig): SecretUse[] {
  const fields = [
    ...fieldsOfEach("http_tools", config.http_tools),
    ...fieldsOfEach("mcp_servers", config.mcp_servers),
    ...fieldsOfEach("hooks", config.hooks),
    ...fieldsOfEach("webhooks.incoming", config.webhooks.incoming),
    ...fieldsOfEach("webhooks.outgoing", config.webhooks.outgoing),
    ...fieldsOfEach("git", config.git),
    ...fieldsOf("slack", config.slack ?? {}),
  ];
  return fields.flatMap(([path, template]) => secretNamesIn(template).map((name) => ({ path, name })));
}

export async function checkSecrets(env: Env, tenant: string, config: TeamConfig): Promise<Problem[]> {
  const uses = secretsUsedBy(config);
  if (uses.length === 0) return [];
  const secrets = await loadSecrets(env, tenant);
  return uses
    .filter(({ name }) => secrets.get(name) === undefined)
    .map(({ path, name }) => ({ path, message: explainMissing(name) }));
}

const CREDENTIALS = ["url", "secret", "token", "bot_token", "signing_secret", "client_secret"] as const;

type Endpoint = Partial<Record<(typeof CREDENTIALS)[number], string>> & { headers?: Record<string, string> };
type Field = [path: string, template: string];

function fieldsOfEach(path: string, endpoints: Endpoint[]): Field[] {
  return endpoints.flatMap((endpoint, index) => fieldsOf(`${path}[${index}]`, endpoint));
}

function fieldsOf(path: string, endpoint: Endpoint): Field[] {
  const headers = Object.entries(endpoint.headers ?? {});
  return [
    ...CREDENTIALS.map((key): Field => [`${path}.${key}`, endpoint[key] ?? ""]),
    ...headers.map(([name, value]): Field => [`${path}.headers.${name}`, value]),
  ];
}

function explainMissing(name: string): string {
  if (!SecretName.safeParse(name).success) return "A secret's name is letters, digits and _, with no spaces.";
  return `The secret ${name} is not set. Set it with PUT /v1/secrets/${name}, then apply the file.`;
}
