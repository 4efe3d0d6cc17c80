import * as z from "zod";
import type { Env } from "../platform/env.ts";
import type { TeamIdentity } from "../records/ids.ts";
import type { Scope } from "../records/tenants.ts";
import { Refusal } from "../util/errors.ts";
import { parseInput } from "../util/problems.ts";
import {
  type Authentication,
  authenticate,
  type Caller,
  isAdminWithoutTenant,
  limitWrites,
  requireAdmin,
  requireScope,
  requireTeam,
  requireWholeTenant,
} from "./auth.ts";
import { type RouteBody, readBody } from "./body.ts";
import { notFound } from "./errors.ts";
import { type TeamHandle, teamHandle } from "./objects.ts";

/**
 * A route is one value, from which come its guard, its validation and its entry in /openapi.json. It is made
 * by a function such as `teamRoute`, `adminRoute` or `openRoute`, so none exists without saying who may call it.
 */

/** If a body takes this long to arrive, its key is checked again. Most arrive sooner, and so cost no second query. */
export const ADMISSION_MS = 100;
/** How much of the ignored parameters' names a Kumi-Warning header quotes. */
const WARNING_CHARACTERS = 200;

export interface Incoming {
  env: Env;
  request: Request;
  execution: Pick<ExecutionContext, "waitUntil">;
  /** The path's parameters, decoded but not yet checked. */
  segments: Record<string, string>;
  /** Set when a guard is asked a second time about one request, which it must not count again. */
  isRecheck?: true;
}

/** A JSON schema, a media type for any other body, or null for none. */
export type Reply = z.ZodType | string | null;

interface Description {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  /** Below the guard's prefix. `{name}` takes one segment, and `{name*}` the rest of the path. */
  path: string;
  summary: string;
  /** Default: none for a GET, and `manage` for anything else. */
  scope?: Scope;
  /** Request headers that it reads, each with what it is for. */
  headers?: Record<string, string>;
  /** By status. Errors are described once, for all routes. */
  replies: Record<number, Reply | Reply[]>;
}

export interface RouteSpec<Grant, Params, Query, Body> extends Description {
  params?: z.ZodType<Params>;
  query?: z.ZodType<Query>;
  body?: RouteBody<Body>;
  handle(
    input: Omit<Incoming, "segments" | "isRecheck"> & Grant & { params: Params; query: Query; body: Body },
  ): Promise<Response>;
}

export interface Route extends Description {
  access: Access;
  params?: z.ZodType;
  query?: z.ZodType;
  body?: RouteBody<unknown>;
  serve(incoming: Incoming): Promise<Response>;
}

/**
 * `team`: a key that reaches the path's team. `tenant`: a key without teams. `key`: any key but a runner's.
 * `runner`: a runner's key. `user`: as `team`, or else an end user's token for that team.
 */
export type Access = "open" | "admin" | "tenant" | "team" | "key" | "runner" | "user";

/** Decides who may call a route, and what its handler is told of them. */
export interface Guard<Grant> {
  access: Access;
  prefix: string;
  admit(incoming: Incoming, scope: Scope | undefined): Promise<Grant>;
}

export interface TeamGrant {
  caller: Caller;
  identity: TeamIdentity;
  team: TeamHandle;
  /** The team's revision, read along with the key. Passing it to a new job spares Team a query. See `TEAM_REVISION`. */
  revision: string | undefined;
}

/** What a team route's handler passes on to its helpers. */
export type TeamScope = TeamGrant & { env: Env };

export type RouteMaker<Grant> = <Params = unknown, Query = unknown, Body = unknown>(
  spec: RouteSpec<Grant, Params, Query, Body>,
) => Route;

/** Returns a function that makes routes behind `guard`. Each admits its caller, parses the input, and then handles it. */
export function guardedBy<Grant>(guard: Guard<Grant>): RouteMaker<Grant> {
  return <Params, Query, Body>(spec: RouteSpec<Grant, Params, Query, Body>): Route => {
    const scope = spec.scope ?? (spec.method === "GET" ? undefined : "manage");
    const serve = async (incoming: Incoming): Promise<Response> => {
      const admitted = await guard.admit(incoming, scope);
      const admittedAt = Date.now();
      const { segments, ...rest } = incoming;
      const search = readSearch(incoming.request);
      // A part without a schema has the type unknown.
      const params = (spec.params && parseInput(spec.params, segments)) as Params;
      const query = (spec.query && parseInput(spec.query, search)) as Query;
      const body = (spec.body && (await readBody(spec.body, incoming.request))) as Body;
      // While a slow body was arriving, its key, team or tenant may have been deleted.
      const grant =
        Date.now() - admittedAt < ADMISSION_MS
          ? admitted
          : await guard.admit({ ...incoming, isRecheck: true }, scope);
      const response = await spec.handle({ ...rest, ...grant, params, query, body });
      // The callers of these routes are other programs, which add parameters of their own.
      if (guard.access === "open" || guard.access === "runner") return response;
      return warnOfIgnored(response, Object.keys(search), spec.query);
    };
    return { ...spec, path: guard.prefix + spec.path, access: guard.access, scope, serve };
  };
}

