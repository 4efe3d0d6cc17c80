import { isChatJobOf, TOKEN_LIMITS, type UserToken } from "../records/chat.ts";
import type { Job } from "../records/jobs.ts";
import { countTokenRequest, findToken, isUserToken } from "../store/user-tokens.ts";
import { Refusal } from "../util/errors.ts";
import { bearerIn, type Caller, limitWrites, unknownToken } from "./auth.ts";
import { notFound } from "./errors.ts";
import { nullIfNotFound, type TeamHandle, teamHandle } from "./objects.ts";
import { guardedBy, TEAM_GUARD, type TeamGrant, teamNameIn } from "./route.ts";

export type UserGrant = Omit<TeamGrant, "caller"> &
  ({ caller: Caller; token?: undefined } | { caller?: undefined; token: UserToken });

/**
 * Like `teamRoute`, but it also admits an end user's token, which no other kind of route does. `scope` applies to
 * keys only. Given a `token`, the handler must keep to that token's thread, and show nothing of the team's inside.
 */
export const userRoute = guardedBy<UserGrant>({
  access: "user",
  prefix: TEAM_GUARD.prefix,
  async admit(incoming, scope) {
    const { env, request, isRecheck } = incoming;
    const bearer = bearerIn(request) ?? "";
    if (!isUserToken(bearer)) return TEAM_GUARD.admit(incoming, scope);
    const found = await (isRecheck ? findToken : countTokenRequest)(env.DB, bearer);
    if (!found) throw unknownToken();
    if ("is_over_limit" in found && found.is_over_limit) {
      const message = `A token may make ${TOKEN_LIMITS.requestsPerMinute} requests a minute. Wait, then try again.`;
      throw new Refusal("rate_limited", message);
    }
    const { identity, token, revision } = found;
    if (identity.team !== teamNameIn(incoming)) throw notFound("team", teamNameIn(incoming));
    if (scope !== undefined && !isRecheck) await limitWrites(env, identity.tenant);
    return { identity, token, revision, team: teamHandle(env, identity.team_id) };
  },
});

/** One of a token's own jobs. Null for any other id, so that a token cannot tell whether a job exists. */
export async function findJobOfToken(team: TeamHandle, token: UserToken, id: string): Promise<Job | null> {
  const job = await nullIfNotFound(team.retrying((it) => it.readJob(id, 0)));
  return job && isChatJobOf(token, job) ? job : null;
}

/** How a token's holder is named in `cancelled_by` and `decided_by`, so that no user can pose as a key. */
export function nameOfUser(user: string): string {
  return `user:${user}`;
}
