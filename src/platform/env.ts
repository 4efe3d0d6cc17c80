import type { MemberReads, TeamApi } from "../records/rpc/team.ts";
import type { TeamForMembers, TeammateApi } from "../records/rpc/teammate.ts";
import type { WorkspaceApi } from "../records/rpc/workspace.ts";

/** A Durable Object namespace, seen through the interface that its objects offer. */
export interface Namespace<Api> {
  getByName(name: string, options?: { locationHint?: DurableObjectLocationHint }): Api;
}

/** The bindings of wrangler.toml, and the deployment's variables. */
export interface Env {
  DB: D1Database;
  QUEUE: Queue;
  TEAM: Namespace<TeamApi & TeamForMembers & Pick<Fetcher, "fetch">>;
  TEAMMATE: Namespace<TeammateApi & MemberReads>;
  WORKSPACE: Namespace<WorkspaceApi & Pick<Fetcher, "fetch">>;
  WRITE_LIMITER?: RateLimit;
  LOADER?: WorkerLoader;
  ADMIN_TOKEN?: string;
  SECRETS_KEY?: string;
  /** The key before a rotation, kept until every secret is encrypted again. */
  SECRETS_KEY_PREVIOUS?: string;
  ANTHROPIC_API_KEY?: string;
  ANTHROPIC_BASE_URL?: string;
  /** Sent with each model call, for a key that belongs to a whole organization. */
  ANTHROPIC_WORKSPACE_ID?: string;
  /** The region in which new Durable Objects are made, such as `enam`. */
  LOCATION_HINT?: DurableObjectLocationHint;
  /** JSON that adds to the price table. */
  MODEL_PRICES?: string;
  SLACK_API_URL?: string;
  /** A collector that is sent every team's traces, and its headers as `name=value,name=value`. */
  OTLP_URL?: string;
  OTLP_HEADERS?: string;
  ALLOW_PRIVATE_URLS?: string;
  /** Set only on the throwaway server of `kumi replay` or `kumi eval`. */
  HARNESS?: "replay" | "eval";
}

/** The same bindings, but new objects are made in the region of `LOCATION_HINT`, if it is set. */
export function withLocationHint(env: Env): Env {
  const { LOCATION_HINT: locationHint } = env;
  if (!locationHint) return env;
  const hinted = <Api>(namespace: Namespace<Api>): Namespace<Api> => ({
    getByName: (name) => namespace.getByName(name, { locationHint }),
  });
  return { ...env, TEAM: hinted(env.TEAM), TEAMMATE: hinted(env.TEAMMATE), WORKSPACE: hinted(env.WORKSPACE) };
}