/** Takes no key, so its handler must verify the request, and then call `limitWrites`. */
export const openRoute = guardedBy({ access: "open", prefix: "", admit: async () => ({}) });

export const adminRoute = guardedBy({
  access: "admin",
  prefix: "/v1",
  async admit({ env, request }) {
    await requireAdmin(env, request);
    return {};
  },
});

/** For what a tenant's teams share. A key limited to some teams is refused. */
export const tenantRoute = guardedBy<{ tenant: string }>({
  access: "tenant",
  prefix: "/v1",
  admit: async (incoming, scope) => ({ tenant: (await admitKey(incoming, scope, null)).caller.tenant }),
});

/** Like `tenantRoute`, but the admin token may also name no tenant, and see them all. */
export const anyTenantRoute = guardedBy<{ tenant: string | null }>({
  access: "tenant",
  prefix: "/v1",
  async admit(incoming, scope) {
    if (await isAdminWithoutTenant(incoming.env, incoming.request)) return { tenant: null };
    return { tenant: (await admitKey(incoming, scope, null)).caller.tenant };
  },
});

export const TEAM_GUARD: Guard<TeamGrant> = {
  access: "team",
  prefix: "/v1/teams/{team}",
  async admit(incoming, scope) {
    const name = teamNameIn(incoming);
    const { caller, team_id, revision } = await admitKey(incoming, scope, name);
    if (team_id === null) throw notFound("team", name);
    const identity = { tenant: caller.tenant, team: name, team_id };
    return { caller, identity, team: teamHandle(incoming.env, team_id), revision: revision ?? undefined };
  },
};

/** For what is inside a team. The team exists, and the caller may reach it. */
export const teamRoute = guardedBy(TEAM_GUARD);

export function teamNameIn({ segments }: Pick<Incoming, "segments">): string {
  return (segments.team ?? "").trim().toLowerCase();
}

/** Admits a key to one team, or with null to the whole tenant. What needs a scope counts as a write. */
export async function admitKey(
  { env, request, isRecheck }: Incoming,
  scope: Scope | undefined,
  team: string | null,
): Promise<Authentication> {
  const found = await authenticate(env, request, team);
  if (team === null) requireWholeTenant(found.caller);
  else requireTeam(found.caller, team);
  if (scope === undefined) return found;
  requireScope(found.caller, scope);
  if (!isRecheck) await limitWrites(env, found.caller.tenant);
  return found;
}

/** The query's parameters. An empty one, as forms and templates send, counts as left out. */
function readSearch(request: Request): Record<string, string> {
  const url = new URL(request.url);
  try {
    decodeURIComponent(url.pathname + url.search);
  } catch {
    throw new Refusal("invalid_request", "The URL is not percent-encoded UTF-8. Write a % itself as %25.");
  }
  return Object.fromEntries([...url.searchParams].filter(([, value]) => value !== ""));
}

/**
 * Names in a Kumi-Warning header the query parameters that the route does not know, since a misspelt filter would
 * otherwise widen a list with no sign of it. Refusing them would break older programs.
 */
function warnOfIgnored(response: Response, sent: string[], schema: z.ZodType | undefined): Response {
  const known = schema instanceof z.ZodObject ? Object.keys(schema.shape) : [];
  const ignored = sent.filter((name) => !known.includes(name)).map(encodeURIComponent);
  if (ignored.length === 0) return response;
  const names = ignored.join(", ").slice(0, WARNING_CHARACTERS);
  const warned = new Response(response.body, response);
  warned.headers.set("kumi-warning", `This route ignored the query parameter: ${names}`);
  return warned;
}

/** The schema of a list's reply. */
export function pageOf(item: z.ZodType): z.ZodType {
  return z.object({ data: z.array(item), next_cursor: z.string().nullable() });
}

export function json(value: unknown, status = 200): Response {
  return Response.json(value, { status });
}

export function noContent(): Response {
  return new Response(null, { status: 204 });
}

export const BYTES = "application/octet-stream";

export function binary(body: BodyInit, headers: Record<string, string> = {}): Response {
  return new Response(body, { headers: { "content-type": BYTES, ...headers } });
}
