import { useContext } from "preact/hooks";
import type { Job, RequestRecord, TeamMember } from "../../client/index.ts";
import { HUMAN } from "../../records/names.ts";
import { SHOWN } from "../limits.ts";
import { type Loading, useLoading } from "./loading.ts";
import { ScopeContext } from "./scope.ts";

/** What is going on now. */
export interface Activity {
  /** Working members. */
  members: TeamMember[];
  /** Open jobs. */
  jobs: Job[];
  /** Pending requests that only a person can settle, oldest first. */
  asks: RequestRecord[];
}

export function isForPerson(request: RequestRecord): boolean {
  return request.to === HUMAN;
}

/** The activity of the chosen team and thread. It is empty while the tenant has no team. */
export function useActivity(): Loading<Activity> {
  const { team, thread } = useContext(ScopeContext) ?? {};
  const load = async (): Promise<Activity> => {
    if (!team) return { members: [], jobs: [], asks: [] };
    const [status, pending] = await Promise.all([
      team.status({ thread }),
      team.requests.list({ thread, status: "pending", limit: SHOWN.choices }),
    ]);
    return { ...status, asks: pending.data.filter(isForPerson) };
  };
  return useLoading(load, { staleOn: (event) => !thread || event.thread === thread, inputs: [thread] });
}
