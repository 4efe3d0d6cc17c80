import type { Command } from "commander";
import { Name } from "../../records/ids.ts";
import { parseInput } from "../../util/problems.ts";
import { containerSettings } from "../containers.ts";
import { type Deployment, deploy, rehearse } from "../deploy/deployment.ts";
import { CliError } from "../errors.ts";
import { DEFAULT_STATE } from "../local/state.ts";
import { parseVar, type Vars } from "../local/vars.ts";
import { show } from "../output.ts";
import { findWorker } from "../worker/find.ts";
import { wranglerFor } from "../wrangler.ts";
import { examples, flagsOf } from "./define.ts";

function describe({ url, api_key }: Deployment): string {
  const deployed = url ? `Deployed. The API and the dashboard are at ${url}` : "Deployed.";
  const next = [
    "The first tenant's key is shown only here. Next:",
    `export KUMI_URL=${url}`,
    `export KUMI_API_KEY=${api_key}`,
    "npx kumi secret set ANTHROPIC_API_KEY",
    "npx kumi apply team.yaml",
  ];
  const tenants = "To add a tenant, set KUMI_URL and KUMI_ADMIN_TOKEN, and run `kumi tenant create`.";
  const doctor = "To test the deployment against the real model, for a few cents:\n  npx kumi doctor";
  return [deployed, api_key ? next.join("\n  ") : tenants, doctor].join("\n");
}

/** These are refused as --var, because anyone who can open the Worker's settings can read a variable. */
const SECRET_NAMES = [
  "ADMIN_TOKEN",
  "SECRETS_KEY",
  "SECRETS_KEY_PREVIOUS",
  "ANTHROPIC_API_KEY",
  "OTLP_HEADERS",
];

/** Only --var counts: .dev.vars holds a local server's settings, which must not reach a deployment. */
function variablesIn(flags: string[]): Vars {
  const vars = Object.fromEntries(flags.map(parseVar));
  const secret = SECRET_NAMES.find((name) => name in vars);
  if (secret) throw new CliError(`${secret} is a secret. Set it with \`npx wrangler secret put ${secret}\`.`);
  return vars;
}

async function run(_own: unknown, command: Command): Promise<void> {
  const flags = flagsOf<{ dryRun?: boolean; containers?: boolean }>(command);
  const options = {
    ...flags,
    tenant: parseInput(Name, flags.tenant ?? "main"),
    state: flags.state ?? DEFAULT_STATE,
    vars: variablesIn(flags.var ?? []),
    worker: findWorker(),
    settings: flags.containers ? await containerSettings() : undefined,
  };
  const wrangler = wranglerFor(options.worker);
  if (!flags.dryRun) {
    const deployment = await deploy(options, wrangler);
    return show(flags, deployment, describe(deployment));
  }
  const steps = await rehearse(options, wrangler);
  const lines = ["The Worker builds. Nothing was sent. A deploy would:", ...steps];
  show(flags, { dry_run: true, steps }, lines.join("\n  - "));
}

export function addDeployCommand(program: Command): void {
  program
    .command("deploy")
    .description("Deploy Kumi to your Cloudflare account")
    .option("--dry-run", "build the Worker and list the steps, without an account")
    .option("--containers", "add the `container` pool of runners; a deploy without this turns it off")
    .addHelpText(
      "after",
      examples(
        "kumi deploy --dry-run",
        "npx wrangler login && kumi deploy --tenant acme --var LOCATION_HINT:enam",
      ),
    )
    .action(run);
}
