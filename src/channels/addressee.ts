import * as z from "zod";
import { notFound } from "../api/errors.ts";
import { type TeamHandle, teamHandle } from "../api/objects.ts";
import type { Env } from "../platform/env.ts";
import { log } from "../platform/log.ts";
import type { TeamIdentity } from "../records/ids.ts";
import { secretNamesIn } from "../records/secrets.ts";
import type { TeamConfig } from "../records/team-file/config.ts";
import { loadSecrets } from "../store/secrets.ts";
import { findTeam } from "../store/teams.ts";
import { Refusal } from "../util/errors.ts";
import { TOLERANCE_MINUTES } from "./signatures.ts";

/** How a channel's route, which takes no key, finds its team and verifies its caller. */

export const TeamAddress = z.object({ tenant: z.string(), team: z.string() });

/** The team that a keyless request names. Nothing is known yet of who sent it. */
export interface Addressee {
  env: Env;
  identity: TeamIdentity;
  team: TeamHandle;
  config: TeamConfig;
}

export async function findAddressee(env: Env, address: z.infer<typeof TeamAddress>): Promise<Addressee> {
  const identity = await findTeam(env.DB, address.tenant, address.team);
  if (!identity) throw notFound("team", address.team);
  const team = teamHandle(env, identity.team_id);
  const { config } = await team.retrying((it) => it.readConfig());
  return { env, identity, team, config };
}

/** Refuses a request that fails `verify`. A stranger is not told whether the secret is wrong or missing. */
export async function requireSigned(
  { env, identity }: Addressee,
  template: string,
  verify: (secret: string) => Promise<boolean>,
): Promise<void> {
  const names = secretNamesIn(template);
  // Only these are decrypted, so that a stranger's request costs little.
  const secrets = await loadSecrets(env, identity, names);
  const missing = names.find((name) => !secrets.get(name));
  if (missing !== undefined) log("secret.missing", { ...identity, name: missing });
  else if (await verify(secrets.resolve(template))) return;
  throw new Refusal(
    "unauthorized",
    `The signature or token is missing, wrong or over ${TOLERANCE_MINUTES} minutes old. Check that both sides have the same secret.`,
  );
}
