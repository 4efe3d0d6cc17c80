import type { Env } from "../../platform/env.ts";
import type { TeamIdentity } from "../../records/ids.ts";
import { QueuedFiring, TIME_HAS_PASSED } from "../../records/schedules.ts";
import type { TeamConfig } from "../../records/team-file/config.ts";
import { nextDue } from "../../util/cron.ts";
import type { Problem } from "../../util/errors.ts";
import type { Channel } from "../channel.ts";
import { fireSchedule, queueDueSchedules } from "./cron.ts";
import { fire, listRuns } from "./firings.ts";
import { scheduleRoutes } from "./routes.ts";
import { listFileOneOffs, syncFileSchedules } from "./store.ts";
import { scheduleTools } from "./tools.ts";

/** Opens jobs at set times. Its schedules are in D1, and each team keeps its latest firings. */
export const schedules: Channel = {
  name: "schedules",
  routes: scheduleRoutes,
  tools: scheduleTools,
  actions: [fire, listRuns],
  check: async (env, owner, config) => ({ problems: await passedTimes(env, owner, config), warnings: [] }),
  onApplied: (env, identity, config) => syncFileSchedules(env.DB, identity, config.schedules),
  onCron: queueDueSchedules,
  consumers: { firing: (env, body) => fireSchedule(env, QueuedFiring.parse(body)) },
};

/** Finds one-offs whose time has passed. A file may keep one that was still to come when it was first applied. */
async function passedTimes(
  env: Env,
  owner: Omit<TeamIdentity, "team_id">,
  { schedules }: TeamConfig,
): Promise<Problem[]> {
  const passed = [...schedules.entries()].filter(([, it]) => it.at && nextDue(it, Date.now()) === null);
  if (passed.length === 0) return [];
  const known = await listFileOneOffs(env.DB, owner);
  return passed
    .filter(([, { name, at }]) => !known.some((it) => it.name === name && it.at === at))
    .map(([index]) => ({ path: `schedules[${index}].at`, message: TIME_HAS_PASSED }));
}
