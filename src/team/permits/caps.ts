import { locateModel } from "../../records/team-file/providers.ts";
import type { Allowance } from "../../store/team-inputs.ts";
import { TEAM_LIMITS } from "../../util/limits.ts";
import { plural } from "../../util/text.ts";
import { spentByUser } from "../copies.ts";
import type { Spent } from "../jobs/spending.ts";
import type { JobRow, ModelCall } from "../storage/rows.ts";
import type { TeamStore } from "../storage/store.ts";

/** A bound on dollars. */
export interface Cap {
  /** The setting, as `waiting_on` names it. */
  name: "job_usd" | "user.daily_usd" | "daily_usd" | "monthly_usd";
  /** Whether another call is under the same cap. */
  covers(other: ModelCall): boolean;
  usd: number;
  spent: number;
  /** Why a job fails once it is spent. */
  refusal: string;
}

/** What decides which caps a call is under. */
type Payer = Pick<ModelCall, "job_id" | "user" | "user_daily_usd" | "monthly">;

export function payerOf(team: TeamStore, { id, user }: JobRow, monthly: Payer["monthly"]): Payer {
  const user_daily_usd = user === undefined ? undefined : team.jobTexts.require(id).spec.end_user?.daily_usd;
  return { job_id: id, user, user_daily_usd, monthly };
}

/** The caps that a call is under, the narrowest first. */
export function capsOn(team: TeamStore, call: Payer, spent: Spent): Cap[] {
  const { budget, usage } = team.jobs.require(call.job_id);
  const { job_usd, daily_usd } = team.config.limits;
  const jobUsd = Math.min(job_usd, budget.usd ?? Infinity);
  const { user, user_daily_usd, monthly } = call;
  const caps: (Cap | false)[] = [
    {
      name: "job_usd",
      covers: (other) => other.job_id === call.job_id,
      usd: jobUsd,
      spent: usage.usd,
      refusal: `The job has spent its budget of $${jobUsd}. Raise its budget.usd, or the team's limits.job_usd.`,
    },
    user !== undefined &&
      user_daily_usd !== undefined && {
        name: "user.daily_usd",
        covers: (other) => other.user === user,
        usd: user_daily_usd,
        spent: spentByUser(team, user),
        refusal: `The job's user has spent their daily cap of $${user_daily_usd}. Wait for 00:00 UTC, or give their token a higher daily_usd.`,
      },
    {
      name: "daily_usd",
      covers: () => true,
      usd: daily_usd,
      spent: spent.daily,
      refusal: `The team has spent its daily cap of $${daily_usd}. Wait for 00:00 UTC, or raise limits.daily_usd.`,
    },
    monthly !== null && {
      name: "monthly_usd",
      covers: (other) => other.monthly !== null,
      usd: monthly.cap_usd,
      spent: spent.monthly + monthly.spent_by_others_usd,
      refusal: monthlyRefusal(monthly.cap_usd),
    },
  ];
  return caps.filter((cap) => cap !== false);
}

/** Which budget forbids a job this call, or null. */
export function overspent(team: TeamStore, job: JobRow, call: Payer, spent: Spent): string | null {
  const reached = capsOn(team, call, spent).find((cap) => cap.spent >= cap.usd);
  if (reached) return reached.refusal;
  const calls = Math.min(team.config.limits.job_model_calls, job.budget.model_calls ?? Infinity);
  if (job.usage.model_calls + job.calls_in_flight < calls) return null;
  return `The job has made its ${plural(calls, "model call")}. Raise its budget.model_calls, or the team's limits.job_model_calls.`;
}

/**
 * The tenant's monthly cap, if it covers a call to this model. The default cap guards the deployment's key, so it
 * leaves out the tenant's own providers.
 */
export function monthlyCapOn(team: TeamStore, model: string, allowance: Allowance): ModelCall["monthly"] {
  const { cap_usd, is_default, spent_by_others_usd } = allowance;
  const isExempt = is_default && locateModel(model, team.config.providers).provider !== null;
  return cap_usd === null || isExempt ? null : { cap_usd, spent_by_others_usd };
}

/**
 * Why a call may not use the deployment's key. A tenant's own key or provider lifts the default cap, but the tenant
 * can remove either at any moment, and only the member knows which key a call really uses. So the member checks.
 */
export function deploymentKeyRefusal(allowance: Allowance, spent: Spent): string | undefined {
  const cap = TEAM_LIMITS.defaultMonthlyUsd;
  const isSpent = allowance.is_default && spent.monthly + allowance.spent_by_others_usd >= cap;
  return isSpent ? monthlyRefusal(cap) : undefined;
}

function monthlyRefusal(cap: number): string {
  return `The tenant has spent its monthly cap of $${cap}. The operator can raise its monthly_usd.`;
}
