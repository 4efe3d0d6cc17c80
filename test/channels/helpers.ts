import { evictDurableObject, runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";

/** Cuts a delivery's backoff short: a Team that wakes afresh tries all that it has stored. */
export async function retryNow({ identity }) {
  await evictDurableObject(env.TEAM.getByName(identity.team_id));
  await runDurableObjectAlarm(env.TEAM.getByName(identity.team_id));
}
