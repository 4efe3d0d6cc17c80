import { LISTED_WARNINGS, noMatchWarning } from "../../api/apply/findings.ts";
import type { Env } from "../../platform/env.ts";
import { EVENT_DATA } from "../../records/event-types.ts";
import { secretNamesIn } from "../../records/secrets.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { loadSecrets } from "../../store/secrets.ts";
import type { Problem } from "../../util/errors.ts";
import { matchesGlob } from "../../util/globs.ts";
import type { Channel } from "../channel.ts";
import { isStandardSecret } from "../signatures.ts";
import { eventDelivery, queueEvent } from "./outgoing.ts";
import { receiveWebhook } from "./receive.ts";
import { webhookRoutes } from "./routes.ts";

/** Incoming webhooks open jobs, and outgoing ones are sent events. */
export const webhooks: Channel = {
  name: "webhooks",
  routes: webhookRoutes,
  actions: [receiveWebhook],
  senders: [eventDelivery],
  onEvent: queueEvent,
  check: async (env, { tenant }, config) => ({
    problems: await unusableSecrets(env, tenant, config),
    warnings: unmatchedEvents(config).take(LISTED_WARNINGS).toArray(),
  }),
};

/** Finds the Standard Webhooks secrets that cannot sign. One that is not set at all is reported by another check. */
async function unusableSecrets(env: Env, tenant: string, { webhooks }: TeamConfig): Promise<Problem[]> {
  const uses = [
    ...webhooks.incoming.flatMap(({ verify, secret }, index) =>
      verify === "standard" ? [{ path: `webhooks.incoming[${index}].secret`, secret }] : [],
    ),
    ...webhooks.outgoing.map(({ secret }, index) => ({ path: `webhooks.outgoing[${index}].secret`, secret })),
  ];
  const secrets = await loadSecrets(
    env,
    tenant,
    uses.flatMap(({ secret }) => secretNamesIn(secret)),
  );
  const message = "What follows whsec_ must be base64. Make one with: echo whsec_$(openssl rand -base64 24)";
  return uses
    .filter(({ secret }) => secretNamesIn(secret).every((name) => secrets.get(name) !== undefined))
    .filter(({ secret }) => !isStandardSecret(secrets.resolve(secret)))
    .map(({ path }) => ({ path, message }));
}

function* unmatchedEvents({ webhooks }: TeamConfig): Generator<string> {
  const types = Object.keys(EVENT_DATA);
  for (const [index, { events }] of webhooks.outgoing.entries()) {
    for (const [position, glob] of events.entries()) {
      if (types.some((type) => matchesGlob(glob, type))) continue;
      yield noMatchWarning(`webhooks.outgoing[${index}].events[${position}]`, glob, "event", types);
    }
  }
}
