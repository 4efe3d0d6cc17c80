import { secretsEqual } from "../platform/digest.ts";
import type { Env } from "../platform/env.ts";
import type { Person } from "../records/rpc/team.ts";
import type { Scope } from "../records/tenants.ts";
import { findKey, findTenant } from "../store/keys.ts";
import { findToken, isUserToken } from "../store/user-tokens.ts";
import { Refusal } from "../util/errors.ts";

/** Someone acting within one tenant: a key, or the admin token with a Kumi-Tenant header. */
export interface Caller {
  tenant: string;
  name: Person;
  scopes: Scope[];
  /** Null: every team, and what is tenant-wide. */
  teams: string[] | null;
  /** Absent for the admin token. */
  key_id?: string;
  /** Whether it is the operator, acting as the tenant. */
  isAdmin?: true;
}

export interface Authentication {
  caller: Caller;
  /** The id of the team that was asked for, if the tenant has it. */
  team_id: string | null;
  revision: string | null;
}

/** Finds who is calling, and their team named `team`, in one round trip. */
export async function authenticate(env: Env, request: Request, team: string | null): Promise<Authentication> {
  const actingAs = tenantHeader(request);
  if (await isAdmin(env, request)) return actAsTenant(env, actingAs, team);
  const found = await findKey(env.DB, bearerToken(request), team);
  if (!found) throw await refusalOfNonKey(env, request);
  if (found.key.kind === "runner") {
    throw new Refusal("forbidden", "This is a runner's key, which can only serve runs. Use another.");
  }
  if (actingAs !== null && actingAs !== found.tenant) {
    throw new Refusal(
      "forbidden",
      "Only the admin token can act as another tenant. Remove the Kumi-Tenant header.",
    );
  }
  const { id, name, scopes, teams } = found.key;
  return {
    caller: { tenant: found.tenant, name, scopes, teams, key_id: id },
    team_id: found.team_id,
    revision: found.revision,
  };
}

/** Throws if the key or token of a request that was admitted earlier has since expired or been deleted. */
export async function reauthenticate(env: Env, request: Request): Promise<void> {
  const bearer = bearerToken(request);
  if (!isUserToken(bearer)) await authenticate(env, request, null);
  else if (!(await findToken(env.DB, bearer))) throw unknownToken();
}

/** Admits a runner's key, and no other. */
export async function authenticateRunner(
  env: Env,
  request: Request,
): Promise<{ tenant: string; key_id: string }> {
  const found = await findKey(env.DB, bearerToken(request), null);
  if (found?.key.kind === "runner") return { tenant: found.tenant, key_id: found.key.id };
  if (!found && !(await isAdmin(env, request))) throw await refusalOfNonKey(env, request);
  throw new Refusal("forbidden", "This needs a runner's key. Make one with: kumi key create NAME --runner");
}

async function isAdmin(env: Env, request: Request): Promise<boolean> {
  const token = bearerToken(request);
  return env.ADMIN_TOKEN ? secretsEqual(token, env.ADMIN_TOKEN) : false;
}

export async function requireAdmin(env: Env, request: Request): Promise<void> {
  if (await isAdmin(env, request)) return;
  const found = await findKey(env.DB, bearerToken(request), null);
  const code = found ? "forbidden" : (await refusalOfNonKey(env, request)).code;
  throw new Refusal(code, "This route needs the deployment's ADMIN_TOKEN.");
}

/** Whether the request has the admin token and names no tenant, so that it is about the whole deployment. */
export async function isAdminWithoutTenant(env: Env, request: Request): Promise<boolean> {
  return tenantHeader(request) === null && isAdmin(env, request);
}

export function tenantHeader(request: Request): string | null {
  return request.headers.get("kumi-tenant")?.toLowerCase() || null;
}

export function hasScope(caller: Caller, scope: Scope): boolean {
  return caller.scopes.includes(scope) || caller.scopes.includes("manage");
}

export function requireScope(caller: Caller, scope: Scope): void {
  if (hasScope(caller, scope)) return;
  throw new Refusal("forbidden", `This needs a key with the ${scope} scope. Make one with POST /v1/keys.`);
}

/** Refuses a key that is limited to some teams. Call it before touching what all of a tenant's teams share. */
export function requireWholeTenant(caller: Caller): void {
  if (caller.teams === null) return;
  throw new Refusal(
    "forbidden",
    "This key is limited to some teams, and this is tenant-wide. Use a key without teams.",
  );
}

export function requireTeam(caller: Caller, team: string): void {
  if (caller.teams === null || caller.teams.includes(team)) return;
  throw new Refusal("forbidden", "This key is limited to other teams. Use one that names this team.");
}

/**
 * Counts one write against the tenant's rate limit. A route that takes no key calls this only after it has verified
 * the request, so that strangers cannot use the limit up.
 */
export async function limitWrites(env: Env, tenant: string): Promise<void> {
  const outcome = await env.WRITE_LIMITER?.limit({ key: tenant });
  if (!outcome || outcome.success) return;
  throw new Refusal(
    "rate_limited",
    "This tenant is over its limit of writes a minute. Wait, then try again.",
  );
}

export function unknownToken(): Refusal {
  return new Refusal("unauthorized", "This token has expired, or is not known. Get a new one.");
}

/**
 * The refusal for a bearer that matches no key: it is unknown, or it is an end user's token on a route that takes
 * none.
 */
async function refusalOfNonKey(env: Env, request: Request): Promise<Refusal> {
  const bearer = bearerToken(request);
  if (!isUserToken(bearer))
    return new Refusal("unauthorized", "This key is not known. It may have been deleted: use another.");
  if (!(await findToken(env.DB, bearer))) return unknownToken();
  return new Refusal("forbidden", "This is an end user's token, which can only chat. Use a key.");
}

export function bearerIn(request: Pick<Request, "headers">): string | undefined {
  return /^Bearer +(\S.*)$/i.exec(request.headers.get("authorization") ?? "")?.[1];
}

function bearerToken(request: Request): string {
  const token = bearerIn(request);
  if (token !== undefined) return token;
  throw new Refusal("unauthorized", "Send a key in the header Authorization: Bearer <key>.");
}

async function actAsTenant(env: Env, tenant: string | null, team: string | null): Promise<Authentication> {
  if (tenant === null) {
    throw new Refusal(
      "forbidden",
      "The admin token belongs to no tenant. Name one in the Kumi-Tenant header.",
    );
  }
  const found = await findTenant(env.DB, tenant, team);
  if (!found) throw new Refusal("not_found", "The Kumi-Tenant header names no tenant. See GET /v1/tenants.");
  const caller: Caller = { tenant, name: "admin", scopes: ["manage"], teams: null, isAdmin: true };
  return { caller, team_id: found.team_id, revision: found.revision };
}
